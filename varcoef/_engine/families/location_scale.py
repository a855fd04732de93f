"""Normal responses whose log standard deviation has a formula of its own."""

from typing import Any

import numpy as np
from scipy import special

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.families.derivatives import Derivatives
from varcoef._engine.families.joint import Joint
from varcoef._engine.families.submodel import Submodel
from varcoef._engine.rows.rows import Rows, or_one, precision
from varcoef._engine.student import critical_value

SCALE = Submodel("scale", range(1, 2), takes_formula=True)


class LocationScale(Joint):
    distribution = "gaussian"
    continuous = True
    needs_pilot = True
    mean_range = (-np.inf, np.inf)

    @property
    def submodels(self) -> tuple[Submodel, ...]:
        return (SCALE,)

    def per_row(self, y: Vector, eta: Matrix) -> Derivatives:
        inverse = np.exp(-eta[1])
        standardized = (y - eta[0]) * inverse
        squared = standardized**2
        half_deviance = eta[1] + 0.5 * (squared + np.log(2 * np.pi))
        score = np.array([standardized * inverse, squared - 1])
        return Derivatives(half_deviance, score, np.array([inverse**2, np.full(len(y), 2.0)]))

    def derivatives(self, rows: Rows, eta: Matrix) -> Derivatives:
        """A variance weight divides the variance, where the others count rows."""
        if rows.weight is None:
            return self.per_row(rows.y, eta)
        return self.per_row(rows.y, _at_weight(eta, precision(rows))).weighted(
            rows.weight / precision(rows)
        )

    def null_eta(self, mean: Any) -> Vector:
        variance = max(mean[1] - mean[0] ** 2, 1e-15 * mean[1])  # at least its rounding
        return np.r_[mean[0], np.log(variance) / 2, np.zeros(self.n_predictors - 2)]

    def near_pilot(self, location: Vector, spread: Vector) -> Array:
        others = np.zeros((self.n_predictors - 2, len(location)))
        return np.vstack([location, np.log(spread), others])

    def moments(self, eta: Matrix) -> tuple[Vector, Vector]:
        return eta[0], np.exp(2 * eta[1])

    def submodel_value(self, name: str, eta: Array) -> Vector:
        return np.exp(eta[1])

    def tail_df(self, eta: Matrix) -> float:
        """Return the degrees of freedom of the standardized response."""
        return np.inf

    def new_observation(
        self, mean: Array, doubt: Array, scale: Any, weight: Any, alpha: float, df: float
    ) -> list[Vector]:
        location, variance = self.moments(mean)
        critical = critical_value(alpha, min(df, self.tail_df(mean)))
        width = critical * np.sqrt(variance / or_one(weight) + doubt)
        return [location - width, location + width]

    def shares_below(self, rows: Rows, eta: Array, scale: float) -> tuple[Vector, Vector]:
        location, variance = self.moments(_at_weight(eta, precision(rows)))
        share = special.stdtr(self.tail_df(eta), (rows.y - location) / np.sqrt(variance))
        return share, share


def _at_weight(eta: Matrix, weight: Any) -> Matrix:
    moved = eta.copy()
    moved[1] -= np.log(weight) / 2
    return moved
