"""A function's value and first two derivatives at a point."""

from typing import NamedTuple

import numpy as np

from varcoef._engine.arrays import TINY, Matrix, Vector


class Taylor(NamedTuple):
    value: float
    gradient: Vector
    hessian: Matrix

    def plus(self, other: "Taylor", times: float = 1.0) -> "Taylor":
        return Taylor(
            self.value + times * other.value,
            self.gradient + times * other.gradient,
            self.hessian + times * other.hessian,
        )

    def log(self, times: float) -> "Taylor":
        """Return ``times`` the logarithm of this function."""
        value = max(self.value, TINY)
        gradient = self.gradient / value
        hessian = self.hessian / value - np.outer(gradient, gradient)
        return Taylor(times * np.log(value), times * gradient, times * hessian)
