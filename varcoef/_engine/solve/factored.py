"""A dense matrix by its Cholesky factor, with the methods that ``Bordered`` has too."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.solve.linear_algebra import invert_factored, solve_factored


@dataclass(frozen=True, eq=False)
class Factored:
    upper: Matrix

    def solve(self, right: Array) -> Array:
        return solve_factored(self.upper, right) if right.size else right

    def columns(self, index: slice | Vector) -> Matrix:
        """Of the inverse."""
        return self.inverse[:, index]

    def diagonal_with(self, other: Any) -> Vector:
        """Of the inverse times a symmetric matrix."""
        if sparse.issparse(other):
            return (other * self.inverse).sum(axis=1)
        return np.vecdot(self.inverse, other)

    @cached_property
    def inverse(self) -> Matrix:
        return invert_factored(self.upper)

    @property
    def log_det(self) -> float:
        return 2 * np.log(self.upper.diagonal()).sum()
