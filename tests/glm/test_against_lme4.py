"""Mixed models without curves, against stored fits by lme4 and glmmTMB."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from tests.fitting import fit
from varcoef.datasets import load_table

STORED = json.loads((Path(__file__).parents[1] / "reference" / "lme4.json").read_text())
NAILS = "severe ~ treatment * time + re(patientID)"
PROBIT = sm.families.Binomial(sm.families.links.Probit())
LAPLACE = {"nodes": 1}  # all that lme4 has for more than one effect
# The table, or None for the stored rows; the formula, the family, and options.
CASES = {
    "sleepstudy": ("sleepstudy", "Reaction ~ Days + re(Subject, 1 + Days)", None, {}),
    "uncorrelated": (
        "sleepstudy",
        "Reaction ~ Days + re(Subject) + re(Subject, Days, correlated=False)",
        None,
        {},
    ),
    "oats": ("oats", "Q('yield') ~ Variety + nitro + re(Block/Variety)", None, {}),
    "mathachieve": ("mathachieve", "MathAch ~ SES + MEANSES + re(School, 1 + SES)", None, {}),
    "toenail": ("toenail", NAILS, "binomial", {"nodes": 25}),
    "toenail_laplace": ("toenail", NAILS, "binomial", LAPLACE),
    "crossed": (None, "y ~ x + re(a, 1 + x) + re(b) + re(b, x)", None, {}),
    "weighted": (None, "y ~ x + re(a) + re(b)", None, {"var_weights": "w"}),
    "nested": (None, "y ~ x + re(a, 1 + x) + re(top) + re(apex) + re(b)", None, {}),
    "binary": (None, "binary ~ x + re(a, 1 + x) + re(b)", "binomial", LAPLACE),
    "trials": (None, "hits + I(w - hits) ~ x + re(a) + re(b)", "binomial", LAPLACE),
    "probit": (None, "binary ~ x + re(a)", PROBIT, {"nodes": 15}),
    "count": (None, "count ~ x + re(a, 1 + x)", "poisson", LAPLACE | {"exposure": "w"}),
    "negative_binomial": (None, "spread ~ x + re(a)", "negative_binomial", {}),
    "gamma": (None, "positive ~ x + re(a)", "gamma", {}),
}


def fit_case(name, request, **changes):
    table, formula, family, options = CASES[name]
    if table is None:
        return fit(formula, pd.DataFrame(STORED["data"]), family, **options | changes)
    request.getfixturevalue("real_data")
    data = load_table(table)
    if table == "toenail":
        data["severe"] = data["outcome"] == "moderate or severe"
    return fit(formula, data, family, **options | changes)


@pytest.mark.parametrize("name", CASES)
def test_estimates_errors_and_likelihood(name, request):
    results, expected = fit_case(name, request), STORED["fits"][name]
    # glmmTMB has Laplace's method where we have quadrature, and a scale by likelihood.
    tolerance = 0.001 if CASES[name][2] is None else 0.02 if "dispersion" in expected else 0.01
    assert results.converged
    assert_allclose(results.params, expected["coef"], tolerance, tolerance * min(expected["se"]))
    # Outside the Gaussian family, both packages' errors come from differences.
    assert_allclose(results.bse, expected["se"], 0.02 if CASES[name][2] else tolerance)
    assert results.llf == pytest.approx(expected["llf"], abs=50 * tolerance)
    theirs = np.concatenate([own["sd"] for own in expected["random"].values()])
    assert_allclose(np.sqrt(results.variance_components), theirs, tolerance)
    pairs = [own["corr"][0][1] for own in expected["random"].values() if len(own["sd"]) == 2]
    ours = [own.iloc[0, 1] for own in results.random_correlations.values() if len(own) == 2]
    assert_allclose(ours, pairs or 0, atol=5 * tolerance)
    if "fitted" in expected and CASES[name][3].get("nodes", 1) == 1:  # else ours are means
        assert_allclose(results.predict(which="linear")[:20], expected["fitted"], 1e-3, tolerance)


def test_the_default_number_of_nodes_is_enough(request):
    default, many = (fit_case("toenail", request, nodes=nodes) for nodes in (None, 99))
    assert_allclose(default.params, many.params, rtol=2e-3)
    assert_allclose(default.variance_components, many.variance_components, rtol=2e-3)
    assert default.params["time"] == pytest.approx(-0.391, abs=0.001)


@pytest.mark.parametrize("origin", [2010, 1.7e9])
def test_a_random_slope_does_not_depend_on_the_origin(real_data, origin):
    data, formula = load_table("sleepstudy"), CASES["sleepstudy"][1]
    moved = data.assign(Days=data["Days"] + origin)
    near, far = fit(formula, data), fit(formula, moved)
    assert far.bse["Days"] == pytest.approx(near.bse["Days"], rel=1e-4)
    assert far.variance_components.iloc[1] == pytest.approx(near.variance_components.iloc[1], 1e-4)
    assert_allclose(far.predict(moved), near.predict(data), rtol=1e-5)
    at_start = far.random_effects["Subject"] @ [1, origin]
    assert_allclose(at_start, near.random_effects["Subject"].iloc[:, 0], atol=0.01)


def test_a_balanced_design_has_the_degrees_of_freedom_of_its_anova(request):
    table = fit_case("oats", request).wald_test_terms().table
    assert_allclose(table.loc[["Variety", "nitro"], "df_denom"], [10, 53], rtol=1e-3)
