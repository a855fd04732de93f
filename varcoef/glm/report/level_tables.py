"""Tables of the levels' own effects and curves."""

from typing import Any

import numpy as np
import pandas as pd

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.fitting.absorbing import is_decided
from varcoef.glm.analysis.analysis import Analysis
from varcoef.glm.data.columns import clean
from varcoef.glm.data.labels import level_codes
from varcoef.glm.formula.quoting import grouping_name
from varcoef.glm.record.estimate import Estimate
from varcoef.glm.terms.column import Column
from varcoef.glm.terms.curve import Curve
from varcoef.glm.terms.random_factor import RandomFactor


def random_errors(analysis: Analysis) -> dict[str, pd.DataFrame]:
    estimate, covariance = analysis.estimate, analysis.covariance
    design, tables = estimate.layout.design, {}
    given = analysis.level_covariance.by_level([factor.shape for factor in design.factors])
    for factor in estimate.layout.random:
        at = factor.positions
        if factor.number is None:
            variance = covariance.matrix[at[:, :, None], at[:, None, :]]
        else:
            regression = covariance.level_regression[at - design.n_coef]
            variance = given[factor.number] + regression @ covariance.matrix @ regression.mT
        reported = np.vecdot(factor.transform @ variance, factor.transform)
        tables[factor.name] = factor.labelled(np.sqrt(np.maximum(reported, 0)))
    return tables


def fixed_effects(estimate: Estimate) -> dict[str, pd.Series]:
    layout, encoder = estimate.layout, estimate.layout.encoder
    if not encoder.absorbs:
        return {}
    effects = [own.ravel().copy() for own in layout.design.level_effects(estimate.coef)]
    for own in effects if estimate.family.separable else ():
        own[is_decided(own)] *= np.inf
    effects[0] += layout.to_levels @ estimate.coef[: layout.design.n_coef]
    for own in effects[1:]:
        reference = own[np.isfinite(own).argmax()]
        effects[0] += reference
        own -= reference
    names = {grouping_name(own.grouping): own.grouping for own in encoder.level_columns}
    pairs = zip(names.items(), effects, strict=True)
    return {name: pd.Series(own, encoder.levels[code], name=name) for (name, code), own in pairs}


def level_curves(estimate: Estimate, name: str, at: Any, group: str | None) -> pd.DataFrame:
    curve = estimate.layout.find(name)
    curve.check_one_modifier("a curve for each level")
    points = curve.smooth.given(at)
    each = {f.name: (f, _design(estimate, f, curve, points)) for f in estimate.layout.random}
    bearing = [name for name, (_, rows) in each.items() if rows.any()]
    if not bearing:
        raise ValueError(f"No random effect bears on {curve.name}. Add re(g, {curve.term}).")
    if group not in bearing and (group is not None or len(bearing) > 1):
        raise ValueError(f"Give one of {bearing} as group=.")
    factor, rows = each[group or bearing[0]]
    population = curve.smooth.values(points) @ estimate.values[curve.positions]
    values = population[:, None] + rows @ factor.values(estimate.coef).T
    return pd.DataFrame(values, curve.smooth.axes[0].labels(points[0]), factor.levels)


def _design(estimate: Estimate, factor: RandomFactor, curve: Curve, points: list[Vector]) -> Matrix:
    """Return what multiplies a level's effects in its departure from the curve."""
    encoder = estimate.layout.encoder
    predictor = curve.channel // len(encoder.blocks[curve.block].own)
    width = len(factor.transform) // len(factor.suffixes)
    along = set(encoder.inputs(curve.smooth.modifiers))
    rows = np.zeros((len(points[0]), len(factor.transform)))
    for name, effect, place in factor.effects():
        # Such as t in z:t. A product with any other variable is that variable's coefficient.
        further = [
            p._replace(origin=0.0)
            for p in effect.column.parts
            if along >= {*encoder.inputs([p.code])}
        ]
        further = [p for p in further if not Column("", (p,)).key <= curve.column.key]
        slope = Column("", tuple(further))
        if place.start // width != predictor or effect.column.key - slope.key != curve.column.key:
            continue
        smooth = effect.smooth
        if smooth is not None and not along >= {*encoder.inputs(smooth.modifiers)}:
            smooth, place = None, slice(place.start, place.start + 1)  # it averages to its constant
        codes = [part.code for part in further] + list(smooth.modifiers if smooth else ())
        values = _along_modifier(estimate, curve, points, codes, name)
        for code in values.keys() & encoder.levels.keys():
            values[code] = level_codes(values[code], encoder.levels[code], code, allow_new=False)
        slope.fill(own := np.empty(len(rows)), values, encoder.levels)
        rows[:, place] = own[:, None] * (smooth.values(smooth.read(values)) if smooth else 1)
    return rows


def _along_modifier(
    estimate: Estimate, curve: Curve, points: list[Vector], codes: list[str], effect: str
) -> dict[str, Any]:
    """Evaluate functions of a curve's modifier at some of its points."""
    encoder, (modifier,) = estimate.layout.encoder, curve.smooth.modifiers
    labels = curve.smooth.axes[0].labels(points[0])
    if {*codes} <= {modifier}:
        return {modifier: clean(labels, modifier)}
    if not encoder.expressions[modifier].bare:
        raise ValueError(
            f"{effect} cannot be followed along {modifier}. Use predict() on rows for each level."
        )
    return dict(
        encoder.evaluate({encoder.inputs([modifier])[0]: labels}, codes, {}, "constant").columns
    )
