"""The pass over a chunk for a family with one linear predictor."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.design.design import Design
from varcoef._engine.design.gram import Gram
from varcoef._engine.design.kernels import add_outside
from varcoef._engine.design.level_kernels import level_sums, no_levels
from varcoef._engine.design.level_sums import LevelSums
from varcoef._engine.design.local import fill_local, from_cells
from varcoef._engine.design.sparse_rows import sparse_products, to_monomials
from varcoef._engine.families.likelihood import Working
from varcoef._engine.rows.chunk import Chunk, Segment
from varcoef._engine.rows.rows import Rows

LONG_CHUNK, LONG_RUN = 140_000, 2000  # rows beyond which threads must not wait on each other

Weigh = Callable[[Rows, Vector], Working]  # from rows and their eta


def one_predictor_gram(design: Design, linearise: Weigh, coef: Vector, chunk: Chunk) -> Gram:
    """Form eta, the weights and the cross-products of each tile while it is in the cache."""
    if design.is_sparse:
        return _sparse_gram(design, linearise, coef, chunk)
    width, local_coef = design.n_local + 1, list(design.local_coef(coef))
    sums = np.zeros((chunk.n_folds, chunk.n_cells, width, width))
    deviance = np.zeros(chunk.n_folds)
    space = np.empty(width * max(rows.n for rows, _ in chunk.tiles))
    compact = np.empty(len(space)) if chunk.rows.n >= LONG_CHUNK else None
    kept = []
    for rows, segments in chunk.tiles:
        local = space[: width * rows.n].reshape(width, rows.n)
        fill_local(local, design, rows)
        eta = np.empty(rows.n)
        for _, cell, run in segments:
            np.matmul(local_coef[cell], local[:-1, run], out=eta[run])
        root, local[-1], half_deviance = linearise(rows, add_outside(eta, design, coef, rows))
        if design.level_factors:
            kept.append([np.ones(rows.n) if root is None else root, local[-1].copy()])
        if compact is not None and len(segments) * LONG_RUN <= rows.n:
            _add_long_runs(sums, local, root, segments, compact)
        else:
            _add_runs(sums, local, root, segments)
        by_run = np.add.reduceat(half_deviance, [run.start for _, _, run in segments])
        np.add.at(deviance, [fold for fold, _, _ in segments], 2 * by_run)
    return Gram(from_cells(design, sums), deviance, _by_level(design, chunk, kept))


def _sparse_gram(design: Design, linearise: Weigh, coef: Vector, chunk: Chunk) -> Gram:
    products, deviance, kept = [], [], []
    for start, stop in pairwise(chunk.bounds[:: chunk.n_cells]):
        rows = chunk.rows.part(slice(start, stop))
        X = to_monomials(design, rows, 1.0)
        eta = X @ (design.from_monomials @ coef[: design.n_coef])
        root, residual, half_deviance = linearise(rows, add_outside(eta, design, coef, rows))
        root = np.ones(rows.n) if root is None else root
        X.data *= root.repeat(np.diff(X.indptr))
        products.append(sparse_products(design, X, residual))
        deviance.append(2 * half_deviance.sum())
        kept += [[root, residual]] if design.level_factors else []
    by_fold = np.array(products) if products[1:] else products[0][None]
    return Gram(by_fold, np.array(deviance), _by_level(design, chunk, kept))


def _by_level(design: Design, chunk: Chunk, kept: list[list[Vector]]) -> LevelSums:
    """``kept`` holds the root weights and residuals of each run of rows."""
    if not kept:
        return no_levels(design, chunk)
    root, residual = np.hstack(kept)
    return level_sums(design, chunk, lambda _: root * root, (root * residual)[None])


def _add_runs(sums: Array, local: Matrix, root: Vector | None, segments: list[Segment]) -> None:
    if root is not None:
        local[:-1] *= root
    for fold, cell, run in segments:
        part = local[:, run]
        sums[fold, cell] += part @ part.T


def _add_long_runs(
    sums: Array, local: Matrix, root: Vector | None, segments: list[Segment], compact: Vector
) -> None:
    """Unlike @ on so small a result, dot lets other threads run; it needs a compact copy."""
    for fold, cell, run in segments:
        part = compact[: len(local) * (run.stop - run.start)].reshape(len(local), -1)
        np.multiply(local[:-1, run], 1 if root is None else root[run], out=part[:-1])
        part[-1] = local[-1, run]
        sums[fold, cell] += np.dot(part, part.T)
