"""Figures of the residuals."""

from functools import partial
from typing import Any

import numpy as np
from scipy import special

from varcoef import plotting
from varcoef._engine.arrays import Array
from varcoef._engine.rows.rows import Rows
from varcoef.glm.prediction.batch import Batch
from varcoef.glm.terms.smooth import Smooth
from varcoef.plotting import COLORS, GREY

MOST_POINTS = 200_000  # residuals beyond these would not change the picture
GUIDE: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 1}


def plot_diagnostics(batch: Batch) -> Any:
    estimate = batch.estimate
    # The time at which a row ends is its response, with which any residual must correlate.
    blocks = enumerate(estimate.layout.encoder.blocks)
    smooths = {b: own.smooth for b, own in blocks if own.smooth and not own.over_follow_up}
    values = batch.compute(partial(_per_row, batch, smooths))
    values = np.vstack([batch.quantile_residuals(), values])
    residual, fitted, *places = values[:, :: 1 + values.shape[1] // MOST_POINTS]
    axes = [axis for smooth in smooths.values() for axis in smooth.axes]
    modifiers = {axis.name: (axis, x) for axis, x in zip(axes, places, strict=True)}
    figure, (normal, middle, spread, *rest) = plotting.panels(3 + len(modifiers))

    shares = (np.arange(count := min(len(residual), 500)) + 0.5) / count
    found = np.quantile(residual, shares, method="hazen")
    normal.plot(special.ndtri(shares), found, ".", color=COLORS[0], markersize=4)
    normal.axline((0, 0), slope=1, **GUIDE)
    plotting.label(normal, "normal quantile", "quantile residual", "Distribution")
    plotting.draw_binned(middle, fitted, residual)
    middle.axhline(0, **GUIDE)
    plotting.label(middle, "fitted value", "mean quantile residual", "Calibration")
    plotting.draw_binned(spread, fitted, residual**2)
    spread.axhline(1, **GUIDE)
    plotting.label(spread, "fitted value", "mean squared quantile residual", "Dispersion")
    for ax, (axis, x) in zip(rest, modifiers.values(), strict=True):
        plotting.draw_binned(ax, axis.value_at(x), residual, axis.labels)
        ax.axhline(0, **GUIDE)
        plotting.label(ax, axis.name, "mean quantile residual", f"Residuals along {axis.name}")
    return figure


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
