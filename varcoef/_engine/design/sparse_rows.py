"""The design of a model with a large factor, whose rows are nearly all zeros.

It is the product of two sparse matrices. One takes rows to the monomials of each column and cell,
and the design's ``from_monomials`` takes those to the coefficients.
"""

from typing import Any

import numpy as np
from scipy import sparse

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.design.basis import monomials
from varcoef._engine.design.design import Design
from varcoef._engine.rows.rows import Rows

GATHERED_VALUES = 300_000  # of a covariance at once


def to_monomials(design: Design, rows: Rows, weight: Any, beyond: bool = False) -> Any:
    """Return weighted rows, (n, n_monomials), by block, column, cell and power."""
    values, columns, start = [], [], 0
    for block, part in zip(design.blocks, rows.blocks, strict=True):
        basis = block.basis
        slots = np.arange(block.n_columns)[:, None] if part.slots is None else part.slots
        z = (part.z - block.center[slots]) * weight
        cell = np.zeros(rows.n, np.intp) if part.cell is None else part.cell
        first = start + (slots * basis.n_cells + cell) * basis.n_local
        for power, local in enumerate([1.0] if part.t is None else monomials(part.t, beyond)):
            values.append(z * local)
            columns.append(first + power)
        start += block.n_columns * basis.n_cells * basis.n_local
    data, indices = (np.vstack(each).T for each in (values, columns))
    ends = np.arange(rows.n + 1) * data.shape[1]
    return sparse.csr_array((data.ravel(), indices.ravel(), ends), shape=(rows.n, start))


def sparse_products(design: Design, weighted: Any, residual: Vector) -> Matrix:
    """Return [X r]'[X r], given ``to_monomials`` of weighted rows."""
    onto = design.from_monomials
    products = (onto.T @ (weighted.T @ weighted) @ onto).tocsr()
    products.resize(design.n_coef + 1, design.n_coef + 1)
    dense = products.toarray()
    dense[-1] = dense[:, -1] = np.r_[(residual @ weighted) @ onto, residual @ residual]
    return dense


def sparse_forms(design: Design, matrix: Matrix, rows: Rows) -> Vector:
    """Return x'matrix x for each row x of the design."""
    onto, found = design.from_monomials, []
    width = sum(block.n_stored * block.basis.size for block in design.blocks)
    for tile in rows.tiles(max(GATHERED_VALUES // width, 1)):
        X = to_monomials(design, tile, 1.0) @ onto
        filled = np.arange(width) < np.diff(X.indptr)[:, None]
        values, columns = np.zeros((tile.n, width)), np.zeros((tile.n, width), np.intp)
        values[filled], columns[filled] = X.data, X.indices
        starts = (columns * len(matrix)).T
        each = (np.vecdot(matrix.take(start[:, None] + columns), values) for start in starts)
        found.append(np.vecdot(np.column_stack([*each]), values))
    return np.concatenate(found)
