"""Tables of the levels' own effects and curves."""

from typing import Any

import numpy as np
import pandas as pd

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.fitting.absorbing import DECIDED
from varcoef.glm.analysis.analysis import Analysis
from varcoef.glm.formula.quoting import grouping_name
from varcoef.glm.record.estimate import Estimate
from varcoef.glm.terms.column import Column
from varcoef.glm.terms.curve import Curve
from varcoef.glm.terms.part import Part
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
        own[np.abs(own) > DECIDED / 2] *= np.inf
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
    predictor = curve.channel // len(estimate.layout.encoder.blocks[curve.block].own)
    width = len(factor.transform) // len(factor.suffixes)
    slope = Column("", (*curve.column.parts, Part(curve.smooth.modifiers[0], 0)))
    rows = np.zeros((len(points[0]), len(factor.transform)))
    for _, effect, place in factor.effects():
        if place.start // width != predictor:
            continue
        if effect.smooth is None and effect.column.key == slope.key:
            rows[:, place] = points[0][:, None]
        elif effect.smooth is None:
            rows[:, place] = effect.column.key == curve.column.key
        elif (effect.column.key, effect.smooth.modifiers) == (
            curve.column.key,
            curve.smooth.modifiers,
        ):
            rows[:, place] = effect.smooth.values(points)
    return rows
