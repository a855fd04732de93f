"""Tell errors that are correlated along a modifier from a curve that is truly wiggly.

Residuals that show no correlation settle it. Those that do are taken for a process if they look
like one; and if not, for a curve, provided that a finer basis then leaves them uncorrelated.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.sample import SAMPLE_ROWS
from varcoef._engine.time.screen import LEAST_MOMENTS, scores_along
from varcoef._engine.time.stationarity import stationarity
from varcoef.glm.fitting.fit import Fit, fit_once
from varcoef.glm.fitting.growth import grown
from varcoef.glm.fitting.in_time_fit import fit_in_time
from varcoef.glm.fitting.training import Training
from varcoef.glm.formula.margin import Margin
from varcoef.glm.terms.smooth import Smooth


class _Bar(NamedTuple):
    """What it takes to believe in a process. Set on the simulated series."""

    score: float  # the z-score of correlation that calls for a look
    misfit: float  # the level of the test that the residuals look like a process


# The more a modifier looks like time, the less evidence is needed.
DATES, STEPS, ANY_NUMBERS = _Bar(1.5, 2e-5), _Bar(2.2, 2e-3), _Bar(4.0, 2e-3)
# A process gives responses of 0 or 1 long runs, which look like steps. A curve with fewer rows
# than this for each degree of freedom only traces them.
BINARY_ROWS_PER_EDF = 20


def look_for_time(fit: Fit) -> tuple[Fit, Fit | None]:
    """Return a fit to independent rows, and the whitened fit if the errors are correlated."""
    bars = dict(_candidates(fit.training))
    scores = scores_along(fit.solution, {b: _absorbing(fit, b) for b in bars}) if bars else {}
    margins = {b: z - bars[b].score for b, z in scores.items() if z > bars[b].score}
    if not margins:
        return fit, None
    block = max(margins, key=margins.__getitem__)
    start = _with_clock(fit, block)
    whitened = fit_in_time(start)
    if stationarity(whitened.solution) > bars[block].misfit:
        return start, whitened
    finer, score = fit, scores[block]
    while score > STEPS.score and (training := grown(finer.training, block)) is not None:
        finer = fit_once(training, training.layout(True), fit.options, before=finer)
        score = scores_along(finer.solution, {block: _absorbing(finer, block)})[block]
    totals = fit.training.totals
    traces_runs = totals.binary and BINARY_ROWS_PER_EDF * _absorbing(finer, block) > totals.nobs
    return (start, whitened) if score > ANY_NUMBERS.score or traces_runs else (finer, None)


def _absorbing(fit: Fit, block: int) -> float:
    """Return the degrees of freedom of the curves that move all rows at a value alike."""
    encoder, edf = fit.layout.encoder, fit.solution.minimum.edf
    curves = [c for c in fit.layout.curves if c.block == block]
    own = [edf[c.positions].sum() for c in curves if encoder.is_baseline(c.column)]
    return float(max(own, default=1.0))


def _candidates(training: Training) -> Iterator[tuple[int, _Bar]]:
    for b, located in enumerate(training.modifiers):
        axis, *others = located.axes
        if others or axis.kind == "cyclic":
            continue
        if axis.timezone is not None:
            yield b, DATES
        elif _goes_in_steps(training, located.margins[0]):
            yield b, STEPS
        elif training.totals.n_rows <= SAMPLE_ROWS:  # in more rows the look is costly
            yield b, ANY_NUMBERS


def _goes_in_steps(training: Training, margin: Margin) -> bool:
    u = np.concatenate(training.sample.source.gather(lambda table: table.columns[margin.modifier]))
    if len(u) < LEAST_MOMENTS:
        return False
    if abs(np.mean(np.sign(np.diff(u)))) > 0.5:  # it orders the rows
        return True
    # Ties, or steps of a clock; between values drawn at random, no two gaps are alike.
    gaps = np.sort(np.diff(np.sort(u)))
    return bool(np.mean(np.diff(gaps) <= 1e-6 * (u.max() - u.min()) / len(u)) > 0.5)


def _with_clock(fit: Fit, block: int) -> Fit:
    """Make a block's modifier the time of the rows."""
    training = fit.training
    smooth = next(curve.smooth for curve in fit.layout.curves if curve.block == block)
    source = training.source.map(partial(_with_time, smooth, block))
    encoder = replace(training.encoder, clock=(smooth.modifiers[0], smooth.axes[0]))
    training, task = replace(training, source=source, encoder=encoder), fit.solution.task
    return replace(
        fit,
        training=training,
        layout=replace(fit.layout, encoder=encoder),
        solution=replace(fit.solution, task=replace(task, source=source)),
    )


def _with_time(smooth: Smooth, block: int, chunk: Chunk) -> Chunk:
    part = chunk.rows.blocks[block]
    (x,) = smooth.basis.places(part.cell, part.t)
    return replace(chunk, rows=chunk.rows._replace(time=smooth.axes[0].exact_value_at(x)))
