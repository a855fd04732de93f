"""Counts whose variance is their mean."""

from typing import Any

import numpy as np
from scipy.special import betainc, gammaincc, gammaln, xlogy
lazy from scipy import stats

from varcoef._engine.arrays import TINY, Array, Vector
from varcoef._engine.families.family import LEAST_VARIANCE, Family, log_ratio, negative, tails
from varcoef._engine.families.link import LOG


class Poisson(Family):
    distribution = "poisson"
    canonical_link = "log"
    discrete = True
    statsmodels_class = "Poisson"
    if_overdispersed = "negative_binomial"

    def variance(self, mean: Array) -> Any:
        return mean

    def unit_deviance(self, y: Vector, mean: Array) -> Vector:
        return 2 * (log_ratio(y, mean) - (y - mean))

    def saturated(self, y: Vector, size: Any) -> Any:
        return xlogy(y, y) - y - gammaln(y + 1)

    def interval(self, mean: Vector, variance: Vector, alpha: float, df: float) -> list[Vector]:
        return count_interval(mean, variance, alpha)

    def cdf(self, y: Vector, mean: Vector, variance: Vector) -> tuple[Vector, Vector]:
        return count_cdf(y, mean, variance)

    def out_of_range(self, y: Vector) -> tuple[Vector, str, str]:
        return negative(y)

    def kurtosis(self, mean: Array) -> Any:
        return 1 / np.maximum(mean, LEAST_VARIANCE)


def count_interval(mean: Vector, variance: Vector, alpha: float) -> list[Vector]:
    return [count_quantile(share, mean, variance) for share in tails(alpha)]


def count_quantile(share: Any, mean: Vector, variance: Vector) -> Vector:
    return stats.nbinom.ppf(share, *_size_and_success(mean, variance))


def count_cdf(y: Vector, mean: Vector, variance: Vector) -> tuple[Vector, Vector]:
    def less_than(count: Vector) -> Vector:
        if (variance <= mean).all():
            return gammaincc(count, mean)
        size, success = _size_and_success(mean, variance)
        return betainc(size, count, success)

    return np.where(y > 0, less_than(np.maximum(y, TINY)), 0), less_than(y + 1)


def _size_and_success(mean: Vector, variance: Vector) -> tuple[Vector, Vector]:
    """Those of a negative binomial, which is the Poisson if the variance is no more."""
    success = np.minimum(mean / variance, 1 - 1e-6)
    return mean * success / (1 - success), success


DEFAULTS = [Poisson(LOG), Poisson(LOG, quasi=True)]
