"""The score's variance when rows are correlated within clusters, by leaving out each in turn."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.covariances.clustered import Clustered
from varcoef._engine.covariances.clusters import Clusters
from varcoef._engine.covariances.score_variance import ScoreVariance, prior_part
from varcoef._engine.design.design import Design
from varcoef._engine.design.level_kernels import adjusted_parts
from varcoef._engine.families.likelihood import Likelihood
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.fitting.task import Task
from varcoef._engine.inference.uncertainty import Uncertainty
from varcoef._engine.rows.chunk import Chunk, rebucket, stable_order
from varcoef._engine.rows.rows import Rows
from varcoef._engine.solve.linear_algebra import cholesky, solve_factored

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
        homes = way.homes(task)
        scores = left_out_scores(solution, way, homes)
        scores -= scores.mean(axis=0)
        return self.sandwich(
            solution,
            (1 - 1 / way.count) * scores.T @ scores + prior_part(solution, homes < 0),
            df=way.count - 1,
            unequal_df=partial(way.df, solution, homes, 1),
        )


def worth_leaving_out(task: Task, way: Clusters) -> bool:
    if task.family.has_risk_sets:  # of which a cluster has no information of its own
        return False
    most = MOST_CLUSTERS if task.totals.n_rows <= LARGE_ROWS else MOST_CLUSTERS_IF_LARGE
    return way.count <= most and way.count * replace(task.design, factors=()).n_sums < MOST_SUMS


def left_out_scores(solution: Solution, way: Clusters, homes: Vector) -> Matrix:
    """Return each cluster's score at the fit to all the others.

    The effects of levels that cross the clusters are held as they are.
    """
    information, scores = _by_cluster(solution, way, homes)
    hessian = information.sum(axis=0) + solution.minimum.penalty
    crossing = solution.levels.prior_rows[homes < 0]
    hessian += crossing.T @ crossing
    for own, score in zip(information, scores, strict=True):
        step = solve_factored(cholesky(hessian - (1 - TRACE_OF_CLUSTER) * own), score)
        score += own @ step  # which makes it hessian @ step
    return scores


def _by_cluster(solution: Solution, way: Clusters, homes: Vector) -> tuple[Array, Matrix]:
    """Return each cluster's information and score."""
    task, levels, free = solution.task, solution.levels, ~solution.task.penalties.pinned
    source = task.source.viewed(partial(_fold_by_cluster, way))
    if not task.design.factors:
        products = solution.gram_of(source).products
        information, scores = products[:, :-1, :-1], products[:, :-1, -1]
    else:
        arguments = task.design, task.likelihood, solution.predictor, levels.regression
        information = source.reduce(partial(_adjusted_information, *arguments))
        order, bounds = stable_order(homes + 1, way.count + 1)
        for own, rows in zip(
            information, np.split(levels.prior_rows[order], bounds[1:-1])[1:], strict=True
        ):
            own += rows.T @ rows
        scores = way.scores(solution, homes)
    return information * np.outer(free, free), scores * free


def _adjusted_information(
    design: Design,
    likelihood: Likelihood,
    predictor: Callable[[Rows], Array],
    regression: Matrix,
    chunk: Chunk,
) -> Array:
    found = np.zeros((chunk.n_folds, design.n_coef, design.n_coef))
    for sign, root in likelihood.information_roots(chunk.rows, predictor(chunk.rows)):
        for part, dense in adjusted_parts(design, regression, chunk, root):
            inside = (chunk.bounds[:: chunk.n_cells] - part.start).clip(0, len(dense))
            for cluster in np.flatnonzero(np.diff(inside)):
                own = dense[inside[cluster] : inside[cluster + 1]]
                found[cluster] += sign * own.T @ own
    return found


def _fold_by_cluster(way: Clusters, chunk: Chunk) -> Chunk:
    return rebucket(chunk, way.key(chunk.rows), way.count)
