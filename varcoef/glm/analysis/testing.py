"""Run a fit's tests, and say where an effect that the formula lacks could explain them."""

from collections.abc import Collection
from itertools import product
from typing import Any

import numpy as np

from varcoef._engine.covariances.robust import Robust
from varcoef._engine.inference.significance import Significance
from varcoef.glm.analysis.hypotheses import TEST_NAMES, Hypotheses, Tests
from varcoef.glm.analysis.rival import Rival, find_rivals
from varcoef.glm.fitting.fit import Fit
from varcoef.glm.record.finding import Finding
from varcoef.glm.terms.curve import Curve

# Tests allow for all powers of a multiplier once they are this significant. Below that they allow
# for its square and cube alone, since every further column costs power.
ALLOWED_LEVEL = 0.05
ALARM_LEVEL = 0.005  # of the test of each rival, so that a sound model rarely raises any alarm
# A rival explains a curve's variation if allowing for it takes the p-value from below the first
# of these to above the second.
CLEAR_LEVEL, UNCLEAR_LEVEL = 0.01, 0.05


def make_tests(fit: Fit) -> tuple[Tests, list[Finding], list[Finding]]:
    """Return the p-values, the findings that alter their reading, and the other findings."""
    curves, rivals = fit.layout.curves, find_rivals(fit)
    if not curves:
        return {name: {} for name in TEST_NAMES}, [], []
    trusting = not fit.variance.n_calibrations
    if trusting and not rivals:
        return _reported(Hypotheses(fit, fit.variance, []), {}), [], []
    # Unequal variances must not pass for a rival, whatever the fit assumes.
    hypotheses = Hypotheses(fit, Robust() if trusting else fit.variance, rivals)
    p_rival, explaining = _weigh_rivals(hypotheses, rivals) if rivals else ({}, {})
    if trusting:
        tests = _reported(Hypotheses(fit, fit.variance, []), {})
    else:
        tests = _reported(hypotheses, p_rival)
    warnings: list[Finding] = []
    advice: list[Finding] = []
    for rival in rivals:
        count = sum(other.kind == rival.kind for other in rivals)
        if rival in explaining or p_rival[rival] < ALARM_LEVEL / count:
            finding = _finding(fit, rival, p_rival[rival], explaining.get(rival, []))
            alters = rival in explaining or rival.kind == "intercept"
            (warnings if alters else advice).append(finding)
    return tests, warnings, advice


def constancy(fit: Fit, names: Collection[str]) -> dict[str, float]:
    """Return ``p_constant`` for some curves of a fit that is only a step toward another."""
    hypotheses = Hypotheses(fit, fit.variance, [])
    minimum, curves = hypotheses.allowing_for([]), (c for c in fit.layout.curves if c.name in names)
    return hypotheses.p_values({c.name: hypotheses.of_curve(minimum, c, False) for c in curves})


def _reported(hypotheses: Hypotheses, p_rival: dict[Rival, float]) -> Tests:
    """A nonlinear effect is still an effect, so only the test of constancy allows for one."""
    layout, prepared = hypotheses.fit.layout, {}
    baselines = [rival for rival in p_rival if rival.kind == "intercept"]
    clear = [rival for rival, p in p_rival.items() if p < ALLOWED_LEVEL or rival in baselines]
    unclear = [rival for rival in p_rival if rival not in clear]
    minimum = hypotheses.allowing_for(baselines)
    flexible = hypotheses.allowing_for(clear, in_part=unclear)
    terms: dict[str, list[Curve]] = {}
    for curve in layout.curves:
        terms.setdefault(curve.term, []).append(curve)
        prepared["p_zero", curve.name] = hypotheses.of_curve(minimum, curve, with_mean=True)
        prepared["p_constant", curve.name] = hypotheses.of_curve(flexible, curve, with_mean=False)
    for term, levels in terms.items():
        column = levels[0].column
        if layout.encoder.is_contrast(column) or (levels[1:] and layout.encoder.has_factor(column)):
            prepared["p_equal", term] = hypotheses.of_equality(minimum, levels, with_mean=True)
            prepared["p_parallel", term] = hypotheses.of_equality(flexible, levels, with_mean=False)
    tests: Tests = {name: {} for name in TEST_NAMES}
    for (test, name), p in hypotheses.p_values(prepared).items():
        tests[test][name] = p
    return tests


def _weigh_rivals(
    hypotheses: Hypotheses, rivals: list[Rival]
) -> tuple[dict[Rival, float], dict[Rival, list[str]]]:
    """Return each rival's p-value, and the curves whose variation some of them explain."""
    curves = [curve for curve in hypotheses.fit.layout.curves if curve.column.parts]
    without, with_all = hypotheses.allowing_for([]), hypotheses.allowing_for(rivals)
    prepared: dict[Any, Significance] = {r: hypotheses.of_rival(with_all, r) for r in rivals}
    for curve in curves:
        prepared[curve, "without"] = hypotheses.of_curve(without, curve, with_mean=False)
        prepared[curve, "with"] = hypotheses.of_curve(with_all, curve, with_mean=False)
    p = hypotheses.p_values(prepared)
    explained = [
        c for c in curves if p[c, "without"] < CLEAR_LEVEL and p[c, "with"] > UNCLEAR_LEVEL
    ]
    explaining: dict[Rival, list[str]] = {}
    if explained:
        alone = {rival: hypotheses.allowing_for([rival]) for rival in rivals}
        pairs = product(explained, rivals)
        after = hypotheses.p_values(
            {(c, r): hypotheses.of_curve(alone[r], c, False) for c, r in pairs}
        )
        for curve in explained:
            best = rivals[np.nan_to_num([after[curve, rival] for rival in rivals]).argmax()]
            explaining.setdefault(best, []).append(curve.name)
    return {rival: p[rival] for rival in rivals}, explaining


def _finding(fit: Fit, rival: Rival, p: float, explained: list[str]) -> Finding:
    if explained:
        effect = "An effect of the modifier itself"
        if rival.kind == "nonlinear":
            effect = "A nonlinear effect of a multiplier"
        text = f"{effect} explains the variation of {' and '.join(explained)} as well."
    elif rival.kind == "intercept":
        text = f"The intercept varies (p = {p:.1g}), and the curves may be standing in for it."
    else:
        text = f"A multiplier's effect is not linear (p = {p:.1g}), which can distort the curves."
    formula = f"{fit.training.formula.text} + {rival.term}"
    return Finding(rival.kind, rival.term, f"{text} Add {rival.term} and fit: {formula}")
