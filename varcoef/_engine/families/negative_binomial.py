"""Counts whose variance is mean + parameter * mean²."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.special import gammaln, xlogy

from varcoef._engine.arrays import Array, Vector
from varcoef._engine.families.family import LEAST_VARIANCE, Family, log_ratio, negative
from varcoef._engine.families.link import LOG, Link
from varcoef._engine.families.poisson import count_cdf, count_interval

LOG_PARAMETER_RANGE = (-14.0, 10.0)  # from as good as Poisson to nearly all zeros


class NegativeBinomial(Family):
    distribution = "negative_binomial"
    discrete = True
    parameter_label = "Alpha"
    statsmodels_class = "NegativeBinomial"
    if_overdispersed = "negative_binomial"

    def variance(self, mean: Array) -> Any:
        return mean + self.parameter * mean * mean

    def unit_deviance(self, y: Vector, mean: Array) -> Vector:
        shape = 1 / self.parameter
        return 2 * (log_ratio(y, mean) - (y + shape) * np.log1p((y - mean) / (mean + shape)))

    def saturated(self, y: Vector, size: Any) -> Any:
        shape = 1 / self.parameter
        ways = gammaln(y + shape) - gammaln(shape) - gammaln(y + 1)
        return ways + xlogy(y, y / (y + shape)) - shape * np.log1p(y / shape)

    def interval(self, mean: Vector, variance: Vector, alpha: float, df: float) -> list[Vector]:
        return count_interval(mean, variance, alpha)

    def cdf(self, y: Vector, mean: Vector, variance: Vector) -> tuple[Vector, Vector]:
        return count_cdf(y, mean, variance)

    def like(self, link: Link, statsmodels_family: Any) -> Self:
        alpha = float(statsmodels_family.alpha)
        if not alpha > 0:
            raise ValueError(f"The negative binomial's alpha must be positive, not {alpha:g}.")
        return type(self)(link, parameter=alpha)

    def out_of_range(self, y: Vector) -> tuple[Vector, str, str]:
        return negative(y)

    def search_range(self, scale: float) -> tuple[Vector, Vector, Vector]:
        lower, upper = LOG_PARAMETER_RANGE
        return np.log([self.parameter]), np.array([lower]), np.array([upper])

    def searched(self, point: Vector) -> tuple[Self, float]:
        return replace(self, parameter=float(np.exp(point[0]))), 1.0

    def kurtosis(self, mean: Array) -> Any:
        return 1 / np.maximum(self.variance(mean), LEAST_VARIANCE) + 6 * self.parameter


DEFAULTS = [NegativeBinomial(LOG, parameter=0.5, estimates_parameter=True)]
