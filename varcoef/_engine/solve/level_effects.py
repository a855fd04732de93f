"""A Gram with the effects of its levels eliminated.

A model without any has arrays of no levels, so that callers need not ask.
"""

from dataclasses import dataclass

import numpy as np

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.design.gram import Gram
from varcoef._engine.design.level_sums import LevelSums
from varcoef._engine.solve.level_system import LevelSystem
from varcoef._engine.solve.minimum import Minimum
from varcoef._engine.solve.quadratic import Quadratic

ABSORBED_SHARE = 1e-9  # of its information: fixed effects that leave a column less hold all of it


@dataclass(frozen=True, eq=False)
class LevelEffects:
    """A Gram minimised over its level effects, which leaves their Schur complement."""

    quadratic: Quadratic  # per fold; its rss includes the effects' penalty
    system: LevelSystem
    regression: Matrix  # how the effects fall as the rest rise, (n_effects in all, n_coef)
    at_origin: Vector
    factor: float = 1.0  # by which the quadratic has been multiplied

    def given(self, coef: Vector) -> Vector:
        """Return the best effects at these other coefficients."""
        return self.at_origin - self.regression @ (coef - self.quadratic.origin)

    def appended(self, coef: Vector) -> Vector:
        return np.concatenate([coef, self.given(coef)])

    def distance(self, step: Vector) -> float:
        """Return the chi-square of a step's effects, beyond their following the rest."""
        n_coef = self.regression.shape[1]
        if len(step) == n_coef:
            return 0.0
        own = step[n_coef:] + self.regression @ step[:n_coef]
        return max(float(own @ self.system.sums.times(own)), 0.0) + self.system.penalty(own)

    @property
    def prior_rows(self) -> Matrix:
        """The effects' prior as further rows of the reduced design."""
        return self.system.standardized(self.regression)

    def random_edf(self, minimum: Minimum) -> float:
        """Return the degrees of freedom that random effects add."""
        if self.system.root is None:
            return 0.0
        rows = self.prior_rows
        through = np.vdot(rows.T @ rows, minimum.inverse)
        return float(len(rows) - self.system.summed_variance.trace() - through)

    def reduced(self, gram: Gram) -> Matrix:
        """Return another pass's X'WX, with what the effects absorb taken from each row."""
        sums = gram.by_level
        if not len(self.regression):
            return gram.information
        absorbed = self.regression.T @ (sums.cross[0, :, :-1] - 0.5 * sums.times(self.regression))
        return gram.information - absorbed - absorbed.T


def eliminate(
    gram: Gram, at: Vector, root: Matrix | None, rss: Vector, pinned: Vector
) -> LevelEffects:
    """Reduce a Gram formed ``at`` some coefficients. The effects are those of its first fold."""
    products, n_coef, sums = gram.products, len(pinned), gram.by_level
    system, solved, effects = LevelSystem(sums, root), sums.cross[0], at[n_coef:]
    if len(effects):
        if (key := None if root is None else root.tobytes()) not in gram.last_solve:
            gram.last_solve.clear()
            gram.last_solve[key] = _solved(sums, effects, root)
        system, solved, explained = gram.last_solve[key]
        products = products - explained
        rss = rss + system.penalty(effects) - explained[:, -1, -1]
        if root is None:
            products = _without_absorbed(products, gram.products)
        # Pinned coefficients go to zero, and the effects follow them there.
        effects = effects + solved[:, -1] + solved[:, :-1] @ (at[:n_coef] * pinned)
    quadratic = Quadratic(products[:, :-1, :-1], products[:, :-1, -1], rss, at[:n_coef]).without(
        pinned
    )
    return LevelEffects(quadratic, system, solved[:, :-1] * ~pinned, effects)


def _solved(
    sums: LevelSums, effects: Vector, root: Matrix | None
) -> tuple[LevelSystem, Matrix, Array]:
    """Return the first fold's system and solution, and what the effects explain in each fold."""
    explained = []
    for fold in reversed(range(len(sums.cross))):
        system, right = LevelSystem(sums, root, fold), sums.cross[fold].copy()
        right[:, -1] -= system.pull(effects)
        solved, products = system.solve(right)
        explained.append(products)
    return system, solved, np.array(explained[::-1])


def _without_absorbed(reduced: Matrix, whole: Matrix) -> Matrix:
    """What is left of such a column is rounding, which a test would take for evidence."""
    left, before = (each.diagonal(axis1=1, axis2=2) for each in (reduced, whole))
    kept = left > ABSORBED_SHARE * before
    kept[:, -1] = True
    return reduced * kept[:, :, None] * kept[:, None, :]
