"""Solve with the level effects' information, one factor after another.

The levels of one factor share no rows, so they are eliminated one by one. If it is nested in the
next factor, so can that be. What is left is the core.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.design.level_sums import block_diagonal, blockwise
from varcoef._engine.solve.dense_core import DenseCore
from varcoef._engine.solve.level_covariance import LevelCovariance, unlinked
from varcoef._engine.solve.linear_algebra import invert_blocks
from varcoef._engine.solve.sparse_core import SparseCore

CROWDED = 0.05  # share of possible links, from which a dense product is the quicker


@dataclass(frozen=True, eq=False)
class LevelSolver:
    inverse: Array  # of the leading factor's blocks, (n_levels, r, r)
    links: Any = None  # how its effects fall as the later ones rise
    later: Any = None  # a solver for those, once it is eliminated

    def solve(self, right: Matrix, sizes: Vector | float = 0.0) -> tuple[Matrix, Matrix]:
        """Return the solution, and its products with the right sides.

        ``sizes`` are those of the right sides before earlier factors were taken out.
        """
        shape = self.inverse.shape[:2]
        own = right[: shape[0] * shape[1]]
        solved = blockwise([self.inverse], [shape], own)
        explained = own.T @ solved
        if self.later is None:
            return solved, explained
        remaining = right[len(own) :] - self.links.T @ own
        rest, more = self.later.solve(remaining, sizes + explained.diagonal())
        solved -= self.links @ rest
        return np.vstack([solved, rest]), explained + more

    @cached_property
    def covariance(self) -> LevelCovariance:
        if self.later is None:
            return unlinked([self.inverse])
        return self.later.covariance.before(self.inverse, self.links)

    @cached_property
    def missed(self) -> tuple[Matrix, Matrix] | None:
        """U and V, such that UV' estimates without bias what ``covariance`` leaves out."""
        if self.later is None or self.later.missed is None:
            return None
        left, right = (np.vstack([-(self.links @ each), each]) for each in self.later.missed)
        return left, right

    @property
    def log_det(self) -> float:
        own = -np.linalg.slogdet(self.inverse)[1].sum()
        return float(own + (0 if self.later is None else self.later.log_det))


def factorize(blocks: Sequence[Array], upper: Any, most_dense: int) -> LevelSolver:
    """``upper`` holds the entries between factors. A core of over ``most_dense`` stays sparse."""
    if len(blocks) == 1:
        return LevelSolver(invert_blocks(blocks[0]))
    size, shapes = len(blocks[0]) * blocks[0].shape[1], [own.shape[:2] for own in blocks[1:]]
    rest = upper[size:, size:]
    rest = block_diagonal(blocks[1:]) + rest + rest.T
    return _eliminating(blocks[0], upper[:size, size:], rest, shapes, most_dense)


def _eliminating(
    blocks: Array, coupling: Any, rest: Any, shapes: list[tuple[int, int]], most_dense: int
) -> LevelSolver:
    inverse = invert_blocks(blocks)
    if not shapes:
        return LevelSolver(inverse)
    links, (n_levels, r) = block_diagonal([inverse]) @ coupling, shapes[0]
    later: Any
    if _is_nested(coupling[:, : n_levels * r].tocoo(), blocks.shape[1], r):
        left, size = (rest - coupling.T @ links).tocsr(), n_levels * r
        own, parents = left[:size, :size].tocoo(), np.zeros((size, r))
        parents[own.row, own.col % r] = own.data
        parts = parents.reshape(n_levels, r, r), left[:size, size:], left[size:, size:]
        later = _eliminating(*parts, shapes[1:], most_dense)
    elif rest.shape[0] > most_dense:
        later = SparseCore(rest, coupling, links, shapes)
    elif links.nnz > CROWDED * np.prod(links.shape):
        later = DenseCore(rest.toarray() - coupling.T @ links.toarray())
    else:
        later = DenseCore(rest.toarray() - (coupling.T @ links).toarray())
    return LevelSolver(inverse, links, later)


def _is_nested(coupling: Any, r: int, parent_r: int) -> bool:
    level, parent = coupling.row // r, coupling.col // parent_r
    home = np.zeros(coupling.shape[0], parent.dtype)
    home[level] = parent
    return bool((home[level] == parent).all())
