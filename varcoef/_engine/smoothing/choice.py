"""A choice of strengths, and the selectors that make it by a criterion or by averaging."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.smoothing.criterion import Criterion
from varcoef._engine.smoothing.level_choice import choose_levels
from varcoef._engine.smoothing.process_choice import choose_process
from varcoef._engine.smoothing.strengths import Strengths
from varcoef._engine.smoothing.sweep import sweep
from varcoef._engine.smoothing.working_model import WorkingModel
from varcoef._engine.solve.level_effects import LevelEffects
from varcoef._engine.solve.minimum import Minimum, solve
from varcoef._engine.solve.newton import minimize

SCAN = np.linspace(0, 1, 25)  # of each log strength between its bounds
MAX_ROUNDS = 60
SWINGING_ROUNDS = 10  # after which curves that vie for a process are taken to swing, and damped
SETTLED = 1e-2  # a chi-square: a round, or another valley, that gains less changes nothing


class Choice(NamedTuple):
    strengths: Strengths
    minimum: Minimum
    levels: LevelEffects
    settled: bool  # if not, the fitting loop chooses again


def hold(model: WorkingModel, strengths: Strengths, *_: Any) -> Choice:
    """Keep the strengths as they are."""
    levels = model.reduced(strengths.level_rho)
    return Choice(strengths, solve(levels.quadratic[0], model.penalty(strengths)), levels, True)


def select(
    model: WorkingModel, strengths: Strengths, tol: float, provisional: float, scan: bool
) -> Choice:
    """Update each kind of strength in turn until the fit moves by under ``tol`` chi-square.

    One round suffices while a Newton step is over ``provisional``, for another Gram will follow.
    """
    choice = hold(model, strengths)
    # Each kind of strength moves the best of the others, and each averaged curve the next.
    interacting = (
        model.penalties.averaged or len(model.batches) + bool(strengths.level_rho.size) > 1
    )
    if model.timeline is not None:  # whose point is found no more closely than this
        interacting, tol = True, max(tol, SETTLED)
    if not interacting:
        return _update(model, choice, tol, scan)
    scale = model.scale(choice.minimum)
    final = choice.minimum.distance(choice.minimum.quadratic.origin) / scale <= provisional
    for round_ in range(MAX_ROUNDS if final else 1):
        before, choice = choice, _update(model, choice, tol, scan and round_ < 2)
        if round_ >= SWINGING_ROUNDS and model.timeline is not None:
            choice = hold(model, before.strengths.toward(choice.strengths, 0.5))
        previous_scale, scale = scale, model.scale(choice.minimum)
        level_move = np.abs(choice.strengths.level_rho - before.strengths.level_rho)
        moved = choice.minimum.distance(before.minimum.coef) / scale
        moved += np.log(scale / previous_scale) ** 2 + min(level_move.max(initial=0), 1) ** 2
        if moved < tol:
            break
    return choice._replace(settled=choice.settled and moved < SETTLED)


def _update(model: WorkingModel, choice: Choice, tol: float, scan: bool) -> Choice:
    """Update the variances of the level effects, the components, and the averaged curves."""
    strengths, minimum, found = choice.strengths, choice.minimum, True
    if strengths.level_rho.size:
        if model.timeline is None:
            level_rho, found = choose_levels(model, strengths, tol)
        else:
            level_rho = choose_process(model, minimum, strengths.level_rho)
        choice = hold(model, replace(strengths, level_rho=level_rho))
    choice = with_best_penalties(model, choice, tol, scan)
    return choice._replace(settled=choice.settled and found)


def with_best_penalties(model: WorkingModel, choice: Choice, tol: float, scan: bool) -> Choice:
    strengths, minimum, levels, _ = choice
    penalties, found = model.penalties, True
    for batch, dispersion in model.batches:
        criterion = model.batch_criterion(strengths, levels.quadratic, batch, dispersion)
        rho, bounds = strengths.rho.copy(), strengths.bounds[:, batch]
        rho[batch], reached = _choose_rho(criterion, rho[batch], bounds, tol, scan)
        strengths, found = replace(strengths, rho=rho), found and reached
    if strengths.rho.size:
        minimum = solve(levels.quadratic[0], model.penalty(strengths))
    if priors := list(penalties.averaged.values()):
        penalty = sweep(minimum, priors, model.scales(minimum), penalties.fixed)
        base = penalty
        if strengths.rho.size:  # whose components are no part of the base
            base = strengths.base.copy()
            for prior in priors:
                base[prior.where, prior.where] = penalty[prior.where, prior.where]
        strengths, minimum = replace(strengths, base=base), solve(minimum.quadratic, penalty)
    return Choice(strengths, minimum, levels, found)


def _choose_rho(
    criterion: Criterion, rho: Vector, bounds: Matrix, tol: float, scan: bool
) -> tuple[Vector, bool]:
    """Descend, then look along each axis for a lower valley, since criteria have several."""
    lower, upper = bounds
    grids = lower[:, None] + (upper - lower)[:, None] * SCAN
    rho, value, found = minimize(criterion, rho, bounds, tol)
    for _ in range(len(rho) + 1 if scan else 0):
        values = np.nan_to_num(criterion.scan(rho, dict(enumerate(grids))), nan=np.inf)
        best = values.argmin(axis=1)
        gain = value - values[np.arange(len(rho)), best]
        if gain.max() < SETTLED:
            break
        i = gain.argmax()
        start = rho.copy()
        start[i] = grids[i, best[i]]
        candidate, lowest, reached = minimize(criterion, start, bounds, tol)
        if lowest > value - SETTLED / 10:
            break
        rho, value, found = candidate, lowest, reached
    return rho, found
