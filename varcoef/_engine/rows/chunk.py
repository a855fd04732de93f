"""One partition's rows, sorted so that a pass over them is fast."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from varcoef._engine.arrays import Array, Vector
from varcoef._engine.rows.rows import Rows
from varcoef._engine.rows.source import Source

Segment = tuple[int, int, slice]  # a fold, a cell, and their rows within a tile

# Several short tiles beat one long one even when that fits the cache.
SHORT_TILE_ROWS, MOST_SHORT_TILES = 12_000, 5


@dataclass(frozen=True, eq=False)
class Chunk:
    """Rows sorted by fold, then by the cell of the first block."""

    rows: Rows
    order: Vector  # where each row stood before sorting
    bounds: Vector  # where the rows of each fold and cell begin
    n_cells: int
    tile_rows: int

    @property
    def n_folds(self) -> int:
        return (len(self.bounds) - 1) // self.n_cells

    @cached_property
    def tiles(self) -> list[tuple[Rows, list[Segment]]]:
        """Cut the rows into runs that fit the cache."""
        n_short = min(self.rows.n // SHORT_TILE_ROWS, MOST_SHORT_TILES)
        n_tiles = max(1, round(self.rows.n / self.tile_rows), n_short)
        edges = np.arange(n_tiles + 1) * self.rows.n // n_tiles
        tiles = []
        for start, stop in pairwise(edges.tolist()):
            inside = self.bounds.clip(start, stop) - start
            keys = np.flatnonzero(inside[1:] > inside[:-1])
            runs = map(slice, inside[keys].tolist(), inside[keys + 1].tolist(), strict=True)
            fold, cell = np.divmod(keys, self.n_cells)
            segments = list(zip(fold.tolist(), cell.tolist(), runs, strict=True))
            tiles.append((self.rows.part(slice(start, stop)), segments))
        return tiles

    def unsorted(self, values: Array) -> Array:
        """Put per-row values back in the order in which the rows came."""
        result = np.empty_like(values)
        result[..., self.order] = values
        return result


def bucket(
    rows: Rows, n_cells: int, tile_rows: int, fold: Vector | None = None, n_folds: int = 1
) -> Chunk:
    """Copy rows, sorted by fold and cell, keeping their order within each."""
    cell, n_keys = rows.blocks[0].cell, n_folds * n_cells
    key = np.zeros(rows.n, np.uint8) if cell is None else cell
    order, bounds = stable_order(key if fold is None else fold * n_cells + key, n_keys)
    return Chunk(rows.take(order.astype(np.intp)), order, bounds, n_cells, tile_rows)


def rebucket(chunk: Chunk, fold: Vector | None = None, n_folds: int = 1) -> Chunk:
    """Sort a chunk again, by new cells or by a fold for each of its rows as they now stand."""
    result = bucket(chunk.rows, chunk.n_cells, chunk.tile_rows, fold, n_folds)
    return replace(result, order=chunk.order[result.order])


def stable_order(keys: Vector, n_keys: int) -> tuple[Vector, Vector]:
    """Return the order that sorts small whole numbers, and where each of them begins in it."""
    # Sorting keys with the row number in their low bits is faster than a stable argsort.
    bits = len(keys).bit_length()
    kind: Any = np.int32 if n_keys.bit_length() + bits < 32 else np.int64
    packed = keys.astype(kind)
    packed <<= bits
    packed |= np.arange(len(keys), dtype=kind)
    packed.sort()
    bounds = packed.searchsorted(np.arange(n_keys + 1, dtype=kind) << bits)
    packed &= (1 << bits) - 1
    return packed, bounds


def in_original_order(chunk: Chunk) -> Rows:
    return chunk.rows.apply(chunk.unsorted)


def numbered(source: Source, key: Callable[[Rows], Vector]) -> tuple[Vector, Callable[..., Vector]]:
    """Return the distinct keys of all rows, in order, and a function from rows to their number."""
    distinct = np.unique(np.concatenate(source.gather(partial(_distinct, key))))
    return distinct, partial(_number, key, distinct)


def _distinct(key: Callable[[Rows], Vector], chunk: Chunk) -> Vector:
    return np.unique(key(chunk.rows))


def _number(key: Callable[[Rows], Vector], distinct: Vector, rows: Rows) -> Vector:
    return distinct.searchsorted(key(rows))
