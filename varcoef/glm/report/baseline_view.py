"""A curve for the intercept, or for a factor's level, at usual values of the other columns."""

from varcoef.glm.analysis.analysis import Analysis
from varcoef.glm.report.view import View, combined_view
from varcoef.glm.terms.column import Column
from varcoef.glm.terms.curve import Curve
from varcoef.glm.terms.layout import channels


def is_baseline(analysis: Analysis, curve: Curve) -> bool:
    return analysis.estimate.layout.encoder.is_baseline(curve.column)


def baseline_view(analysis: Analysis, curve: Curve) -> tuple[View, list[tuple[Column, float]]]:
    """Also return the other columns, each with the value at which it is held."""
    estimate, layout = analysis.estimate, analysis.estimate.layout
    curves, constants, held = {curve: 1.0}, {}, {}
    by_channel = {(own.block, own.channel): own for own in layout.curves}
    has_level = estimate.family.has_intercept or curve.submodel
    for b, channel, column, predictor in channels(layout.encoder):
        own = by_channel.get((b, channel))
        if predictor != curve.predictor or not column.parts or (own and is_baseline(analysis, own)):
            continue
        value = float(estimate.typical[b][channel % len(estimate.typical[b])])
        if all(part.code in layout.encoder.levels for part in column.parts):
            value = 0.0
        alike = own is not None and own.smooth.modifiers == curve.smooth.modifiers
        if has_level or alike:
            held[column.key] = column, value
        if value and own is not None and alike:
            curves[own] = value
        if value and has_level:  # several curves of a column share its constant
            constants[own.constant if own else layout.design.channel(b, channel).start] = value
    for own, value in list(curves.items())[1:]:
        constants[own.constant] = constants.get(own.constant, 0.0) - value
    return combined_view(estimate, analysis.covariance, curves, constants), list(held.values())
