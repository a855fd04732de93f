"""Positive responses whose standard deviation is proportional to their mean."""

from typing import Any

import numpy as np
from scipy import special
from scipy.special import gammaln

from varcoef._engine.arrays import Array, Vector
from varcoef._engine.families.family import Family, not_positive, tails
from varcoef._engine.families.link import LOG


class Gamma(Family):
    distribution = "gamma"
    continuous = True
    statsmodels_class = "Gamma"

    def variance(self, mean: Array) -> Any:
        return mean * mean

    def unit_deviance(self, y: Vector, mean: Array) -> Vector:
        return 2 * (y / mean - 1 - np.log(y / mean))

    def saturated(self, y: Vector, size: Any) -> Any:
        return size * (np.log(size) - 1) - gammaln(size) - np.log(y)

    def interval(self, mean: Vector, variance: Vector, alpha: float, df: float) -> list[Vector]:
        return [gamma_quantile(share, mean, variance) for share in tails(alpha)]

    def cdf(self, y: Vector, mean: Vector, variance: Vector) -> tuple[Vector, Vector]:
        share = gamma_cdf(y, mean, variance)
        return share, share

    def out_of_range(self, y: Vector) -> tuple[Vector, str, str]:
        return not_positive(y)


def gamma_cdf(y: Vector, mean: Vector, variance: Vector) -> Vector:
    return special.gammainc(mean**2 / variance, y * mean / variance)


def gamma_quantile(share: Any, mean: Vector, variance: Vector) -> Vector:
    return special.gammaincinv(mean**2 / variance, share) * variance / mean


DEFAULTS = [Gamma(LOG)]
