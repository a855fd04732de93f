"""Figures of the residuals."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from varcoef import plotting
from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.rows.rows import Rows
from varcoef.glm.prediction.batch import Batch
from varcoef.glm.record.estimate import Estimate
from varcoef.glm.report.innovations import innovations
from varcoef.glm.report.style import Style
from varcoef.glm.report.words import Words
from varcoef.glm.terms.smooth import Smooth
from varcoef.plotting import COLORS, GREY

MOST_POINTS = 200_000  # residuals beyond these would not change the picture
MOST_EFFECTS, N_LAGS = 4, 20
GUIDE: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 1}


def plot_diagnostics(batch: Batch, style: Style) -> Any:
    estimate, words, bars = batch.estimate, Words(batch.estimate, style), bool(style.kinds())
    # The time at which a row ends is its response, with which any residual must correlate.
    blocks = enumerate(estimate.layout.encoder.blocks)
    smooths = {b: own.smooth for b, own in blocks if own.smooth and not own.over_follow_up}
    every = batch.quantile_residuals()
    values = np.vstack([every, batch.compute(partial(_per_row, batch, smooths))])
    residual, fitted, *places = values[:, :: 1 + values.shape[1] // MOST_POINTS]
    axes = [pair for s in smooths.values() for pair in zip(s.modifiers, s.axes, strict=True)]
    modifiers = {code: (axis, x) for (code, axis), x in zip(axes, places, strict=True)}
    in_time, effects = _in_time(batch, every, smooths), _standardized_effects(estimate)
    figure, panels = plotting.panels(3 + len(modifiers) + bool(in_time) + len(effects))
    each = iter(panels)

    _draw_against_normal(next(each), residual, "quantile residual", "Distribution")
    against = [
        ("Calibration", 1, "mean quantile residual"),
        ("Dispersion", 2, "mean squared residual"),
    ]
    for (title, power, text), ax in zip(against, each, strict=False):
        plotting.draw_binned(ax, fitted, residual**power, bars)
        ax.axhline(power - 1, **GUIDE)
        plotting.label(ax, "fitted value", text, title)
    if in_time:
        _draw_autocorrelation(next(each), in_time, bars)
    for (name, own), ax in zip(effects.items(), each, strict=False):
        _draw_against_normal(ax, own, "effect / its spread", f"Effects of {style.word(name)}")
    for (code, (axis, x)), ax in zip(modifiers.items(), each, strict=True):
        plotting.draw_binned(ax, axis.value_at(x), residual, bars, axis.labels)
        ax.axhline(0, **GUIDE)
        name = words.factor(code)
        plotting.label(ax, name, "mean quantile residual", f"Residuals along {name}")
    return figure


def _draw_against_normal(ax: Any, values: Vector, name: str, title: str) -> None:
    shares = (np.arange(count := min(len(values), 500)) + 0.5) / count
    found = np.quantile(values, shares, method="hazen")
    ax.plot(special.ndtri(shares), found, ".", color=COLORS[0], markersize=4)
    ax.axline((0, 0), slope=1, **GUIDE)
    plotting.label(ax, "normal quantile", name, title)


def _standardized_effects(estimate: Estimate) -> dict[str, Vector]:
    """Return each random intercept or slope that varies, over its spread among the levels."""
    found: dict[str, Vector] = {}
    for factor in estimate.layout.random:
        for _, effect, place in factor.effects():
            suffix = factor.suffixes[place.start // factor.columns.slices[-1].stop]
            own = factor.values(estimate.coef)[:, place.start]
            slope = f", slope of {effect.column.term}" if effect.column.parts else ""
            if own.std() > 0 and len(found) < MOST_EFFECTS:
                found[factor.name + slope + suffix] = own / own.std()
    return found


def _in_time(batch: Batch, residual: Vector, smooths: dict[int, Smooth]) -> dict[str, Matrix]:
    """Return series and residuals in the order of time, if the rows have one."""
    estimate = batch.estimate
    dated = [b for b, smooth in smooths.items() if smooth.axes[0].timezone is not None]
    dated = [b for b in dated if smooths[b].axes[0].kind != "cyclic"]
    if estimate.process is None and not dated:
        return {}

    def moment(rows: Rows) -> Matrix:
        time, series = rows.time, rows.cluster
        if estimate.process is None:
            part = rows.blocks[dated[0]]
            time = smooths[dated[0]].basis.places(part.cell, part.t)[0]
        return np.array([time, np.zeros(rows.n) if series is None else series])

    time, series = batch.compute(moment)
    found = {"about the curves": residual}
    if (process := estimate.process) is not None:
        found["what the past does not predict"] = innovations(process, residual, time, series)
    frame = pd.DataFrame(found).groupby([series, time]).mean()
    return {n: np.array([frame.index.get_level_values(0), own]) for n, own in frame.items()}


def _draw_autocorrelation(ax: Any, in_time: dict[str, Matrix], bars: bool) -> None:
    for (name, (series, values)), color in zip(in_time.items(), COLORS, strict=False):
        values, lags = values - values.mean(), np.arange(1, min(N_LAGS, len(values) // 4) + 1)
        found = [(values[k:] * values[:-k]) @ (series[k:] == series[:-k]) for k in lags]
        ax.plot(lags, found / (values @ values), "o-", color=color, markersize=3, label=name)
    if bars:
        ax.axhspan(*np.array([-2, 2]) / len(values) ** 0.5, color="0.9", zorder=0)
    ax.axhline(0, **GUIDE)
    ax.legend(frameon=False, fontsize="small")
    plotting.label(ax, "steps apart in time", "correlation", "Autocorrelation")


def _per_row(batch: Batch, smooths: dict[int, Smooth], rows: Rows) -> Array:
    fitted = batch.mean(rows)
    if batch.estimate.family.has_risk_sets:  # at the middle of follow-up, for the same reason
        fitted = np.exp(batch.eta(_at_one_time(batch, rows)))
    elif fitted.ndim == 2:  # the mean number of the class, or the middle quantile
        by_class = batch.estimate.response.levels is not None
        fitted = np.arange(len(fitted)) @ fitted if by_class else fitted[len(fitted) // 2]
    places = (s.basis.places(rows.blocks[b].cell, rows.blocks[b].t) for b, s in smooths.items())
    every = [x for coordinates in places for x in coordinates]
    return np.array([fitted, *every])


def _at_one_time(batch: Batch, rows: Rows) -> Rows:
    blocks = list(rows.blocks)
    for b, block in enumerate(batch.estimate.layout.design.blocks):
        if block.over_follow_up:
            cell, t = block.basis.locate([np.full(rows.n, 0.5)])
            blocks[b] = blocks[b]._replace(cell=cell, t=t)
    return rows._replace(blocks=tuple(blocks))
