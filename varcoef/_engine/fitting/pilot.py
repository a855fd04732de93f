"""A first, robust fit of the response's location and spread, on a sample of the rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from varcoef._engine.arrays import NO_INFORMATION, Array, Vector
from varcoef._engine.families.likelihood import weighted_squares
from varcoef._engine.fitting.irls import no_spread, working_model
from varcoef._engine.fitting.spread import Spread, fit_spread
from varcoef._engine.fitting.task import Task
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.in_memory import InMemory
from varcoef._engine.rows.rows import Rows, in_full
from varcoef._engine.rows.sample import SAMPLE_ROWS, evenly_spaced, quantiles
from varcoef._engine.smoothing.choice import hold, with_best_penalties
from varcoef._engine.smoothing.strengths import initial_strengths
from varcoef._engine.solve.minimum import Minimum

WILD, OUTLYING = 20.0, 2.0  # standard deviations: of a response, and of a residual
MOST_STEPS, SETTLED = 8, 0.9  # the steps end once the residuals keep this share of their size
START_ROWS_PER_COEF = 25  # of a pilot that only starts the fit
NO_NOISE = 1e-8  # share of the response's spread, which the ridge alone may leave
RIDGE = 1e-9  # share of its information, for a column that the sample lacks or repeats


def piloted(task: Task) -> Task:
    """Give the task a start, and its family and rows what they need to know of the residuals."""
    if not task.family.needs_pilot:
        return task
    most = SAMPLE_ROWS if task.family.calibrates else START_ROWS_PER_COEF * task.design.n_coef
    chunk, design = evenly_spaced(task.source, task.totals, most), replace(task.design, factors=())
    rows, penalties = chunk.rows, replace(task.penalties, method="reml", level_prior=None)
    trial = replace(task, source=InMemory([chunk]), design=design, penalties=penalties)
    count = in_full(rows.weight, rows.n)
    minimum, location = _location(trial, rows, count)

    residual = rows.y - location
    spread = fit_spread(design, rows, location, residual, count)
    own = spread.relative(design, rows, location)
    size = _size(residual / own, count)
    if not task.family.calibrates and size < NO_NOISE * _size(rows.y - rows.y.mean(), count):
        raise no_spread()
    edf = minimum.edf[design.predictor_of_coef == 0].sum()
    family = task.family.piloted(
        rows.y, residual / own / size, count * task.totals.weight / count.sum(), edf
    )

    target = family.near_pilot(location, size * own)
    weight = np.ones(target.shape) * count
    np.atleast_2d(weight)[design.main] /= own**2
    start = _step(trial, chunk, 0 * minimum.coef, weight, target, None).coef
    source = task.source
    if family.calibrates:
        of_rows = partial(_spread_of, spread, size, design, trial.predictor(minimum.coef))
        source = source.map(partial(_with_spread, of_rows))
    start = np.r_[start, np.zeros(task.design.n_level_effects)]
    return replace(task, source=source, family=family, start=start)


def _location(task: Task, rows: Rows, count: Vector) -> tuple[Minimum, Vector]:
    """Take Huber's steps, in every predictor of the main formula alike."""
    (chunk,), design = task.source.partitions, task.design  # type: ignore[attr-defined]
    middle = quantiles(rows.y, count, 0.5)
    size = _size(rows.y - middle, count)
    shape = (design.n_predictors, rows.n) if design.n_predictors > 1 else rows.n
    weight, target, coef = np.ones(shape) * count, np.zeros(shape), np.zeros(design.n_coef)
    np.atleast_2d(target)[design.main] = rows.y.clip(middle - WILD * size, middle + WILD * size)
    smooths = task.family.calibrates  # a mere start needs no chosen smoothing
    for step in range(MOST_STEPS):
        minimum = _step(task, chunk, coef, weight, target, size**2 if step and smooths else None)
        coef, location = minimum.coef, np.atleast_2d(task.predictor(minimum.coef)(rows))[0]
        before, size = size, _size(rows.y - location, count)
        if step and size > SETTLED * before:
            break
        distance = np.maximum(np.abs(rows.y - location) / (OUTLYING * size), 1)
        np.atleast_2d(weight)[design.main] = count / distance
        np.atleast_2d(target)[design.main] = rows.y
    return minimum, location


def _step(
    task: Task, chunk: Chunk, at: Vector, weight: Array, target: Array, variance: float | None
) -> Minimum:
    """Fit targets by least squares: lightly penalized, or as noise of this variance asks."""
    given = replace(chunk, rows=chunk.rows._replace(y=np.array([weight, target])))
    gram = replace(task, source=InMemory([given])).gram(at, _toward_target)
    information = gram.information.diagonal()
    fixed = task.penalties.fixed + RIDGE * information + NO_INFORMATION
    penalties = replace(task.penalties, fixed=fixed, dispersion=np.full(len(at), variance or 1))
    model = working_model(replace(task, penalties=penalties), gram, at, 0.0)
    choice = hold(model, initial_strengths(gram, penalties, task.totals.nobs))
    return (with_best_penalties(model, choice, 0.1, False) if variance else choice).minimum


def _toward_target(rows: Rows, eta: Array) -> Any:
    weight, target = rows.y
    return weighted_squares(weight, target - eta)


def _size(residual: Vector, count: Vector) -> float:
    """Return a standard deviation that outliers do not move, and that ties do not make zero."""
    size = np.abs(residual)
    median, large = quantiles(size, count, [0.5, 0.99])
    return float(max(median / 0.6745, 1e-3 * large) or size.mean() or 1.0)


def _spread_of(
    spread: Spread, size: float, design: Any, predictor: Callable[[Rows], Array], rows: Rows
) -> Vector:
    return size * spread.relative(design, rows, np.atleast_2d(predictor(rows))[0])


def _with_spread(of_rows: Callable[[Rows], Vector], chunk: Chunk) -> Chunk:
    return replace(chunk, rows=chunk.rows._replace(spread=of_rows(chunk.rows)))
