"""The part of some rows that belongs to one block of the design."""

from typing import Any, NamedTuple

from varcoef._engine.arrays import Array, Matrix


class BlockRows(NamedTuple):
    z: Matrix  # (n_columns, n)
    shared: Array | None = None  # (n_shared, n_predictors, n)
    cell: Any = None  # None for constants
    t: Any = None  # (n_directions, n); None unless the basis is a spline
    beyond: Any = None  # like t: how far outside [0, 1] rows to predict lie, if any does
