"""Mend expectation propagation by quadrature, on a grid over each level's posterior.

Each site is right for its own row, but those of one level all err alike. Where responses agree
within levels, that leaves the variances and the coefficients up to a sixth low.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from varcoef._engine.arrays import Array, Matrix, Vector, consecutive
from varcoef._engine.design.design import Design
from varcoef._engine.design.gram import Gram
from varcoef._engine.design.kernels import tile_rows
from varcoef._engine.families.family import Family
from varcoef._engine.families.likelihood import weighted_squares
from varcoef._engine.fitting.sites import Sites, mean_score, moved, relative
from varcoef._engine.fitting.task import Task
from varcoef._engine.hermite import normal_nodes
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import Rows, in_full, or_one, sums_by_level
from varcoef._engine.rows.source import Source
from varcoef._engine.solve.level_system import LevelSystem

N_NODES = {1: 21, 2: 11}  # along each axis, by the number of axes
# The mean variance of eta on a grid at which mending starts, and is whole. Below the first it
# would move an estimate by about 1%, and take longer than the fit.
NARROW, WIDE = 0.4, 0.8


@dataclass(frozen=True, eq=False)
class LevelGrid:
    """It spans the best informed axes of one factor's effects, given those of the others."""

    design: Design
    family: Family
    scale: float
    predictor: Callable[[Rows], Array]  # with the effects at their means
    factor: int
    steps: Array  # a standard deviation along each axis, (n_axes, r, n_levels)

    @property
    def nodes(self) -> Matrix:
        return _rule(len(self.steps))[0]

    def log_gain(self, source: Source) -> float:
        """Return what the quadrature adds to the log-likelihood."""
        return float(logsumexp(self.log_posterior(source), axis=0).sum())

    def log_posterior(self, source: Source) -> Matrix:
        """Return it but for a constant, (n_nodes, n_levels)."""
        return source.reduce(self._misfit) + _rule(len(self.steps))[1][:, None]

    def mean_variance(self, source: Source) -> float:
        total, count = source.reduce(self._variance)
        return float(total / count)

    def change_of_score(self, posterior: Matrix, rows: Rows, eta: Array) -> Matrix:
        """Average each row's over its level's ``posterior``, in place of its site's."""
        sds, level = self._sds(rows), rows.level[self.factor]
        found = moved(self.design, self.family, rows, eta, (node @ sds for node in self.nodes))
        by_level = mean_score(found, (shares[level] for shares in posterior))
        return by_level - self._sites(rows, eta, sds).score

    def change_of_squares(self, posterior: Matrix, means: Matrix) -> Matrix:
        """Return what the ``posterior`` adds to the effects' expected products, over all levels."""
        nodes, steps = self.nodes, self.steps
        shifted = np.einsum("ag,arg->rg", nodes.T @ posterior, steps) @ means
        excess = np.tensordot(
            nodes[:, None] * nodes[..., None] - np.eye(len(steps)), posterior, (0, 0)
        )
        return shifted + shifted.T + np.einsum("arg,abg,bsg->rs", steps, excess, steps)

    def _sds(self, rows: Rows) -> Matrix:
        z = self.design.level_z(rows)[self.factor]
        return np.sum(z * self.steps[..., rows.level[self.factor]], axis=1)

    def _variance(self, chunk: Chunk) -> Vector:
        count = in_full(chunk.rows.frequency, chunk.rows.n)
        return np.array([np.sum(self._sds(chunk.rows) ** 2 @ count), count.sum()])

    def _sites(self, rows: Rows, eta: Array, sds: Matrix) -> Sites:
        return Sites.matched(self.design, self.family, self.scale, rows, eta, (sds**2).sum(axis=0))

    def _misfit(self, chunk: Chunk) -> Matrix:
        """Sum by level the log of likelihood over site at each node; in a row it averages 1."""
        total = np.zeros((len(self.nodes), self.steps.shape[2]))
        for rows in chunk.rows.tiles(tile_rows(len(self.nodes))):
            sds, eta = self._sds(rows), self.predictor(rows)
            sites, moves = self._sites(rows, eta, sds), self.nodes @ sds
            with np.errstate(all="ignore"):  # a far node may be impossible
                found = relative(
                    moved(self.design, self.family, rows, eta, moves), rows, self.scale
                )
            x = moves / sites.sd
            site = x * (sites.slope - sites.curvature * x / 2) + sites.log_mean
            misfit = or_one(rows.frequency) * (found - site)
            total += sums_by_level(rows, self.factor, total.shape[1], misfit)
        return total


@cache
def _rule(n_axes: int) -> tuple[Matrix, Vector]:
    """Return Gauss and Hermite's nodes, (n_nodes, n_axes), and their log weights."""
    x, weights = normal_nodes(N_NODES[n_axes])
    index = np.array(list(product(range(len(x)), repeat=n_axes)))
    return x[index], np.log(weights)[index].sum(axis=1)


def level_grids(task: Task, coef: Vector, system: LevelSystem, scale: float) -> Iterator[LevelGrid]:
    predictor = task.predictor(coef)
    for k, (root, within) in enumerate(zip(system.roots, system.sums.within, strict=True)):
        information, directions = np.linalg.eigh(root.T @ within[0] @ root)
        steps = root @ directions * np.sqrt(scale / (1 + information))[:, None]
        yield LevelGrid(task.design, task.family, scale, predictor, k, steps.T[-max(N_NODES) :])


def mended(
    task: Task, coef: Vector, system: LevelSystem, scale: float, gram: Gram
) -> tuple[Gram, Matrix]:
    """Return the Gram with the coefficients' mended score, and the correction of the prior's."""
    means, kinds = task.design.level_effects(coef), consecutive([r for _, r in system.shapes])
    correction, changes = np.zeros_like(system.root), []
    for k, grid in enumerate(level_grids(task, coef, system, scale)):
        share = float(np.interp(grid.mean_variance(task.source), [NARROW, WIDE], [0, 1]))
        if not share:
            continue
        posterior = softmax(grid.log_posterior(task.source), axis=0)
        inverse = np.linalg.inv(system.roots[k])
        squares = inverse @ grid.change_of_squares(posterior, means[k]) @ inverse.T
        correction[kinds[k], kinds[k]] = -share / scale * inverse.T @ squares @ inverse
        changes.append((share, partial(grid.change_of_score, posterior)))
    if not changes:
        return gram, correction
    products, score = gram.products.copy(), task.gram(coef, partial(_as_score, changes)).products
    products[:, :-1, -1] += score[:, :-1, -1]
    products[:, -1, :-1] += score[:, -1, :-1]
    return replace(gram, products=products), correction


def _as_score(changes: list[tuple[float, Any]], rows: Rows, eta: Array) -> Any:
    total = sum(share * change(rows, eta) for share, change in changes)
    return weighted_squares(np.ones(eta.shape), np.reshape(total, eta.shape))
