"""The score's variance when rows are correlated within clusters, by the plain sandwich."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from varcoef._engine.arrays import Array, Matrix
from varcoef._engine.covariances.score_variance import (
    ScoreVariance,
    observed_information,
    sandwich,
    small_sample_factor,
)
from varcoef._engine.design.design import Design
from varcoef._engine.design.kernels import MANY_KEYS, sums_by_key
from varcoef._engine.families.family import Family
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.inference.uncertainty import Uncertainty
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.in_memory import InMemory
from varcoef._engine.rows.rows import Rows, joined
from varcoef._engine.solve.level_effects import absorbed_sums


@dataclass(frozen=True)
class Clustered(ScoreVariance):
    keywords = ("use_correction",)
    needs_clusters = True

    use_correction: bool = True  # statsmodels' own

    def uncertainty(self, solution: Solution) -> Uncertainty:
        n_clusters = solution.task.n_clusters
        return sandwich(
            solution,
            self.meat(solution),
            df=n_clusters - 1,
            n_units=n_clusters,
            bread=observed_information(solution),
        )

    def meat(self, solution: Solution) -> Matrix:
        """Sum scores within clusters, then take their products about their mean."""
        task, n_clusters = solution.task, solution.task.n_clusters
        source = task.source.map(partial(_scored, task.family, solution.predictor))
        if isinstance(source, InMemory) and n_clusters > MANY_KEYS:  # each part would pay for all
            rows, scores = zip(*source.partitions, strict=True)
            source = InMemory([(joined(list(rows)), np.concatenate(scores, axis=-1))])
        sums = source.reduce(partial(_sums, task.design, solution.levels.regression, n_clusters))
        mean = sums.mean(axis=0)  # under a penalty the scores do not sum to zero
        meat = sums.T @ sums - n_clusters * np.outer(mean, mean)
        if not self.use_correction:
            return meat
        rows_factor = small_sample_factor(solution) * (1 - 1 / task.totals.nobs)
        return meat * n_clusters / (n_clusters - 1) * rows_factor


def _scored(family: Family, predictor: Callable[[Rows], Array], chunk: Chunk) -> tuple[Rows, Array]:
    rows = chunk.rows
    needed = Rows(rows.blocks, level=rows.level, level_z=rows.level_z, cluster=rows.cluster)
    return needed, family.score(rows, predictor(rows))


def _sums(design: Design, regression: Array, n_clusters: int, scored: tuple[Rows, Array]) -> Matrix:
    rows, score = scored
    sums = sums_by_key(design, rows, score, rows.cluster, n_clusters)
    sums -= absorbed_sums(regression, rows, score, rows.cluster, n_clusters)
    return sums
