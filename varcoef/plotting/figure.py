"""Panels, their labels, limits and keys."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
lazy import matplotlib.pyplot as plt
lazy from matplotlib import ticker
lazy from matplotlib.axes import Axes
lazy from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
lazy from matplotlib.figure import Figure

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
DASHES = ("-", "--", ":")
GREY = "0.35"
LEGEND: dict[str, Any] = {"loc": "outside lower center", "frameon": False, "fontsize": "small"}
NO_EFFECT: dict[str, Any] = {"color": "0.7", "linewidth": 0.8, "zorder": 0}
DENSITY_HEIGHT = 0.07  # as a share of the panel
ROOM = 0.25  # for bands, beyond the span of what must be seen
KEY_INCHES = 1.5  # for each entry of a legend
LABEL_WIDTH = 34  # characters that fit along a panel's height
TITLE_WIDTH = 46  # characters that fit over a panel


def plain(text: object) -> str:
    """Escape text so that Matplotlib shows it as it is, not as mathematics."""
    escaped = str(text).replace("$", r"\$")
    return "\u200b" + escaped if escaped.startswith("_") else escaped  # legends skip those


def short(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float | np.floating) else str(value)


def side_by_side(n_levels: int, number: int, count: int) -> np.ndarray:
    """Return the places of one of several series of estimates, around each level's tick."""
    return np.arange(n_levels) + 0.5 * ((number + 0.5) / count - 0.5)


def panels(
    count: int, ncols: int | None = None, figsize: tuple[float, float] | None = None
) -> tuple[Figure, list[Axes]]:
    """Make a figure with so many panels, in a grid."""
    ncols = ncols or (2 if count == 4 else min(count, max(3, int(count**0.5))))
    nrows = -(-count // ncols)
    size = figsize or (max(4.2 * ncols, 5.4), 3.2 * nrows + 0.3)
    figure = plt.figure(figsize=size, layout="constrained")
    return figure, [figure.add_subplot(nrows, ncols, i + 1) for i in range(count)]


def one_panel(
    ax: Axes | None, figsize: tuple[float, float] = (5.8, 3.9)
) -> tuple[Figure | None, Axes]:
    """Return a new figure and its axes, or no figure and the axes given."""
    figure, (own,) = panels(1, figsize=figsize) if ax is None else (None, [ax])
    return figure, own


def finished(figure: Figure | None, ax: Axes) -> Any:
    """Return what ``one_panel`` was asked for; a new figure gets its key."""
    if figure is None:
        return ax
    key_below(figure, [ax] if ax.get_legend() is None else [])
    return figure


def key_below(figure: Figure, axes: list[Axes]) -> None:
    entries = {
        text: handle
        for ax in axes
        for handle, text in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    if entries:
        columns = min(int(figure.get_figwidth() / KEY_INCHES), len(entries)) or 1
        figure.legend(entries.values(), entries, ncols=columns, **LEGEND)


def label(ax: Axes, x: object, y: object, title: object = "") -> None:
    ax.set(xlabel=plain(x), ylabel=plain(textwrap.fill(str(y), LABEL_WIDTH)))
    lines = (textwrap.fill(line, TITLE_WIDTH) for line in str(title).splitlines())
    ax.set_title(plain("\n".join(lines)), fontsize="medium")
    ax.spines[["top", "right"]].set_visible(False)


def limit_to_data(
    ax: Axes, tables: list[pd.DataFrame], dense: np.ndarray, kinds: tuple[str, ...], others: Any
) -> None:
    """Frame the estimates, some ``others``, and the intervals on the ``dense`` rows.

    In a sparse tail the bands flare, and are cut off.
    """
    scale = ax.yaxis.get_transform()

    def ends(kind: str, rows: Any) -> list[np.ndarray]:
        return [table[[f"{kind}_lower", f"{kind}_upper"]].to_numpy()[rows] for table in tables]

    needed = [*(table["coef"] for table in tables), *others, *(ends("ci", dense) if kinds else ())]
    drawn = [*needed, *(end for kind in kinds for end in ends(kind, slice(None)))]
    inner, outer = (scale.transform(np.concatenate(each, axis=None)) for each in (needed, drawn))
    inner, outer = inner[np.isfinite(inner)], outer[np.isfinite(outer)]
    if not inner.size or (span := np.ptp(inner)) <= 1e-9 * np.abs(inner).max():
        return
    low, high = (
        max(outer.min(), inner.min() - ROOM * span),
        min(outer.max(), inner.max() + ROOM * span),
    )
    ax.set_ylim(*scale.inverted().transform(np.array([low, high + 0.04 * span])))


def finish_curves(ax: Axes, edges: pd.Index, share: np.ndarray, no_effect: float | None) -> None:
    """Add the modifier's density along the bottom, and a line at no effect if that is in view."""
    scale = ax.yaxis.get_transform()
    low, high = scale.transform(np.array(ax.get_ylim()))
    limits = scale.inverted().transform(np.array([low - 1.2 * DENSITY_HEIGHT * (high - low), high]))
    if no_effect is not None and limits[0] < no_effect < limits[1]:
        ax.axhline(no_effect, **NO_EFFECT)
    height = DENSITY_HEIGHT * np.r_[share, share[-1]] / share.max()
    style: dict[str, Any] = {"step": "post", "color": "0.6", "alpha": 0.6, "linewidth": 0}
    ax.fill_between(
        edges, height, transform=ax.get_xaxis_transform(), label="where the rows lie", **style
    )
    ax.set_ylim(*limits)
    ax.margins(x=0)
    date_ticks(ax.xaxis, edges)


def date_ticks(axis: Any, values: Any) -> None:
    if isinstance(values, pd.DatetimeIndex):
        axis.set_major_locator(locator := AutoDateLocator(values.tz, minticks=3, maxticks=8))
        axis.set_major_formatter(ConciseDateFormatter(locator, values.tz))


def plain_log_ticks(axis: Any, limits: tuple[float, float]) -> None:
    """Mark a logarithmic axis with ordinary numbers."""
    span = np.log10(limits[1] / limits[0])
    wide = ticker.LogLocator(subs=(1, 2, 5) if span < 2.5 else (1,))
    axis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]) if span < 1 else wide)
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(ticker.NullLocator())
