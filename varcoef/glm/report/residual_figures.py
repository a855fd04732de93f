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
    smooths = dict(sorted({curve.block: curve.smooth for curve in estimate.layout.curves}.items()))
    values = batch.compute(partial(_per_row, batch, smooths))
    mean, observed, pearson, deviance, *places = values[:, :: 1 + values.shape[1] // MOST_POINTS]
    axes = [axis for smooth in smooths.values() for axis in smooth.axes]
    modifiers = {axis.name: (axis, x) for axis, x in zip(axes, places, strict=True)}
    continuous = estimate.family.continuous
    figure, (calibration, spread, *rest) = plotting.panels(2 + continuous + len(modifiers))

    plotting.draw_binned(calibration, mean, observed)
    calibration.axline((mean.mean(),) * 2, slope=1, **GUIDE)
    plotting.label(calibration, "fitted mean", "observed mean", "Calibration")
    plotting.draw_binned(spread, mean, pearson**2 / estimate.scale)
    spread.axhline(1, **GUIDE)
    plotting.label(spread, "fitted mean", "squared Pearson residual / scale", "Dispersion")
    if continuous:
        ax, count = rest.pop(0), min(len(deviance), 500)
        shares = (np.arange(count) + 0.5) / count
        found = np.quantile(deviance / estimate.scale**0.5, shares, method="hazen")
        ax.plot(special.ndtri(shares), found, ".", color=COLORS[0], markersize=4)
        ax.axline((0, 0), slope=1, **GUIDE)
        plotting.label(ax, "normal quantile", "scaled deviance residual", "Distribution")
    for ax, (axis, x) in zip(rest, modifiers.values(), strict=True):
        plotting.draw_binned(ax, axis.value_at(x), pearson, axis.labels)
        ax.axhline(0, **GUIDE)
        plotting.label(ax, axis.name, "mean Pearson residual", f"Residuals along {axis.name}")
    return figure


def _per_row(batch: Batch, smooths: dict[int, Smooth], rows: Rows) -> Array:
    mean, observed, pearson = batch.mean(rows), rows.y, batch.residuals(rows, "pearson")
    if mean.ndim == 2:  # follow each row's likeliest class
        likeliest = mean.argmax(axis=0), np.arange(rows.n)
        mean, observed, pearson = mean[likeliest], rows.y == likeliest[0], pearson[likeliest]
    places = (s.basis.places(rows.blocks[b].cell, rows.blocks[b].t) for b, s in smooths.items())
    every = [x for coordinates in places for x in coordinates]
    return np.array([mean, observed, pearson, batch.residuals(rows, "deviance"), *every])
