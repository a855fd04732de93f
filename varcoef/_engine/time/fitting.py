"""Fit under a process in time, starting from a fit to independent rows."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from varcoef._engine.arrays import TINY, Matrix, Vector
from varcoef._engine.fitting.irls import iterate, working_model
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.rows.timeline import Timeline, as_one_series, on_timeline, with_moment_levels
from varcoef._engine.smoothing.choice import SETTLED, hold, with_best_penalties
from varcoef._engine.smoothing.process_choice import choose_process
from varcoef._engine.solve.minimum import solve
from varcoef._engine.solve.whitening import Whitening

# Discrete rows show too little of a process to win it back from curves that have absorbed it.
DISCRETE_STIFFENING = 30.0
# Curves through many series absorb nearly all of their shocks. More would lose them a real season.
POOLED_STIFFENING = 5.0
LEAD_LEVEL = 0.01  # of the test that whitening leaves the coefficients unbiased
LEADS, MOMENTS_PER_LEAD = (1, 2, 4, 8, 16, 32, 64), 10  # how far ahead errors may overlap


def whitened_fit(
    independent: Solution, timeline: Timeline, point: Vector | None, stiffening: float = 1.0
) -> Solution:
    """Start from the process that suits the independent fit's penalty, or from a known ``point``.

    A family's own parameter stays as it is, since the process takes only some of its variance.
    """
    start = by_moment(independent, timeline)
    task = replace(start.task, penalties=replace(start.task.penalties, dispersion=None))
    model = replace(start.model, penalties=task.penalties)
    if point is None:
        quadratic, penalty = independent.minimum.quadratic, independent.minimum.penalty
        stiffening = DISCRETE_STIFFENING if task.family.discrete else stiffening
        point = choose_process(model, solve(quadratic, penalty * stiffening), None)
    choice = hold(model, replace(independent.strengths, level_rho=point))
    for _ in range(2):  # before the process could be misled by curves that still hold it
        choice = with_best_penalties(model, choice, SETTLED, scan=False)
    solution = iterate(task, replace(start, task=task, model=model, strengths=choice.strengths))
    return replace(solution, aliases=start.aliases | solution.aliases, separated=start.separated)


def pooled_fit(timed: Solution) -> Solution:
    """Fit again, as if all series were one."""
    source = timed.task.source.map(partial(as_one_series, timed.model.timeline.calendar))
    start = replace(timed, task=replace(timed.task, source=source))
    return whitened_fit(start, on_timeline(source), None, POOLED_STIFFENING)


def by_moment(solution: Solution, timeline: Timeline) -> Solution:
    """Return the same solution, with a working model that has sums by moment."""
    source = solution.task.source.map(partial(with_moment_levels, timeline))
    design = replace(solution.task.design, timeline=timeline)
    task = replace(solution.task, source=source, design=design)
    model = working_model(task, task.gram(solution.coef), solution.coef, solution.model.floor)
    return replace(solution, task=task, model=model)


def residual_sums(solution: Solution) -> Vector:
    """Return the score of the rows at each moment."""
    sums = solution.model.gram.by_level.cross[0]
    return sums[:, -1] - sums[:, :-1] @ (solution.coef - solution.model.at)


def moment_loadings(solution: Solution, timed: Solution) -> Matrix:
    """Return what a unit error at each moment adds to the score; ``timed`` has its sums."""
    levels, sums = solution.levels, timed.model.gram.by_level.cross[0, :, :-1]
    if isinstance(levels, Whitening):
        return levels.factor * (sums - levels.weight[:, None] * levels.regression)
    return sums


def whitening_is_biased(solution: Solution, columns: Vector) -> bool:
    """Whether errors correlate with these columns at the moments before or after their own.

    Whitening mixes neighbouring rows, so it then biases what least squares gets right.
    """
    levels, minimum = solution.levels, solution.minimum
    assert isinstance(levels, Whitening)
    weight, sums = levels.weight, solution.model.gram.by_level.cross[0]
    residual = residual_sums(solution)
    means = sums[:, columns] / weight[:, None]
    cumulative, moments = means.cumsum(axis=0), np.arange(len(means))
    series = levels.process.timeline.series
    first, last = series.searchsorted(series), series.searchsorted(series, "right") - 1
    spans = (span for span in LEADS if span * MOMENTS_PER_LEAD <= len(means))
    later = [cumulative[np.minimum(moments + span, last)] - cumulative for span in spans]
    added = np.hstack([means[np.maximum(moments - 1, first)], *later])
    whitened = added - levels.process.solved(weight, added * weight[:, None])[0]
    own = levels.factor * whitened.T @ (added * weight[:, None])
    cross = levels.factor * whitened.T @ sums[:, :-1] * ~solution.task.penalties.pinned
    spread = np.sqrt(np.maximum(own.diagonal(), TINY))
    information = (own - cross @ minimum.inverse @ cross.T) / np.outer(spread, spread)
    values, vectors = np.linalg.eigh(information)
    kept = values > 1e-8  # of the columns' own information
    score = (levels.factor * residual @ whitened / spread) @ vectors[:, kept]
    statistic = (score**2 / values[kept]).sum() / solution.model.scale(minimum)
    return bool(kept.any() and special.chdtrc(kept.sum(), statistic) < LEAD_LEVEL)
