"""Figures of curves and surfaces."""

from typing import Any

import numpy as np
import pandas as pd

from varcoef import plotting
from varcoef.glm.analysis.analysis import Analysis
from varcoef.glm.record.estimate import Estimate
from varcoef.glm.report.level_tables import level_curves
from varcoef.glm.report.tables import check_ratio, ratio_name
from varcoef.glm.report.view import view_of
from varcoef.glm.terms.curve import Curve
from varcoef.glm.terms.smooth import Smooth

LEGEND: dict[str, Any] = {"loc": "outside lower center", "frameon": False, "fontsize": "small"}
SURFACE_SIZE = 92
SPARSE_TAIL = 0.005  # share of the rows at each end whose bands do not set the axis


def plot_curves(
    analysis: Analysis,
    names: Any,
    *,
    alpha: float = 0.05,
    ratio: bool = False,
    ncols: int | None = None,
    figsize: tuple[float, float] | None = None,
) -> Any:
    panels = _panels(analysis.estimate, names)
    check_ratio(analysis.estimate, ratio)
    figure, axes = plotting.panels(len(panels), ncols, figsize)
    for ax, curves in zip(axes, panels, strict=True):
        _draw(ax, analysis, curves, alpha, ratio)
    keyed = [ax for ax, curves in zip(axes, panels, strict=True) if len(curves) == 1]
    keys = (ax.get_legend_handles_labels() for ax in keyed)
    if handles := next((key for key in keys if key[0]), None):
        figure.legend(*handles, ncols=5 if figure.get_figwidth() > 7 else 3, **LEGEND)
    return figure


def plot_curve(analysis: Analysis, name: str, ax: Any, alpha: float, ratio: bool) -> Any:
    panels = _panels(analysis.estimate, name)
    if len(panels) > 1:
        analysis.estimate.layout.find(name)  # which says what the name could mean
    if ax is None:
        return plot_curves(analysis, name, alpha=alpha, ratio=ratio)
    _draw(ax, analysis, panels[0], alpha, check_ratio(analysis.estimate, ratio))
    return ax


def plot_level_curves(analysis: Analysis, name: str, ax: Any, group: Any, alpha: float) -> Any:
    curve = analysis.estimate.layout.find(name)
    levels = level_curves(analysis.estimate, name, None, group)
    table = view_of(analysis.estimate, analysis.covariance, [name]).table(None, alpha)
    figure, (own,) = plotting.panels(1) if ax is None else (None, [ax])
    plotting.draw_level_curves(own, levels, table, 1 - alpha)
    spread = table.assign(ci_lower=levels.min(axis=1), ci_upper=levels.max(axis=1))
    _frame(own, curve.smooth, [table, spread], ratio=False)
    plotting.label(own, curve.smooth.axes[0].name, _quantity(curve, "coefficient"), curve.name)
    if figure is not None:
        figure.legend(ncols=2, **LEGEND)
    return figure or ax


def _quantity(curve: Curve, kind: str) -> str:
    if curve.column.parts:
        return f"{kind} of {curve.multiplier}"
    return "intercept" if kind == "coefficient" else "exp(intercept)"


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


def _draw(ax: Any, analysis: Analysis, curves: list[Curve], alpha: float, ratio: bool) -> None:
    estimate, first, smooth = analysis.estimate, curves[0], curves[0].smooth
    quantity = ratio_name(estimate, first.submodel) if ratio else "coefficient"
    if smooth.surface:
        _draw_surface(ax, estimate, first, ratio, quantity)
        return
    (axis,) = smooth.axes
    at = axis.labels(smooth.grid(max(150, 4 * smooth.basis.size))[0])
    views = {c.multiplier: view_of(estimate, analysis.covariance, [c.name]) for c in curves}
    tables = {name: view.table(at, alpha, ratio) for name, view in views.items()}
    if len(curves) > 1:
        plotting.draw_levels(ax, tables)
    else:
        mean = estimate.values[first.constant]
        plotting.draw_curve(
            ax, tables[first.multiplier], 1 - alpha, np.exp(mean) if ratio else mean
        )
        quantity = _quantity(first, quantity)
    _frame(ax, smooth, list(tables.values()), ratio)
    plotting.label(ax, axis.name, quantity, first.name if len(curves) == 1 else _common(curves))


def _common(curves: list[Curve]) -> str:
    terms = {curve.term for curve in curves}
    return terms.pop() if len(terms) == 1 else curves[0].name.rpartition("[")[0]


def _frame(ax: Any, smooth: Smooth, tables: list[pd.DataFrame], ratio: bool) -> None:
    """Choose the scales and limits, and show where the rows lie."""
    (axis,), even = smooth.axes, np.linspace(0, 1, len(smooth.density) + 1)
    edges = axis.value_at(even)
    crowded_low = axis.kind != "linear" and edges[len(edges) // 2] < edges[-1] / 5
    if crowded_low and axis.lower > 0 and axis.timezone is None:
        ax.set_xscale("log")
    ax.set_yscale("log" if ratio else "linear")
    below = np.interp(np.linspace(0, 1, len(tables[0])), even, np.r_[0, smooth.density.cumsum()])
    dense = (np.r_[below[1:], 1] > SPARSE_TAIL) & (np.r_[0, below[:-1]] < 1 - SPARSE_TAIL)
    plotting.limit_to_data(ax, tables, dense, "ci" if len(tables) > 1 else "band")
    if ratio:
        plotting.ratio_ticks(ax)
    widths = np.diff(ax.xaxis.get_transform().transform(edges))
    share = smooth.density / np.where(widths > 0, widths, 1)
    plotting.finish_curves(ax, axis.labels(edges), share, float(ratio))


def _draw_surface(ax: Any, estimate: Estimate, curve: Curve, ratio: bool, name: str) -> None:
    from scipy import ndimage

    smooth, points = curve.smooth, curve.smooth.grid(SURFACE_SIZE)
    values = (smooth.values(points) @ estimate.values[curve.positions]).reshape(SURFACE_SIZE, -1)
    occupied = np.kron(smooth.density > 0, np.ones((SURFACE_SIZE // len(smooth.density),) * 2))
    # Sparse data vouch for a wider neighbourhood.
    reach = np.clip(0.6 / estimate.n_rows**0.5, 0.01, 0.08) * SURFACE_SIZE
    empty = ndimage.distance_transform_edt(occupied == 0) > reach
    masked = np.ma.masked_array(np.exp(values) if ratio else values, empty)
    x = smooth.axes[0].labels(points[0][::SURFACE_SIZE])
    y = smooth.axes[1].labels(points[1][:SURFACE_SIZE])
    plotting.draw_surface(ax, x, y, masked, float(ratio), name)
    plotting.label(ax, x.name, y.name, curve.name)
