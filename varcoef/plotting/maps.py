"""Coloured maps, cut to a smooth outline."""

from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib import ticker
lazy from matplotlib.axes import Axes
lazy from matplotlib.colors import LogNorm, Normalize

from varcoef.plotting.figure import (
    date_ticks,
    plain,
    plain_log_ticks,
)

MARGIN = 2.0  # points beyond the outline that are still coloured, so that none is missing inside


def draw_map(
    ax: Axes,
    x: pd.Index,
    y: pd.Index,
    values: np.ndarray,
    outside: np.ndarray,
    name: str,
    no_effect: float | None,
    logarithmic: bool,
    colors: str = "viridis",
) -> None:
    """Arrays are (len(x), len(y)). Colours diverge only if the values cross no effect."""
    masked = np.ma.masked_array(values, outside > MARGIN).T
    inside = values[outside <= max(outside.min(), 0)]
    low, high = np.quantile(inside, [0.01, 0.99])  # the fringe is extrapolated
    if no_effect is not None and low < no_effect < high:
        reach = max(high, 1 / low) if logarithmic else max(high, -low)
        low, high, colors = 1 / reach if logarithmic else -reach, reach, "RdBu_r"
    norm = (LogNorm if logarithmic else Normalize)(low, high)
    drawn: list[Any] = [
        ax.pcolormesh(x, y, masked, cmap=colors, norm=norm, shading="gouraud", rasterized=True)
    ]
    if high - low > 1e-9 * abs(high):
        levels = norm.inverse(np.arange(1, 7) / 7)
        drawn.append(
            ax.contour(x, y, masked, levels, colors="k", linewidths=0.3, linestyles="-", alpha=0.4)
        )
    _clip(ax, x, y, outside, drawn)
    bar = ax.figure.colorbar(drawn[0], ax=ax, label=plain(name), extend="both")
    if logarithmic and high > low:
        plain_log_ticks(bar.ax.yaxis, (low, high))
    for axis, points in (ax.xaxis, x), (ax.yaxis, y):
        axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
        date_ticks(axis, points)


def hatch(
    ax: Axes, x: pd.Index, y: pd.Index, field: np.ndarray, outside: np.ndarray, name: str
) -> None:
    """Stipple where a field is positive."""
    if (field[outside < 0] > 0).any():
        look: dict[str, Any] = {"colors": "none", "hatches": [".."]}
        _clip(ax, x, y, outside, [ax.contourf(x, y, field.T, [0, field.max() + 1], **look)])
        ax.fill_between(
            [], [], facecolor="none", edgecolor="0.2", hatch="..", linewidth=0, label=name
        )


def _clip(ax: Axes, x: pd.Index, y: pd.Index, outside: np.ndarray, artists: list[Any]) -> None:
    if outside.min() < 0 < outside.max():
        outline = ax.contourf(x, y, outside.T, [outside.min() - 1, 0])
        (path,) = outline.get_paths()
        outline.remove()
        for artist in artists:
            artist.set_clip_path(path, ax.transData)
