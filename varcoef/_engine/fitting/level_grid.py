"""Mend an approximate posterior by quadrature, on a grid over each level's effects."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy.special import logsumexp, softmax

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.design.design import Design
from varcoef._engine.design.gram import Gram
from varcoef._engine.design.kernels import tile_rows
from varcoef._engine.families.family import Family
from varcoef._engine.families.likelihood import weighted_squares
from varcoef._engine.fitting.task import Task
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import Rows, in_full, sums_by_level
from varcoef._engine.rows.source import Source
from varcoef._engine.solve.level_system import LevelSystem


@dataclass(frozen=True, eq=False)
class LevelGrid(ABC):
    """It spans one factor's effects, given those of the others."""

    # The mean variance of eta at which mending starts; it is whole at twice that. Below, it would
    # move an estimate by about 1%, and take longer than the fit.
    narrow: ClassVar[float]

    design: Design
    family: Family
    scale: float
    predictor: Callable[[Rows], Array]  # with the effects at the grid's middle
    factor: int
    means: Matrix  # that middle, (n_levels, r)
    steps: Array  # a unit along each axis, (n_axes, r, n_levels)
    nodes: Matrix  # (n_nodes, n_axes)
    log_weights: Matrix  # (n_nodes, n_levels), or one column for all

    @abstractmethod
    def misfit(self, rows: Rows) -> Matrix:
        """Return what each row adds to its level's log weights, (n_nodes, n)."""

    @abstractmethod
    def change_of_score(self, posterior: Matrix, rows: Rows) -> Matrix:
        """Average each row's over its level's ``posterior``, in place of the approximation's."""

    def change_of_squares(self, posterior: Matrix) -> Matrix:
        """Return what the ``posterior`` adds to the effects' expected products, over all levels."""
        nodes, steps = self.nodes, self.steps
        shifted = np.einsum("ag,arg->rg", nodes.T @ posterior, steps) @ self.means
        excess = np.tensordot(posterior, pairs(nodes) - np.eye(len(steps)), (0, 0))
        return shifted + shifted.T + (steps.T @ excess @ steps.T.mT).sum(axis=0)

    def log_gain(self, source: Source) -> float:
        """Return what the quadrature adds to the log-likelihood."""
        return float(logsumexp(self.log_posterior(source), axis=0).sum())

    def log_posterior(self, source: Source) -> Matrix:
        """Return it but for a constant, (n_nodes, n_levels)."""
        return source.reduce(self._misfit_by_level) + self.log_weights

    def share(self, source: Source) -> float:
        """Return how much of the mending to do."""
        total, count = source.reduce(self._variance)
        return float(np.clip(total / count / self.narrow - 1, 0, 1))

    def sds(self, rows: Rows) -> Array:
        """Return how far each axis moves each predictor that effects enter, (n_axes, m, n)."""
        z, steps = self.design.level_z(rows)[self.factor], self.steps[..., rows.level[self.factor]]
        return np.einsum("amjn,jn->amn", steps.reshape(len(steps), -1, *z.shape), z)

    def tiles(self, rows: Rows) -> Iterator[Rows]:
        return rows.tiles(tile_rows(len(self.nodes)))

    def _variance(self, chunk: Chunk) -> Vector:
        total = np.zeros(2)
        for rows in self.tiles(chunk.rows):
            variance = (self.sds(rows) ** 2).sum(axis=0).mean(axis=0)
            count = in_full(rows.frequency, rows.n)
            total += variance @ count, count.sum()
        return total

    def _misfit_by_level(self, chunk: Chunk) -> Matrix:
        total = np.zeros((len(self.nodes), len(self.means)))
        for rows in self.tiles(chunk.rows):
            total += sums_by_level(rows, self.factor, len(self.means), self.misfit(rows))
        return total


def pairs(nodes: Matrix) -> Array:
    """Return the products of each node's coordinates, (n_nodes, n_axes, n_axes)."""
    return nodes[:, None] * nodes[..., None]


def mended(
    task: Task, coef: Vector, system: LevelSystem, gram: Gram, grids: Iterable[LevelGrid]
) -> tuple[Gram, Matrix]:
    """Return the Gram with the coefficients' mended score, and the correction of the prior's."""
    correction, changes = np.zeros_like(system.root), []
    for grid, own, inverse in zip(grids, system.kinds, system.inverse_roots, strict=True):
        if not (share := grid.share(task.source)):
            continue
        posterior = softmax(grid.log_posterior(task.source), axis=0)
        squares = inverse @ grid.change_of_squares(posterior) @ inverse.T
        correction[own, own] = -share / grid.scale * inverse.T @ squares @ inverse
        changes.append((share, partial(grid.change_of_score, posterior)))
    if not changes:
        return gram, correction
    plain = replace(task, design=replace(task.design, factors=()))  # needs no sums by level
    products, score = gram.products.copy(), plain.gram(coef, partial(_as_score, changes)).products
    products[:, :-1, -1] += score[:, :-1, -1]
    products[:, -1, :-1] += score[:, -1, :-1]
    return replace(gram, products=products), correction


def _as_score(changes: list[tuple[float, Any]], rows: Rows, eta: Array) -> Any:
    total = sum(share * change(rows) for share, change in changes)
    return weighted_squares(np.ones(eta.shape), np.reshape(total, eta.shape))
