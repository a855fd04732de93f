"""The part of some rows that belongs to one block of the design."""

from typing import Any, NamedTuple

import numpy as np

from varcoef._engine.arrays import Array, Matrix, Vector


class BlockRows(NamedTuple):
    z: Matrix  # (n_columns, n); or with ``slots``, (n_slots, n)
    shared: Array | None = None  # (n_shared, n_predictors, n)
    cell: Any = None  # None for constants
    t: Any = None  # (n_directions, n); None unless the basis is a spline
    beyond: Any = None  # like t: how far outside [0, 1] rows to predict lie, if any does
    slots: Any = None  # like z: the column that each value is in, all others being zero

    def column(self, j: int) -> Vector:
        return self.z[j] if self.slots is None else (self.z * (self.slots == j)).sum(axis=0)

    def columns(self, n_columns: int) -> Matrix:
        if self.slots is None:
            return self.z
        dense = np.zeros((n_columns, self.z.shape[1]))
        np.put_along_axis(dense, self.slots, self.z, axis=0)
        return dense
