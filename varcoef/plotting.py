"""Draw tables on Matplotlib axes. Nothing here knows of models, and nothing calls ``show``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
GREY = "0.35"
DENSITY_HEIGHT = 0.07  # as a share of the panel
MOST_LINES = 150  # more would be a smear


def plain(text: object) -> str:
    """Escape text so that Matplotlib shows it as it is, not as mathematics."""
    escaped = str(text).replace("$", r"\$")
    return "\u200b" + escaped if escaped.startswith("_") else escaped  # legends skip those


def short(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float | np.floating) else str(value)


def panels(
    count: int, ncols: int | None = None, figsize: tuple[float, float] | None = None
) -> tuple[Figure, list[Axes]]:
    """Make a figure with so many panels, in a grid."""
    import matplotlib.pyplot as plt

    ncols = ncols or (2 if count == 4 else min(count, max(3, int(count**0.5))))
    nrows = -(-count // ncols)
    size = figsize or (max(4.2 * ncols, 5.4), 3.2 * nrows + 0.3)
    figure = plt.figure(figsize=size, layout="constrained")
    return figure, [figure.add_subplot(nrows, ncols, i + 1) for i in range(count)]


def label(ax: Axes, x: object, y: object, title: object = "") -> None:
    ax.set(xlabel=plain(x), ylabel=plain(y))
    ax.set_title(plain(title), fontsize="medium")
    ax.spines[["top", "right"]].set_visible(False)


def draw_curve(ax: Axes, table: pd.DataFrame, level: float, mean: float) -> None:
    """Draw a table of ``curve`` with both bands, and a constant to compare it with."""
    x, color = table.index, COLORS[0]
    for kind, name, opacity in ("band", "simultaneous", 0.14), ("ci", "pointwise", 0.26):
        ends = table[f"{kind}_lower"], table[f"{kind}_upper"]
        text = f"{100 * level:g}% {name}"
        ax.fill_between(x, *ends, color=color, alpha=opacity, linewidth=0, label=text)
    ax.plot(x, table["coef"], color=color, linewidth=1.8, label="estimate")
    ax.axhline(mean, color=GREY, linestyle="--", linewidth=1, label="best constant")


def draw_levels(ax: Axes, tables: dict[str, pd.DataFrame]) -> None:
    """Overlay curves, each with its pointwise interval."""
    for i, (name, table) in enumerate(tables.items()):
        color, style = _line(i)
        ends = table["ci_lower"], table["ci_upper"]
        ax.fill_between(table.index, *ends, color=color, alpha=0.15, linewidth=0)
        ax.plot(table.index, table["coef"], style, color=color, linewidth=1.6, label=plain(name))
    ax.legend(frameon=False, fontsize="small", ncols=1 + len(tables) // 7)


def _line(number: int) -> tuple[str, str]:
    return COLORS[number % len(COLORS)], ("-", "--", ":")[number // len(COLORS) % 3]


def draw_steps(ax: Axes, tables: list[tuple[str, pd.DataFrame]]) -> None:
    """Draw probabilities that fall from 1 in steps, with their intervals."""
    for i, (name, table) in enumerate(tables):
        (color, style), x = _line(i), np.r_[min(table.index[0], 0), table.index]
        share, lower, upper = np.pad(table.to_numpy().T, ((0, 0), (1, 0)), constant_values=1)
        ax.fill_between(x, lower, upper, step="post", color=color, alpha=0.15, linewidth=0)
        ax.step(x, share, style, where="post", color=color, linewidth=1.6, label=plain(name))
    ax.set_ylim(0, 1.02)
    ax.margins(x=0)
    ax.legend(frameon=False, fontsize="small", ncols=1 + len(tables) // 9)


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


def draw_level_curves(ax: Axes, levels: pd.DataFrame, table: pd.DataFrame, level: float) -> None:
    """Draw a thin line for each column, or for evenly spaced ranks, behind a table of ``curve``."""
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
    ends, text = (table["ci_lower"], table["ci_upper"]), f"{100 * level:g}% pointwise"
    ax.fill_between(
        table.index, *ends, color=COLORS[0], alpha=0.3, linewidth=0, label=text, zorder=3
    )
    ax.plot(
        table.index, table["coef"], color=COLORS[0], linewidth=2.2, label="population", zorder=4
    )


def draw_zero(ax: Axes, *, vertical: bool = False) -> None:
    """Mark a weight of zero."""
    (ax.axvline if vertical else ax.axhline)(0, color="0.6", linewidth=0.8)


def draw_weight_bars(
    ax: Axes, weights: pd.Series, colors: list[Any] | None = None, *, horizontal: bool = False
) -> None:
    """Draw a named bar for each member: from the left or, if horizontal, from the top."""
    bar, set_ticks = (ax.barh, ax.set_yticks) if horizontal else (ax.bar, ax.set_xticks)
    bar(range(len(weights)), weights, color=colors)
    set_ticks(range(len(weights)), [plain(name) for name in weights.index])
    if horizontal:
        ax.invert_yaxis()


def draw_weight_curves(
    ax: Axes, tables: list[pd.DataFrame], modifier: str, colors: list[Any] | None = None
) -> list[Any]:
    """Draw each member's ``coef``, with its pointwise interval if it has one; return the lines."""
    lines = []
    for table, color in zip(tables, colors or [None] * len(tables), strict=True):
        (line,) = ax.plot(table.index, table["coef"], color=color)
        if "ci_lower" in table:
            ends = table["ci_lower"], table["ci_upper"]
            ax.fill_between(table.index, *ends, color=line.get_color(), alpha=0.2, linewidth=0)
        lines.append(line)
    ax.set_xlabel(plain(modifier))
    return lines


def limit_to_data(ax: Axes, tables: list[pd.DataFrame], dense: np.ndarray, kind: str) -> None:
    """Frame the estimates, and the bands on the ``dense`` rows: in a sparse tail they flare."""
    bands = [table[[f"{kind}_lower", f"{kind}_upper"]].to_numpy() for table in tables]
    scale = ax.yaxis.get_transform()
    shown = [table["coef"].to_numpy() for table in tables] + [band[dense].ravel() for band in bands]
    inner, outer = (scale.transform(np.concatenate(each, axis=None)) for each in (shown, bands))
    inner, outer = inner[np.isfinite(inner)], outer[np.isfinite(outer)]
    if not outer.size:  # too few clusters for any band
        return
    span = np.ptp(inner)
    low, high = max(outer.min(), inner.min() - span / 3), min(outer.max(), inner.max() + span / 3)
    if span > 1e-9 * np.abs(inner).max():
        ax.set_ylim(*scale.inverted().transform(np.array([low, high + 0.04 * span])))


def finish_curves(ax: Axes, edges: pd.Index, share: np.ndarray, no_effect: float) -> None:
    """Add the modifier's density along the bottom, and a line at no effect if that is in view."""
    scale = ax.yaxis.get_transform()
    low, high = scale.transform(np.array(ax.get_ylim()))
    limits = scale.inverted().transform(np.array([low - 1.2 * DENSITY_HEIGHT * (high - low), high]))
    if limits[0] < no_effect < limits[1]:
        ax.axhline(no_effect, color="0.75", linewidth=0.8, zorder=0)
    height = DENSITY_HEIGHT * np.r_[share, share[-1]] / share.max()
    style: dict[str, Any] = {"step": "post", "color": "0.6", "alpha": 0.6, "linewidth": 0}
    ax.fill_between(edges, height, transform=ax.get_xaxis_transform(), label="density", **style)
    ax.set_ylim(*limits)
    ax.margins(x=0)
    if isinstance(edges, pd.DatetimeIndex):
        from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

        ax.xaxis.set_major_locator(locator := AutoDateLocator(edges.tz))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator, edges.tz))


def ratio_ticks(ax: Axes) -> None:
    """Mark a logarithmic vertical axis with ordinary numbers."""
    from matplotlib import ticker

    span = np.log10(ax.get_ylim()[1] / ax.get_ylim()[0])
    wide = ticker.LogLocator(subs=(1, 2, 5) if span < 3 else (1,))
    ax.yaxis.set_major_locator(ticker.MaxNLocator(6) if span < 1 else wide)
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_locator(ticker.NullLocator())


def draw_surface(ax: Axes, x: Any, y: Any, values: Any, no_effect: float, name: str) -> None:
    """Map masked values (len(x), len(y)); colours diverge only if they cross no effect."""
    from matplotlib.colors import CenteredNorm

    low, high = np.quantile(values.compressed(), [0.01, 0.99])  # the fringe is extrapolated
    colors: Any = {"vmin": low, "vmax": high}
    if low < no_effect < high:
        reach = max(high - no_effect, no_effect - low)
        colors = {"cmap": "RdBu_r", "norm": CenteredNorm(no_effect, reach)}
    mesh = ax.pcolormesh(x, y, values.T, shading="nearest", rasterized=True, **colors)
    if np.ptp(values.compressed()) > 0:
        ax.contour(x, y, values.T, 6, colors="black", linewidths=0.4, alpha=0.5)
    ax.figure.colorbar(mesh, ax=ax, label=name, extend="both")


def draw_binned(ax: Axes, x: Any, y: np.ndarray, to_labels: Any = np.asarray) -> None:
    """Draw means of y in bins of x that hold equal numbers, with two standard errors."""
    n_bins = int(np.clip(len(x) ** 0.5 / 2, 2, 40))
    edges = np.unique(np.quantile(x, np.linspace(0, 1, n_bins + 1)[1:-1]))
    grouped = pd.DataFrame({"x": x, "y": y}).groupby(edges.searchsorted(x))
    means, error = grouped.mean(), 2 * grouped["y"].sem().fillna(0)
    style: dict[str, Any] = {"color": COLORS[0], "markersize": 3.5, "linewidth": 1}
    ax.errorbar(to_labels(means["x"].to_numpy()), means["y"], error, fmt="o", **style)
