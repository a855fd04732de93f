"""Find where the training rows lie along the modifiers of a term."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from varcoef._engine.rows.sketch import Points
from varcoef.glm.data.columns import as_numbers
from varcoef.glm.data.contents import Contents
from varcoef.glm.data.factors import Factors
from varcoef.glm.data.table import Table
from varcoef.glm.formula.formula import Formula
from varcoef.glm.formula.margin import Margin
from varcoef.glm.formula.quoting import plain_name
from varcoef.glm.terms.axis import Axis
from varcoef.glm.terms.modifiers import Modifiers, locate_modifiers


def located(
    formula: Formula,
    factors: Factors,
    contents: Mapping[str, Contents],
    margins: tuple[Margin, ...],
) -> Modifiers:
    """Over follow-up, only the rows with events count."""
    spans = [span(margin.modifier, contents[margin.modifier]) for margin in margins]
    pairs = zip(margins, spans, strict=True)
    clocks = [own.as_cycle(m.period) if m.period else own for m, own in pairs]
    event = formula.response[-1] if formula.over_follow_up(margins) else None
    weights = factors.roles.averaging_weights
    points = factors.source.map(partial(_points, margins, clocks, weights, event))
    if event is not None:
        times = np.concatenate(points.gather(lambda part: part[0][0]))
        spans = [replace(spans[0], lower=float(times.min()), upper=float(times.max()))]
    return locate_modifiers(margins, spans, points, event is not None)


def span(code: str, contents: Contents) -> Axis:
    return Axis(plain_name(code), "linear", contents.lower, contents.upper, None, contents.timezone)


def _points(
    margins: tuple[Margin, ...],
    spans: list[Axis],
    weights: str | None,
    event: str | None,
    table: Table,
) -> Points:
    kept = slice(None) if event is None else as_numbers(table.columns[event], event, "") > 0
    pairs = zip(margins, spans, strict=True)
    coordinates = [own.read(table.columns[margin.modifier])[kept] for margin, own in pairs]
    return coordinates, None if weights is None else np.asarray(table.columns[weights])[kept]
