"""The pass over a chunk for several linear predictors that share no coefficient."""

from collections.abc import Callable

import numpy as np

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.design.design import Design
from varcoef._engine.design.gram import Gram
from varcoef._engine.design.kernels import add_outside
from varcoef._engine.design.level_kernels import level_sums, no_levels
from varcoef._engine.design.level_sums import LevelSums
from varcoef._engine.design.local import from_cells, local_columns, local_rows
from varcoef._engine.families.derivatives import Derivatives
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import Rows

Differentiate = Callable[[Rows, Matrix], Derivatives]  # from rows and their eta


def separate_predictors_gram(
    design: Design, differentiate: Differentiate, coef: Vector, chunk: Chunk
) -> Gram:
    predictors, written = local_columns(design)
    members = np.equal.outer(np.arange(design.n_predictors), predictors)
    local_coef = design.local_coef(coef)[:, None] * members
    apart, together = np.zeros((2, chunk.n_folds, chunk.n_cells, *[design.n_local] * 2))
    sums = np.zeros((chunk.n_folds, chunk.n_cells, *[design.n_local + 1] * 2))
    deviance, kept = np.zeros(chunk.n_folds), []
    for rows, segments in chunk.tiles:
        local, eta = local_rows(design, rows, written), np.empty((len(members), rows.n))
        for _, cell, run in segments:
            eta[:, run] = local_coef[cell] @ local[:, run]
        found = differentiate(rows, add_outside(eta, design, coef, rows))
        if design.factors:
            kept.append(found)
        for fold, cell, run in segments:
            part = local[:, run]
            deviance[fold] += 2 * found.half_deviance[run].sum()
            sums[fold, cell, -1, :-1] += np.vecdot(part, found.score[predictors, run])
            if found.diagonal is not None:
                apart[fold, cell] += (part * found.diagonal[predictors, run]) @ part.T
            for sign, root in found.couplings:
                weighted = part * root[predictors, run]
                together[fold, cell] += sign * (weighted @ weighted.T)
    sums[..., :-1, :-1] = together + apart * np.equal.outer(predictors, predictors)
    sums[..., -1] = sums[..., -1, :]
    return Gram(from_cells(design, sums), deviance, tiles_by_level(design, chunk, kept))


def tiles_by_level(design: Design, chunk: Chunk, tiles: list[Derivatives]) -> LevelSums:
    if not tiles:
        return no_levels(design, chunk)

    def information(predictor: int) -> Matrix:
        return np.hstack([tile.with_predictor(predictor) for tile in tiles])

    return level_sums(design, chunk, information, np.hstack([tile.score for tile in tiles]))
