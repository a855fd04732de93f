"""The score's variance when rows are correlated within clusters, by the plain sandwich."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.covariances.clusters import Clusters
from varcoef._engine.covariances.observed_information import observed_information
from varcoef._engine.covariances.score_variance import (
    ScoreVariance,
    made_definite,
    prior_part,
    small_sample_factor,
)
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.fitting.task import Task
from varcoef._engine.inference.uncertainty import Uncertainty
from varcoef._engine.rows.chunk import numbered
from varcoef._engine.rows.rows import Rows


@dataclass(frozen=True, eq=False)
class Clustered(ScoreVariance):
    """With two ways of clustering, it adds theirs and takes off that of their intersection."""

    keywords: ClassVar[tuple[str, ...]] = ("use_correction",)
    n_calibrations = 4

    cov_type: str = "cluster"
    ways: tuple[Clusters, ...] = ()
    use_correction: bool = True  # statsmodels' own

    def uncertainty(self, solution: Solution) -> Uncertainty:
        task = solution.task
        homes = [way.homes(task) for way in self.ways]
        own_meat = partial(self._meat, solution, _n_nested(task, homes))
        meat = sum(own_meat(*pair) for pair in zip(self.ways, homes, strict=True))
        meat += prior_part(solution, np.all(np.array(homes) < 0, axis=0))
        notes: tuple[str, ...] = ()
        if len(self.ways) > 1:
            distinct, number = numbered(task.source, partial(_both, self.ways[0], self.ways[1]))
            cells = Clusters(len(distinct), number)
            meat -= own_meat(cells, cells.homes(task))
            meat, notes = made_definite(meat, solution, "Clustering two ways")
        return self.sandwich(
            solution,
            meat,
            df=min(way.count for way in self.ways) - 1,
            bread=observed_information(solution) if self.as_statsmodels else None,
            unequal_df=partial(self._df, solution, homes),
            notes=notes,
        )

    def _meat(self, solution: Solution, n_nested: int, way: Clusters, homes: Vector) -> Matrix:
        sums = way.scores(solution, homes)
        mean = sums.mean(axis=0)  # under a penalty the scores do not sum to zero
        meat = sums.T @ sums - way.count * np.outer(mean, mean)
        if not self.use_correction:
            return meat
        rows_factor = small_sample_factor(solution, n_nested) * (1 - 1 / solution.task.totals.nobs)
        count = way.count
        if solution.task.design.absorbs:  # as fixest, which corrects every part alike
            count = min(each.count for each in self.ways)
        return meat * count / (count - 1) * rows_factor

    def _df(self, solution: Solution, homes: list[Vector], directions: Matrix) -> Vector:
        # The second degree that is lost makes up for the shrinkage of few clusters' residuals.
        pairs = zip(self.ways, homes, strict=True)
        return np.min([way.df(solution, home, 2, directions) for way, home in pairs], axis=0)


def _n_nested(task: Task, homes: list[Vector]) -> int:
    """Fixed effects within clusters cost the clusters nothing, so such a factor counts as one."""
    if not task.design.absorbs:
        return 0
    nested = np.array([[(own >= 0).all() for own in task.design.level_effects(h)] for h in homes])
    pairs = zip(task.design.factors, nested.T, strict=True)
    count = sum(factor.n_levels - 1 for factor, within in pairs if within.any())
    return min(count, task.penalties.n_absorbed - 1)


def _both(first: Clusters, second: Clusters, rows: Rows) -> Vector:
    return first.key(rows).astype(np.int64) * second.count + second.key(rows)
