"""Average a curve over shapes and strengths of prior, weighted by their evidence.

With information F and score s, prior i gives the mean V_i s. Their average is (sum w_i V_i) s,
which is itself a penalized fit: its penalty is (sum w_i V_i)^-1 - F.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.smoothing.efficient_score import EfficientScore, efficient_score
from varcoef._engine.smoothing.prior import Prior
from varcoef._engine.solve.linear_algebra import invert, positive_part
from varcoef._engine.solve.minimum import Minimum

GRID = np.linspace(0, 1, 32)  # of log strengths, from the weakest to the strongest

# A strength is measured by the chi-square that the curve is expected to add.
WEAKEST_SIGNAL = 0.3  # less is as good as constant
DETECTABLE_SIGNAL = 10.0
STRONGEST_SIGNAL = 1e12
LEAST_VARIANCE_SHARE = 1e-8  # of what the data alone would leave; it bounds the penalty


@dataclass(frozen=True, eq=False)
class Mixture:
    """Posterior under each shape and strength, in units of the scale."""

    directions: Array  # (n_shapes, size, size)
    variance: Array  # along them, (n_shapes, n_strengths, size)
    score: Matrix  # along them
    weight: Matrix  # (n_shapes, n_strengths)
    strength: Vector

    def within(self) -> Matrix:
        """Return the average posterior covariance."""
        roots = self.directions * np.sqrt(self.weight[:, None] @ self.variance)
        stacked = roots.swapaxes(0, 1).reshape(roots.shape[1], -1)
        return stacked @ stacked.T

    @cached_property
    def means(self) -> Array:
        """The posterior mean under each prior, (n_shapes, n_strengths, size)."""
        return (self.variance * self.score[:, None]) @ self.directions.mT

    @property
    def mean(self) -> Vector:
        return np.tensordot(self.weight, self.means, 2)

    def spread(self, around: Vector) -> Matrix:
        """Return the second moment of the posterior means ``around`` an estimate."""
        means = self.means - around
        weighted = (means * np.sqrt(self.weight)[..., None]).reshape(-1, len(around))
        return weighted.T @ weighted


def mixture(data: EfficientScore, scale: float, prior: Prior, edf_power: float = 0) -> Mixture:
    """``edf_power`` favours priors with more degrees of freedom, for honest intervals."""
    values, vectors = np.linalg.eigh(prior.roots.mT @ data.information @ prior.roots)
    values = np.maximum(values, 0)
    directions = prior.roots @ vectors
    score = data.score @ directions

    # Strengths are uniform in the logarithm, up to far more than the data could support.
    ridge = np.eye(len(data.score)) * (1e-6 * data.typical)
    signal = data.score @ np.linalg.solve(data.information + ridge, data.score) / scale
    strongest = min(1e4 * (signal + DETECTABLE_SIGNAL), STRONGEST_SIGNAL)
    strength = WEAKEST_SIGNAL * (strongest / WEAKEST_SIGNAL) ** GRID / data.typical
    growth = 1 + strength[:, None] * values[:, None]
    variance = strength[:, None] / growth
    evidence = (variance @ (score * score / scale)[..., None])[..., 0] - np.log(growth).sum(axis=2)
    log_weight = 0.5 * evidence + prior.log_weight[:, None]
    log_weight -= strength * (scale / prior.max_variance)
    if edf_power:
        # A weak curve passes for a constant, and a rough one for a smooth one, about as often
        # as not. The estimate gains by betting on the simpler; an interval must not.
        edf = np.vecdot(variance, values[:, None])
        log_weight += edf_power * np.log(edf + 1e-9)
    weight = np.exp(np.maximum(log_weight - log_weight.max(), -300))
    return Mixture(directions, variance, score, weight / weight.sum(), strength)


def sweep(minimum: Minimum, priors: Sequence[Prior], scales: Vector, fixed: Vector) -> Matrix:
    """Return the penalty after averaging each curve in turn; a ``fixed`` ridge stays in it.

    ``scales`` gives the dispersion at each coefficient.
    """
    penalty, inverse = minimum.penalty.copy(), minimum.inverse.copy()
    for prior in priors:
        index = prior.where
        data = efficient_score(minimum.quadratic, penalty, inverse, index)
        ridge = np.diag(fixed[index])
        data = data._replace(information=data.information + ridge)
        covariance = mixture(data, scales[index][0], prior).within()
        covariance += np.eye(len(covariance)) * (LEAST_VARIANCE_SHARE / data.typical)
        own = invert(covariance) - data.information
        if lapack.dpotrf(own)[1]:
            # Under an overwhelming signal the penalty is smaller than that bound's effect.
            own = positive_part(own) + np.eye(len(own)) * (
                0.1 * LEAST_VARIANCE_SHARE * data.typical
            )
        penalty[index, index] = own + ridge
        if prior is not priors[-1]:
            inverse += data.regression @ (covariance - inverse[index, index]) @ data.regression.T
    return penalty
