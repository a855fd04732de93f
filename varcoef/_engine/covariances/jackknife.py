"""The score's variance when rows are correlated within clusters, by leaving out each in turn."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from varcoef._engine.arrays import Matrix
from varcoef._engine.covariances.clustered import Clustered
from varcoef._engine.covariances.score_variance import ScoreVariance, sandwich
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.inference.uncertainty import Uncertainty
from varcoef._engine.rows.chunk import Chunk, rebucket
from varcoef._engine.solve.linear_algebra import cholesky, solve_factored
from varcoef._engine.solve.quadratic import Quadratic

# With more clusters than these each has little leverage, and the plain sandwich is as good.
MOST_CLUSTERS, MOST_CLUSTERS_IF_LARGE, LARGE_ROWS = 1000, 100, 50_000
MOST_SUMS = 1e8
TRACE_OF_CLUSTER = 1e-8  # is kept, which leaves a coefficient that is its alone where it was


@dataclass(frozen=True)
class Jackknife(ScoreVariance):
    """Leaving a cluster out undoes the shrinkage of its own residuals."""

    needs_clusters = True
    in_statsmodels = False

    def uncertainty(self, solution: Solution) -> Uncertainty:
        task, n_clusters = solution.task, solution.task.n_clusters
        most = MOST_CLUSTERS if task.totals.n_rows <= LARGE_ROWS else MOST_CLUSTERS_IF_LARGE
        counts = {"df": n_clusters - 1, "n_units": n_clusters}
        if n_clusters > most or n_clusters * task.design.n_sums >= MOST_SUMS:
            return sandwich(solution, Clustered().meat(solution), **counts)
        clusters = _by_cluster(solution)
        return sandwich(solution, _meat(solution, clusters), clusters=clusters, **counts)


def _by_cluster(solution: Solution) -> Quadratic:
    """Return what each cluster adds to the working model."""
    task, level_rho = solution.task, solution.strengths.level_rho
    source = task.source.map(partial(_fold_by_cluster, task.n_clusters))
    gram = replace(task, source=source).gram(solution.coef)
    model = replace(solution.model, at=solution.coef)
    if not level_rho.size:
        return model.reduced(level_rho, gram).quadratic
    others = gram.combined(1 - np.eye(task.n_clusters))
    whole = model.reduced(level_rho, gram.total()).quadratic
    return whole - model.reduced(level_rho, others).quadratic


def _fold_by_cluster(n_clusters: int, chunk: Chunk) -> Chunk:
    return rebucket(chunk, chunk.rows.cluster, n_clusters)


def _meat(solution: Solution, clusters: Quadratic) -> Matrix:
    hessian = clusters.information.sum(axis=0) + solution.minimum.penalty
    rest = (hessian - (1 - TRACE_OF_CLUSTER) * own for own in clusters.information)
    pairs = zip(rest, clusters.score, strict=True)
    steps = np.array([solve_factored(cholesky(matrix), score) for matrix, score in pairs])
    scores = (steps - steps.mean(axis=0)) @ hessian
    return (1 - 1 / len(scores)) * scores.T @ scores
