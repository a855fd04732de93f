"""Evenly spaced rows, in memory, whatever the partitions."""

from functools import partial
from typing import Any

import numpy as np

from varcoef._engine.arrays import Vector
from varcoef._engine.rows.chunk import Chunk, bucket
from varcoef._engine.rows.rows import Rows, joined
from varcoef._engine.rows.source import Source
from varcoef._engine.rows.totals import Totals

SAMPLE_ROWS = 20_000  # enough to diagnose a fit, or to learn how its noise spreads


def evenly_spaced(source: Source, totals: Totals, most: int = SAMPLE_ROWS) -> Chunk:
    stride = -(-totals.n_rows // most)
    if stride == len(totals.sizes) == 1:
        return source.gather(_itself)[0]
    parts = source.map(partial(_every, stride), totals.starts).gather(_itself)
    rows, n_cells, tile_rows = zip(*parts, strict=True)
    return bucket(joined(list(rows)), n_cells[0], tile_rows[0])


def quantiles(values: Vector, weight: Vector, shares: Any) -> Any:
    """Return the least values that have these shares of the weight at or below them."""
    shares = np.multiply(shares, 1 - 1e-12)  # lest rounding skip a value with just its share
    if not np.ptp(weight):
        return np.sort(values)[(shares * len(values)).astype(int)]
    order = values.argsort()
    cumulative = weight[order].cumsum()
    return values[order[cumulative.searchsorted(shares * cumulative[-1])]]


def _itself(part: Chunk) -> Chunk:
    return part


def _every(stride: int, chunk: Chunk, start: int) -> tuple[Rows, int, int]:
    kept = np.flatnonzero((chunk.order + start) % stride == 0)
    return chunk.rows.take(kept), chunk.n_cells, chunk.tile_rows
