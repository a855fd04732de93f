"""One way of dividing the rows into clusters, and sums within them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from operator import attrgetter, iadd
from typing import Any

import numpy as np
from scipy import sparse

from varcoef._engine.arrays import TINY, Array, Matrix, Vector
from varcoef._engine.design.design import Design
from varcoef._engine.design.kernels import MANY_KEYS, sums_by_key
from varcoef._engine.design.level_kernels import adjusted_parts
from varcoef._engine.families.likelihood import Likelihood
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.fitting.task import Task
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.in_memory import InMemory
from varcoef._engine.rows.rows import Rows, joined, or_one, sums_by_level
from varcoef._engine.survival.residuals import score_sums

# With fewer clusters in effect, a variance that comes from their differences is no guide.
LEAST_CLUSTERS = 3.5


@dataclass(frozen=True, eq=False)
class Clusters:
    count: int
    key: Callable[[Rows], Vector] = attrgetter("cluster")

    def scores(self, solution: Solution, homes: Vector) -> Matrix:
        """Sum the score by cluster, with that of the prior of each level in its home cluster."""
        task, levels = solution.task, solution.levels
        if not task.design.level_factors:
            return self._plain_sums(solution)
        arguments = task.design, task.likelihood, solution.predictor, levels.regression
        sums = task.source.reduce(partial(self._adjusted_sums, *arguments))
        if task.design.has_random_effects:
            effects = levels.system.standardized(solution.coef[task.design.n_coef :])
            sums += self.members(homes) @ (effects[:, None] * levels.prior_rows)
        return sums * levels.factor

    def members(self, cluster: Vector) -> Any:
        """Return the sparse matrix that sums by cluster; -1 is in none."""
        parts = 1.0 * (cluster >= 0), np.maximum(cluster, 0), np.arange(len(cluster) + 1)
        return sparse.csc_array(parts, shape=(self.count, len(cluster)))

    def _plain_sums(self, solution: Solution) -> Matrix:
        task = solution.task
        if task.family.has_risk_sets:
            every, hazards = solution.hazards
            return score_sums(hazards, self.key(every), self.count)
        source = task.source.map(partial(self._scored, task.family, solution.predictor))
        if isinstance(source, InMemory) and self.count > MANY_KEYS:  # each part would pay for all
            rows, scores = zip(*source.partitions, strict=True)
            source = InMemory([(joined(list(rows)), np.concatenate(scores, axis=-1))])
        return source.reduce(partial(self._sums, task.design))

    def _scored(
        self, family: Likelihood, predictor: Callable[[Rows], Array], chunk: Chunk
    ) -> tuple[Rows, Array]:
        rows = chunk.rows
        return Rows(rows.blocks, cluster=self.key(rows)), family.score(rows, predictor(rows))

    def _sums(self, design: Design, scored: tuple[Rows, Array]) -> Matrix:
        rows, score = scored
        return sums_by_key(design, rows, score, rows.cluster, self.count)

    def _adjusted_sums(
        self,
        design: Design,
        family: Likelihood,
        predictor: Callable[[Rows], Array],
        regression: Matrix,
        chunk: Chunk,
    ) -> Matrix:
        score, cluster = family.score(chunk.rows, predictor(chunk.rows)), self.key(chunk.rows)
        parts = adjusted_parts(design, regression, chunk, score)
        return reduce(iadd, (self.members(cluster[part]) @ dense for part, dense in parts))

    def homes(self, task: Task) -> Vector:
        """Return for each level effect the one cluster that holds its level, or else -1."""
        found = [np.zeros(0, int)]
        for k, factor in enumerate(task.design.factors):
            count, total, squares = task.source.reduce(partial(self._by_level, k, factor.n_levels))
            home = np.rint(total / np.maximum(count, 1))
            within = (total == count * home) & (squares == total * home)
            found.append(np.where(within, home, -1).astype(int).repeat(factor.n_effects))
        return np.concatenate(found)

    def _by_level(self, k: int, n_levels: int, chunk: Chunk) -> Matrix:
        cluster = self.key(chunk.rows).astype(float)
        return sums_by_level(chunk.rows, k, n_levels, (None, cluster, cluster**2))

    def df(self, solution: Solution, homes: Vector, lost: int, directions: Matrix) -> Vector:
        """Return the effective number of clusters behind each direction, less those ``lost``."""
        task, levels = solution.task, solution.levels
        arguments = task.design, task.likelihood, solution.predictor, levels.regression, directions
        shares = task.source.reduce(partial(self._information, *arguments))
        of_levels = (levels.prior_rows @ directions) ** 2
        shares = np.vstack([shares + self.members(homes) @ of_levels, of_levels[homes < 0]])
        shares /= np.maximum(shares.sum(axis=0), TINY)
        effective = 1 / np.maximum((shares**2).sum(axis=0), TINY)
        return np.where(effective < LEAST_CLUSTERS, np.nan, effective - lost)

    def _information(
        self,
        design: Design,
        family: Likelihood,
        predictor: Callable[[Rows], Array],
        regression: Array,
        directions: Matrix,
        chunk: Chunk,
    ) -> Matrix:
        """Return each cluster's information along each direction."""
        total = np.zeros((self.count, directions.shape[1]))
        cluster = self.key(chunk.rows)
        for sign, root in family.information_roots(chunk.rows, predictor(chunk.rows)):
            # A sampling weight multiplies the score, and so counts twice in its variance.
            weight = root * np.sqrt(or_one(chunk.rows.sampling))
            for part, dense in adjusted_parts(design, regression, chunk, weight, directions):
                total += self.members(cluster[part]) @ np.square(dense, out=dense) * sign
        return total
