"""Test a function that is not known to work row by row, on the very rows that it is given."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from varcoef._engine.arrays import Array, Vector
from varcoef.glm.data.columns import Values
from varcoef.glm.data.labels import Labels
from varcoef.glm.data.table import Table

N_PARTS, N_ALONE = 3, 5
ROUNDING = 1e-9  # share of a value, or of the largest, by which vectorised code may differ


def works_row_by_row(function: Callable[[Table], Values], whole: Values, table: Table) -> bool:
    """Whether every row keeps its value among other neighbours, and the extreme ones alone."""
    expected = _plain(whole)
    for rows in _regroupings(table) if len(table) > 1 else ():
        try:
            found = _plain(function(table.take(rows)))
        except ValueError, TypeError:
            if len(rows) > 1:  # code for arrays may fail on a single row, and then says so
                return False
            continue
        if not _same(found, expected[rows]):
            return False
    return True


def _regroupings(table: Table) -> Iterator[Vector]:
    shuffled = np.random.default_rng(0).permutation(len(table))
    yield from (part for part in np.array_split(shuffled, N_PARTS) if len(part))
    numbers = (v for v in table.columns.values() if isinstance(v, np.ndarray) and v.ndim == 1)
    extremes = [row for values in numbers for row in (values.argmin(), values.argmax())]
    yield from np.unique([0, len(table) - 1, *shuffled[:N_ALONE], *extremes])[:, None]


def _plain(values: Values) -> Array:
    if isinstance(values, Labels):
        return values.as_objects()
    if isinstance(values, pd.DatetimeIndex):
        return values.as_unit("us").asi8
    return values if isinstance(values, np.ndarray) else values.to_numpy(float, na_value=np.nan)


def _same(found: Array, expected: Array) -> bool:
    if found.shape != expected.shape:
        return False
    if found.dtype.kind != "f" or expected.dtype.kind != "f":
        return bool((found == expected).all())
    largest = np.abs(np.nan_to_num(expected, posinf=0, neginf=0)).max()
    return np.allclose(found, expected, ROUNDING, ROUNDING * largest, equal_nan=True)
