"""Normal responses."""

from typing import Any

import numpy as np

from varcoef._engine.arrays import Array, Vector
from varcoef._engine.families.family import Family
from varcoef._engine.families.likelihood import Working
from varcoef._engine.families.link import IDENTITY
from varcoef._engine.families.location_scale import LocationScale
from varcoef._engine.rows.rows import Rows
from varcoef._engine.student import critical_value


class Gaussian(Family):
    distribution = "gaussian"
    canonical_link = "identity"
    continuous = True
    mean_range = (-np.inf, np.inf)
    statsmodels_class = "Gaussian"

    @property
    def linear(self) -> bool:
        return self.link.name == "identity"

    def with_formula(self, submodel: str) -> Family | None:
        return LocationScale(self.link).with_formula(submodel) if self.linear else None

    def variance(self, mean: Array) -> Any:
        return np.ones_like(mean)

    def unit_deviance(self, y: Vector, mean: Array) -> Vector:
        return (y - mean) ** 2

    def saturated(self, y: Vector, size: Any) -> Any:
        return -0.5 * np.log(2 * np.pi / size)

    def interval(self, mean: Vector, variance: Vector, alpha: float, df: float) -> list[Vector]:
        width = critical_value(alpha, df) * np.sqrt(variance)
        return [mean - width, mean + width]

    def valid(self, mean: Array) -> Array:
        return mean

    def unweighted(self, rows: Rows, eta: Vector) -> Working:
        if not self.linear:
            return super().unweighted(rows, eta)
        residual = rows.y - eta
        return None, residual, 0.5 * residual * residual


DEFAULTS = [Gaussian(IDENTITY)]
