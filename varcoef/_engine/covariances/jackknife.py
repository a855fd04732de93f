"""The score's variance when rows are correlated within clusters, by leaving out each in turn."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.covariances.clustered import Clustered
from varcoef._engine.covariances.clusters import Clusters
from varcoef._engine.covariances.score_variance import ScoreVariance, prior_part
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.fitting.task import Task
from varcoef._engine.inference.uncertainty import Uncertainty
from varcoef._engine.rows.chunk import Chunk, rebucket
from varcoef._engine.solve.linear_algebra import cholesky, solve_factored
from varcoef._engine.solve.quadratic import Quadratic

# With more clusters than these each has little leverage, and the plain sandwich is as good.
MOST_CLUSTERS, MOST_CLUSTERS_IF_LARGE, LARGE_ROWS = 1000, 100, 50_000
MOST_SUMS = 1e8
TRACE_OF_CLUSTER = 1e-8  # is kept, which leaves a coefficient that is its alone where it was


@dataclass(frozen=True, eq=False)
class Jackknife(Clustered):
    """Leaving a cluster out undoes the shrinkage of its own residuals."""

    keywords = ()

    cov_type: str = "jackknife"
    as_statsmodels: bool = False

    def what_runs(self, task: Task) -> ScoreVariance:
        if len(self.ways) == 1 and worth_leaving_out(task, self.ways[0]):
            return self
        return Clustered(as_statsmodels=False, ways=self.ways)

    def uncertainty(self, solution: Solution) -> Uncertainty:
        task, (way,) = solution.task, self.ways
        homes = way.homes(task.source, task.design.n_levels)
        scores = left_out_scores(solution, way)
        scores -= scores.mean(axis=0)
        return self.sandwich(
            solution,
            (1 - 1 / way.count) * scores.T @ scores + prior_part(solution, homes < 0),
            df=way.count - 1,
            in_meat=_nested_effects(task, way),
            unequal_df=partial(way.df, solution, homes, 1),
        )


def worth_leaving_out(task: Task, way: Clusters) -> bool:
    most = MOST_CLUSTERS if task.totals.n_rows <= LARGE_ROWS else MOST_CLUSTERS_IF_LARGE
    return way.count <= most and way.count * task.design.n_sums < MOST_SUMS


def left_out_scores(solution: Solution, way: Clusters) -> Matrix:
    """Return each cluster's score at the fit to all the others."""
    clusters = _by_cluster(solution, way)
    hessian = clusters.information.sum(axis=0) + solution.minimum.penalty
    scores = clusters.score.copy()
    for own, score in zip(clusters.information, scores, strict=True):
        step = solve_factored(cholesky(hessian - (1 - TRACE_OF_CLUSTER) * own), score)
        score += own @ step  # which makes it hessian @ step
    return scores


def _by_cluster(solution: Solution, way: Clusters) -> Quadratic:
    """Return what each cluster adds to the working model."""
    level_rho = solution.strengths.level_rho
    gram = solution.gram_of(solution.task.source.viewed(partial(_fold_by_cluster, way)))
    model = replace(solution.model, at=solution.coef)
    if not level_rho.size:
        return model.reduced(level_rho, gram).quadratic
    whole = model.reduced(level_rho, gram.total()).quadratic
    return whole - model.reduced(level_rho, gram.combined(1 - np.eye(way.count))).quadratic


def _fold_by_cluster(way: Clusters, chunk: Chunk) -> Chunk:
    return rebucket(chunk, way.key(chunk.rows), way.count)


def _nested_effects(task: Task, way: Clusters) -> Vector:
    """Mark the effects, among the coefficients, that leave along with a cluster."""
    nested = np.zeros(task.design.n_coef, bool)
    for b, block in enumerate(task.design.blocks):
        if block.basis.n_cells > 1 and not block.basis.knots:
            homes = way.homes(task.source, block.basis.size, b)
            nested[task.design.slices[b]] = np.tile(homes >= 0, task.design.n_channels[b])
    return nested
