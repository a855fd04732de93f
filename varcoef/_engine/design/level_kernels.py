"""Products with Z, the design of the level effects. A ``weight`` has the shape of eta."""

from collections.abc import Callable, Iterator
from itertools import combinations, product
from typing import Any

import numpy as np
from scipy import sparse

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.design.design import Design
from varcoef._engine.design.kernels import design_rows
from varcoef._engine.design.level_sums import LevelSums
from varcoef._engine.design.local import dense_parts
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import Rows


def level_rows(design: Design, rows: Rows, weight: Array) -> Any:
    """Return weighted rows of Z, sparse. A level that the fit never saw has no effect."""
    own = np.atleast_2d(weight)[design.main]
    width = sum(factor.n_effects for factor in design.level_factors)
    values, columns = np.empty((rows.n, width)), np.empty((rows.n, width), np.int32)
    for at, (k, predictor, z, positions) in enumerate(_effects(design, rows)):
        values[:, at] = own[predictor] * z * (rows.level[k] >= 0)
        columns[:, at] = np.maximum(positions, 0)
    ends = np.arange(rows.n + 1) * width
    shape = (rows.n, sum(factor.size for factor in design.level_factors))
    return sparse.csr_array((values.ravel(), columns.ravel(), ends), shape=shape)


def _effects(design: Design, rows: Rows) -> Iterator[tuple[int, int, Vector, Vector]]:
    """Yield each kind of effect's factor, predictor and multiplier, and each row's own position."""
    start = 0
    for k, (factor, z) in enumerate(zip(design.level_factors, design.level_z(rows), strict=True)):
        first = start + rows.level[k] * factor.n_effects
        for i, (predictor, column) in enumerate(product(range(factor.n_predictors), z)):
            yield k, predictor, column, first + i
        start += factor.size


def adjusted_rows(design: Design, regression: Matrix, rows: Rows, weight: Array) -> Matrix:
    """Return weighted rows of the design, (n_coef, n), less what their levels' effects absorb."""
    dense = design_rows(design, rows, weight)
    if design.level_factors:
        dense -= (level_rows(design, rows, weight) @ regression).T
    return dense


def adjusted_parts(
    design: Design, regression: Matrix, chunk: Chunk, weight: Array, onto: Matrix | None = None
) -> Iterator[tuple[slice, Matrix]]:
    """Yield ``dense_parts``, less what the levels' effects absorb."""
    regression = regression if onto is None else regression @ onto
    for part, dense in dense_parts(design, chunk, weight, onto):
        if design.level_factors:
            dense -= level_rows(design, chunk.rows.part(part), weight[..., part]) @ regression
        yield part, dense


def no_levels(design: Design, chunk: Chunk) -> LevelSums:
    return LevelSums(np.zeros((chunk.n_folds, 0, design.n_coef + 1)))


def level_sums(
    design: Design, chunk: Chunk, information: Callable[[int], Array], score: Matrix
) -> LevelSums:
    """``information(a)`` is each row's between predictor a and all; ``score`` is by predictor."""
    rows, n_folds, offset = chunk.rows, chunk.n_folds, design.predictors.start
    fold = np.repeat(np.arange(n_folds), np.diff(chunk.bounds[:: chunk.n_cells]))
    effects, within = list(_effects(design, rows)), []
    for k, factor in enumerate(design.level_factors):
        own = [(predictor, z) for owner, predictor, z, _ in effects if owner == k]
        key, n_keys = fold * factor.n_levels + rows.level[k], n_folds * factor.n_levels
        sums = np.empty((n_keys, len(own), len(own)))
        for i, (a, z) in enumerate(own):
            weight = np.atleast_2d(information(a + offset)) * z
            for j, (b, other) in enumerate(own[: i + 1]):
                sums[:, i, j] = sums[:, j, i] = np.bincount(key, weight[b + offset] * other, n_keys)
        within.append(sums.reshape(n_folds, *factor.shape, -1))
    between = _between(design, chunk, effects, information) if within[1:] else ()
    return LevelSums(_cross(design, chunk, fold, information, score), tuple(within), between)


def _cross(design: Design, chunk: Chunk, fold: Vector, information: Any, score: Matrix) -> Array:
    size = sum(factor.size for factor in design.level_factors)
    found = np.zeros((chunk.n_folds * size, design.n_coef + 1))
    for a in design.predictors:
        z = level_rows(design, chunk.rows, design.weight_on(a, chunk.rows.n))
        if chunk.n_folds > 1:
            columns = z.indices + (fold * size).repeat(z.indptr[1])
            z = sparse.csr_array((z.data, columns, z.indptr), shape=(len(fold), len(found)))
        found[:, -1] += z.T @ score[a]
        for part, dense in dense_parts(design, chunk, information(a)):
            found[:, :-1] += (z if len(dense) == len(fold) else z[part]).T @ dense
    return found.reshape(chunk.n_folds, size, -1)


def _between(design: Design, chunk: Chunk, effects: list[Any], information: Any) -> tuple[Any, ...]:
    offset, parts = design.predictors.start, []
    for (k, a, z, row), (other_k, b, other_z, column) in combinations(effects, 2):
        if k != other_k:
            weight = np.atleast_2d(information(a + offset))[b + offset]
            parts.append((weight * z * other_z, row, column))
    values, row, column = map(np.column_stack, zip(*parts, strict=True))
    edges, shape = chunk.bounds[:: chunk.n_cells], (design.n_level_effects,) * 2
    folds = map(slice, edges[:-1], edges[1:], strict=True)
    return tuple(
        sparse.csr_array((values[f].ravel(), (row[f].ravel(), column[f].ravel())), shape=shape)
        for f in folds
    )
