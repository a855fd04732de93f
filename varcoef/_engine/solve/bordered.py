"""Factor a matrix of independent blocks, such as a large factor's levels, and a common border."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular
from scipy.sparse.csgraph import connected_components

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.solve.linear_algebra import cholesky

BORDER = -1
MOST_COUPLED = 0.3  # share of the coefficients in the border and the largest block


def find_blocks(matrix: Any) -> Vector | None:
    """Number the blocks of a sparse symmetric matrix, if few rows link them."""
    degree = np.diff(matrix.indptr)
    inside = np.flatnonzero(degree <= 2 * np.median(degree))
    _, labels = connected_components(matrix[inside][:, inside], directed=False)
    if len(degree) - len(inside) + np.bincount(labels).max() > MOST_COUPLED * len(degree):
        return None
    blocks = np.full(len(degree), BORDER)
    blocks[inside] = labels
    return blocks


def by_size(blocks: Vector) -> list[Matrix]:
    """Return the positions of the blocks of each size, (n_blocks, size)."""
    order = np.argsort(blocks, kind="stable")[np.count_nonzero(blocks == BORDER) :]
    sizes = np.bincount(blocks[order])[blocks[order]]
    return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes)]


def eliminated(own: Array, cross: Array) -> tuple[Array, Array]:
    """Return R, where R'R is each block's inverse, and R times its columns of the border."""
    root = np.linalg.inv(np.linalg.cholesky(own))
    return root, root @ cross


@dataclass(frozen=True, eq=False)
class Bordered:
    """The inverse is ``within + through @ through.T``."""

    matrix: Any  # sparse
    blocks: Vector
    within: Any  # sparse
    through: Matrix
    log_det: float

    def solve(self, right: Array) -> Array:
        return self.within @ right + self.through @ (self.through.T @ right)

    def columns(self, index: slice | Vector) -> Matrix:
        return self.within[index].toarray().T + self.through @ self.through[index].T

    def diagonal_with(self, other: Any) -> Vector:
        return (self.within * other).sum(axis=1) + np.vecdot(self.through, other @ self.through)

    @cached_property
    def inverse(self) -> Matrix:
        dense, own = self.through @ self.through.T.copy(), self.within.tocoo()
        dense[own.coords] += own.data
        return dense

    @cached_property
    def upper(self) -> Matrix:
        return cholesky(self.matrix.toarray())


def bordered(total: Any, blocks: Vector) -> Bordered | None:
    """Factor a sparse matrix; None if it links the blocks, or needs repair."""
    first, second = (blocks[each] for each in total.tocoo().coords)
    if ((first != second) & (np.minimum(first, second) != BORDER)).any():
        return None
    border, log_det, entries = np.flatnonzero(blocks == BORDER), 0.0, []
    edge = total[:, border].toarray()
    corner, follows = edge[border], np.zeros(edge.shape)
    follows[border] = np.eye(len(border))
    try:
        for index in by_size(blocks):
            rows, columns = np.broadcast_arrays(index[:, :, None], index[:, None])
            own = total[rows.ravel(), columns.ravel()].reshape(rows.shape)
            root, cross = eliminated(own, edge[index])
            corner -= np.tensordot(cross, cross, ([0, 1], [0, 1]))
            follows[index] = -root.mT @ cross
            log_det -= 2 * np.log(root.diagonal(axis1=1, axis2=2)).sum()
            entries.append((root.mT @ root, rows, columns))
        lower = np.linalg.cholesky(corner)
    except np.linalg.LinAlgError:
        return None
    values, *where = (np.concatenate(each, axis=None) for each in zip(*entries, strict=True))
    through = solve_triangular(lower, follows.T, lower=True).T if border.size else follows
    within = sparse.csr_array((values, tuple(where)), total.shape)
    return Bordered(total, blocks, within, through, log_det + 2 * np.log(lower.diagonal()).sum())
