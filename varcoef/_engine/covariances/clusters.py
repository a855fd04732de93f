"""One way of dividing the rows into clusters, and sums within them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

import numpy as np
from scipy import sparse

from varcoef._engine.arrays import TINY, Array, Matrix, Vector
from varcoef._engine.covariances.score_variance import adjusted_rows
from varcoef._engine.design.design import Design
from varcoef._engine.design.kernels import MANY_KEYS, sums_by_key, tile_rows
from varcoef._engine.families.family import Family
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.in_memory import InMemory
from varcoef._engine.rows.rows import Rows, joined
from varcoef._engine.rows.source import Source
from varcoef._engine.solve.level_effects import absorbed_sums

# With fewer clusters in effect, a variance that comes from their differences is no guide.
LEAST_CLUSTERS = 3.5


@dataclass(frozen=True, eq=False)
class Clusters:
    count: int
    key: Callable[[Rows], Vector] = attrgetter("cluster")

    def scores(self, solution: Solution, homes: Vector) -> Matrix:
        """Sum the score by cluster, with that of the prior of each level in its home cluster."""
        task, levels = solution.task, solution.levels
        source = task.source.map(partial(self._scored, task.family, solution.predictor))
        if isinstance(source, InMemory) and self.count > MANY_KEYS:  # each part would pay for all
            rows, scores = zip(*source.partitions, strict=True)
            source = InMemory([(joined(list(rows)), np.concatenate(scores, axis=-1))])
        sums = source.reduce(partial(self._sums, task.design, levels.regression))
        effects = task.design.level_effects(solution.coef) * np.sqrt(levels.precision)
        pulls = np.einsum("gi,gip->gp", effects, levels.prior_rows)
        np.add.at(sums, homes[homes >= 0], pulls[homes >= 0])
        return sums * levels.factor

    def _scored(
        self, family: Family, predictor: Callable[[Rows], Array], chunk: Chunk
    ) -> tuple[Rows, Array]:
        rows = chunk.rows
        needed = Rows(rows.blocks, level=rows.level, level_z=rows.level_z, cluster=self.key(rows))
        return needed, family.score(rows, predictor(rows))

    def _sums(self, design: Design, regression: Array, scored: tuple[Rows, Array]) -> Matrix:
        rows, score = scored
        sums = sums_by_key(design, rows, score, rows.cluster, self.count)
        sums -= absorbed_sums(regression, rows, score, rows.cluster, self.count)
        return sums

    def homes(self, source: Source, n_levels: int, block: int | None = None) -> Vector:
        """Return the one cluster that holds each level of a grouping factor, or else -1."""
        if not n_levels:
            return np.zeros(0, int)
        count, total, squares = source.reduce(partial(self._by_level, n_levels, block))
        home = np.rint(total / np.maximum(count, 1))
        return np.where((total == count * home) & (squares == total * home), home, -1).astype(int)

    def _by_level(self, n_levels: int, block: int | None, chunk: Chunk) -> Matrix:
        level = chunk.rows.level if block is None else chunk.rows.blocks[block].cell
        cluster = self.key(chunk.rows).astype(float)
        return np.array([np.bincount(level, cluster**power, n_levels) for power in range(3)])

    def df(self, solution: Solution, homes: Vector, lost: int, directions: Matrix) -> Vector:
        """Return the effective number of clusters behind each direction, less those ``lost``."""
        task, levels = solution.task, solution.levels
        arguments = task.design, task.family, solution.predictor, levels.regression, directions
        shares = task.source.reduce(partial(self._information, *arguments))
        of_levels = ((levels.prior_rows @ directions) ** 2).sum(axis=1)
        np.add.at(shares, homes[homes >= 0], of_levels[homes >= 0])
        shares = np.vstack([shares, of_levels[homes < 0]])
        shares /= np.maximum(shares.sum(axis=0), TINY)
        effective = 1 / np.maximum((shares**2).sum(axis=0), TINY)
        return np.where(effective < LEAST_CLUSTERS, np.nan, effective - lost)

    def _information(
        self,
        design: Design,
        family: Family,
        predictor: Callable[[Rows], Array],
        regression: Array,
        directions: Matrix,
        chunk: Chunk,
    ) -> Matrix:
        """Return each cluster's information along each direction."""
        total = np.zeros((self.count, directions.shape[1]))
        for rows in chunk.rows.tiles(tile_rows(design.n_coef)):
            each = sum(
                sign * (adjusted_rows(design, regression, rows, root).T @ directions) ** 2
                for sign, root in family.information_roots(rows, predictor(rows))
            )
            members = np.ones(rows.n), (self.key(rows), np.arange(rows.n))
            present = np.unique(members[1][0])
            total[present] += sparse.csr_array(members, shape=(self.count, rows.n))[present] @ each
        return total
