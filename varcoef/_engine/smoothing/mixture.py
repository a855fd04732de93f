"""Average a curve over shapes and strengths of prior, weighted by their evidence.

With information F and score s, prior i gives the mean V_i s. Their average is (sum w_i V_i) s,
which is itself a penalized fit: its penalty is (sum w_i V_i)^-1 - F.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.smoothing.efficient_score import EfficientScore
from varcoef._engine.smoothing.prior import Prior

GRID = np.linspace(0, 1, 32)  # of log strengths, from the weakest to the strongest

# A strength is measured by the chi-square that the curve is expected to add.
WEAKEST_SIGNAL = 0.3  # less is as good as constant
DETECTABLE_SIGNAL = 10.0
STRONGEST_SIGNAL = 1e12
ROUNDING = 1e-13  # of the typical information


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
        size = np.sqrt(self.weight[:, None] @ self.variance)[:, 0]
        used = self.directions.any(axis=1)  # shapes of low rank are padded with zeros
        stacked = self.directions.mT[used] * size[used, None]
        return stacked.T @ stacked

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
    values, directions = _recent_spectra(data, prior)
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


def _recent_spectra(data: EfficientScore, prior: Prior) -> tuple[Matrix, Array]:
    """They take most of the time, and are often asked for again under the same information."""
    known = prior.memo.get("spectra")
    if known is None or np.abs(known[0] - data.information).max() > ROUNDING * data.typical:
        known = prior.memo["spectra"] = data.information, _spectra(data.information, prior)
    return known[1]


def _spectra(information: Matrix, prior: Prior) -> tuple[Matrix, Array]:
    """Return, for each shape, the directions that are independent, and their information."""
    if prior.ranks is None:
        values, vectors = np.linalg.eigh(prior.roots.mT @ information @ prior.roots)
        return np.maximum(values, 0), prior.roots @ vectors
    values, directions = np.zeros(prior.roots.shape[::2]), np.zeros(prior.roots.shape)
    for i, rank in enumerate(prior.ranks):
        root = prior.roots[i, :, :rank].copy()
        values[i, :rank], vectors = np.linalg.eigh(root.T @ information @ root)
        directions[i, :, :rank] = root @ vectors
    return np.maximum(values, 0), directions
