"""Keep the indicators of a large factor as one value and one position for each row."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from varcoef._engine.arrays import Array, Matrix, consecutive
from varcoef.glm.terms.column import Column

LEAST_SLOT = 30  # columns; fewer are as quick when dense


def slot_sizes(columns: Sequence[Column], levels: Mapping[str, Sized]) -> tuple[int, ...]:
    """Cut columns into runs that differ only in their levels; nothing if no run is long."""
    if len(columns) < LEAST_SLOT:
        return ()

    def without_levels(column: Column) -> Any:
        return [p.code if p.code in levels and not p.contrast else p for p in column.parts]

    sizes: list[int] = []
    for _, group in groupby(columns, without_levels):
        run = list(group)
        exclusive = len(run) >= LEAST_SLOT and len({column.parts for column in run}) == len(run)
        sizes += [len(run)] if exclusive else [1] * len(run)
    return tuple(sizes) if len(sizes) < len(columns) else ()


def filled_slots(
    columns: Sequence[Column],
    sizes: tuple[int, ...],
    values: Mapping[str, Array],
    levels: Mapping[str, Sized],
    n: int,
) -> tuple[Matrix, Matrix]:
    """Return each slot's values, and the columns that they are in."""
    z, slots = np.empty((len(sizes), n)), np.empty((len(sizes), n), np.int32)
    for i, where in enumerate(consecutive(sizes)):
        run, first = columns[where], columns[where.start]
        indicators = [k for k, p in enumerate(first.parts) if p.code in levels and not p.contrast]
        others = tuple(part for k, part in enumerate(first.parts) if k not in indicators)
        replace(first, parts=others).fill(z[i], values, levels)
        codes = [first.parts[k].code for k in indicators]
        # The last place on each axis is that of a level that the fit never saw, whose code is -1.
        table = np.full([len(levels[code]) + 1 for code in codes], -1)
        for j, column in enumerate(run):
            table[tuple(column.parts[k].position for k in indicators)] = j
        found = table[tuple(values[code] for code in codes)]
        z[i] *= found >= 0
        slots[i] = where.start + np.maximum(found, 0)
    return z, slots
