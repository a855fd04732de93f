"""Figures of marginal means and effects."""

from typing import Any

import numpy as np
import pandas as pd

from varcoef import plotting
from varcoef.glm.record.estimate import Estimate
from varcoef.glm.report.curve_figures import frame_curves
from varcoef.glm.report.style import Style
from varcoef.glm.report.words import Words
from varcoef.glm.terms.axis import Axis


def plot_mean(estimate: Estimate, table: pd.DataFrame, ax: Any, style: Style) -> Any:
    quantity = _quantity(estimate, table, style)
    return _plot(estimate, table, ax, style, None, quantity, "")


def plot_effect(
    estimate: Estimate, table: pd.DataFrame, name: str, ratio: bool, ax: Any, style: Style
) -> Any:
    word, levels = style.word(name), table.attrs["levels"]
    title = f"Effect of one more unit of {word}"
    if levels is not None:
        compared = f"{plotting.short(levels[1])} " if len(levels) == 2 else "each "
        title = f"Effect of {word}: {compared}vs {plotting.short(levels[0])}"
    quantity = f"{'ratio of' if ratio else 'change in'} {_quantity(estimate, table, style)}"
    return _plot(estimate, table, ax, style, float(ratio), quantity, title)


def _quantity(estimate: Estimate, table: pd.DataFrame, style: Style) -> str:
    family, name = estimate.family, Words(estimate, style).response
    if family.has_risk_sets:
        return table.columns.name or "probability of no event"
    if family.calibrates:
        return f"quantile of {name}"
    if family.discrete and family.mean_range == (0, 1):
        levels = estimate.response.levels
        plain = levels is None or family.n_predictors > 1 or levels.inferred_type == "boolean"
        return f"probability of {name}" + ("" if plain or levels[1] == name else f" = {levels[1]}")  # type: ignore[index]
    return f"mean {name}"


def _plot(
    estimate: Estimate,
    table: pd.DataFrame,
    ax: Any,
    style: Style,
    no_effect: float | None,
    quantity: str,
    title: str,
) -> Any:
    *outer, over = table.index.names
    series = [("", table)]
    if outer:
        keys = table.index.droplevel(-1)
        parts = ((key, table[keys == key]) for key in keys.unique())
        quantiles = estimate.response.name if estimate.family.calibrates else None
        series = [
            (_entry(outer, k, style, quantiles), t.droplevel([*range(len(outer))]))
            for k, t in parts
        ]
    (figure, own), kinds = plotting.one_panel(ax), style.kinds(len(series))
    tables, index = [each for _, each in series], series[0][1].index
    if not (index.dtype.kind in "fM" and len(index) > 2):
        plotting.draw_intervals(own, series, kinds[-1:])
    elif len(series) > 1:
        plotting.draw_levels(own, series, kinds, style.alpha)
    else:
        plotting.draw_curve(own, table, kinds, style.alpha)
    smooths = (curve.smooth for curve in estimate.layout.curves if not curve.smooth.surface)
    smooth = next((smooth for smooth in smooths if smooth.axes[0].name == over), None)
    if smooth is not None and index.dtype.kind in "fM" and _spans(smooth.axes[0], index):
        frame_curves(own, smooth, tables, no_effect == 1, kinds, no_effect=no_effect)
    elif no_effect is not None:
        own.axhline(no_effect, **plotting.NO_EFFECT)
    plotting.label(own, style.word(over), quantity, title)
    return plotting.finished(figure, own)


def _spans(axis: Axis, index: pd.Index) -> bool:
    return len(index) > 2 and np.ptp(axis.numbers(index)) > 0.95 * (axis.upper - axis.lower)


def _entry(names: list[Any], key: Any, style: Style, quantiles: str | None) -> str:
    """``quantiles`` is the name under which their levels stand."""

    def text(name: Any, level: Any) -> str:
        if name == quantiles:
            return f"{100 * level:g}% quantile"
        return f"{style.word(name)} = {plotting.short(level)}"

    return ", ".join(map(text, names, key if isinstance(key, tuple) else [key], strict=True))
