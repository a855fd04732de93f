"""Lines, bands and dots."""

from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from varcoef.plotting.figure import (
    COLORS,
    DASHES,
    GREY,
    date_ticks,
    plain,
    short,
    side_by_side,
)

MOST_LINES = 150  # more would be a smear
BANDS = {"band": ("simultaneous", 0.14), "ci": ("pointwise", 0.26)}  # with their opacity


def _shade(ax: Axes, table: pd.DataFrame, kind: str, color: str, **options: Any) -> None:
    ends = table[f"{kind}_lower"], table[f"{kind}_upper"]
    ax.fill_between(table.index, *ends, color=color, linewidth=0, **options)


def draw_curve(
    ax: Axes, table: pd.DataFrame, kinds: tuple[str, ...], alpha: float, name: str = "estimate"
) -> None:
    """Draw a table of ``curve`` with some of its bands."""
    for kind in kinds:
        text, opacity = BANDS[kind]
        _shade(
            ax,
            table,
            kind,
            COLORS[0],
            alpha=opacity,
            label=f"{100 * (1 - alpha):g}% {text}",
            zorder=2.1,
        )
    ax.plot(table.index, table["coef"], color=COLORS[0], linewidth=1.9, label=name, zorder=2.2)
    date_ticks(ax.xaxis, table.index)


def draw_constant(ax: Axes, value: float) -> None:
    ax.axhline(value, color=GREY, linestyle="--", linewidth=1, label="best constant")


def draw_levels(
    ax: Axes, tables: list[tuple[str, pd.DataFrame]], kinds: tuple[str, ...], alpha: float
) -> None:
    """Overlay named curves."""
    for i, (name, table) in enumerate(tables):
        color, style = _line(i)
        for kind in kinds:
            _shade(ax, table, kind, color, alpha=0.15 / len(kinds))
        ax.plot(table.index, table["coef"], style, color=color, linewidth=1.6, label=plain(name))
    title = " and ".join(BANDS[kind][0] for kind in kinds)
    _legend(ax, len(tables), f"{100 * (1 - alpha):g}% {title}" if kinds else None)
    date_ticks(ax.xaxis, tables[0][1].index)


def _legend(ax: Axes, count: int, title: str | None = None) -> None:
    look: dict[str, Any] = {"fontsize": "small", "title_fontsize": "x-small", "edgecolor": "none"}
    if count > len(COLORS) * len(
        DASHES
    ):  # so many lines look alike, and their names would hide them
        ax.legend([], [], title=", ".join(filter(None, [f"{count} levels", title])), **look)
    else:
        ax.legend(title=title, ncols=1 + count // 8, framealpha=0.6, **look)


def _line(number: int) -> tuple[str, str]:
    return COLORS[number % len(COLORS)], DASHES[number // len(COLORS) % len(DASHES)]


def draw_intervals(
    ax: Axes, tables: list[tuple[str, pd.DataFrame]], kinds: tuple[str, ...]
) -> None:
    """Draw named series of estimates side by side, at the levels of their index."""
    for i, (name, table) in enumerate(tables):
        x, color = side_by_side(len(table), i, len(tables)), _line(i)[0]
        for kind in kinds:
            ax.vlines(x, table[f"{kind}_lower"], table[f"{kind}_upper"], color=color)
        ax.plot(x, table["coef"], "o", color=color, label=plain(name) or None)
    ax.set_xticks(range(len(table)), [plain(short(level)) for level in table.index])
    ax.set_xlim(-0.5, len(table) - 0.5)
    if len(tables) > 1:
        _legend(ax, len(tables))


def draw_dots(ax: Axes, x: pd.Index, values: np.ndarray, number: int | None) -> None:
    """Draw estimates with their lower and upper ends, in grey or in a numbered curve's colour."""
    color = GREY if number is None else _line(number)[0]
    ax.vlines(x, *values[1:], color=color, linewidth=0.7, alpha=0.6)
    name = "partial residuals, binned" if number is None else None
    ax.plot(x, values[0], "o", color=color, markersize=3, label=name)


def draw_steps(ax: Axes, tables: list[tuple[str, pd.DataFrame]], shaded: bool) -> None:
    """Draw probabilities that fall from 1 in steps, with their intervals."""
    for i, (name, table) in enumerate(tables):
        (color, style), x = _line(i), np.r_[min(table.index[0], 0), table.index]
        share, lower, upper = np.pad(table.to_numpy().T, ((0, 0), (1, 0)), constant_values=1)
        if shaded:
            ax.fill_between(x, lower, upper, step="post", color=color, alpha=0.15, linewidth=0)
        ax.step(x, share, style, where="post", color=color, linewidth=1.6, label=plain(name))
    ax.set_ylim(0, 1.02)
    ax.margins(x=0)
    _legend(ax, len(tables))


def draw_quantiles(ax: Axes, table: pd.DataFrame, points: tuple[Any, Any] | None) -> None:
    """Draw a line for each column, named at its end, over any observations."""
    if points is not None:
        opacity = min(25 / len(points[1]) ** 0.5, 0.6)
        ax.scatter(*points, 4, "0.45", alpha=opacity, linewidths=0, rasterized=True)
    for level, values in table.items():
        ax.plot(table.index, values, color=COLORS[0], linewidth=2.2 if level == 0.5 else 1.2)
        style: dict[str, Any] = {"textcoords": "offset points", "va": "center", "color": COLORS[0]}
        end = table.index[-1], values.iloc[-1]
        ax.annotate(f"{100 * level:g}%", end, (3, 0), fontsize="small", **style)
    if points is not None:  # a few wild rows must not flatten the curves
        shown = np.r_[np.quantile(points[1], [0.001, 0.999]), table.to_numpy().ravel()]
        ax.set_ylim(shown.min() - 0.05 * np.ptp(shown), shown.max() + 0.05 * np.ptp(shown))
    ax.margins(x=0)


def draw_thin_lines(ax: Axes, levels: pd.DataFrame) -> None:
    """Draw a thin line for each column, or for evenly spaced ranks."""
    order = levels.mean().to_numpy().argsort()
    shown = order[np.linspace(0, len(order) - 1, min(len(order), MOST_LINES)).round().astype(int)]
    style: dict[str, Any] = {
        "color": GREY,
        "linewidth": 0.6,
        "alpha": min(4 / len(shown) ** 0.5, 0.7),
    }
    first, *_ = ax.plot(levels.index, levels.to_numpy()[:, shown], **style)
    some = f"{len(shown)} of " if len(shown) < len(order) else ""
    first.set_label(f"{some}{len(order):,} levels")


def draw_binned(ax: Axes, x: Any, y: np.ndarray, bars: bool, to_labels: Any = np.asarray) -> None:
    """Draw means of y in bins of x that hold equal numbers, with two standard errors."""
    n_bins = int(np.clip(len(x) ** 0.5 / 2, 2, 40))
    edges = np.unique(np.quantile(x, np.linspace(0, 1, n_bins + 1)[1:-1]))
    grouped = pd.DataFrame({"x": x, "y": y}).groupby(edges.searchsorted(x))
    means, error = grouped.mean(), 2 * grouped["y"].sem().fillna(0)
    style: dict[str, Any] = {"color": COLORS[0], "markersize": 3.5, "linewidth": 1}
    places = to_labels(means["x"].to_numpy())
    ax.errorbar(places, means["y"], error if bars else None, fmt="o", **style)
    date_ticks(ax.xaxis, places)
