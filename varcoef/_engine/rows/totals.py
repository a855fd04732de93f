"""What one look at the rows tells before any fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from varcoef._engine.arrays import Vector
from varcoef._engine.rows.moments import Moments, moments, moments_of_slots
from varcoef._engine.rows.rows import Rows, or_one


@dataclass(frozen=True, eq=False)
class Totals:
    columns: list[Moments]  # per block
    shared: list[Moments]  # per block, of the spread over predictors
    sizes: list[int]  # the number of rows in each partition
    weight: float
    response: Any  # weighted sum; for classes, the weight of each
    binary: bool  # whether every response is 0 or 1
    constant_response: float | None  # its one value, if it has no other
    unweighted: bool  # whether there are no weights but frequencies
    offset: float  # weighted sum
    present: frozenset[str]  # the fields that the rows have
    samples: list[Rows]  # to start the fit from

    def __add__(self, other: Totals) -> Totals:
        value = self.constant_response
        return Totals(
            columns=[a + b for a, b in zip(self.columns, other.columns, strict=True)],
            shared=[a + b for a, b in zip(self.shared, other.shared, strict=True)],
            sizes=self.sizes + other.sizes,
            weight=self.weight + other.weight,
            response=self.response + other.response,
            binary=self.binary and other.binary,
            constant_response=value if value == other.constant_response else None,
            unweighted=self.unweighted and other.unweighted,
            offset=self.offset + other.offset,
            present=self.present | other.present,
            samples=self.samples + other.samples,
        )

    @property
    def n_rows(self) -> int:
        return sum(self.sizes)

    @property
    def starts(self) -> list[int]:
        """The number of each partition's first row."""
        return np.cumsum([0, *self.sizes[:-1]]).tolist()

    @property
    def nobs(self) -> float:
        """The number of rows, with frequency weights counted."""
        return self.columns[0].count

    @property
    def mean_response(self) -> Any:
        return self.response / self.weight


def totals(rows: Rows, n_columns: list[int], response: Any, stride: int) -> Totals:
    """Summarise rows, and keep every ``stride``-th if that is more than 1."""
    none = np.empty((0, rows.n))
    spreads = (none if block.shared is None else block.shared.std(axis=1) for block in rows.blocks)
    count = rows.frequency if rows.sampling is None else rows.sampling
    return Totals(
        columns=[
            moments(b.z, count) if b.slots is None else moments_of_slots(b.z, b.slots, size, count)
            for b, size in zip(rows.blocks, n_columns, strict=True)
        ],
        shared=[moments(spread, count) for spread in spreads],
        sizes=[rows.n],
        weight=rows.n if rows.weight is None else float(rows.weight.sum()),
        response=response,
        binary=_binary(rows.y[:100]) and _binary(rows.y),  # the first few usually settle it
        constant_response=rows.y[0] if not np.ptp(rows.y[:100]) and not np.ptp(rows.y) else None,
        unweighted=rows.weight is None or bool((rows.weight == or_one(rows.frequency)).all()),
        offset=0.0 if rows.offset is None else weighted_sum(rows.offset, rows),
        present=frozenset(name for name, values in rows._asdict().items() if values is not None),
        samples=[rows.take(np.arange(stride // 2, rows.n, stride))] if stride > 1 else [],
    )


def _binary(y: Vector) -> bool:
    return np.count_nonzero(y == 0) + np.count_nonzero(y == 1) == len(y)


def weighted_sum(values: Vector, rows: Rows) -> float:
    return float(values.sum() if rows.weight is None else values @ rows.weight)
