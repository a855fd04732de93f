"""Figures of how the smoothing, or the terms, were chosen."""

from typing import Any

import numpy as np

from varcoef import plotting
from varcoef.glm.analysis.analysis import Analysis
from varcoef.glm.record.estimate import Estimate
from varcoef.glm.report.style import Style
from varcoef.glm.report.words import Words
from varcoef.plotting import COLORS, GREY, LEGEND, plain


def _named(estimate: Estimate, name: str, style: Style) -> str:
    """Name a curve by its title and modifier; any other term keeps its name."""
    words = Words(estimate, style)
    for curve in (c for c in estimate.layout.curves if name in (c.name, *c.penalty_names)):
        part = name.removeprefix(curve.name).strip("[]") or words.modifier(curve)
        return style.word(name, default=f"{words.title([curve])} ({part})")
    return style.word(name)


def plot_smoothing(analysis: Analysis, ax: Any, style: Style) -> Any:
    traces = {name: trace for name, trace in analysis.traces.items() if trace.grid.size}
    if not traces:
        raise ValueError("No smoothing parameter was chosen, so there is no criterion to draw.")
    result, (target,) = plotting.panels(1) if ax is None else (ax, [ax])
    for i, (name, trace) in enumerate(traces.items()):
        order, color = trace.grid.argsort(), COLORS[i % len(COLORS)]
        x, y = trace.grid[order], trace.criterion[order] - np.nanmin(trace.criterion)
        target.plot(x, y, color=color, label=plain(_named(analysis.estimate, name, style)))
        target.plot(trace.lam, np.interp(np.log(trace.lam), np.log(x), y), "o", color=color)
    target.set_xscale("log")
    target.set_yscale("symlog", linthresh=2)
    target.set_ylim(bottom=-0.2)
    target.legend(frameon=False, fontsize="small")
    method = analysis.estimate.method.upper()
    plotting.label(target, "λ (dots mark the fit)", f"{method} above its least, as a deviance")
    return result


def plot_path(estimate: Estimate, style: Style) -> Any:
    if (path := estimate.path) is None:
        raise ValueError("The path comes from fit_regularized(); this fit selected nothing.")
    curve_names, kept = {curve.name for curve in estimate.layout.curves}, 0
    figure, (sizes, losses) = plotting.panels(2)
    for name, norms in zip(path.groups, path.norms.T, strict=True):
        look: dict[str, Any] = {"color": "0.8", "linewidth": 0.7, "zorder": 1}
        if norms[path.chosen] > 0:
            part, line = ("varying part", "-") if name in curve_names else ("mean", "--")
            label = plain(f"{_named(estimate, name, style)}, {part}")
            look = {"color": COLORS[kept % len(COLORS)], "label": label, "ls": line}
            kept += 1
        sizes.plot(path.strength, norms, **look)
    losses.errorbar(
        path.strength,
        path.loss,
        path.loss_se if style.kinds() else None,
        color=COLORS[0],
        marker=".",
    )
    for ax, text in (sizes, "part in the linear predictor (rms)"), (losses, "held-out deviance"):
        ax.set_xscale("log")
        ax.axvline(path.strength[path.chosen], color=GREY, linestyle=":", linewidth=1)
        plotting.label(ax, "strength (dotted: chosen)", text)
    if kept:
        figure.legend(ncols=min(kept, 4), **LEGEND)
    return figure
