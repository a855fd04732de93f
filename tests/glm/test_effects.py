"""Marginal means and effects, against averages of predictions and against statsmodels."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import special
from statsmodels.genmod import families

import varcoef
from tests.fitting import fit
from varcoef.datasets import make_trial


@pytest.mark.parametrize(
    ("response", "family"), [("binary", families.Binomial()), ("count", families.Poisson())]
)
def test_a_plain_glm_has_statsmodels_margins(data, response, family):
    data["t"], formula = 1 * (data["v"] > 0.5), f"{response} ~ x + u + t"
    theirs = smf.glm(formula, data, family=family).fit(tol=1e-12).get_margeff(dummy=True)
    ours = pd.concat([fit(formula, data, family).marginal_effect(name) for name in "xut"])
    assert_allclose(ours["coef"], theirs.margeff, rtol=1e-6)
    assert_allclose(ours["se"], theirs.margeff_se, rtol=1e-6)
    assert_allclose(ours[["ci_lower", "ci_upper"]], theirs.conf_int(), rtol=1e-5)
    assert ours.index.tolist() == [*"xut"]


MODELS = [
    ("y ~ vc(1 + g + z, u) + np.log(v) * z + bs(x, df=4)", None, {}),
    ("binary ~ vc(z:g, u, k=5) + I(z * u) + C(w)", "binomial", {"sampling_weights": "positive"}),
    ("count ~ vc(np.exp(z / 3), u, v, k=4) + g", "poisson", {"exposure": "w", "freq_weights": "w"}),
    ("count ~ vc(z, np.log(u + 1)) + g + fe(h)", "negative_binomial", {}),
    ("label ~ vc(z, u, k=5) + g", "multinomial", {}),
    ("C(label, levels=['p', 'q', 'r']) ~ vc(z, u) + g", "ordinal", {}),
    ("I(count * binary) ~ vc(z, u)", "zero_inflated_poisson", {"zero_formula": "~ z + g"}),
    ("positive ~ vc(z + g, u)", varcoef.Quantile([0.2, 0.7]), {}),
]


@pytest.mark.parametrize(("formula", "family", "roles"), MODELS)
def test_they_are_averages_of_predictions(data, formula, family, roles, tmp_path):
    results, at = fit(formula, data, family, **roles), [0.2, 0.7]
    weights = data.get(roles.get("sampling_weights") or roles.get("freq_weights"))

    def mean(**settings):
        found = [results.predict(data.assign(u=u, **settings)) for u in at]
        return np.average(found, axis=1, weights=weights).T.ravel()

    slope = (mean(z=data["z"] + 1e-5) - mean(z=data["z"] - 1e-5)) / 2e-5
    assert_allclose(results.marginal_effect("z", "u", at=at)["coef"], slope, rtol=1e-4, atol=1e-7)
    a, b, c = (mean(g=level) for level in "abc")
    assert_allclose(results.marginal_mean("u", by="g", at=at)["coef"], np.r_[a, b, c])
    changes = results.marginal_effect("g", "u", at=at)
    assert_allclose(changes["coef"], np.r_[b - a, c - a], atol=1e-12)
    assert changes.index.names[0] == "g"
    if (np.r_[a, b, c] > 0).all():
        ratios = results.marginal_effect("g", "u", at=at, scale="ratio")
        assert_allclose(ratios["coef"], np.r_[b / a, c / a])
    results.save(tmp_path / "model")
    loaded = varcoef.load(tmp_path / "model")
    given = data if "log(u" in formula else data.drop(columns="u")  # a modifier knows its range
    assert_allclose(loaded.marginal_effect("g", "u", at=at, data=given), changes)


@pytest.mark.parametrize(("formula", "family", "roles"), MODELS)
def test_one_row_has_the_errors_of_its_prediction(data, formula, family, roles):
    results, row = fit(formula, data, family, **roles), data.iloc[[5]]
    found, own = results.marginal_mean("u", at=row["u"], data=row), results.get_prediction(row)
    assert_allclose(found["se"], np.ravel(own.se_mean), rtol=1e-7)


@pytest.mark.parametrize(
    ("formula", "family", "roles"),
    [
        *MODELS,
        ("Surv(positive, binary) ~ vc(z, positive) + vc(1 + x, u) + g", None, {}),
        ("y ~ I(u + 1e6) * z + vc(x, v)", None, {}),
    ],
)
def test_the_design_matrix_gives_the_linear_predictor(data, formula, family, roles):
    results = fit(formula.replace(" + fe(h)", ""), data, family, **roles)
    expected = results.predict(data, which="linear") - (
        np.log(data["w"]) if "exposure" in roles else 0
    )
    found = results.design_matrix(data) @ results.params
    if expected.ndim > 1:
        found = found.unstack(0)
        expected = expected[found.columns]
    assert_allclose(found, expected, atol=1e-7)


def test_an_effect_under_the_identity_link_is_the_curve(data):
    data["day"] = pd.Timestamp("2020", tz="UTC") + pd.to_timedelta((data["u"] * 900).round(), "D")
    results = fit("y ~ vc(1 + z, day)", data, time=None)
    assert_allclose(results.marginal_effect("z", "day"), results.curve("z"), rtol=0.03, atol=0.01)
    at = data["day"][:3]
    slope = results.marginal_effect("day", "day", at=at, data=data.assign(z=0))
    assert_allclose(slope["coef"], results.derivative("1", at)["coef"], rtol=1e-4)


def test_the_reference_is_that_of_the_formula(data):
    results = fit("y ~ C(g, Treatment('b')) + C(w)", data)
    found = results.marginal_effect("g")
    assert found.index.tolist() == ["a", "c"]
    assert_allclose(found["coef"], results.params.filter(like="C(g"))
    assert_allclose(results.marginal_effect("w")["coef"], results.params.filter(like="C(w"))


def test_random_effects_are_integrated_out(data):
    rng = np.random.default_rng(0)
    data["binary"] = rng.binomial(1, special.expit(data["x"] + rng.normal(0, 2, 40)[data["h"]]))
    results = fit("binary ~ x + re(h)", data, "binomial")
    eta = results.predict({"x": [1.0]}, which="linear", random_effects=False).item()
    effects = (
        special.ndtri((np.arange(20_000) + 0.5) / 20_000)
        * results.variance_components.item() ** 0.5
    )
    found = results.marginal_mean("x", at=[1.0])["coef"].item()
    assert found == pytest.approx(special.expit(eta + effects).mean(), abs=1e-5)


def test_a_cox_model_has_survival_and_its_restricted_mean():
    trial = make_trial(300)
    results = fit("Surv(months, died) ~ vc(arm, months) + age + strata(site)", trial)
    curves = {
        arm: results.survival(trial.assign(arm=arm), [5, 20]) for arm in ("control", "treated")
    }
    found = results.marginal_effect("arm", "months", at=[5, 20])["coef"]
    assert_allclose(found, (curves["treated"] - curves["control"]).mean(axis=1))
    one = results.marginal_mean("months", at=[5, 20], data=trial[:1])
    assert_allclose(one["se"], results.survival(trial[:1], [5, 20], ci=True)["se"][0])
    horizon = trial.groupby("site")["months"].max().min()
    grid = (np.arange(4000) + 0.5) / 4000 * horizon
    area = results.survival(trial.assign(age=40), grid).mean(axis=None) * horizon
    assert results.marginal_mean("age", at=[40])["coef"].item() == pytest.approx(area, rel=1e-3)


def test_a_sample_of_many_rows_stands_for_them_in_any_partitions():
    trial = make_trial(120_000).assign(site=lambda d: np.resize([*"ABC"], len(d)))
    results = fit("recovered ~ vc(1 + arm, age) + dose + site", trial, "binomial")
    found = results.marginal_mean("age", by="arm", at=[30])
    exact = results.marginal_mean("age", by="arm", at=[30], data=trial)
    assert (np.abs(found["coef"] - exact["coef"]) < 0.05 * exact["se"]).all()
    spread = fit("recovered ~ vc(1 + arm, age) + dose + site", dd.from_pandas(trial, 5), "binomial")
    assert_allclose(spread.marginal_mean("age", by="arm", at=[30]), found, atol=1e-5)


def test_sampled_curves_have_the_pointwise_intervals(data):
    results = fit("y ~ vc(z, u)", data)
    draws, table = results.sample_curves("z", 20_000), results.curve("z")
    ends = draws.quantile([0.025, 0.975], axis=1).T
    assert_allclose(ends, table[["ci_lower", "ci_upper"]], atol=0.07 * table["se"].max())


def test_contrasts_are_differences_from_a_baseline(data):
    results = fit("y ~ vc(1 + g, u)", data, lam=np.inf)
    plain = smf.ols("y ~ g * u", data).fit()
    assert results.curve_names == ["vc(1, u)", "vc(g[T.b], u)", "vc(g[T.c], u)"]
    expected = plain.params["g[T.c]"] + 0.3 * plain.params["g[T.c]:u"]
    assert results.curve("g[T.c]", [0.3])["coef"].item() == pytest.approx(expected)
    assert fit("y ~ vc(z + z:g, u)", data).curve_names[1] == "vc(z:g[T.b], u)"


@pytest.mark.parametrize("terms", ["vc(1 + g, u)", "vc(g, u)"])
def test_shifted_curves_are_parallel_but_not_equal(data, terms):
    shifted = np.sin(6 * data["u"]) + (data["g"] == "b") + data["x"]
    results = fit(f"y ~ {terms}", data.assign(y=shifted))
    assert results.p_equal.item() < 1e-10 < 0.05 < results.p_parallel.item()
    bent = fit(f"y ~ {terms}", data.assign(y=shifted + 3 * data["u"] * (data["g"] == "c")))
    assert bent.p_parallel.item() < 1e-6


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.marginal_effect("y"), "no column that the model reads"),
        (lambda r: r.marginal_effect("x"), "acts in steps"),
        (lambda r: r.marginal_effect("g", "g"), "compares its levels"),
        (lambda r: r.marginal_effect("z", at=[1]), "name that variable"),
        (
            lambda r: r.marginal_effect(
                "z", "u", scale="ratio", at=[0.5], data={"z": [-90], "x": 0, "g": "a"}
            ),
            "above zero",
        ),
        (lambda r: r.marginal_mean("u", by="z"), "takes categories"),
        (lambda r: r.marginal_mean("g", at=["d"]), "no level 'd'"),
    ],
)
def test_refusals_name_the_remedy(data, call, message):
    with pytest.raises(ValueError, match=message):
        call(fit("y ~ vc(z, u) + I(x > 0) + g", data))


def test_a_small_stratum_does_not_cut_the_mean_time_short():
    trial = make_trial(500)
    trial.loc[trial["months"].idxmin(), "site"] = "D"
    results = fit("Surv(months, died) ~ arm + strata(site)", trial)
    assert results.marginal_effect("arm").attrs["horizon"] > 30
    grid, rows = (np.arange(2000) + 0.5) / 100, trial[trial["site"] != "D"]
    area = results.survival(rows.assign(arm="control"), grid).mean(axis=None) * 20
    found = results.marginal_mean("arm", data=rows, horizon=20)
    assert found.loc["control", "coef"] == pytest.approx(area, rel=1e-3)
    with pytest.warns(varcoef.VarcoefWarning, match="after a stratum's follow-up"):
        by_site = results.marginal_mean("months", by="site", at=[12])
    assert by_site["coef"].isna().tolist() == [False, False, False, True]


@pytest.mark.parametrize(
    ("variable", "options", "message"),
    [
        ("clinic", {}, r"integrate over the levels of re\(clinic\)"),
        ("visits", {}, "no slope there"),
        ("arm", {"over": "age", "at": [100]}, "fitted from 20.0 to 80.0"),
        ("arm", {"horizon": 5}, "would change nothing"),
    ],
)
def test_what_has_no_average_is_refused(variable, options, message):
    results = fit("score ~ vc(1 + arm, age) + np.sqrt(visits) + re(clinic)", make_trial(300))
    with pytest.raises(ValueError, match=message):
        results.marginal_effect(variable, **options)


def test_a_grouping_can_be_set_only_if_another_term_reads_it():
    trial = make_trial(400)
    trend = fit("score ~ clinic + re(clinic)", trial, groups="clinic")
    assert trend.marginal_effect("clinic")["coef"][1] == pytest.approx(trend.params["clinic"])
    with pytest.raises(ValueError, match="integrate over"):
        fit("score ~ arm + re(clinic)", trial, groups="clinic").marginal_effect("clinic")
