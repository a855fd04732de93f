"""Positive responses whose variance is proportional to the cube of their mean."""

from typing import Any

import numpy as np
lazy from scipy import stats

from varcoef._engine.arrays import Array, Vector
from varcoef._engine.families.family import Family, not_positive, tails
from varcoef._engine.families.link import Link


class InverseGaussian(Family):
    distribution = "inverse_gaussian"
    continuous = True
    statsmodels_class = "InverseGaussian"

    def variance(self, mean: Array) -> Any:
        return mean**3

    def unit_deviance(self, y: Vector, mean: Array) -> Vector:
        return (y - mean) ** 2 / (y * mean * mean)

    def saturated(self, y: Vector, size: Any) -> Any:
        return -0.5 * np.log(2 * np.pi * y**3 / size)

    def interval(self, mean: Vector, variance: Vector, alpha: float, df: float) -> list[Vector]:
        shape, scale = variance / mean**2, mean**3 / variance
        return [stats.invgauss.ppf(share, shape, scale=scale) for share in tails(alpha)]

    def cdf(self, y: Vector, mean: Vector, variance: Vector) -> tuple[Vector, Vector]:
        share = stats.invgauss.cdf(y, variance / mean**2, scale=mean**3 / variance)
        return share, share

    def out_of_range(self, y: Vector) -> tuple[Vector, str, str]:
        return not_positive(y)


DEFAULTS = [InverseGaussian(Link("power", -2.0))]
