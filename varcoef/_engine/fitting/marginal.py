"""Take a fit with level effects on to the maximum of its marginal likelihood.

The working model at the effects' modes shrinks their variance, and the coefficients with it, by up
to a third where levels have few rows.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import linalg, special

from varcoef._engine.arrays import Vector
from varcoef._engine.design.gram import Gram
from varcoef._engine.fitting.acceleration import Acceleration
from varcoef._engine.fitting.conditioning import by_conditioning, can_condition
from varcoef._engine.fitting.convergence import stopped
from varcoef._engine.fitting.damping import Damping
from varcoef._engine.fitting.irls import MAX_HALVINGS, feasible_minimum, working_model
from varcoef._engine.fitting.laplace import by_laplace
from varcoef._engine.fitting.posterior import Posterior
from varcoef._engine.fitting.propagation import by_propagation, can_propagate
from varcoef._engine.fitting.quadrature import by_quadrature
from varcoef._engine.fitting.reweighting import by_reweighting, can_reweight
from varcoef._engine.fitting.separation import DIVERGING_STEP
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.fitting.task import Task
from varcoef._engine.smoothing.level_prior import LOWEST
from varcoef._engine.smoothing.strengths import Strengths
from varcoef._engine.smoothing.working_model import WorkingModel
from varcoef._engine.solve.level_effects import LevelEffects

TOLERANCE_SHARE = 0.03  # of the usual, since the last step here does not square the error
LONGEST_LEAP, JUMP = 1.0, 2.5  # of the prior's point: beyond its target; and too far to be mixed
LONGEST_REACH = 1.0  # of a step, in eta; a longer one can land where the weights vanish
MOST_INFORMATION = 20.0  # of a level per row, times the variance: a standard deviation near 10


def needs_integration(task: Task) -> bool:
    if not task.integrates or not task.design.factors or task.family.linear:
        return False
    return task.family.takes_trials or not task.design.absorbs


def _method(task: Task) -> Callable[..., tuple[Posterior, Vector, Gram]]:
    """Return the most exact way that serves, unless Laplace's was asked for."""
    if task.nodes == 1:
        return by_laplace
    if task.design.one_intercept:
        return by_quadrature
    if can_propagate(task):
        return by_propagation
    if can_reweight(task):
        return by_reweighting
    return by_conditioning if can_condition(task) else by_laplace


def linearised(
    task: Task, last: WorkingModel, coef: Vector, levels: LevelEffects, scale: float
) -> tuple[Task, WorkingModel]:
    """Make the working model at these coefficients, and under the prior that ``levels`` have."""
    posterior, coef, gram = _method(task)(task, coef, levels, scale)
    model = working_model(task, gram, coef, last.floor)
    model = replace(
        model, refitted=last.refitted, restricted=False, level_correction=posterior.correction
    )
    return replace(task, posterior=posterior), model


def integrated(task: Task, start: Solution) -> Solution:
    """Alternate working models with choices on them, as ``iterate`` does."""
    task, n_coef = replace(task, posterior=start.task.posterior), task.design.n_coef
    strengths, model = _with_plausible_bounds(task, start.strengths), start.model
    scale = 1.0 if task.family.known_scale else start.scale
    state = good = np.r_[start.coef[:n_coef], _evened(task, strengths.level_rho), np.log(scale)]
    damping, acceleration, reason = Damping(task), Acceleration(), "maxiter"
    for n_iter in range(1, task.maxiter + 1):
        for _ in range(MAX_HALVINGS):
            point = _point(task, state[n_coef:-1]).clip(*strengths.level_bounds)
            scale = np.exp(state[-1])
            levels = model.reduced(point)
            moved, trial = linearised(task, model, levels.appended(state[:n_coef]), levels, scale)
            if trial.gram.finite:
                break
            state = (state + good) / 2
        else:
            own = replace(start.task, family=task.family)  # a pilot's may have a free scale
            return replace(start, task=own, convergence=stopped("no_descent", n_iter))
        task, model, good, state[n_coef:-1] = moved, trial, state, _evened(task, point)
        choice = damping.choose(model, replace(strengths, level_rho=point))
        strengths, minimum, levels, settled = choice
        coef = feasible_minimum(task, minimum)
        target = np.r_[coef, _evened(task, strengths.level_rho), np.log(model.scale(minimum))]
        metric = linalg.block_diag(minimum.factor / np.sqrt(scale), np.diag(_weights(task, point)))
        decrement = ((metric @ (target - state)) ** 2).sum()
        short = decrement < TOLERANCE_SHARE * task.tol * model.nobs
        if settled and short and _reach(task, target - state) < DIVERGING_STEP:
            reason = "tolerance"
            break
        step = _accelerated(acceleration, state, target, metric, n_coef) - state
        state = state + step / max(_reach(task, step) / LONGEST_REACH, 1)
    return replace(
        start,
        task=task,
        coef=levels.appended(coef),
        model=model,
        strengths=strengths,
        minimum=minimum,
        levels=levels,
        convergence=stopped(reason, start.convergence.n_iter + n_iter),
    )


def _evened(task: Task, point: Vector) -> Vector:
    """Put log(1 + d) for each log d, since a small variance acts in proportion to itself.

    An entry of U acts only through its column's d, so it fades with that.
    """
    if not len(point):
        return point
    log_d, entries = np.split(point, [task.penalties.level_prior.n_variances])
    return np.r_[np.logaddexp(0, log_d), entries * _fading(task, log_d)]


def _point(task: Task, evened: Vector) -> Vector:
    if not len(evened):
        return evened
    variances, entries = np.split(evened, [task.penalties.level_prior.n_variances])
    log_d = np.log(np.maximum(np.expm1(variances), np.exp(LOWEST)))
    return np.r_[log_d, entries / _fading(task, log_d)]


def _fading(task: Task, log_d: Vector) -> Vector:
    prior = task.penalties.level_prior
    return np.sqrt(special.expit(log_d) @ prior.scaled[:, prior.pairs[:, 1]])


def _reach(task: Task, step: Vector) -> float:
    """Return about how far a step moves eta, where weights can vanish and so hide it."""
    own = step[: task.design.n_coef] * task.typical * task.penalties.unpenalized
    return float(np.linalg.norm(own)) if task.family.separable else 0.0


def _with_plausible_bounds(task: Task, strengths: Strengths) -> Strengths:
    """If each level's responses are all alike, the variance would rise without end."""
    if task.design.absorbs or task.family.mean_range[1] == np.inf:
        return strengths
    prior, bounds = task.penalties.level_prior, strengths.level_bounds.copy()
    n_levels = prior.n_levels[prior.scaled.argmax(axis=1)]
    bounds[1, : len(n_levels)] = np.log(MOST_INFORMATION * task.totals.weight / n_levels)
    return replace(strengths, level_bounds=bounds)


def _weights(task: Task, point: Vector) -> Vector:
    """Return about the inverse standard errors of the prior's point, and of the log scale."""
    fewest = min(factor.n_levels for factor in task.design.factors)
    return np.sqrt(np.r_[np.full(len(point), fewest / 10), task.totals.nobs / 2])


def _accelerated(
    acceleration: Acceleration, state: Vector, target: Vector, metric: Vector, n_coef: int
) -> Vector:
    if np.abs(target - state)[n_coef:].max() > JUMP:
        acceleration.forget()
        return target
    leap = acceleration.next(state, target, metric) - target
    return target + leap / max(np.abs(leap[n_coef:]).max() / LONGEST_LEAP, 1)
