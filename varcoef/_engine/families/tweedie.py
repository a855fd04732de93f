"""Responses whose variance is proportional to mean ** parameter."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import special
from scipy.special import expit, log_wright_bessel
lazy from scipy.interpolate import CubicSpline

from varcoef._engine.arrays import Array, Vector
from varcoef._engine.families.family import Family, negative, not_positive, tails
from varcoef._engine.families.gamma import Gamma, gamma_cdf, gamma_quantile
from varcoef._engine.families.gaussian import Gaussian
from varcoef._engine.families.inverse_gaussian import InverseGaussian
from varcoef._engine.families.likelihood import Working
from varcoef._engine.families.link import LOG, Link
from varcoef._engine.families.poisson import Poisson
from varcoef._engine.rows.rows import Rows

# Of the logit of power - 1, so that the power lies within 1.02 and 1.98; and of the log scale.
SEARCH_REACH = np.array([4.0, 60.0])

# Near a power of 1 the jumps are all alike, so the density ripples and needs a finer table.
RIPPLING_POWER, FINE_STEP, COARSE_STEP = 1.2, 0.02, 0.08

# At these powers the general formula for the deviance divides by zero, or needs a mean above it.
_WHOLE_POWERS = {0: Gaussian(LOG), 1: Poisson(LOG), 2: Gamma(LOG), 3: InverseGaussian(LOG)}


class Tweedie(Family):
    distribution = "tweedie"
    parameter_label = "Variance Power"
    statsmodels_class = "Tweedie"

    def variance(self, mean: Array) -> Any:
        return mean**self.parameter

    def unit_deviance(self, y: Vector, mean: Array) -> Vector:
        power = self.parameter
        if power in _WHOLE_POWERS:
            return _WHOLE_POWERS[power].unit_deviance(y, mean)
        return 2 * self._half_deviance(y, mean, mean ** (1 - power))

    def _half_deviance(self, y: Vector, mean: Array, mean_over_variance: Array) -> Vector:
        one, two = 1 - self.parameter, 2 - self.parameter
        return y**two / (one * two) + (mean / two - y / one) * mean_over_variance

    def unweighted(self, rows: Rows, eta: Vector) -> Working:
        if self.link.name != "log" or self.parameter in _WHOLE_POWERS:
            return super().unweighted(rows, eta)
        mean, ratio = self.mean(eta), np.exp((1 - self.parameter) * eta)  # quicker than powers
        root = np.sqrt(mean * ratio)
        return root, (rows.y / mean - 1) * root, self._half_deviance(rows.y, mean, ratio)

    def saturated(self, y: Vector, size: Any) -> Any:
        power = self.parameter
        if power == 2:
            return _WHOLE_POWERS[2].saturated(y, size)
        if not 1 < power < 2:  # exact for powers 0 and 3, else the saddlepoint approximation
            return -0.5 * np.log(2 * np.pi * np.where(y > 0, y, 1) ** power / size)
        # A Poisson number of Gamma jumps: the series over that number is Wright's function.
        positive = y > 0
        log_y, precision = np.log(y[positive]), np.broadcast_to(size, y.shape)[positive]
        log_jumps = np.log(precision / (2 - power)) + (2 - power) * log_y
        result = np.zeros(len(y))
        step = FINE_STEP if power < RIPPLING_POWER else COARSE_STEP
        result[positive] = _tabulated(partial(_jump_series, power), log_jumps, step) - log_y
        return result

    def interval(self, mean: Vector, variance: Vector, alpha: float, df: float) -> list[Vector]:
        if self.parameter in _WHOLE_POWERS:
            return _WHOLE_POWERS[self.parameter].interval(mean, variance, alpha, df)
        zero, *rest = self._zero_and_rest(mean, variance)
        shares = (np.maximum(share - zero, 0) / (1 - zero) for share in tails(alpha))
        return [gamma_quantile(share, *rest) for share in shares]

    def cdf(self, y: Vector, mean: Vector, variance: Vector) -> tuple[Vector, Vector]:
        if self.parameter in _WHOLE_POWERS:
            return _WHOLE_POWERS[self.parameter].cdf(y, mean, variance)
        zero, *rest = self._zero_and_rest(mean, variance)
        share = zero + (1 - zero) * gamma_cdf(y, *rest)
        return np.where(y > 0, share, 0), share

    def _zero_and_rest(self, mean: Vector, variance: Vector) -> tuple[Any, Vector, Vector]:
        """Return the probability of zero, and the moments of a Gamma that stands for the rest."""
        zero: Any = 0.0
        if 1 < self.parameter < 2:
            zero = np.exp(-(mean**2) / variance / (2 - self.parameter))
        above = mean / (1 - zero)
        return zero, above, (variance + mean**2) / (1 - zero) - above**2

    def like(self, link: Link, statsmodels_family: Any) -> Self:
        power = float(statsmodels_family.var_power)
        if power < 0 or 0 < power < 1:
            raise ValueError(f"Tweedie's var_power must be 0, or 1 or more, not {power:g}.")
        return type(self)(link, parameter=power)

    def out_of_range(self, y: Vector) -> tuple[Vector, str, str] | None:
        if self.parameter == 0:
            return None
        return negative(y) if self.parameter < 2 else not_positive(y)

    def search_range(self, scale: float) -> tuple[Vector, Vector, Vector]:
        start = np.array([special.logit(self.parameter - 1), np.log(scale)])
        return start, -SEARCH_REACH, SEARCH_REACH

    def searched(self, point: Vector) -> tuple[Self, float]:
        return replace(self, parameter=float(1 + expit(point[0]))), float(np.exp(point[1]))


def _jump_series(power: float, log_jumps: Vector) -> Vector:
    """Return the log of y times Tweedie's density at its mean, from the expected jumps there."""
    shape = (2 - power) / (power - 1)
    log_argument = (1 + shape) * log_jumps + shape * np.log(shape)
    series = log_wright_bessel(shape, 0, np.exp(log_argument.clip(-700, 700)))
    exact = series + np.minimum(log_argument + 700, 0) - np.exp(log_jumps) * (1 + shape)
    saddlepoint = 0.5 * (log_jumps + np.log((2 - power) / (2 * np.pi)))
    return np.where(
        (log_argument < 700) & (log_jumps < 14) & np.isfinite(exact), exact, saddlepoint
    )


def _tabulated(function: Callable[[Vector], Vector], x: Vector, step: float) -> Vector:
    """Interpolate a costly smooth function, if that takes fewer evaluations."""
    if not x.size or np.ptp(x) / step + 8 > len(x) / 2:
        return function(x)
    lattice = step * np.arange(x.min() // step - 3, x.max() // step + 5)
    return CubicSpline(lattice, function(lattice))(x)


DEFAULTS = [Tweedie(LOG, parameter=1.5, estimates_parameter=True)]
