"""The methods that statsmodels' users and tools call give its numbers on a plain GLM."""

import csv
import io

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.iolib.summary2 import summary_col

import varcoef
from tests.fitting import fit

RIGHT = "g * x + z"
CASES = [
    ("y", sm.families.Gaussian(), "nonrobust"),
    ("binary", sm.families.Binomial(), "nonrobust"),
    ("count", sm.families.Poisson(), "HC0"),
    ("positive", sm.families.Gamma(sm.families.links.Log()), "nonrobust"),
]


@pytest.fixture(params=CASES, ids=lambda case: case[0])
def both(request, data):
    response, family, cov_type = request.param
    formula = f"{response} ~ {RIGHT}"
    theirs = smf.glm(formula, data, family=family).fit(cov_type=cov_type, tol=1e-13)
    return fit(formula, data, family, cov_type=cov_type), theirs


@pytest.mark.parametrize(
    "constraints",
    ["x = 0.5", "x = z, g[T.b] = 2 * g[T.c] + 1", np.eye(7)[1:3], (np.eye(7)[3:5], [0.5, 0.1])],
)
def test_linear_constraints(both, constraints):
    ours, theirs = (results.t_test(constraints) for results in both)
    assert_allclose(ours.summary_frame(), theirs.summary_frame(), rtol=1e-5)
    joint = [results.wald_test(constraints, scalar=True) for results in both]
    for ours, theirs in joint, [results.f_test(constraints) for results in both]:
        assert ours.distribution == theirs.distribution
        assert_allclose([ours.statistic, ours.pvalue], [theirs.statistic, theirs.pvalue], 1e-5)


@pytest.mark.parametrize("skip_single", [False, True])
def test_joint_tests_of_terms(both, skip_single):
    ours, theirs = (results.wald_test_terms(skip_single, scalar=True) for results in both)
    assert ours.table.index.equals(theirs.table.index)
    assert_allclose(ours.table, theirs.table.astype(float), rtol=1e-5)
    assert str(ours).split()[:3] == str(theirs).split()[:3]


def test_attributes(both, data):
    ours, theirs = both
    assert (ours.cov_type, ours.use_t) == (theirs.cov_type, theirs.use_t)
    assert type(ours.family) is type(theirs.family)
    assert type(ours.family.link) is type(theirs.family.link)
    for kind in "cs", "mcf":
        assert ours.pseudo_rsquared(kind) == pytest.approx(theirs.pseudo_rsquared(kind))
    ours, theirs = (results.get_prediction(data[:9]) for results in both)
    assert_allclose(ours.conf_int(alpha=0.1), theirs.conf_int(alpha=0.1), rtol=1e-5)
    assert_allclose(ours.predicted_mean, theirs.predicted_mean, rtol=1e-5)
    assert_allclose(ours.se_mean, theirs.se_mean, rtol=1e-5)


def test_summary_col(both):
    info = {"N": lambda results: f"{results.nobs:.0f}"}
    ours, theirs = (summary_col([r], stars=True, info_dict=info, include_r2=False) for r in both)
    assert ours.as_text() == theirs.as_text()


def test_a_test_of_one_constraint_is_the_summarys_under_any_design(data, tmp_path):
    for roles in {}, {"groups": "h"}, {"sampling_weights": "w"}, {"time": "u"}:
        fit("y ~ x + vc(z, u)", data, **roles).save(tmp_path / "model")
        results = varcoef.load(tmp_path / "model")
        for name in "Intercept", "x":
            p = [results.t_test(name).pvalue.item(), results.wald_test(name).pvalue]
            assert_allclose(p, results.pvalues[name], rtol=1e-6)


def test_tests_are_refused_after_selection_and_for_unknown_names(data):
    model = varcoef.GLMVaryingCoef.from_formula("y ~ vc(z + x, u)", data)
    with pytest.raises(ValueError, match="Selection"):
        model.fit_regularized().t_test("x")
    with pytest.raises(ValueError, match="names in params"):
        model.fit().t_test("absent = 0")


def test_the_summary_as_csv_keeps_its_columns(data):
    rows = list(csv.reader(io.StringIO(fit("y ~ vc(z, u)", data).summary().as_csv())))
    (at,) = (i for i, row in enumerate(rows) if row and row[0].strip() == "vc(z, u)")
    assert len(rows[at]) == len(rows[at - 1])


def test_terms_can_be_combined(both):
    options = {"combine_terms": ["g", "x"], "extra_constraints": [("first", np.eye(7)[:2])]}
    ours, theirs = (results.wald_test_terms(**options, scalar=True).table for results in both)
    assert ours.index.equals(theirs.index)
    assert_allclose(ours, theirs.astype(float), rtol=1e-5)


def test_summary_col_takes_curves_and_fixed_effects(data):
    fits = [fit(formula, data) for formula in ("y ~ x + vc(z, u)", "y ~ x + fe(h)")]
    assert f"{fits[1].params['x']:.4f}" in summary_col(fits, regressor_order=["x"]).as_text()
