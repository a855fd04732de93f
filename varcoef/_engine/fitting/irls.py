"""Penalized iteratively reweighted least squares, with which every fit begins."""

from dataclasses import replace
from functools import partial

import numpy as np

from varcoef._engine.arrays import TINY, Vector
from varcoef._engine.design.gram import Gram
from varcoef._engine.families.family import Family
from varcoef._engine.families.likelihood import Working
from varcoef._engine.fitting.absorbing import count_absorbed, starting_effects
from varcoef._engine.fitting.convergence import stopped
from varcoef._engine.fitting.damping import Damping
from varcoef._engine.fitting.separation import Separation
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.fitting.task import Task
from varcoef._engine.rows.rows import Rows
from varcoef._engine.smoothing.choice import Choice, hold
from varcoef._engine.smoothing.level_prior import level_prior
from varcoef._engine.smoothing.strengths import initial_strengths
from varcoef._engine.smoothing.working_model import WorkingModel
from varcoef._engine.solve.aliases import ALIAS_TOLERANCE, find_aliases
from varcoef._engine.solve.level_effects import ABSORBED_SHARE
from varcoef._engine.solve.minimum import Minimum, constrained

# Weights far from their final values would only mislead the choice of penalty. They count as
# near once a step's chi-square per row is this small, or after so many steps.
NEAR_DECREMENT, COLD_STEPS = 0.03, 3
FASTEST_RATE = 5e-3  # that is trusted, since the weights stay those from before the last step
CANCELLED = 1e-6  # if less of its sum of squares is left, a linear fit is refined by more passes
MAX_REFINEMENTS = 3
ROUNDING_DECREMENT = 1e-6  # a chi-square that the deviance may be too coarse to show
ROUNDING_RSS = 1e-12  # share of the first sum of squares
SUFFICIENT_GAIN = 0.2  # of what a step promises; under a non-canonical link, less has overshot
MAX_HALVINGS = 25
COLLAPSED = 1e8  # growth of the information, at which a spread is on its way to zero


def iterate(task: Task, start: Vector | Solution | None) -> Solution:
    """Alternate passes over the rows with choices of the penalty, until neither moves.

    From a solution, the loop goes on with its strengths; and with its last Gram, if that holds.
    """
    n_coef, nobs, strengths = task.design.n_coef, task.totals.nobs, None
    if isinstance(start, Solution):
        strengths = start.strengths
    coef, gram, comparable = _first_pass(task, start)
    task, aliases = _pin_aliases(_with_level_counts(task, gram), gram, coef)
    penalties, damping, separation = task.penalties, Damping(task), Separation(task)
    strengths = strengths or initial_strengths(gram, penalties, nobs)
    floor = ROUNDING_RSS * gram.pearson + 1e-200
    first_information = gram.information.trace()
    started_near, decrement = task.family.linear or start is not None, np.inf
    overshot = False
    # Variances and submodels converge more slowly than the first steps suggest.
    fastest = 1 if task.design.level_factors or task.family.submodels else FASTEST_RATE

    for n_iter in range(1, task.maxiter + 1):
        model = working_model(task, gram, coef, floor)
        near = started_near or decrement < NEAR_DECREMENT * nobs or n_iter > COLD_STEPS
        near = near and not overshot
        choice = damping.choose(model, strengths) if near else hold(model, strengths)
        strengths, minimum, levels, settled = choice
        target = levels.appended(feasible_minimum(task, minimum))
        step = target - coef
        distance = minimum.distance(target[:n_coef], coef[:n_coef]) + levels.distance(step)
        before, decrement = decrement, distance / model.scale(minimum)
        # What a step leaves is at most as much smaller than it as it is than the last.
        rate = np.clip(decrement / (before + TINY), fastest, 1) if n_iter > 1 else 1

        separated = separation.shares(step[:n_coef], decrement, minimum, n_iter > COLD_STEPS)
        if separated.any():
            reason = "separation"
            break
        exact = task.family.linear and _accurate(minimum, n_iter)
        short = comparable and rate * decrement < task.tol * nobs and not separation.suspected
        if near and settled and (exact or short):
            coef, reason = target, "exact" if exact else "tolerance"
            break
        accepted = _halve(task, model, choice, step, comparable)
        if accepted is None:
            reason = "rounding" if decrement < ROUNDING_DECREMENT else "no_descent"
            break
        overshot = comparable and _overshot(task, model, *accepted)
        (coef, gram), comparable = accepted, True
        if task.family.needs_pilot and gram.information.trace() > COLLAPSED * first_information:
            raise no_spread()
    else:
        reason = "smoothing" if (exact or short) and not settled else "maxiter"
    return Solution(
        task=task,
        coef=coef,
        model=model,
        strengths=strengths,
        minimum=minimum,
        levels=levels,
        convergence=stopped(reason, n_iter),
        aliases=aliases,
        separated=separated,
    )


def no_spread() -> ValueError:
    return ValueError(
        "The likelihood has no maximum: the model passes through some rows exactly, and their "
        "spread shrinks to zero. That comes of few rows, many equal responses or no noise. Use a "
        "simpler scale_formula=, or the gaussian family without one."
    )


def working_model(task: Task, gram: Gram, at: Vector, floor: float) -> WorkingModel:
    timeline = task.design.timeline  # beside a process, the noise has a scale of its own
    known_scale = task.family.known_scale and timeline is None
    nobs = task.totals.nobs - task.penalties.n_absorbed
    model = WorkingModel(gram, at, task.penalties, nobs, known_scale, floor)
    return replace(model, timeline=timeline, discrete=task.family.discrete)


def feasible_minimum(task: Task, minimum: Minimum) -> Vector:
    constraints = task.penalties.constraints
    return constrained(minimum, constraints, -constraints @ task.penalties.center)


def _overshot(task: Task, model: WorkingModel, coef: Vector, gram: Gram) -> bool:
    """Whether a step with random effects left far more deviance than its model said.

    The working residuals of a rare outcome would then call for any variance at all.
    """
    if not (task.design.has_random_effects and task.family.discrete):
        return False
    promised = model.gram.deviance.sum() + model.gram.change(coef - model.at)
    return bool(gram.deviance.sum() - promised > NEAR_DECREMENT * task.totals.nobs)


def _accurate(minimum: Minimum, n_iter: int) -> bool:
    return minimum.objective > CANCELLED * float(minimum.quadratic.rss) or n_iter == MAX_REFINEMENTS


def _first_pass(task: Task, start: Vector | Solution | None) -> tuple[Vector, Gram, bool]:
    """Return where the first Gram was formed, the Gram, and whether its deviance is that there."""
    if isinstance(start, Solution):
        same = start.task.source is task.source and start.task.posterior is None
        same = same and start.task.follow_up is task.follow_up
        if same and start.task.family.same_likelihood(task.family):
            return start.model.at, start.model.gram, start.convergence.converged
        start = start.coef
    if start is not None and (gram := task.gram(start)).finite:
        return start, gram, True
    coef, family = _null_coef(task), task.family
    has_mean = task.design.n_predictors == 1 and not (family.has_risk_sets or family.calibrates)
    comparable = family.linear or task.design.absorbs or not has_mean
    near_response = partial(_from_response, family, task.totals.mean_response)
    gram = task.gram(coef, None if comparable else near_response)
    if not gram.finite:
        raise ValueError(
            f"The {family.name} likelihood overflows or is undefined on these data. Rescale "
            "columns that hold extreme values, or choose a link that suits the response."
        )
    return coef, gram, comparable


def _null_coef(task: Task) -> Vector:
    design, totals = task.design, task.totals
    with np.errstate(all="ignore"):
        level = np.array(task.family.null_eta(totals.mean_response))
    level[: len(design.predictors)] -= totals.offset / totals.weight * task.family.has_intercept
    if design.predictors.start and task.penalties.center.any():
        level = np.zeros(len(level))  # shared columns at their centre already tell the classes
    dense = np.where(np.isfinite(level), level, 0) @ task.ones
    if design.absorbs and not task.family.linear:
        return np.r_[dense, starting_effects(task)]
    return np.r_[dense, np.zeros(design.n_level_effects)]


def _from_response(family: Family, mean: float, rows: Rows, eta: Vector) -> Working:
    """Linearise at a mean near each response, which needs no valid coefficients."""
    start = family.link(family.start(rows.y, mean))
    root, residual, half_deviance = family.working(rows, start)
    return root, residual + root * (start - eta), half_deviance


def _with_level_counts(task: Task, gram: Gram) -> Task:
    """Learn from the first pass how many fixed effects count, or the units of random ones."""
    design, penalties = task.design, task.penalties
    if design.absorbs and not penalties.n_absorbed:
        penalties = replace(penalties, n_absorbed=count_absorbed(gram.total().by_level))
    elif design.has_random_effects and penalties.level_prior is None:
        prior = level_prior(design.factors, gram.total().by_level)
        penalties = replace(penalties, level_prior=prior)
    return replace(task, penalties=penalties)


def _pin_aliases(task: Task, gram: Gram, at: Vector) -> tuple[Task, dict[int, list[int]]]:
    penalties, information = task.penalties, gram.information
    sizes = information.diagonal()
    if task.design.absorbs:
        reduced = working_model(task, gram, at, 0.0).reduced(np.zeros(0)).quadratic
        information, sizes = reduced.information[0], sizes * ABSORBED_SHARE / ALIAS_TOLERANCE
        absorbed = np.zeros(len(sizes), bool)
        for where, _ in task.curves:
            absorbed[where] = not information.diagonal()[where].any()
        penalties = penalties.without(absorbed) if absorbed.any() else penalties
    order = task.alias_order[~penalties.pinned[task.alias_order]]
    aliases = find_aliases(information, order, sizes)
    pinned = penalties.pinned.copy()
    pinned[[index for index in aliases if penalties.unpenalized[index]]] = True
    return replace(task, penalties=replace(penalties, pinned=pinned)), aliases


def _halve(
    task: Task, model: WorkingModel, choice: Choice, step: Vector, comparable: bool
) -> tuple[Vector, Gram] | None:
    """Shorten a step until the penalized deviance falls, or if that is unknown, is finite."""
    penalties, coef, n_coef = task.penalties, model.at, task.design.n_coef

    def objective(gram: Gram, coef: Vector) -> float:
        dense, effects = coef[:n_coef], coef[n_coef:]
        penalty = dense @ choice.minimum.penalty @ dense + choice.levels.system.penalty(effects)
        return float(gram.deviance.sum() + penalty)

    dense, limit = coef[:n_coef], np.inf
    feasible = (penalties.constraints @ (dense + penalties.center)).min(initial=0) > -1e-9
    # Whitened steps solve estimating equations, of which the deviance is no measure.
    if comparable and feasible and model.timeline is None and not dense[penalties.pinned].any():
        limit = objective(model.gram, coef)
        limit += 1e-11 * abs(limit)  # rounding
        if not task.family.needs_pilot:  # there the deviance is free of the response's units
            limit += 1e-14 * np.abs(task.totals.response).sum()
    due = 0.0
    if len(step) == n_coef:  # level effects may undo the rest of a step, so it promises less
        due = SUFFICIENT_GAIN * float(step @ model.gram.information @ step)
    for _ in range(MAX_HALVINGS):
        gram = task.gram(coef + step)
        if gram.finite and objective(gram, coef + step) <= limit - due:
            return coef + step, gram
        step, due = step / 2, due / 2
    if not comparable:
        raise ValueError(
            f"No coefficients were found that keep the {task.family.name} mean in its range "
            f"under the {task.family.link.name} link. Use the log or logit link."
        )
    return None
