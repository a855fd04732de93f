"""The grid that mends Laplace's method, where a level has effects on several classes.

Most classes have few rows in a small group, or none. The posterior is then far from normal at its
mode, which leaves the standard deviations up to an eighth low.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from scipy.special import ndtri
lazy from scipy.stats import qmc

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.design.kernels import add_level_effects
from varcoef._engine.design.level_sums import blockwise
from varcoef._engine.fitting.laplace import Laplace
from varcoef._engine.fitting.level_grid import LevelGrid, pairs
from varcoef._engine.fitting.task import Task
from varcoef._engine.hermite import product_nodes
from varcoef._engine.rows.rows import Rows
from varcoef._engine.solve.level_covariance import unlinked
from varcoef._engine.solve.level_system import LevelSystem

N_NODES, MOST_AXES = 7, 3  # along each of so many
N_POINTS = 256  # for more axes; but no fewer than four for each
BATCH_VALUES = 40_000  # of eta: enough to repay Python's overhead, few enough for the cache
TRUSTED = 0.75  # share of the mode's information in the grid, since the tails are the prior's
FAINT = 0.15  # a level's information over the prior's; there Laplace's method is good enough


@dataclass(frozen=True, eq=False)
class ModeGrid(LevelGrid):
    """The other factors' effects are at their modes."""

    narrow = 0.2

    laplace: Laplace  # of this factor alone
    excess: Matrix  # of the effects' summed products under the grid's weights, over Laplace's
    fading: Matrix  # leaves out the effects that the rows hardly inform

    def misfit(self, rows: Rows) -> Matrix:
        skew = self.laplace.skew
        mode = add_level_effects(self.predictor(rows), self.design, -skew, rows)
        halves = np.vstack([half_deviance for _, half_deviance, _ in self._at_nodes(rows)])
        return (self.family.derivatives(rows, mode).half_deviance - halves) / self.scale

    def change_of_score(self, posterior: Matrix, rows: Rows) -> Matrix:
        shares, found = posterior[:, rows.level[self.factor]], self._at_nodes(rows)
        by_level = sum(np.einsum("kin,in->kn", score, shares[some]) for some, _, score in found)
        return by_level - self.laplace.score(rows, self.predictor(rows))

    def change_of_squares(self, posterior: Matrix) -> Matrix:
        return self.fading @ (super().change_of_squares(posterior) + self.excess) @ self.fading.T

    def _at_nodes(self, rows: Rows) -> Iterator[tuple[slice, Matrix, Array]]:
        """Yield a few nodes at a time, with the half deviances there and each class's scores."""
        sds, middle = self.sds(rows).swapaxes(0, 1), self.predictor(rows)
        size = min(max(BATCH_VALUES // middle.size, 1), len(self.nodes))
        copies = rows.take(np.tile(np.arange(rows.n), size))
        for start in range(0, len(self.nodes), size):
            nodes = self.nodes[some := slice(start, start + size)]
            eta = middle[:, None].repeat(len(nodes), axis=1)
            eta[self.design.main] += nodes @ sds
            found = self.family.derivatives(
                copies.part(slice(eta[0].size)), eta.reshape(len(eta), -1)
            )
            yield some, found.half_deviance.reshape(eta.shape[1:]), found.score.reshape(eta.shape)


def mode_grids(
    task: Task, coef: Vector, system: LevelSystem, laplace: Laplace
) -> Iterator[ModeGrid]:
    """``coef`` holds the effects' means under ``laplace``."""
    design, scale = task.design, laplace.scale
    fixed, modes = coef[: design.n_coef], coef[design.n_coef :] - laplace.skew
    for k, (root, within) in enumerate(zip(system.roots, system.sums.within, strict=True)):
        information, identity = root.T @ within[0] @ root, np.eye(len(root))
        variance = scale * root @ np.linalg.solve(identity + information, root.T)
        alone = laplace
        if design.factors[1:]:
            alone = _of_one_factor(task, np.r_[fixed, modes], laplace, k, variance)
        mode, skew = design.level_effects(modes)[k], design.level_effects(alone.skew)[k]

        # Until the grid is made, effects are in the prior's standard deviations.
        axes = np.linalg.inv(np.linalg.cholesky(identity + TRUSTED * information)).mT
        axes, nodes, log_weights = _rule(axes)
        inverse = system.inverse_roots[k].T / np.sqrt(scale)
        log_prior = _log_prior(nodes, axes, (mode + skew) @ inverse, mode @ inverse)
        log_volume = np.linalg.slogdet(axes.mT @ (identity + information) @ axes)[1] / 2
        steps = np.sqrt(scale) * root @ axes
        yield ModeGrid(
            design=design,
            family=task.family,
            scale=scale,
            predictor=task.predictor(np.r_[fixed, modes + alone.skew]),
            factor=k,
            means=mode + skew,
            steps=steps.T,
            nodes=nodes,
            log_weights=log_weights[:, None] + log_prior + log_volume,
            laplace=alone,
            excess=(steps @ steps.mT - variance).sum(axis=0) + skew.T @ skew,
            fading=root @ _fading(information.mean(axis=0)) @ system.inverse_roots[k],
        )


def _fading(information: Matrix) -> Matrix:
    """A vanishing variance has a vanishing slope, which the points' own error would swamp."""
    squared = information @ information
    return np.linalg.solve(squared + FAINT**2 * np.eye(len(squared)), squared)


def _of_one_factor(task: Task, coef: Vector, laplace: Laplace, k: int, variance: Array) -> Laplace:
    """Take the other factors' effects as known."""
    shapes = [factor.shape for factor in task.design.factors]
    blocks = [variance if j == k else np.zeros((n, r, r)) for j, (n, r) in enumerate(shapes)]
    alone = replace(laplace, covariance=unlinked(blocks))
    pulls = task.source.reduce(partial(alone.pulls_by_level, task.predictor(coef)))
    return replace(alone, skew=blockwise(blocks, shapes, pulls) / laplace.scale)


def _log_prior(nodes: Matrix, axes: Array, middle: Matrix, mode: Matrix) -> Matrix:
    """Return it at each node, less that at the mode, and less the log of the nodes' own density."""
    squares = np.tensordot(pairs(nodes), axes.mT @ axes - np.eye(nodes.shape[1]), ((1, 2), (1, 2)))
    squares += 2 * nodes @ np.vecmat(middle, axes).T + np.sum(middle**2 - mode**2, axis=1)
    return -squares / 2


def _rule(axes: Array) -> tuple[Array, Matrix, Vector]:
    """Return each level's axes, (n_levels, r, r), the nodes, and their log weights."""
    r = axes.shape[1]
    if r <= MOST_AXES:
        return axes, *product_nodes(N_NODES, r)
    # Each level has the points turned its own way, so that their errors cancel over the levels.
    turns = np.linalg.qr(np.random.default_rng(0).normal(size=axes.shape)).Q
    points = _points(r)
    return axes @ turns, points, np.full(len(points), -np.log(len(points)))


@cache
def _points(n_axes: int) -> Matrix:
    """Return Sobol's and their opposites, with exactly the normal's mean and variance."""
    exponent = int(np.ceil(np.log2(max(N_POINTS, 4 * n_axes) / 2)))
    half = ndtri(qmc.Sobol(n_axes, rng=0).random_base2(exponent))
    left, _, right = np.linalg.svd(half, full_matrices=False)
    half = left @ right * np.sqrt(len(half))
    return np.vstack([half, -half])
