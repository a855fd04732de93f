"""The pass over a chunk for a family with several linear predictors.

A row's information on its predictors is diag(d²) - cc', so the sums are one cross-product
within each predictor, less one of the columns added up with the weights c.
"""

from functools import partial

import numpy as np

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.design.design import Design
from varcoef._engine.design.gram import Gram
from varcoef._engine.design.kernels import add_outside
from varcoef._engine.design.level_kernels import level_sums, no_levels
from varcoef._engine.design.local import fill_local, from_cells, local_functions, local_width
from varcoef._engine.families.likelihood import Likelihood
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import Rows

TILE_VALUES = 400_000  # of the work space, which has a copy of the columns for each predictor


def several_predictors_gram(design: Design, family: Likelihood, coef: Vector, chunk: Chunk) -> Gram:
    own, shared = _positions(design)
    width, local_coef = design.n_local + 1, design.local_coef(coef)
    # Until the end these hold the upper blocks, with the shared columns after all the own ones.
    sums = np.zeros((chunk.n_folds, chunk.n_cells, width, width))
    deviance, kept = np.zeros(chunk.n_folds), []
    size = max(64, TILE_VALUES // (design.n_predictors * (len(shared) + own.shape[1])))
    for key in np.flatnonzero(np.diff(chunk.bounds)):
        fold, cell = divmod(key, chunk.n_cells)
        for rows in chunk.rows.part(slice(*chunk.bounds[key : key + 2])).tiles(size):
            X = np.empty((own.shape[1], rows.n))
            fill_local(X, design, rows)
            S = _shared_columns(design, rows, len(shared))
            eta = np.tensordot(local_coef[cell, shared], S, 1)
            eta[design.predictors.start :] += local_coef[cell, own] @ X
            half_deviance, *derivatives = family.derivatives(
                rows, add_outside(eta, design, coef, rows)
            )
            if design.factors:
                kept.append(derivatives)
            deviance[fold] += 2 * half_deviance.sum()
            _add(sums[fold, cell], design, X, S, *derivatives)
    sums[..., own.size :, : own.size] = sums[..., : own.size, own.size :].mT
    sums[..., -1, :] = sums[..., -1]
    back = np.r_[own.ravel(), shared, design.n_local].argsort()
    sums = sums.take(back, axis=2).take(back, axis=3)
    by_level = no_levels(design, chunk)
    if kept:
        score, d, c = np.concatenate(kept, axis=-1)
        by_level = level_sums(design, chunk, partial(_information, d, c), score)
    return Gram(from_cells(design, sums), deviance, by_level)


def _information(d: Matrix, c: Matrix, predictor: int) -> Matrix:
    result = -c[predictor] * c
    result[predictor] += d[predictor] ** 2
    return result


def _add(
    total: Matrix, design: Design, X: Matrix, S: Array, score: Matrix, d: Matrix, c: Matrix
) -> None:
    """Add rows whose own columns are X, (p, n), and shared ones S, (q, n_predictors, n)."""
    own, m = slice(design.predictors.start, None), len(design.predictors)
    n_own, flat = m * len(X), S.reshape(len(S), score.size)
    total[:n_own, -1] += (score[own] @ X.T).ravel()
    total[n_own:-1, -1] += flat @ score.ravel()

    coupled = np.empty((n_own + len(S), X.shape[1]))
    np.multiply(c[own, None], X, out=coupled[:n_own].reshape(m, *X.shape))
    np.einsum("jcn,cn->jn", S, c, out=coupled[n_own:])
    total[:-1, :-1] -= coupled @ coupled.T

    S *= d
    weighted, place = d[own, None] * X, np.arange(n_own).reshape(m, len(X))
    total[place[:, :, None], place[:, None, :]] += weighted @ weighted.mT
    total[:n_own, n_own:-1] += (weighted @ S[:, own].transpose(1, 2, 0)).reshape(n_own, len(S))
    total[n_own:-1, n_own:-1] += flat @ flat.T


def _positions(design: Design) -> tuple[Matrix, Vector]:
    """Return where the local columns of each predictor, and the shared ones, stand."""
    own, shared, top = [], [], 0
    for b, block in enumerate(design.blocks):
        index = top + np.arange(design.n_channels[b] * local_width(design, b))
        n_own = len(design.predictors) * block.n_columns * local_width(design, b)
        own.append(index[:n_own].reshape(len(design.predictors), -1))
        shared.append(index[n_own:])
        top += len(index)
    return np.hstack(own), np.concatenate(shared)


def _shared_columns(design: Design, rows: Rows, n_shared: int) -> Array:
    result, top = np.empty((n_shared, design.n_predictors, rows.n)), 0
    for b, part in enumerate(rows.blocks):
        if part.shared is not None:
            functions = np.ascontiguousarray(local_functions(design, b, rows))
            out = result[top : top + len(part.shared) * len(functions)]
            shape = (len(part.shared), len(functions), *result.shape[1:])
            np.multiply(part.shared[:, None], functions[:, None], out=out.reshape(shape))
            top += len(out)
    if design.predictors.start:  # only differences from the reference count, and these are exact
        result -= result[:, :1].copy()
    return result
