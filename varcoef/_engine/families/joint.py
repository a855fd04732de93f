"""Distributions with a linear predictor for each of their parameters."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.families.derivatives import Derivatives
from varcoef._engine.families.family import LEAST_VARIANCE, Family
from varcoef._engine.rows.rows import Rows, in_full, weight_of_copy


class Joint(Family):
    """The main formula enters the first predictor. A fit is described by eta, not by its mean."""

    has_saturated = False

    @abstractmethod
    def per_row(self, y: Vector, eta: Matrix) -> Derivatives:
        """Differentiate at weight 1; half the deviance is minus the log density."""

    @abstractmethod
    def moments(self, eta: Matrix) -> tuple[Vector, Vector]:
        """Return the mean and the variance of the response, or what stands for them."""

    @property
    def known_scale(self) -> bool:
        return True

    def response_sum(self, rows: Rows) -> Any:
        """Sum the response and its square, from which ``null_eta`` finds a spread."""
        return np.array([rows.y, rows.y**2]) @ in_full(rows.weight, rows.n)

    def derivatives(self, rows: Rows, eta: Matrix) -> Derivatives:
        return self.per_row(rows.y, eta).weighted(rows.weight)

    def mean(self, eta: Array) -> Array:
        return self.link.inverse(eta[0])[0]

    def fitted(self, eta: Array) -> Array:
        return eta

    def loglike(self, rows: Rows, mean: Array, scale: float) -> float:
        eta = np.broadcast_to(mean, (len(mean), rows.n))
        return -float(self.derivatives(rows, eta).half_deviance.sum())

    def deviance(self, rows: Rows, mean: Array) -> float:
        return -2 * self.loglike(rows, mean, 1.0)

    def pearson(self, y: Vector, mean: Array) -> Vector:
        expected, variance = self.moments(mean)
        return (y - expected) ** 2 / np.maximum(variance, LEAST_VARIANCE)

    def residuals(self, rows: Rows, eta: Array, kind: str) -> Array:
        """With no saturated model to compare with, deviance residuals are Pearson's."""
        mean, variance = self.moments(eta)
        if kind == "response":
            return rows.y - mean
        if kind == "working":
            found = self.per_row(rows.y, eta)
            return found.score[0] / np.maximum(found.own()[0], LEAST_VARIANCE)
        weight = weight_of_copy(rows)
        return (rows.y - mean) * np.sqrt(weight / np.maximum(variance, LEAST_VARIANCE))

    def linked(self, eta: Array) -> Iterator[tuple[Vector, Array]]:
        gradient = np.zeros(eta.shape)
        gradient[0] = 1
        yield eta[0], gradient
