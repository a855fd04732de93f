"""The grid that mends expectation propagation.

Each site is right for its own row, but those of one level all err alike. Where responses agree
within levels, that leaves the variances and the coefficients up to a sixth low.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.fitting.level_grid import LevelGrid
from varcoef._engine.fitting.sites import Sites, mean_score, moved, relative
from varcoef._engine.fitting.task import Task
from varcoef._engine.hermite import product_nodes
from varcoef._engine.rows.rows import Rows, or_one
from varcoef._engine.solve.level_system import LevelSystem

N_NODES = {1: 21, 2: 11}  # along each axis, by the number of axes


@dataclass(frozen=True, eq=False)
class SiteGrid(LevelGrid):
    """Its axes are the best informed ones, in the posterior's standard deviations."""

    narrow = 0.4

    def misfit(self, rows: Rows) -> Matrix:
        """Return the log of likelihood over site; in a row that ratio averages 1."""
        sds, eta = self.sds(rows)[:, 0], self.predictor(rows)
        sites, moves = self._sites(rows, eta, sds), self.nodes @ sds
        with np.errstate(all="ignore"):  # a far node may be impossible
            found = relative(moved(self.design, self.family, rows, eta, moves), rows, self.scale)
        x = moves / sites.sd
        site = x * (sites.slope - sites.curvature * x / 2) + sites.log_mean
        return or_one(rows.frequency) * (found - site)

    def change_of_score(self, posterior: Matrix, rows: Rows) -> Matrix:
        sds, eta, level = self.sds(rows)[:, 0], self.predictor(rows), rows.level[self.factor]
        found = moved(self.design, self.family, rows, eta, (node @ sds for node in self.nodes))
        by_level = mean_score(found, (shares[level] for shares in posterior))
        return by_level - self._sites(rows, eta, sds).score

    def _sites(self, rows: Rows, eta: Array, sds: Matrix) -> Sites:
        return Sites.matched(self.design, self.family, self.scale, rows, eta, (sds**2).sum(axis=0))


def site_grids(task: Task, coef: Vector, system: LevelSystem, scale: float) -> Iterator[SiteGrid]:
    means = task.design.level_effects(coef)
    for k, (root, within) in enumerate(zip(system.roots, system.sums.within, strict=True)):
        information, directions = np.linalg.eigh(root.T @ within[0] @ root)
        steps = (root @ directions * np.sqrt(scale / (1 + information))[:, None]).T[-max(N_NODES) :]
        nodes, log_weights = product_nodes(N_NODES[len(steps)], len(steps))
        yield SiteGrid(
            design=task.design,
            family=task.family,
            scale=scale,
            predictor=task.predictor(coef),
            factor=k,
            means=means[k],
            steps=steps,
            nodes=nodes,
            log_weights=log_weights[:, None],
        )
