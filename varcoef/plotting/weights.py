"""The weights of a stack's members."""

from typing import Any

import pandas as pd
lazy from matplotlib.axes import Axes

from varcoef.plotting.figure import plain, side_by_side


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


def draw_weight_dots(ax: Axes, tables: list[pd.DataFrame], modifier: str) -> list[Any]:
    """Draw the same for the levels of a modifier, with the members side by side."""
    lines = []
    for i, table in enumerate(tables):
        x = side_by_side(len(table), i, len(tables))
        (line,) = ax.plot(x, table["coef"], "o")
        ax.vlines(x, table["ci_lower"], table["ci_upper"], color=line.get_color())
        lines.append(line)
    names = [plain(level) for level in table.index]
    ax.set_xticks(range(len(names)), names, rotation=90 * (len("".join(names)) > 30))
    ax.set_xlabel(plain(modifier))
    return lines
