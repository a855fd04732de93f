"""The few columns that span the design within one cell of its first block.

Within a cell every spline is a cubic in t, so for the first block the columns z t^a span the
whole design, however many knots there are. The other blocks join as they are.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import blas

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.design.basis import monomials
from varcoef._engine.design.design import Design
from varcoef._engine.design.kernels import TILE_ROWS, basis_values, design_rows
from varcoef._engine.design.sparse_rows import sparse_forms, to_monomials
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import Rows

PART_VALUES = 8_000_000  # of dense rows: a sum by level pays for all the levels with each part
NEARLY_ALL = 0.8  # share of the coefficients in a cell, from which cells save nothing
MOST_EXPANDED = 200  # coefficients, for which one product with zeros is quicker


def fill_local(out: Matrix, design: Design, rows: Rows) -> None:
    """Write the local form of the blocks' own columns to the top of ``out``."""
    top = 0
    for b, (block, part) in enumerate(zip(design.blocks, rows.blocks, strict=True)):
        width = local_width(design, b)
        columns = out[top : top + block.n_columns * width].reshape(-1, width, rows.n)
        top += block.n_columns * width
        if part.cell is None or (b == 0 and width == 4):
            np.subtract(part.columns(block.n_columns), block.center[:, None], out=columns[:, 0])
            for power in range(1, width):
                np.multiply(columns[:, power - 1], part.t, out=columns[:, power])
        else:
            z = block.centered(part)
            np.multiply(z[:, None], local_functions(design, b, rows), out=columns)


def local_columns(design: Design) -> tuple[Vector, Vector]:
    """Give each local column its predictor, and its row among those that ``fill_local`` writes."""
    predictors, written, top = [], [], 0
    for b, (block, entered) in enumerate(zip(design.blocks, design.entered, strict=True)):
        size = block.n_columns * local_width(design, b)
        predictors.append(np.repeat(entered, size))
        written.append(np.tile(top + np.arange(size), len(entered)))
        top += size
    return np.concatenate(predictors), np.concatenate(written)


def local_rows(design: Design, rows: Rows, written: Vector) -> Matrix:
    """Return the local columns of every predictor, if none is shared."""
    local = np.empty((written.max() + 1, rows.n))
    fill_local(local, design, rows)
    return local if len(local) == len(written) else local[written]


def local_width(design: Design, b: int) -> int:
    basis = design.blocks[b].basis
    return basis.size if b else basis.n_local


def local_functions(design: Design, b: int, rows: Rows) -> Matrix:
    part = rows.blocks[b]
    if b == 0 and part.t is not None:
        return monomials(part.t)
    return basis_values(design.blocks[b], part)


def from_cells(design: Design, sums: Array) -> Array:
    """Map cross-products of local columns, (n_folds, n_cells, L, L), to those of the design."""
    pieces = design.blocks[0].basis.pieces
    n_cells, n_local, size = pieces.shape
    n_folds, p = len(sums), design.n_channels[0]
    edge, end = p * n_local, p * size
    stacked = pieces.reshape(-1, size).T
    rest = sums.shape[2] - edge
    result = np.empty((n_folds, end + rest, end + rest))

    # Written straight into the order that the second product reads, which saves a large copy.
    right = np.empty((n_folds, p, n_cells, n_local * p, size))
    square = sums[:, :, :edge, :edge].reshape(n_folds, n_cells, p, n_local * p, n_local)
    np.matmul(square.swapaxes(1, 2), pieces, out=right)
    result[:, :end, :end] = (stacked @ right.reshape(n_folds, p, n_cells * n_local, end)).reshape(
        n_folds, end, end
    )
    border = sums[:, :, :edge, edge:].reshape(n_folds, n_cells, p, n_local, rest).swapaxes(1, 2)
    result[:, :end, end:] = (stacked @ border.reshape(n_folds, p, n_cells * n_local, rest)).reshape(
        n_folds, end, rest
    )
    result[:, end:, :end] = result[:, :end, end:].mT
    result[:, end:, end:] = sums[:, :, edge:, edge:].sum(axis=1)
    return result


def quadratic_forms(design: Design, matrix: Matrix, chunk: Chunk) -> Matrix:
    """Return x'matrix x for each predictor's row x of the design, (n_predictors, n)."""
    if design.is_sparse:
        return sparse_forms(design, matrix, chunk.rows)[None]
    if design.n_predictors == 1 and design.n_local > NEARLY_ALL * design.n_coef:
        parts = dense_parts(design, chunk, np.ones(chunk.rows.n))
        folded = np.asfortranarray(np.triu(matrix) + np.triu(matrix, 1))  # for half the work
        return np.concatenate([np.vecdot(blas.dtrmm(1, folded, X.T).T, X) for _, X in parts])[None]
    predictors, written = local_columns(design)
    by_cell = to_cells(design, matrix) * np.equal.outer(predictors, predictors)
    members = 1.0 * np.equal.outer(np.arange(design.n_predictors), predictors)
    result, start = np.empty((len(members), chunk.rows.n)), 0
    for rows, segments in chunk.tiles:
        local = local_rows(design, rows, written)
        for _, cell, run in segments:
            local[:, run] *= by_cell[cell] @ local[:, run]
        result[:, start : start + rows.n] = members @ local
        start += rows.n
    return result


def to_cells(design: Design, matrix: Matrix) -> Array:
    """Map a covariance of the coefficients to that of the local ones, (n_cells, L, L)."""
    return _to_local(design, _to_local(design, matrix[None]).mT)


def _to_local(design: Design, array: Array) -> Array:
    """Map the rows of a matrix, or of one for each cell, to the local ones: (n_cells, L, k)."""
    pieces, end, k = design.blocks[0].basis.pieces, design.slices[0].stop, array.shape[2]
    first = array[:, :end].reshape(len(array), design.n_channels[0], pieces.shape[2], k)
    if len(array) == 1:  # one product is far quicker than one for each cell
        local = pieces.reshape(-1, pieces.shape[2]) @ first[0]
        local = local.reshape(len(local), *pieces.shape[:2], k).swapaxes(0, 1)
    else:
        local = pieces[:, None] @ first
    local = local.reshape(len(pieces), design.n_channels[0] * pieces.shape[1], k)
    rest = np.broadcast_to(array[:, end:], (len(pieces), design.n_coef - end, k))
    return np.concatenate([local, rest], axis=1)


def dense_parts(
    design: Design, chunk: Chunk, weight: Array, onto: Matrix | None = None
) -> Iterator[tuple[slice, Matrix]]:
    """Yield long runs of a chunk's rows, with their weighted rows of the design, (n, n_coef).

    With ``onto``, those rows are multiplied by it.
    """
    size = max(PART_VALUES // design.n_coef, TILE_ROWS[0])
    by_cell = None
    if (
        weight.ndim == 1
        and not design.is_sparse
        and (onto is not None or design.n_coef <= MOST_EXPANDED)
    ):
        columns = np.eye(design.n_coef) if onto is None else onto
        by_cell = _to_local(design, columns[None])
    for start in range(0, chunk.rows.n, size):
        part = slice(start, start + size)
        rows = chunk.rows.part(part)
        if design.is_sparse:
            X = to_monomials(design, rows, weight[part]) @ design.from_monomials
            yield part, X.toarray() if onto is None else X @ onto
            continue
        if by_cell is None:
            dense = design_rows(design, rows, weight[..., part]).T
            yield part, np.ascontiguousarray(dense if onto is None else dense @ onto)
            continue
        local, dense = np.empty((design.n_local, rows.n)), np.empty((rows.n, by_cell.shape[2]))
        fill_local(local, design, rows)
        local *= weight[part]
        inside = (chunk.bounds - start).clip(0, rows.n)
        for key in np.flatnonzero(np.diff(inside)):
            run = slice(*inside[key : key + 2])
            np.matmul(local[:, run].T, by_cell[key % chunk.n_cells], out=dense[run])
        yield part, dense
