"""The pass over a chunk for classes, whose predictors have the same columns and may share some.

The sums are one cross-product within each predictor, and one for each coupling, of the columns
added up with its roots.
"""

from dataclasses import replace

import numpy as np

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.design.design import Design
from varcoef._engine.design.gram import Gram
from varcoef._engine.design.kernels import add_outside
from varcoef._engine.design.local import fill_local, from_cells, local_functions, local_width
from varcoef._engine.design.separate_predictors import Differentiate, tiles_by_level
from varcoef._engine.families.derivatives import Derivatives
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import Rows

TILE_VALUES = 400_000  # of the work space, which has a copy of the columns for each predictor


def several_predictors_gram(
    design: Design, differentiate: Differentiate, coef: Vector, chunk: Chunk
) -> Gram:
    own, shared = _positions(design)
    width, local_coef = design.n_local + 1, design.local_coef(coef)
    of_own, of_shared = local_coef[:, own], local_coef[:, shared]
    # Until the end these hold the upper blocks, with the shared columns after all the own ones.
    sums = np.zeros((chunk.n_folds, chunk.n_cells, width, width))
    deviance, kept = np.zeros(chunk.n_folds), []
    size = max(64, TILE_VALUES // (design.n_predictors * (len(shared) + own.shape[1])))
    for rows, segments in replace(chunk, tile_rows=size).tiles:
        X = np.empty((own.shape[1], rows.n))
        fill_local(X, design, rows)
        S, eta = _shared_columns(design, rows, len(shared)), np.empty((design.n_predictors, rows.n))
        for _, cell, run in segments:
            eta[:, run] = of_shared[cell] @ S[..., run].swapaxes(0, 1)
            eta[design.predictors.start :, run] += of_own[cell] @ X[:, run]
        found = differentiate(rows, add_outside(eta, design, coef, rows))
        if design.factors:
            kept.append(found)
        for fold, cell, run in segments:
            deviance[fold] += 2 * found.half_deviance[run].sum()
            _add(
                sums[fold, cell],
                design,
                X[:, run],
                np.ascontiguousarray(S[..., run]),
                found.part(run),
            )
    sums[..., own.size :, : own.size] = sums[..., : own.size, own.size :].mT
    sums[..., -1, :] = sums[..., -1]
    back = np.r_[own.ravel(), shared, design.n_local].argsort()
    sums = sums.take(back, axis=2).take(back, axis=3)
    return Gram(from_cells(design, sums), deviance, tiles_by_level(design, chunk, kept))


def _add(total: Matrix, design: Design, X: Matrix, S: Array, found: Derivatives) -> None:
    """Add rows whose own columns are X, (p, n), and shared ones S, (q, n_predictors, n)."""
    own, m, score = design.main, len(design.predictors), found.score
    n_own, flat = m * len(X), S.reshape(len(S), score.size)
    total[:n_own, -1] += (score[own] @ X.T).ravel()
    total[n_own:-1, -1] += flat @ score.ravel()

    coupled = np.empty((n_own + len(S), X.shape[1]))
    for sign, root in found.couplings:
        np.multiply(root[own, None], X, out=coupled[:n_own].reshape(m, *X.shape))
        np.einsum("jcn,cn->jn", S, root, out=coupled[n_own:])
        total[:-1, :-1] += sign * (coupled @ coupled.T)
    if found.diagonal is None:
        return

    d = np.sqrt(found.diagonal)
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
