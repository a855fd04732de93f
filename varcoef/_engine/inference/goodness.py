"""Goodness-of-fit sums at the solution, and those of the model with an intercept alone."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from varcoef._engine.arrays import TINY, Array, Vector
from varcoef._engine.design.basis import CONSTANT
from varcoef._engine.design.block import Block
from varcoef._engine.design.design import Design
from varcoef._engine.families.family import Family
from varcoef._engine.fitting.absorbing import starting_effects
from varcoef._engine.fitting.conditioning import Conditioning, conditional_log_likelihood
from varcoef._engine.fitting.irls import feasible_minimum, iterate
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.fitting.task import Task
from varcoef._engine.rows.block_rows import BlockRows
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import Rows, or_one
from varcoef._engine.smoothing.choice import hold
from varcoef._engine.smoothing.level_choice import choose_levels
from varcoef._engine.smoothing.penalties import no_penalties

LIKELIHOOD_TOLERANCE = 1e-3


class Goodness(NamedTuple):
    llf: float  # NaN for a quasi family
    llnull: float
    pearson: float
    pearson_variance: float  # if the family is right; rare events make the sum erratic
    null_deviance: float

    def without_likelihood(self) -> Goodness:
        return self._replace(llf=np.nan, llnull=np.nan)


def goodness(solution: Solution) -> Goodness:
    task, scale = solution.task, solution.scale
    if task.family.has_risk_sets:
        null = float(task.gram(-task.penalties.center).deviance.sum())
        return Goodness(-solution.deviance / 2, -null / 2, np.nan, np.nan, null)
    if task.family.linear:  # as in statsmodels, the maximum-likelihood scale
        scale = max(solution.deviance / task.totals.nobs, TINY)
    arguments = (
        task.family,
        task.predictor(solution.reported_coef),
        _null_level(task),
        scale,
        solution.scale,
    )
    found = Goodness(*task.source.reduce(partial(_sums, *arguments)).tolist())
    if not task.family.has_likelihood:
        return found.without_likelihood()
    if task.design.has_random_effects and task.family.linear:
        return found._replace(llf=_linear_marginal(solution, found.llf, scale))
    if task.design.has_random_effects and task.posterior is not None:
        llf = task.posterior.log_likelihood(solution, task.family, task.posterior.scale)
        return found._replace(llf=float(llf + task.posterior.shortfall(solution)))
    if isinstance(task.posterior, Conditioning):
        start = np.r_[np.zeros(task.design.n_coef), starting_effects(task)]
        llf, llnull = (conditional_log_likelihood(task, coef) for coef in (solution.coef, start))
        return found._replace(llf=llf, llnull=llnull)
    return found


def _linear_marginal(solution: Solution, conditional: float, scale: float) -> float:
    """Maximise it over the variances anew: under REML's, fits could not be compared."""
    model = replace(solution.model, restricted=False)
    point, _ = choose_levels(model, solution.strengths, LIKELIHOOD_TOLERANCE)
    choice = hold(model, replace(solution.strengths, level_rho=point))
    rss = max(
        float(choice.minimum.quadratic(feasible_minimum(solution.task, choice.minimum))), TINY
    )
    change = model.nobs * np.log(rss / model.nobs / scale) + choice.levels.system.log_det()
    return float(conditional - change / 2)


def _sums(
    family: Family,
    predictor: Callable[[Rows], Array],
    null: Array,
    scale: float,
    null_scale: float,
    chunk: Chunk,
) -> Vector:
    rows = chunk.rows
    mean = family.fitted(predictor(rows))
    weight, count = or_one(rows.weight), or_one(rows.frequency)
    null_mean = null
    if rows.offset is not None:
        main = np.arange(family.n_predictors)[:, None] < family.predictors.stop
        null_mean = family.fitted(null + rows.offset * (main if len(main) > 1 else 1))
    with np.errstate(all="ignore"):
        null_deviance = family.deviance(rows, null_mean)
        llnull = family.loglike(rows, null_mean, null_scale)
    pearson_variance = np.full(rows.n, 2.0) + family.kurtosis(mean) * count / weight
    each = weight * family.pearson(rows.y, mean), count * pearson_variance, null_deviance
    return np.array([family.loglike(rows, mean, scale), llnull, *map(np.sum, each)])


def _null_level(task: Task) -> Array:
    """Return the null model's fit; or with an offset, its intercepts."""
    family, m = task.family, task.family.n_predictors
    if family.calibrates:
        level = family.null_eta(None) - task.totals.offset / task.totals.weight
        return level[:, None] if m > 1 else level
    if "offset" not in task.totals.present and not family.submodels:
        return np.asarray(task.totals.mean_response)[..., None]
    fixed = np.zeros(m)
    for submodel in family.submodels:
        fixed[submodel.predictors] = submodel.precision
    pinned = (np.arange(m) == 0) & (not family.has_intercept)
    null = replace(
        task,
        source=task.source.map(_intercept_only),
        design=Design((Block(CONSTANT, np.zeros(1), predictors=range(m)),)),
        penalties=replace(no_penalties(m), fixed=fixed, pinned=pinned),
        ones=np.eye(m),
        alias_order=np.arange(m),
        typical=np.zeros(m),
        largest=1.0 * (np.arange(m) > 0),
        curves=(),
        posterior=None,
        maxiter=100,
        tol=1e-12,
    )
    solution = iterate(null, None)
    # If it does not converge, its deviance is reported as NaN.
    level = solution.coef if solution.convergence.converged else np.full(m, np.nan)
    return level[:, None] if m > 1 else level


def _intercept_only(chunk: Chunk) -> Chunk:
    rows = chunk.rows._replace(blocks=(BlockRows(np.ones((1, chunk.rows.n))),))
    return Chunk(rows, chunk.order, np.array([0, rows.n]), 1, chunk.tile_rows)
