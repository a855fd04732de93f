"""A set of encoded rows. The last axis of every array runs over the rows."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.rows.block_rows import BlockRows


class Rows(NamedTuple):
    blocks: tuple[BlockRows, ...]
    y: Any = None  # absent at prediction
    offset: Vector | None = None
    weight: Vector | None = None  # frequency x variance weight x sampling weight x trials
    frequency: Vector | None = None
    trials: Vector | None = None
    level: Any = None  # codes, (n_factors, n); -1 for a level that the fit never saw
    level_z: Any = None  # the columns that the effects multiply, factor after factor
    sampling: Vector | None = None  # weights, which average 1
    cluster: Any = None  # codes
    second_cluster: Any = None
    stratum: Any = None
    time: Any = None  # in its own units
    spread: Any = None  # of the response, as a pilot found it
    start: Any = None  # a row is at risk in (start, stop], and y marks an event at its stop
    stop: Any = None
    baseline: Any = None  # codes of the strata that each have their own hazard
    expected: Any = None  # number of events, once the model is fitted

    @property
    def n(self) -> int:
        return self.blocks[0].z.shape[1]

    def apply(self, change: Callable[..., Array], *others: Rows) -> Rows:
        """Change every array, along with its counterparts in ``others``."""

        def each(*records: tuple) -> list:
            return [None if a[0] is None else change(*a) for a in zip(*records, strict=True)]

        every = (self, *others)
        blocks = zip(*(rows.blocks for rows in every), strict=True)
        rest = each(*(rows[1:] for rows in every))
        return Rows(tuple(BlockRows(*each(*same)) for same in blocks), *rest)

    def part(self, selection: slice) -> Rows:
        return self.apply(lambda array: array[..., selection])

    def take(self, index: Vector) -> Rows:
        def take(array: Array) -> Array:
            if array.strides[-1] == 0:  # one value, repeated
                return np.broadcast_to(array[..., :1].copy(), (*array.shape[:-1], len(index)))
            return array.take(index, axis=-1, mode="clip")

        return self.apply(take)

    def tiles(self, size: int) -> Iterator[Rows]:
        for start in range(0, self.n, size):
            yield self.part(slice(start, start + size))


def joined(parts: list[Rows]) -> Rows:
    return parts[0].apply(lambda *arrays: np.concatenate(arrays, axis=-1), *parts[1:])


def or_one(values: Vector | None) -> Any:
    """Weights, frequencies and trials that are absent are 1."""
    return 1.0 if values is None else values


def in_full(values: Vector | None, n: int) -> Vector:
    """The same, as an array of all rows that is not to be written to."""
    return np.broadcast_to(or_one(values), n)


def sums_by_level(rows: Rows, factor: int, n_levels: int, columns: Iterable[Any]) -> Matrix:
    """Sum each column over the rows of each level; None counts them."""
    return np.array([np.bincount(rows.level[factor], column, n_levels) for column in columns])


def baseline_strata(rows: Rows) -> Vector:
    return np.zeros(rows.n, np.intp) if rows.baseline is None else rows.baseline


def weight_of_copy(rows: Rows) -> Any:
    """Return that of each of the rows that a frequency counts."""
    return or_one(rows.weight) / or_one(rows.frequency)


def precision(rows: Rows) -> Any:
    """Return the part of the weight that divides a row's variance."""
    return weight_of_copy(rows) / or_one(rows.sampling)
