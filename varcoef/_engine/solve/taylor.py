"""A function's value and first two derivatives at a point."""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np

from varcoef._engine.arrays import TINY, Matrix, Vector


class Taylor(NamedTuple):
    value: float
    gradient: Vector
    hessian: Matrix

    def plus(self, other: Taylor, times: float = 1.0) -> Taylor:
        return Taylor(
            self.value + times * other.value,
            self.gradient + times * other.gradient,
            self.hessian + times * other.hessian,
        )

    def log(self, times: float) -> Taylor:
        """Return ``times`` the logarithm of this function."""
        value = max(self.value, TINY)
        gradient = self.gradient / value
        hessian = self.hessian / value - np.outer(gradient, gradient)
        return Taylor(times * np.log(value), times * gradient, times * hessian)


def differenced(values_at: Callable[[Matrix], Vector], spacing: float, x: Vector) -> Taylor:
    """Take finite differences of a function that is given several points at once."""
    axes, pairs = np.eye(len(x)), list(combinations(range(len(x)), 2))
    stencil = np.vstack([0 * x, axes, -axes, *(axes[i] + axes[j] for i, j in pairs)])
    center, up, down, corners = np.split(
        values_at(x + spacing * stencil), 1 + len(x) * np.arange(3)
    )
    hessian = np.diag(up + down - 2 * center)
    for (i, j), corner in zip(pairs, corners, strict=True):
        hessian[i, j] = hessian[j, i] = corner - up[i] - up[j] + center[0]
    return Taylor(center[0], (up - down) / (2 * spacing), hessian / spacing**2)
