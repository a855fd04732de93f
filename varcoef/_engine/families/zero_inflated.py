"""Counts that are zero with some probability, and otherwise come from another distribution."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import special

from varcoef._engine.arrays import TINY, Array, Matrix, Vector
from varcoef._engine.families.derivatives import Derivatives
from varcoef._engine.families.family import tails
from varcoef._engine.families.joint import Joint
from varcoef._engine.families.poisson import count_cdf, count_quantile
from varcoef._engine.families.submodel import Submodel
from varcoef._engine.rows.rows import Rows, in_full

# Of the prior on a logit or logarithm that is minus infinity where the data have no need of it.
WEAK_PRECISION = 1e-4
ZERO = Submodel(
    "zero", range(1, 2), takes_formula=True, ratio="odds ratio", precision=WEAK_PRECISION
)
MOST_STRUCTURAL = 0.5  # share of the zeros, at the start


class ZeroInflated(Joint):
    """The predictors are the counts' log mean, the logit of a structural zero, and any others."""

    discrete = True

    @abstractmethod
    def counts(self, y: Vector, eta: Matrix) -> tuple[Derivatives, Vector, Matrix]:
        """Differentiate the counts' own distribution; add its log density and score at zero."""

    @abstractmethod
    def count_variance(self, mean: Vector, eta: Matrix) -> Vector: ...

    def out_of_range(self, y: Vector) -> tuple[Vector, str, str]:
        remedy = "For rates give the counts, with exposure=; for amounts use family='tweedie'."
        return (y < 0) | (y % 1 != 0), "a count", remedy

    def response_sum(self, rows: Rows) -> Any:
        return np.array([rows.y, rows.y == 0]) @ in_full(rows.weight, rows.n)

    def null_eta(self, mean: Any) -> Vector:
        zero = max(MOST_STRUCTURAL * mean[1], 0.01)
        others = np.full(self.n_predictors - 2, -1.0)
        return np.r_[np.log(mean[0] / (1 - zero)), special.logit(zero), others]

    def per_row(self, y: Vector, eta: Matrix) -> Derivatives:
        """The information is what it would be if each zero's kind were known, less what is lost."""
        counts, log_zero, at_zero = self.counts(y, eta)
        logit = eta[1].clip(-300, 300)
        odds, posterior_odds = np.exp(logit), np.exp(np.minimum(logit - log_zero, 600))
        counted, if_zero, zero = 1 / (1 + odds), 1 / (1 + posterior_odds), y == 0
        given_y = np.where(zero, if_zero, 1.0)  # the probability of being a count
        either = np.log(odds + np.exp(np.maximum(log_zero, -600)))
        half_deviance = np.where(zero, -either, counts.half_deviance) - np.log(counted)

        score, diagonal = counts.score * given_y, counts.own() * counted
        score[1], diagonal[1] = counted - given_y, odds * counted**2
        lost = at_zero * (size := np.sqrt(odds * counted * if_zero))
        lost[1] = -size
        if len(eta) > 2:  # whose information is interpolated, and must leave the whole definite
            left = 1 - (lost[:2] ** 2 / (diagonal[:2] + TINY)).sum(axis=0)
            diagonal[2] = np.maximum(diagonal[2], lost[2] ** 2 / np.maximum(left, 1e-9))
        return Derivatives(half_deviance, score, diagonal, ((-1, lost),))

    def _parts(self, eta: Matrix) -> tuple[Vector, Vector, Vector]:
        """Return the probability of a structural zero, and the counts' mean and variance."""
        mean = self.link.inverse(eta[0])[0]
        return special.expit(eta[1]), mean, self.count_variance(mean, eta)

    def mean(self, eta: Array) -> Array:
        return self.link.inverse(eta[0])[0] * special.expit(-eta[1])

    def moments(self, eta: Matrix) -> tuple[Vector, Vector]:
        zero, mean, variance = self._parts(eta)
        return (1 - zero) * mean, (1 - zero) * (variance + zero * mean**2)

    def submodel_value(self, name: str, eta: Array) -> Vector:
        return special.expit(eta[1])

    def linked(self, eta: Array) -> Iterator[tuple[Vector, Array]]:
        gradient = np.zeros(eta.shape)
        gradient[0], gradient[1] = 1, -special.expit(eta[1])
        yield eta[0] + special.log_expit(-eta[1]), gradient

    def new_observation(
        self, mean: Array, doubt: Array, scale: Any, weight: Any, alpha: float, df: float
    ) -> list[Vector]:
        zero, center, variance = self._parts(mean)
        shares = (np.maximum(share - zero, TINY) / (1 - zero) for share in tails(alpha))
        ends = (count_quantile(s, center, variance + doubt / (1 - zero) ** 2) for s in shares)
        return [
            np.where(share > zero, end, 0) for share, end in zip(tails(alpha), ends, strict=True)
        ]

    def shares_below(self, rows: Rows, eta: Array, scale: float) -> tuple[Vector, Vector]:
        zero, *moments = self._parts(eta)
        below, up_to = (zero + (1 - zero) * share for share in count_cdf(rows.y, *moments))
        return np.where(rows.y > 0, below, 0), up_to


def at_counts(function: Any, y: Vector) -> Vector:
    """Evaluate a costly function once for each count, if they are few."""
    if (largest := y.max()) >= len(y):
        return function(y)
    return function(np.arange(largest + 1))[y.astype(np.intp)]
