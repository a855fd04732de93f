"""Estimate a family's own parameter, which is nearly orthogonal to the mean."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.families.family import Family
from varcoef._engine.fitting.condensed import Condensed, condensed
from varcoef._engine.fitting.convergence import stopped
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.fitting.task import Task
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import Rows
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
        if solution.task.posterior is None and gain < solution.task.tol * solution.task.totals.nobs:
            reason = solution.convergence.reason
            break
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
    marginal = task.posterior is not None and task.design.has_random_effects
    parts = [] if marginal else task.source.gather(partial(_condensed, family, solution.predictor))
    # The penalized degrees of freedom per row bring in REML's allowance for what curves absorb.
    leverage = (solution.total_edf - task.penalties.unpenalized.sum()) / task.totals.nobs
    start, *bounds = family.search_range(solution.model.scale(solution.minimum))
    curvatures = []

    def values_at(points: Matrix) -> Vector:
        trials = map(family.searched, points)
        if marginal:
            return -2 * np.array([task.posterior.log_likelihood(solution, *t) for t in trials])
        return np.array([sum(p.restricted_deviance(*t, leverage) for p in parts) for t in trials])

    def criterion(x: Vector) -> Taylor:
        found = differenced(values_at, SPACING, x)
        curvatures.append(abs(found.hessian[0, 0]))
        return found

    best, _, found = minimize(criterion, start, bounds, SETTLED_DEVIANCE)
    # Only the parameter counts: the scale starts afresh each time.
    gain = curvatures[-1] * float(best[0] - start[0]) ** 2 / 2
    return family.searched(best)[0], gain if found else np.inf


def _condensed(family: Family, predictor: Callable[[Rows], Array], chunk: Chunk) -> Condensed:
    return condensed(family, chunk.rows, family.mean(predictor(chunk.rows)))
