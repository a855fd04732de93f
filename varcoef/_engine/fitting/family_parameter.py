"""Estimate a family's own parameter, which is nearly orthogonal to the mean."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.families.family import Family
from varcoef._engine.fitting.convergence import stopped
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.fitting.task import Task
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import Rows, or_one
from varcoef._engine.solve.newton import minimize
from varcoef._engine.solve.taylor import Taylor, differenced

SPACING = 2e-3  # of the finite differences
SETTLED_DEVIANCE = 0.01
MAX_ALTERNATIONS = 20


def with_family_parameter(
    solution: Solution, refit: Callable[[Task, Solution], Solution]
) -> Solution:
    """Alternate between the parameter and the rest of the fit."""
    n_iter, aliases = solution.convergence.n_iter, solution.aliases
    for _ in range(MAX_ALTERNATIONS):
        family, gain = _best_family(solution)
        task = replace(solution.task, family=family)
        solution = refit(task, replace(solution, convergence=stopped("tolerance", 0)))
        n_iter, reason = n_iter + solution.convergence.n_iter, solution.convergence.reason
        if gain < SETTLED_DEVIANCE or not solution.convergence.converged:
            break
    else:
        reason = "family_parameter"
    return replace(solution, convergence=stopped(reason, n_iter), aliases=aliases)


def _best_family(solution: Solution) -> tuple[Family, float]:
    """Return the family at its best parameter, and by how much that lowered the deviance."""
    task, family = solution.task, solution.task.family
    means = task.source.map(partial(_with_mean, family, solution.predictor))
    # The penalized degrees of freedom per row bring in REML's allowance for what curves absorb.
    leverage = (solution.total_edf - task.penalties.unpenalized.sum()) / task.totals.nobs
    start, *bounds = family.search_range(solution.model.scale(solution.minimum))
    curvatures = []

    def values_at(points: Matrix) -> Vector:
        if task.posterior is not None and task.design.has_random_effects:
            trials = map(family.searched, points)
            return -2 * np.array([task.posterior.log_likelihood(solution, *t) for t in trials])
        return means.reduce(partial(_restricted_deviance, family, leverage, points))

    def criterion(x: Vector) -> Taylor:
        found = differenced(values_at, SPACING, x)
        curvatures.append(abs(found.hessian[0, 0]))
        return found

    best, _, found = minimize(criterion, start, bounds, SETTLED_DEVIANCE)
    # Only the parameter counts: the scale starts afresh each time.
    gain = curvatures[-1] * float(best[0] - start[0]) ** 2 / 2
    return family.searched(best)[0], gain if found else np.inf


def _with_mean(
    family: Family, predictor: Callable[[Rows], Array], chunk: Chunk
) -> tuple[Rows, Vector]:
    return chunk.rows, family.mean(predictor(chunk.rows))


def _restricted_deviance(
    family: Family, leverage: float, points: Matrix, part: tuple[Rows, Vector]
) -> Vector:
    rows, mean = part
    values = []
    for trial, scale in map(family.searched, points):
        absorbed = np.sum(np.log(scale * trial.variance(mean)) * or_one(rows.frequency))
        values.append(-2 * trial.loglike(rows, mean, scale) - leverage * absorbed)
    return np.array(values)
