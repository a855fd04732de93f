"""The effects of a grouping factor's levels, which are eliminated one level at a time.

Everything that depends on them is here. A model without any has arrays of no levels, so that
callers need not ask.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.design.gram import Gram
from varcoef._engine.rows.rows import Rows
from varcoef._engine.solve.minimum import Minimum
from varcoef._engine.solve.quadratic import Quadratic
from varcoef._engine.solve.taylor import Taylor


@dataclass(frozen=True, eq=False)
class LevelEffects:
    """A Gram minimised over its level effects, which leaves their Schur complement."""

    quadratic: Quadratic  # per fold; its rss includes the effects' penalty
    precision: Vector  # the penalty on each kind of effect, (r,)
    variance: Array  # of each level's effects given the rest, (n_levels, r, r)
    regression: Array  # how they fall as the rest rise, (n_levels, r, n_coef)
    at_origin: Matrix  # (n_levels, r)
    factor: float = 1.0  # by which the quadratic has been multiplied

    def given(self, coef: Vector) -> Matrix:
        """Return the best effects at these other coefficients."""
        return self.at_origin - self.regression @ (coef - self.quadratic.origin)

    def appended(self, coef: Vector) -> Vector:
        return np.concatenate([coef, self.given(coef).ravel()])

    def penalty(self, effects: Vector) -> float:
        return float((self.precision * effects.reshape(self.at_origin.shape) ** 2).sum())

    def distance(self, step: Vector) -> float:
        """Return the chi-square of a step's effects, beyond their following the rest."""
        n_coef = self.regression.shape[2]
        own = step[n_coef:].reshape(self.at_origin.shape) + self.regression @ step[:n_coef]
        return float((own**2 / self.variance.diagonal(axis1=1, axis2=2)).sum())

    def marginal_variance(self, minimum: Minimum) -> Array:
        """Return the variance of each level's effects, with that of the rest included."""
        flat = self.regression.reshape(-1, len(minimum.coef))
        spread = (flat @ minimum.inverse).reshape(self.regression.shape)
        return self.variance + np.einsum("gip,gjp->gij", spread, self.regression)

    def edf(self, minimum: Minimum) -> Vector:
        """Return the degrees of freedom that each kind of effect adds."""
        trace = np.einsum("gii->i", self.marginal_variance(minimum))
        return len(self.variance) - self.precision * trace

    @property
    def prior_rows(self) -> Array:
        """The effects' prior as further rows of the reduced design, (n_levels, r, n_coef)."""
        return self.regression * np.sqrt(self.precision)[:, None]

    def reduced(self, gram: Gram) -> Matrix:
        """Return another pass's X'WX, with what the effects absorb taken from each row."""
        r, shape = self.regression.shape[1], (-1, self.regression.shape[2])
        regression, by_level = self.regression.reshape(shape), gram.by_level[0]
        half = by_level[..., r:-1] - 0.5 * by_level[..., :r] @ self.regression
        absorbed = regression.T @ half.reshape(shape)
        return gram.information - absorbed - absorbed.T

    def reml_parts(self, minimum: Minimum) -> tuple[Taylor, Taylor]:
        """Return the penalized sum of squares and the log determinants, in the log precisions."""
        effects, precision, n_levels = self.given(minimum.coef), self.precision, len(self.variance)
        pulls = precision * effects
        slope = (pulls * effects).sum(axis=0)
        through = np.einsum("gi,gip->ip", pulls, self.regression)
        curvature = np.einsum("gi,gij,gj->ij", pulls, self.variance, pulls)
        curvature += through @ minimum.inverse @ through.T
        objective = Taylor(minimum.objective, slope, np.diag(slope) - 2 * curvature)

        # The Hessian leaves out covariances between levels; the gradient is exact.
        marginal = self.marginal_variance(minimum)
        trace = precision * np.einsum("gii->i", marginal)
        hessian = np.diag(trace) - np.outer(precision, precision) * (marginal**2).sum(axis=0)
        value = minimum.log_det - np.linalg.slogdet(self.variance)[1].sum()
        value -= n_levels * np.log(precision).sum()
        return objective, Taylor(value, trace - n_levels, hessian)


def eliminate(
    gram: Gram, at: Vector, precision: Vector, rss: Vector, pinned: Vector
) -> LevelEffects:
    """Reduce a Gram formed ``at`` some coefficients. The effects are those of its first fold."""
    products, r, n_coef = gram.products, len(precision), len(pinned)
    variance, solved, effects = gram.by_level[..., :0], gram.by_level, np.zeros((0, 0))
    if r:
        effects = at[n_coef:].reshape(-1, r)
        own = gram.by_level[..., :r] + np.diag(precision)
        variance = 1 / own if r == 1 else np.linalg.inv(own)
        cross = gram.by_level[..., r:].copy()
        cross[..., -1] -= precision * effects
        solved = np.einsum("fgij,fgjk->fgik", variance, cross)
        flat = (len(products), -1, n_coef + 1)
        explained = cross.reshape(flat).mT @ solved.reshape(flat)
        products = products - explained
        rss = rss + (precision * effects**2).sum() - explained[:, -1, -1]
        # Pinned coefficients go to zero, and the effects follow them there.
        effects = effects + solved[0, ..., -1] + solved[0, ..., :-1] @ (at[:n_coef] * pinned)
    information = np.ascontiguousarray(products[:, :-1, :-1])
    quadratic = Quadratic(information, products[:, :-1, -1], rss, at[:n_coef]).without(pinned)
    return LevelEffects(quadratic, precision, variance[0], solved[0, ..., :-1] * ~pinned, effects)


def less_level_effects(dense: Matrix, regression: Array, level: Vector, z: Matrix) -> Matrix:
    """Take from rows of the design, (n_coef, n), what their levels' effects would absorb."""
    return dense - np.einsum("in,nip->pn", z, regression[level])


def absorbed_sums(regression: Array, rows: Rows, weight: Vector, key: Vector, n_keys: int) -> Any:
    """Sum by key what ``less_level_effects`` takes from each weighted row."""
    n_levels, n_effects, _ = regression.shape
    return sum(
        sparse.coo_array((rows.level_z[i] * weight, (key, rows.level)), shape=(n_keys, n_levels))
        @ regression[:, i]
        for i in range(n_effects)
    )
