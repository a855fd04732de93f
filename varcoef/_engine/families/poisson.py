"""Counts whose variance is their mean."""

from typing import Any

import numpy as np
from scipy.special import gammaln, xlogy

from varcoef._engine.arrays import Array, Vector
from varcoef._engine.families.family import LEAST_VARIANCE, Family, log_ratio, negative, tails
from varcoef._engine.families.link import LOG


class Poisson(Family):
    distribution = "poisson"
    canonical_link = "log"
    discrete = True
    statsmodels_class = "Poisson"
    if_overdispersed = ("negative_binomial", "quasipoisson")

    def variance(self, mean: Array) -> Any:
        return mean

    def unit_deviance(self, y: Vector, mean: Array) -> Vector:
        return 2 * (log_ratio(y, mean) - (y - mean))

    def saturated(self, y: Vector, size: Any) -> Any:
        return xlogy(y, y) - y - gammaln(y + 1)

    def interval(self, mean: Vector, variance: Vector, alpha: float, df: float) -> list[Vector]:
        return count_interval(mean, variance, alpha)

    def out_of_range(self, y: Vector) -> tuple[Vector, str, str]:
        return negative(y)

    def kurtosis(self, mean: Array) -> Any:
        return 1 / np.maximum(mean, LEAST_VARIANCE)


def count_interval(mean: Vector, variance: Vector, alpha: float) -> list[Vector]:
    """Take quantiles of the negative binomial, which is the Poisson if the variance is no more."""
    from scipy import stats

    success = np.minimum(mean / variance, 1 - 1e-6)
    size = mean * success / (1 - success)
    return [stats.nbinom.ppf(share, size, success) for share in tails(alpha)]


DEFAULTS = [Poisson(LOG), Poisson(LOG, quasi=True)]
