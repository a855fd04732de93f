"""A combiner's weights as a picture."""

from typing import Any

import numpy as np
import pandas as pd
lazy import matplotlib.pyplot as plt
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

lazy from varcoef.plotting import (
    draw_weight_bars,
    draw_weight_curves,
    draw_weight_dots,
    draw_zero,
    plain,
)


def plot_weights(combiner: Any, ax: Axes | None, alpha: float) -> Figure | Axes:
    """Draw all members in one panel per modifier (and per class, for one-vs-all)."""
    fits = combiner.results_ if isinstance(combiner.results_, dict) else {None: combiner.results_}
    modifiers = combiner.modifiers_ or [None]
    names = [plain(name) for name in combiner.columns_]
    rows, columns = len(fits), len(modifiers)
    if ax is None:
        size = (1.5 + 4.5 * columns, 0.8 + 3 * rows)
        figure, grid = plt.subplots(
            rows, columns, figsize=size, sharey=True, squeeze=False, layout="constrained"
        )
    elif rows * columns > 1:
        raise ValueError(f"These weights need {rows * columns} panels: leave out ax.")
    for panels, (label, results) in zip(grid if ax is None else [[ax]], fits.items(), strict=True):
        for panel, modifier in zip(panels, modifiers, strict=True):
            draw_zero(panel)
            if modifier is None:
                draw_weight_bars(panel, results.params[combiner.columns_])
                continue
            if modifier in combiner.segments_:
                lines = _draw_segments(panel, combiner, results, modifier, alpha)
                continue
            terms = [f"vc({name}, {modifier})" for name in combiner.columns_]
            tables = [results.curve(term, alpha=alpha) for term in terms]
            lines = draw_weight_curves(panel, tables, modifier)
        panels[0].set_ylabel("weight" if label is None else plain(f"weight for class {label}"))
    if combiner.modifiers_ and ax is None:
        figure.legend(lines, names, loc="outside right upper", frameon=False)
    elif combiner.modifiers_:
        panel.legend(lines, names, frameon=False)
    return figure if ax is None else ax


def _draw_segments(ax: Axes, combiner: Any, results: Any, modifier: str, alpha: float) -> list[Any]:
    """Draw each member's weight in each level, averaged over any other modifiers."""
    segments, names, tables = combiner.segments_[modifier], results.params.index, []
    for column in combiner.columns_:
        common = names.isin([column, *(f"vc({column}, {u})" for u in combiner.modifiers_)])
        sums = 1.0 * np.array([common | (names == own) for own in segments.names(column)])
        test = results.t_test(sums)
        values = np.column_stack([np.ravel(test.effect), test.conf_int(alpha)])
        tables.append(pd.DataFrame(values, segments.levels, ["coef", "ci_lower", "ci_upper"]))
    return draw_weight_dots(ax, tables, modifier)
