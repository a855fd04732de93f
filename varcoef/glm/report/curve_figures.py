"""Figures of curves."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from varcoef import plotting
from varcoef.glm.analysis.analysis import Analysis
from varcoef.glm.record.estimate import Estimate
from varcoef.glm.report.baseline_view import baseline_view, is_baseline
from varcoef.glm.report.level_tables import level_curves
from varcoef.glm.report.partial_residuals import binned_residuals
from varcoef.glm.report.style import Style
from varcoef.glm.report.surface_figures import draw_surface
from varcoef.glm.report.tables import check_ratio, ratio_name
from varcoef.glm.report.view import View, view_of
from varcoef.glm.report.words import Words
from varcoef.glm.terms.curve import Curve
from varcoef.glm.terms.smooth import Smooth

SPARSE_TAIL = 0.05  # share of the rows at each end whose intervals do not set the axis


@dataclass(frozen=True)
class CurveFigures:
    analysis: Analysis
    style: Style
    ratio: bool = False
    residuals: bool = False

    @property
    def _words(self) -> Words:
        return Words(self.analysis.estimate, self.style)

    def every(self, names: Any, ncols: int | None = None, figsize: Any = None) -> Any:
        """Give a surface a second panel, for its errors."""
        panels = _panels(self.analysis.estimate, names)
        check_ratio(self.analysis.estimate, self.ratio, [c for curves in panels for c in curves])
        widths = [1 + (curves[0].smooth.surface and bool(self.style.kinds())) for curves in panels]
        figure, axes = plotting.panels(sum(widths), ncols, figsize)
        for curves, width, end in zip(panels, widths, np.cumsum(widths), strict=True):
            self._draw(curves, *axes[end - width : end])
        plotting.key_below(figure, [ax for ax in axes if ax.get_legend() is None])
        return figure

    def one(self, name: str, ax: Any) -> Any:
        estimate = self.analysis.estimate
        if len(panels := _panels(estimate, name)) > 1:
            estimate.layout.find(name)  # which says what the name could mean
        if ax is None:
            return self.every(name)
        check_ratio(estimate, self.ratio, panels[0])
        self._draw(panels[0], ax)
        return ax

    def difference(self, names: list[str], ax: Any) -> Any:
        estimate, words = self.analysis.estimate, self._words
        curves = [estimate.layout.find(name) for name in names]
        curves[0].check_one_modifier("a figure of a difference")
        check_ratio(estimate, self.ratio, curves)
        view = view_of(estimate, self.analysis.covariance, names)
        table = view.table(_grid(view.smooth), self.style.alpha, self.ratio)
        figure, own = plotting.one_panel(ax)
        plotting.draw_curve(own, table, self.style.kinds(), self.style.alpha)
        frame_curves(own, view.smooth, [table], self.ratio, self.style.kinds())
        alike = curves[0].term == curves[1].term
        first, second = (words.entry(c, curves) if alike else words.title([c]) for c in curves)
        quantity = ratio_name(estimate, curves[0].submodel) if self.ratio else "difference"
        if " vs " in first + second:
            first, second = f"({first})", f"({second})"
        title = f"{first} {'divided by' if self.ratio else 'minus'} {second}"
        plotting.label(own, words.modifier(curves[0]), quantity, title)
        return plotting.finished(figure, own)

    def by_level(self, name: str, ax: Any, group: Any) -> Any:
        estimate, words = self.analysis.estimate, self._words
        curve, levels = estimate.layout.find(name), level_curves(estimate, name, None, group)
        table = view_of(estimate, self.analysis.covariance, [name]).table(None, self.style.alpha)
        figure, own = plotting.one_panel(ax)
        plotting.draw_thin_lines(own, levels)
        plotting.draw_curve(own, table, self.style.kinds(2), self.style.alpha, "population")
        spread = table.assign(ci_lower=levels.min(axis=1), ci_upper=levels.max(axis=1))
        frame_curves(own, curve.smooth, [table, spread], False, ("ci",))
        quantity = words.quantity(curve, is_baseline(self.analysis, curve), False)
        plotting.label(own, words.modifier(curve), quantity, words.title([curve]))
        return plotting.finished(figure, own)

    def _view(self, curve: Curve) -> tuple[View, str]:
        """Return what a curve's panel shows, and at which values of the other columns."""
        if not is_baseline(self.analysis, curve):
            return view_of(self.analysis.estimate, self.analysis.covariance, [curve.name]), ""
        view, held = baseline_view(self.analysis, curve)
        return view, self._words.held(held)

    def _draw(self, curves: list[Curve], ax: Any, error_ax: Any = None) -> None:
        first, words, style = curves[0], self._words, self.style
        views, (held, *_) = zip(*map(self._view, curves), strict=True)
        baseline, kinds = is_baseline(self.analysis, first), style.kinds(len(curves))
        quantity = words.quantity(first, baseline, self.ratio)
        title = "\n".join(filter(None, [words.title(curves), held]))
        if first.smooth.surface:
            names = [words.modifier(first, direction) for direction in range(2)]
            n_rows, options = self.analysis.estimate.n_rows, (self.ratio, baseline, style)
            draw_surface((ax, error_ax), views[0], n_rows, (*names, title, quantity), *options)
            return
        tables = [view.table(_grid(first.smooth), style.alpha, self.ratio) for view in views]
        if len(curves) > 1:
            entries = [words.entry(curve, curves) for curve in curves]
            plotting.draw_levels(ax, list(zip(entries, tables, strict=True)), kinds, style.alpha)
        else:
            plotting.draw_curve(ax, tables[0], kinds, style.alpha)
            plotting.draw_constant(ax, np.exp(views[0].mean) if self.ratio else views[0].mean)
        dots = []
        for number, (curve, view) in enumerate(
            zip(curves, views, strict=True) if self.residuals else ()
        ):
            bins = binned_residuals(self.analysis, curve)
            center = view.rows(view.smooth.given(bins.index)) @ view.coef + bins["step"]
            ends = [center, center - 2 * bins["se"], center + 2 * bins["se"]]
            dots.append(np.exp(ends) if self.ratio else np.array(ends))
            plotting.draw_dots(ax, bins.index, dots[-1], number if len(curves) > 1 else None)
        frame_curves(
            ax,
            first.smooth,
            tables,
            self.ratio,
            kinds,
            [own[0] for own in dots],
            None if baseline else 0.0,
        )
        plotting.label(ax, words.modifier(first), quantity, title)


def _grid(smooth: Smooth) -> pd.Index:
    return smooth.axes[0].labels(smooth.grid(max(150, 4 * smooth.basis.size))[0])


def _panels(estimate: Estimate, names: Any) -> list[list[Curve]]:
    """Give each curve a panel, but a factor's levels, or else its quantiles, one between them."""
    layout = estimate.layout
    curves = list(layout.curves)
    if names is not None:
        listed = [names] if isinstance(names, str) else names
        curves = [curve for name in listed for curve in layout.matching(name)]
    if not curves:
        raise ValueError("There are no curves to draw. Add a vc(...) term to the formula.")
    panels: dict[Any, list[Curve]] = {}
    for curve in curves:
        key = (curve.block, curve.column) if estimate.family.settings[1:] else curve.term
        panels.setdefault(curve.name if curve.smooth.surface else key, []).append(curve)
    return list(panels.values())


def frame_curves(
    ax: Any,
    smooth: Smooth,
    tables: list[pd.DataFrame],
    ratio: bool,
    kinds: tuple[str, ...],
    others: Any = (),
    no_effect: float | None = 0.0,
) -> None:
    """Choose the scales and limits, and show where the rows lie."""
    (axis,), even = smooth.axes, np.linspace(0, 1, len(smooth.density) + 1)
    edges = axis.value_at(even)
    crowded_low = axis.kind != "linear" and edges[len(edges) // 2] < edges[-1] / 5
    if crowded_low and axis.lower > 0 and axis.timezone is None:
        ax.set_xscale("log")
        plotting.plain_log_ticks(ax.xaxis, (axis.lower, axis.upper))
    ax.set_yscale("log" if ratio else "linear")
    places = axis.place(axis.numbers(tables[0].index))
    below = np.interp(places, even, np.r_[0, smooth.density.cumsum()])
    dense = (np.r_[below[1:], 1] > SPARSE_TAIL) & (np.r_[0, below[:-1]] < 1 - SPARSE_TAIL)
    plotting.limit_to_data(ax, tables, dense, kinds, others)
    if ratio:
        plotting.plain_log_ticks(ax.yaxis, ax.get_ylim())
    widths = np.diff(ax.xaxis.get_transform().transform(edges))
    share = smooth.density / np.where(widths > 0, widths, 1)
    plotting.finish_curves(ax, axis.labels(edges), share, 1.0 if ratio else no_effect)
