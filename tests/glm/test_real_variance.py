"""By default, smoothing, tests and bands follow the rows' real variance."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import varcoef
from benchmarks import robustness
from benchmarks.conditions import independent
from tests.fitting import fit, summary_text
from varcoef import GLMVaryingCoef
from varcoef.datasets import load_table


def draw(name, seed=0):
    return independent.UNTIDY[name](np.random.default_rng(seed))


@pytest.mark.parametrize(
    "name", ["fan, 400", "overdispersed, 400", "weighted binary, 1000", "nonlinear, 400"]
)
@pytest.mark.slow
def test_a_constant_is_not_said_to_vary(name):
    def rate(count, **options):
        found = (robustness.assess(draw(name, seed), **options) for seed in range(count))
        return np.mean([each["p_constant 0"] for each in found])

    assert rate(40) <= 15
    assert rate(10, penalty="curvature") >= 30


def rejections(name, count):
    cases = robustness.cases(name, independent.UNTIDY[name], 2, range(count))
    tables = (fit(case.formula, case.frame).curve_table() for case in cases)
    return 100 * np.mean([t.loc["vc(z2, u)", ["p_zero", "p_constant"]] < 0.05 for t in tables], 0)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["fan, 60", "skewed fan, 400", "omitted baseline, 400"])
def test_level_where_noise_fans_out_or_a_weak_effect_is_left_out(name):
    assert rejections(name, 400).max() < 9.5


@pytest.mark.parametrize(
    ("effect", "mean"), [("0.6 * u", 3), ("sin(6.3 * u)", 5), ("2 * exp(-100 * (u - 0.4)**2)", 20)]
)
def test_an_effect_of_the_modifier_that_a_curve_could_hide_is_allowed_for(effect, mean):
    def p_constant(seed):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame({"u": rng.random(200), "z": rng.normal(mean, 1, 200)})
        results = fit("y ~ vc(z, u)", frame.assign(y=rng.normal(frame.eval(f"z + {effect}"))))
        return results.curve_table()["p_constant"].item()

    assert np.mean([p_constant(seed) < 0.05 for seed in range(40)]) <= 0.15


def test_what_takes_the_family_at_its_word(data):
    trusting = {"cov_type": "nonrobust"}, {"penalty": "curvature"}, {"lam": 1}, {"shared": True}
    assert {fit("y ~ vc(z, u)", data, **options).cov_type for options in trusting} == {"nonrobust"}
    assert fit("y ~ z", data).cov_type == "nonrobust"
    assert fit("y ~ vc(z, u)", data).cov_type == "robust"


def test_the_scale_of_variance_weights_changes_nothing(data):
    data["many"] = 20_000 * data["w"]
    one, other = (
        fit("count ~ vc(z + x, u)", data, "poisson", var_weights=w) for w in ("w", "many")
    )
    assert_allclose(one.curve("z"), other.curve("z"), atol=1e-3)


def test_proportions_without_trials():
    case = draw("proportions, 400")
    results = fit(case.formula, case.frame, "binomial")
    known = fit(case.formula, case.frame.assign(n=20), "binomial", var_weights="n")
    assert results.bse["z1"] == pytest.approx(known.bse["z1"], rel=0.15)
    assert "trials" in str(results.summary())
    assert "trials" not in str(known.summary())
    assert "trials" in str(fit("y ~ z1", case.frame, "binomial").summary())


def test_survival_rows_are_not_sent_to_a_quasi_family():
    case = independent.survival(np.random.default_rng(0), 400)
    for options in {}, {"cov_type": "nonrobust"}:
        results = fit(case.formula, case.frame, "poisson", **case.roles, **options)
        assert "quasi" not in str(results.check())
        assert "overdispersion" not in {finding.kind for finding in results.check()}


@pytest.mark.parametrize(
    ("formula", "effect", "term"),
    [
        ("y ~ vc(1 + z, u)", "0.3 * z**2", "vc(1, z)"),
        ("y ~ vc(z, u)", "sin(6 * u)", "vc(1, u)"),
        ("y ~ u + vc(z, u)", "sin(6 * u)", "vc(1, u)"),
    ],
)
def test_a_missing_effect_is_named_with_the_formula_to_fit(data, formula, effect, term):
    data["z"] += 4 * data["u"]
    data["y"] += data.eval(effect) - data["eta"]
    assert f"{formula} + {term}" in summary_text(fit(formula, data))
    repaired = fit(f"{formula} + {term}", data)
    assert repaired.curve_table().loc["vc(z, u)", "p_constant"] > 0.01
    assert not {"intercept", "nonlinear"} & {f.kind for f in repaired.check()}


def test_cross_validation_deals_out_the_rows_that_a_table_counts():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"u": rng.integers(0, 5, 3000), "z": rng.integers(0, 2, 3000)})
    rows["y"] = 1 * (rng.random(3000) < expit(1.5 * rows["z"] - 0.75))
    table = rows.value_counts().reset_index()
    model = GLMVaryingCoef.from_formula("y ~ vc(z, u)", table, "binomial", freq_weights="count")
    assert {model.fit_regularized(seed=s).structure.item() for s in range(5)} == {"constant"}
    listed = fit("y ~ vc(z, u)", rows, "binomial", method="cv")
    assert model.fit(method="cv").criterion == pytest.approx(listed.criterion, rel=0.005)


def test_hac_without_lags_is_hc0_under_frequency_weights(data):
    no_lags = {"maxlags": 0, "use_correction": False}
    serial = fit("y ~ z", data, freq_weights="w", cov_type="HAC", cov_kwds=no_lags)
    assert_allclose(serial.bse, fit("y ~ z", data, freq_weights="w", cov_type="HC0").bse)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cov_type": "HC3"},
        {"cov_type": "HAC", "cov_kwds": {"maxlags": 60, "kernel": "uniform"}},
    ],
)
def test_an_outlier_leaves_a_valid_covariance(data, options):
    data.loc[0, "y"] = 1e7
    results = fit("y ~ vc(1 + z, u)", data, **options)
    values = np.linalg.eigvalsh(results.cov_params())
    assert values[0] > -1e-9 * values[-1]
    assert results.curve_table().notna().all(axis=None)


def test_intervals_widen_beyond_the_range(data):
    data["y"] += data["u"] * data["z"] - data["eta"]
    results, at = fit("y ~ vc(z, u)", data), np.array([1.1, 2, 5])
    for extrapolate in "constant", "linear":
        curve = results.curve("z", at, extrapolate=extrapolate)
        assert (np.diff(curve["se"]) > 0.2).all()
        assert ((curve["ci_lower"] < at) & (at < curve["ci_upper"])).all()
        new = {"u": at, "z": np.ones(3)}
        predicted = results.get_prediction(new, extrapolate=extrapolate)
        assert_allclose(predicted.se_mean, curve["se"], rtol=0.1)


def test_selection_claims_no_certainty(data):
    data["y"] += 0.05 * (noise := np.random.default_rng(1).normal(size=len(data)))
    model = GLMVaryingCoef.from_formula("y ~ vc(z + x + weak, u)", data.assign(weak=noise))
    results = model.fit_regularized()
    assert results.structure["vc(weak, u)"] == "zero"
    curve = results.curve("weak")
    assert ((curve["ci_lower"] < 0.05) & (curve["ci_upper"] > 0.05)).all()


def test_a_level_is_warned_of_only_where_it_has_no_rows(data):
    data["side"] = np.where(data["u"] < 0.5, "left", "right")
    found = fit("y ~ vc(side, u, axis='linear')", data).check()
    (left,) = (f.message for f in found if f.kind == "no_variation" and "left" in f.term)
    assert "runs from 0.6 to 1," in left


def test_a_check_that_is_skipped_says_so(data):
    results = fit("y ~ vc(C(h), u, k=26)", pd.concat([data] * 2), lam=1.0)
    assert "skipped" in [finding.kind for finding in results.check()]


@pytest.mark.usefixtures("real_data")
def test_titanic_interval_is_about_as_sharp_as_mgcvs():
    table = load_table("titanic").eval("male = 1 * (sex == 'male')", engine="python")
    results = fit("survived ~ pclass + vc(1 + male, age)", table, "binomial")
    males = results.curve("male", [10], ratio=True).iloc[0]
    assert 0.08 < males["ci_lower"] < 0.23 < males["ci_upper"] < 0.66  # mgcv: 0.12 to 0.44


@pytest.mark.parametrize("cov_type", ["robust", "HC3"])
def test_a_coefficient_held_at_zero_adds_no_leverage(data, cov_type):
    formula = "y ~ vc(1 + z, u) + vc(1 + x, v)"  # two means of the intercept, of which one is held
    robust, plain = (fit(formula, data, cov_type=each) for each in (cov_type, "nonrobust"))
    assert robust.bse["x"] == pytest.approx(plain.bse["x"], rel=0.15)


@pytest.mark.parametrize("fan", [0, 1])
def test_degrees_of_freedom_are_those_of_the_rows_true_variances(fan):
    rng = np.random.default_rng(0)
    x = np.r_[np.zeros(380), np.linspace(2, 4, 20)]
    sd, design = 1 + fan * 3 * x, np.column_stack([np.ones(400), x])
    parts = (np.linalg.pinv(design)[1] * sd) ** 2
    found = []
    for noise in rng.normal(size=(30, 400)):
        results = fit("y ~ x", {"x": x, "y": sd * noise}, cov_type="robust")
        critical = np.diff(results.conf_int().loc["x"]).item() / (2 * results.bse["x"])
        found.append(critical)
    assert np.median(found) == pytest.approx(
        stats.t.ppf(0.975, parts.sum() ** 2 / (parts @ parts) - 1), abs=0.025
    )


def test_a_factor_of_many_small_levels_is_tested_with_its_size_and_with_power(tmp_path):
    rng = np.random.default_rng(0)

    def fitted(sd):
        g, x = rng.integers(0, 40, 240), rng.normal(size=240)
        y = rng.normal(0, sd, 40)[g] + rng.normal(size=240) * np.exp(g % 3 / 2)
        return fit("y ~ C(g) + x", {"y": y, "g": g, "x": x}, cov_type="robust")

    def p(results):
        return results.wald_test_terms().table.loc["C(g)", "pvalue"]

    assert 2 <= sum(p(fitted(0)) < 0.1 for _ in range(100)) <= 16
    (clear := fitted(1.5)).save(tmp_path / "model")
    assert p(varcoef.load(tmp_path / "model")) == p(clear) < 1e-4
