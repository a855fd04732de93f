"""Stored output of tests/reference/make_mgcv.R. mgcv's sp is twice our lam."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.fitting import fit

MGCV = json.loads((Path(__file__).parents[1] / "reference" / "mgcv.json").read_text())
DATA = pd.DataFrame(MGCV["data"]).astype({"h": int})
FAMILIES = ["gaussian", "binomial", "poisson", "gamma"]
AT = np.linspace(0, 1, 11)
BOTH = "vc(z1 + z2, u, k=10)"


def curves(results, column="coef"):
    return np.array([results.curve(name, AT)[column] for name in results.curve_names])


def assert_same_choice(results, reference, tolerance):
    assert_allclose(2 * results.lam[results.curve_names], reference["sp"], rtol=10 * tolerance)
    assert_allclose(results.edf, reference["edf"], rtol=tolerance)
    assert_allclose(curves(results), reference["curves"], atol=tolerance)


@pytest.mark.parametrize("family", FAMILIES)
def test_fixed_smoothing(family):
    results = fit(f"{family} ~ {BOTH}", DATA, family, lam={"z1": 0.002, "z2": 0.03})
    reference = MGCV["fixed"][family]
    assert_allclose(curves(results), reference["curves"], atol=1e-6)
    assert_allclose(results.edf, reference["edf"], rtol=1e-6)
    assert_allclose(results.deviance, reference["deviance"], rtol=1e-8)
    # mgcv estimates the Gamma's scale by Fletcher's rule, and we by Pearson's.
    assert_allclose(
        curves(results, "se"), reference["se"], rtol=0.01 if family == "gamma" else 1e-6
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_reml_equals_that_of_bam(family):
    results = fit(f"{family} ~ {BOTH}", DATA, family, penalty="curvature")
    assert_same_choice(results, MGCV["working_reml"][family], 1e-3)


@pytest.mark.parametrize("method", ["reml", "gcv"])
@pytest.mark.parametrize("family", FAMILIES)
def test_choice_is_near_that_of_gam(family, method):
    # gam's criteria are those of the likelihood, and ours those of its working model.
    results = fit(f"{family} ~ {BOTH}", DATA, family, penalty="curvature", method=method)
    assert_same_choice(results, MGCV[method][family], 1e-3 if family == "gaussian" else 0.05)


@pytest.mark.parametrize("family", FAMILIES)
def test_standard_errors_allow_for_the_choice_as_mgcv_does(family):
    results = fit(f"{family} ~ {BOTH}", DATA, family, penalty="curvature")
    reference = MGCV["reml"][family]
    # We integrate over lambda, where mgcv expands around its estimate.
    assert_allclose(curves(results, "se"), reference["se_corrected"], rtol=0.1)
    assert_allclose(
        results._analysis.covariance.corrected_edf, reference["corrected_edf"], rtol=0.1
    )
    given = fit(f"{family} ~ {BOTH}", DATA, family, lam=results.lam)
    assert_allclose(curves(given, "se"), reference["se"], rtol=0.03)


def test_two_modifiers():
    formula = "gaussian ~ vc(z1, u, k=10) + vc(z2, v, k=10)"
    results = fit(formula, DATA, lam={"z1": 0.002, "z2": 0.03})
    assert_allclose(curves(results), MGCV["two_modifiers"]["curves"], atol=1e-6)


def test_cycle():
    results = fit("gaussian ~ vc(z1, u, k=8, period=1)", DATA, penalty="curvature")
    assert_same_choice(results, MGCV["cycle"], 1e-3)


def test_factor():
    results = fit("levels ~ vc(z1:g, u, k=10)", DATA, penalty="curvature")
    assert_same_choice(results, MGCV["levels"], 1e-3)


def test_surface():
    results = fit("surface ~ vc(z1, u, v, k=6)", DATA, penalty="curvature")
    reference = MGCV["surface"]
    assert_allclose(2 * results.lam, reference["sp"], rtol=0.01)
    assert_allclose(results.edf, reference["edf"], rtol=1e-3)
    assert_allclose(results.fittedvalues[:40], reference["fitted"], atol=1e-3)


def test_random_effects():
    formula = f"mixed ~ {BOTH} + re(h) + re(h, z2, correlated=False) + re(g)"
    results, reference = fit(formula, DATA, penalty="curvature"), MGCV["mixed"]
    variances = reference["scale"] / np.array(reference["sp"][2:])
    assert_allclose(results.variance_components, variances, rtol=0.01)
    assert_allclose(results.scale, reference["scale"], rtol=1e-4)
    assert_allclose(results.df_model, sum(reference["edf"]), rtol=1e-3)
    assert_allclose(results.fittedvalues[:40], reference["fitted"], atol=2e-3)
    given = fit(formula, DATA, lam=results.lam[results.curve_names])
    assert_allclose(given.get_prediction(DATA[:40]).se_mean, reference["fitted_se"], rtol=2e-3)


@pytest.mark.parametrize("family", ["negative_binomial", "tweedie"])
def test_estimated_parameter(family):
    results = fit(f"{family} ~ {BOTH}", DATA, family, penalty="curvature")
    parameter = results.family_parameter ** (1 if family == "tweedie" else -1)
    assert_allclose(parameter, MGCV[family]["parameter"], rtol=0.02)
    assert_allclose(curves(results), MGCV[family]["curves"], atol=0.02)


def test_multinomial():
    results = fit("multinomial ~ vc(z1, u, k=10)", DATA, "multinomial", lam=0.005)
    assert_allclose(results.predict(DATA[:40]), MGCV["multinomial"]["probability"], atol=1e-6)
