"""Proportions whose variance is mean (1 - mean) / (1 + precision)."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import special

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.families.derivatives import Derivatives, from_entries
from varcoef._engine.families.family import tails
from varcoef._engine.families.joint import Joint
from varcoef._engine.families.link import LOGIT
from varcoef._engine.families.submodel import Submodel
from varcoef._engine.rows.rows import Rows

LEAST_PRECISION = 0.01  # of a start, or of an interval


class Beta(Joint):
    distribution = "beta"
    continuous = True
    mean_range = (0.0, 1.0)
    parameter_label = "Precision"

    @property
    def submodels(self) -> tuple[Submodel, ...]:
        return (Submodel("precision", range(1, 2)),)

    def with_constants(self, constants: Vector) -> Self:
        return replace(self, parameter=float(np.exp(constants[0])))

    def out_of_range(self, y: Vector) -> tuple[Vector, str, str]:
        remedy = (
            "For proportions that can be exactly 0 or 1, use family='quasibinomial'; for counts "
            "out of a total, family='binomial'; and divide percentages by 100."
        )
        return (y <= 0) | (y >= 1), "strictly between 0 and 1", remedy

    def null_eta(self, mean: Any) -> Vector:
        size = _precision(mean[0], mean[1] - mean[0] ** 2)
        return np.array([special.logit(mean[0]), np.log(size)])

    def per_row(self, y: Vector, eta: Matrix) -> Derivatives:
        size, (a, b) = np.exp(eta[1, 0]), _shapes(eta)
        log_y, log_rest, slope = np.log(y), np.log1p(-y), a * b / size
        (gamma_a, di_a, tri_a), (gamma_b, di_b, tri_b) = _log_gamma(a), _log_gamma(b)
        half_deviance = gamma_a + gamma_b - special.gammaln(size)
        half_deviance -= (a - 1) * log_y + (b - 1) * log_rest
        of_a, of_b = log_y - di_a, log_rest - di_b
        score = [slope * (of_a - of_b), a * of_a + b * of_b + size * special.digamma(size)]
        on_size = a * a * tri_a + b * b * tri_b - size**2 * special.zeta(2, size)
        own = np.array([slope**2 * (tri_a + tri_b), on_size])
        between = {(0, 1): slope * (a * tri_a - b * tri_b)}
        return from_entries(half_deviance, np.array(score), own, between)

    def moments(self, eta: Matrix) -> tuple[Vector, Vector]:
        mean, slope = self.link.inverse(eta[0])
        return mean, slope / (1 + np.exp(eta[1]))

    def new_observation(
        self, mean: Array, doubt: Array, scale: Any, weight: Any, alpha: float, df: float
    ) -> list[Vector]:
        center, variance = self.moments(mean)
        size = _precision(center, variance + doubt)
        return [special.betaincinv(center * size, (1 - center) * size, s) for s in tails(alpha)]

    def shares_below(self, rows: Rows, eta: Array, scale: float) -> tuple[Vector, Vector]:
        share = special.betainc(*_shapes(eta), rows.y)
        return share, share


def _shapes(eta: Matrix) -> tuple[Vector, Vector]:
    odds, size = np.exp(eta[0].clip(-100, 100)), np.exp(eta[1, 0])
    rest = size / (1 + odds)
    return odds * rest, rest


def _precision(mean: Any, variance: Any) -> Any:
    return np.maximum(mean * (1 - mean) / variance - 1, LEAST_PRECISION)


def _log_gamma(x: Vector) -> tuple[Vector, Vector, Vector]:
    """Return it and two derivatives. SciPy's second takes ten times as long as this series."""
    inverse = 1 / (x + 3)
    squared = inverse * inverse
    series = inverse + squared * (0.5 + inverse * (1 / 6 - squared * (1 / 30 - squared / 42)))
    trigamma = series + 1 / x**2 + 1 / (x + 1) ** 2 + 1 / (x + 2) ** 2
    return special.gammaln(x), special.digamma(x), trigamma


DEFAULTS = [Beta(LOGIT)]
