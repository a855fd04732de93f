"""Test that curves are zero, constant, or the same for the levels of a factor."""

from collections.abc import Collection, Iterable

import numpy as np

from varcoef._engine.arrays import Vector
from varcoef._engine.inference.significance import p_value, substituted, undersmoothed
from varcoef._engine.inference.uncertainty import Uncertainty
from varcoef._engine.solve.linear_algebra import symmetric_root
from varcoef.glm.fitting.fit import Fit
from varcoef.glm.terms.curve import Curve

Tests = dict[str, dict[str, float]]  # by the test's name, p-values by curve or by factor term

CONSTANT_ROOT = 3.0  # how much likelier a signal is in a curve's mean than in its trend


def make_tests(fit: Fit, uncertainty: Uncertainty, curves: Iterable[Curve]) -> Tests:
    layout, pinned = fit.layout, uncertainty.pinned
    tests: Tests = {"p_zero": {}, "p_constant": {}, "p_equal": {}}
    terms: dict[str, list[Curve]] = {}
    varying = [curve.varying for curve in layout.curves if not pinned[curve.varying].all()]
    loosened = undersmoothed(uncertainty, varying)
    for curve in curves:
        terms.setdefault(curve.term, []).append(curve)
        own, index, root = loosened, curve.positions, _prior_root(curve)
        # The hypotheses concern the curve as reported, at multipliers of zero.
        mixed = layout.transform[index] * ~pinned
        mixed[:, index] = 0
        if mixed.any():
            change = np.eye(layout.design.n_coef)
            change[index] -= mixed
            own = undersmoothed(substituted(uncertainty, change), varying)
        free = ~pinned[index]
        for test, kept in ("p_zero", free), ("p_constant", free & (index != curve.constant)):
            found = p_value(own, index[kept], np.diag(root[kept]), fit.penalties.center)
            tests[test][curve.name] = found
    for term, levels in terms.items():
        if len(levels) > 1 and layout.encoder.has_factor(levels[0].column):
            tests["p_equal"][term] = _equality(uncertainty, levels)
    return tests


def constancy(fit: Fit, names: Collection[str]) -> dict[str, float]:
    """Return ``p_constant`` for some curves of a fit that is only a step toward another."""
    uncertainty = fit.options.score_variance.uncertainty(fit.solution)
    curves = [curve for curve in fit.layout.curves if curve.name in names]
    return make_tests(fit, uncertainty, curves)["p_constant"]


def _prior_root(curve: Curve) -> Vector:
    """Order the constant and then the basis functions by how likely a signal is in them."""
    if not curve.n_varying:
        return np.ones(1)
    root = curve.smooth.shrinking**-0.5
    return np.r_[CONSTANT_ROOT, root / root.max()]


def _equality(uncertainty: Uncertainty, curves: list[Curve]) -> float:
    """Write each level as the first plus a difference, and test the differences."""
    first, *others = curves
    change = np.eye(len(uncertainty.pinned))
    for curve in others:
        change[curve.positions, first.positions] = 1
    index = np.concatenate([curve.positions for curve in others])
    # Differences from one level are correlated; allowing for it makes that choice immaterial.
    root = np.kron(symmetric_root(np.eye(len(others)) + 1), np.diag(_prior_root(first)))
    return p_value(substituted(uncertainty, change), index, root, 0 * change[0], len(others))
