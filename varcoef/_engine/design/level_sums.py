"""Sums over the rows of each level. Z has a column for each effect of each level."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from varcoef._engine.arrays import Array, Matrix, Vector


@dataclass(frozen=True, eq=False)
class LevelSums:
    """Everything has a leading axis over folds; disjoint rows add."""

    cross: Array  # Z'W[X r], (n_folds, n_effects in all, n_coef + 1)
    within: tuple[Array, ...] = ()  # by factor, Z'WZ within each level, (n_folds, n_levels, r, r)
    between: tuple[Any, ...] = ()  # the rest of its upper triangle, sparse; none for one factor

    def __add__(self, other: LevelSums) -> LevelSums:
        return LevelSums(
            self.cross + other.cross,
            tuple(a + b for a, b in zip(self.within, other.within, strict=True)),
            tuple(a + b for a, b in zip(self.between, other.between, strict=True)),
        )

    def combined(self, membership: Matrix) -> LevelSums:
        """Sum the folds that each row of ``membership`` marks."""
        between = (
            sum(weight * fold for weight, fold in zip(row, self.between, strict=True) if weight)
            for row in (membership if self.between else ())
        )
        cross, *within = (np.tensordot(membership, a, 1) for a in (self.cross, *self.within))
        return LevelSums(cross, tuple(within), tuple(between))

    @property
    def by_moment(self) -> tuple[Vector, Matrix]:
        """Where the levels are moments in time: their weights, and their sums of [X r]."""
        return self.within[0][0, :, 0, 0], self.cross[0]

    def times(self, effects: Array) -> Array:
        """Multiply by the first fold's Z'WZ."""
        product = blockwise([own[0] for own in self.within], self.shapes, effects)
        for upper in self.between[:1]:
            product = product + upper @ effects + upper.T @ effects
        return product

    @property
    def shapes(self) -> list[tuple[int, int]]:
        return [own.shape[1:3] for own in self.within]


def by_factor(shapes: Sequence[tuple[int, int]], effects: Array) -> list[Array]:
    """Cut an array that runs over all effects into one for each factor, (n_levels, r, ...)."""
    parts, start = [], 0
    for n_levels, r in shapes:
        parts.append(effects[start : start + n_levels * r].reshape(n_levels, r, *effects.shape[1:]))
        start += n_levels * r
    return parts


def blockwise(
    matrices: Sequence[Array], shapes: Sequence[tuple[int, int]], effects: Array
) -> Array:
    """Multiply each level's effects by its factor's matrix, or by one of its own."""
    result = np.empty(effects.shape)
    columns, out = (array if array.ndim > 1 else array[:, None] for array in (effects, result))
    parts = zip(matrices, by_factor(shapes, columns), by_factor(shapes, out), strict=True)
    for matrix, own, target in parts:
        (np.multiply if matrix.shape[-1] == 1 else np.matmul)(matrix, own, out=target)
    return result


def block_diagonal(blocks: Sequence[Array]) -> Any:
    """Return the sparse matrix of each factor's blocks, (n_levels, r, r)."""
    sizes = [len(own) * own.shape[1] for own in blocks]
    columns = [
        np.broadcast_to(start + np.arange(size).reshape(len(own), 1, -1), own.shape).ravel()
        for own, size, start in zip(blocks, sizes, np.cumsum([0, *sizes]), strict=False)
    ]
    ends = np.repeat([own.shape[1] for own in blocks], sizes).cumsum()
    parts = np.concatenate([own.ravel() for own in blocks]), np.concatenate(columns), np.r_[0, ends]
    return sparse.csr_array(parts, shape=(sum(sizes),) * 2)
