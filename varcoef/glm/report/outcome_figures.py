"""Figures of the response's distribution: survival curves, and quantiles."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from varcoef import plotting
from varcoef._engine.rows.sample import evenly_spaced
from varcoef.glm.analysis.analysis import Analysis
from varcoef.glm.data.roles import Roles
from varcoef.glm.data.table import column_names, read_table
from varcoef.glm.prediction.batching import given_column, new_batch
from varcoef.glm.prediction.prediction_results import PredictionResults
from varcoef.glm.record.estimate import Estimate
from varcoef.glm.report.style import Style
from varcoef.glm.report.words import Words
from varcoef.glm.terms.curve import Curve

MOST_CURVES = 24  # that colours and dashes can tell apart
MOST_NAMED_COLUMNS = 3
N_POINTS = 300


def plot_survival(
    estimate: Estimate, data: Any, offset: Any, table: pd.DataFrame, ax: Any, style: Style
) -> Any:
    if style.bands == "simultaneous":
        raise ValueError("These intervals are pointwise. For bands use plot_mean(time, by=...).")
    shares = table["survival"]
    if shares.shape[1] > MOST_CURVES:
        raise ValueError(
            f"plot_survival draws a curve for each row, and {shares.shape[1]:,} are too many to "
            f"tell apart. Give up to {MOST_CURVES} rows that describe the subjects to compare."
        )
    figure, own = plotting.one_panel(ax)
    steps = [
        pd.DataFrame({key: table[key].iloc[:, i] for key in ("survival", "ci_lower", "ci_upper")})
        for i in range(shares.shape[1])
    ]
    names = _row_names(estimate, data, offset, shares.columns, style)
    plotting.draw_steps(own, list(zip(names, steps, strict=True)), bool(style.kinds()))
    plotting.label(own, style.word(table.index.name), "probability of no event")
    return figure or ax


def _row_names(
    estimate: Estimate, data: Any, offset: Any, index: pd.Index, style: Style
) -> list[str]:
    """Name rows by their index if that is text, and else by a few columns that differ."""
    encoder = estimate.layout.encoder
    unread = (*estimate.response.codes, None if offset is None else encoder.roles.offset)
    read = encoder.inputs(code for code in encoder.expressions if code not in unread)
    names = [name for name in read if name in column_names(data)]
    given = {} if offset is None else given_column(data, "offset", "offset", offset)
    columns = read_table(data, [*names, *given], given).columns
    cells = {n: list(getattr(v, "as_objects", lambda v=v: v)()) for n, v in columns.items()}
    differing = {name: values for name, values in cells.items() if len(set(values)) > 1}
    if index.inferred_type == "string" or not 0 < len(differing) <= MOST_NAMED_COLUMNS:
        return [style.word(label) for label in index]
    return [
        ", ".join(
            f"{style.word(name)} = {plotting.short(values[i])}"
            for name, values in differing.items()
        )
        for i in range(len(index))
    ]


def plot_quantiles(
    analysis: Analysis, over: str | None, given: Mapping[str, Any] | None, ax: Any, style: Style
) -> Any:
    estimate, encoder = analysis.estimate, analysis.estimate.layout.encoder
    if not estimate.family.calibrates:
        raise ValueError("plot_quantiles() is for a model of family=Quantile(...).")
    curve = _along(estimate, over)
    (axis,), given = curve.smooth.axes, dict(given or {})
    (column,) = encoder.inputs(curve.smooth.modifiers)
    others = [name for name in encoder.inputs(encoder.expressions) if name != column]
    if {*others} != {*given}:
        example = ", ".join(f"{name!r}: ..." for name in others)
        raise ValueError(f"Give one value of each other variable, as given={{{example}}}.")
    grid = axis.labels(curve.smooth.grid(N_POINTS)[0])
    batch = new_batch(estimate, {column: grid} | given, "constant", Roles())
    table = pd.DataFrame(batch.predict("mean").to_numpy(), grid, list(estimate.family.settings))
    if style.bands == "simultaneous":
        raise ValueError("These intervals are pointwise. For bands use plot_mean().")

    figure, own = plotting.one_panel(ax, (6.4, 4.4))
    points = None
    if analysis.fit is not None and not others:  # otherwise the rows have other quantiles
        rows = evenly_spaced(analysis.fit.training.source, analysis.fit.training.totals).rows
        part = rows.blocks[curve.block]
        points = axis.labels(axis.value_at(*curve.smooth.basis.places(part.cell, part.t))), rows.y
    plotting.draw_quantiles(own, table, points)
    if style.bands != "auto" and style.kinds():
        ends = PredictionResults(batch, analysis).conf_int(style.alpha).reshape(N_POINTS, -1, 2)
        for lower, upper in ends.transpose(1, 2, 0):
            own.fill_between(grid, lower, upper, color=plotting.COLORS[0], alpha=0.2, linewidth=0)
    title = ", ".join(f"{style.word(name)} = {plotting.short(v)}" for name, v in given.items())
    plotting.label(own, style.word(axis.name), Words(estimate, style).response, title)
    return figure or ax


def _along(estimate: Estimate, over: str | None) -> Curve:
    layout = estimate.layout
    found = {
        curve.smooth.axes[0].name: curve
        for curve in layout.curves
        if not curve.smooth.surface and layout.encoder.expressions[curve.smooth.modifiers[0]].bare
    }
    if over in found or (over is None and len(found) == 1):
        return found[over or next(iter(found))]
    raise ValueError(
        f"Quantiles are drawn over a column that is the modifier of a curve: one of {list(found)}. "
        "For any other, draw predict() on a grid."
    )
