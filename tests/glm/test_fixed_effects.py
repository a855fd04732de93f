"""fe(), against pyfixest and against a dummy for each level."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import expit
from statsmodels.discrete.conditional_models import ConditionalLogit

import varcoef
from tests.fitting import fit, summary_text
from tests.reference.make_pyfixest import CASES, RIGHT
from varcoef import VarcoefWarning
from varcoef.datasets import load_table

PYFIXEST = json.loads((Path(__file__).parents[1] / "reference" / "pyfixest.json").read_text())


@pytest.mark.usefixtures("real_data")
@pytest.mark.parametrize("name", CASES)
def test_wagepan_equals_pyfixest(name):
    response, factors, vcov = CASES[name]
    terms = " + ".join(f"fe({factor.replace('^', ':')})" for factor in factors.split(" + "))
    options = {"cov_type": "HC1"} if vcov == "hetero" else {}
    if isinstance(vcov, dict):
        ways = vcov["CRV1"].split(" + ")
        options = {"groups": ways if ways[1:] else ways[0]}
    options |= {"var_weights": "hours"} if name == "weighted" else {}
    family = "poisson" if name == "poisson" else None
    results = fit(f"{response} ~ {RIGHT} + {terms}", load_table("wagepan"), family, **options)
    coef, se, p = PYFIXEST[name]
    assert list(results.params.index) == RIGHT.split(" + ")
    assert_allclose(results.params, coef, rtol=1e-5)
    # fixest takes the two races' years for one connected table, and so counts one effect more.
    # Two ways give a negative variance in one direction, which we repair and it does not.
    assert_allclose(results.bse, se, rtol={"interacted": 2e-4, "two_ways": 1e-3}.get(name, 1e-5))
    assert ("negative variances" in str(results.check())) == (name == "two_ways")
    assert_allclose(results.pvalues, p, rtol=1e-2, atol=1e-12)


@pytest.mark.parametrize(("response", "family"), [("y", None), ("count", "poisson")])
@pytest.mark.parametrize("options", [{}, {"cov_type": "HC3"}, {"freq_weights": "w"}])
def test_it_equals_dummies(data, response, family, options):
    absorbed, dummies = (
        fit(f"{response} ~ x + vc(z, u, k=6) + {terms}", data, family, lam=0.01, **options)
        for terms in ("fe(h) + fe(g) + fe(w)", "C(h) + g + C(w)")
    )
    names = absorbed.params.index
    assert_allclose(absorbed.params, dummies.params[names], atol=1e-6)
    assert_allclose(absorbed.bse, dummies.bse[names], rtol=1e-5)
    assert_allclose([absorbed.aic, absorbed.df_resid], [dummies.aic, dummies.df_resid], 1e-7)
    if "cov_type" not in options:  # an effect's own variance is always the model's
        assert_allclose(*(r.get_prediction(data).se_mean for r in (absorbed, dummies)), rtol=1e-3)
    effects = absorbed.fixed_effects
    assert_allclose(effects["g"], [0, *dummies.params[["g[T.b]", "g[T.c]"]]], atol=1e-6)
    assert effects["h"].iloc[0] == pytest.approx(dummies.params["Intercept"], abs=1e-6)


def test_the_default_smoothing_and_tests_are_those_of_dummies(data):
    absorbed, dummies = (fit(f"y ~ vc(z + x, u) + {t}", data) for t in ("fe(h)", "C(h)"))
    assert_allclose(absorbed.curve("z"), dummies.curve("z"), atol=0.02)
    p = [r.curve_table().loc["vc(x, u)", "p_constant"] for r in (absorbed, dummies)]
    assert p[0] == pytest.approx(p[1], abs=0.02)


def test_what_the_effects_absorb_is_held_at_zero_and_named(data):
    data = data.assign(trait=np.sin(data["h"]), sum=data["x"] + np.cos(data["h"]) + data["w"])
    results = fit("y ~ x + trait + sum + fe(h) + fe(w)", data)
    assert results.params["x"] == pytest.approx(fit("y ~ x + fe(h) + fe(w)", data).params["x"])
    assert results.bse[["trait", "sum"]].isna().all()
    notes = summary_text(results)
    assert "trait overlaps the fixed effects" in notes
    assert "sum overlaps x and the fixed effects" in notes
    assert np.isfinite(results.predict(data)).all()
    with pytest.warns(VarcoefWarning, match="predicted as NaN"):
        assert results.predict(data.assign(trait=data["trait"] + 1)).isna().all()


def test_a_modifier_that_the_effects_absorb_raises_no_alarm(data):
    data = data.assign(year=data.index % 12, y=data["x"] + data["z"] + 50 * np.sin(data.index % 12))
    results = fit("y ~ vc(z, year) + fe(year) + fe(h)", data)
    assert str(results.check()) == "No problems found."


def test_disconnected_parts_each_lose_a_degree_of_freedom(data):
    data["other"] = 3 * (data["h"] // 10) + data["w"]
    results = fit("y ~ x + fe(h) + fe(other)", data)
    assert results.df_resid == pytest.approx(800 - 1 - 40 - 12 + 4)
    with pytest.warns(VarcoefWarning, match="predicted as NaN"):
        across = results.predict({"x": 0, "h": [0, 0, 39], "other": [1, 4, 1]})
    assert across.isna().tolist() == [False, True, True]


def test_rows_that_are_alone_in_their_level_change_no_error(data):
    data["h"] = np.where(data.index < 500, data["h"], data.index)
    every, rest = (fit("y ~ x + fe(h) + fe(g)", d, cov_type="HC1") for d in (data, data[:500]))
    assert_allclose(every.bse, rest.bse)


def test_levels_with_only_zeros_change_nothing(data):
    data["count"] *= data["h"] > 4
    every, rest = (
        fit("count ~ x + fe(h) + fe(g)", d, "poisson") for d in (data, data.query("h>4"))
    )
    assert every.converged
    assert_allclose([every.params, every.bse], [rest.params, rest.bse], rtol=1e-6)
    assert (every.fixed_effects["h"][:5] == -np.inf).all()
    assert "In 5 of the levels of h" in str(every.summary())


def binary_panel(n_firms, size):
    rng, firm = np.random.default_rng(0), np.arange(n_firms).repeat(size)
    own, year = rng.normal(size=n_firms)[firm], np.tile(np.arange(size), n_firms)
    x = rng.normal(size=len(firm)) + own / 2
    y = rng.random(len(firm)) < expit(x + own + np.sin(year))
    return pd.DataFrame({"y": 1 * y, "x": x, "firm": firm, "year": year})


@pytest.mark.filterwarnings("ignore:Dropped")
@pytest.mark.parametrize(("n_firms", "size"), [(300, 2), (200, 3), (100, 6), (15, 25)])
def test_a_binary_response_gives_the_conditional_logit(n_firms, size):
    frame = binary_panel(n_firms, size)
    exact = ConditionalLogit(frame["y"], frame[["x"]], groups=frame["firm"]).fit(method="newton")
    results = fit("y ~ x + fe(firm)", frame, "binomial")
    assert results.params["x"] == pytest.approx(exact.params["x"], rel=1e-5)
    # Our curvature comes from differences of the score.
    assert results.bse["x"] == pytest.approx(exact.bse["x"], rel=2e-3)
    assert results.aic == pytest.approx(2 - 2 * exact.llf, abs=1e-3)
    assert results.llnull == pytest.approx(exact.model.loglike(np.zeros(1)), abs=1e-3)
    assert "conditional on the successes in each level of firm" in " ".join(results.notes)


def test_a_second_factor_of_few_levels_is_like_its_dummies():
    frame = binary_panel(500, 3)
    absorbed, dummies = (
        fit(f"y ~ x + fe(firm) + {f}(year)", frame, "binomial") for f in ("fe", "C")
    )
    assert absorbed.params["x"] == pytest.approx(dummies.params["x"], rel=0.01)
    years = np.diff(np.r_[0, dummies.params.filter(like="year")])
    assert_allclose(np.diff(absorbed.fixed_effects["year"]), years, atol=0.02)
    assert absorbed.aic == pytest.approx(dummies.aic, abs=0.05)


def test_a_factor_that_the_first_is_nested_in_changes_nothing():
    frame = binary_panel(300, 2).assign(town=lambda rows: rows["firm"] // 3)
    alone, nested = (fit(f"y ~ x + fe(firm){t}", frame, "binomial") for t in ("", " + fe(town)"))
    assert_allclose([nested.params, nested.bse], [alone.params, alone.bse], rtol=1e-3)


def test_the_weight_of_a_set_counts_it_so_often():
    frame = binary_panel(200, 2).assign(w=lambda rows: 1 + rows["firm"] % 2)
    again = frame.query("w == 2").assign(firm=lambda rows: -rows["firm"])
    weighted = fit("y ~ x + fe(firm)", frame, "binomial", var_weights="w")
    listed = fit("y ~ x + fe(firm)", pd.concat([frame, again], ignore_index=True), "binomial")
    assert_allclose(weighted.params, listed.params, rtol=1e-5)
    assert weighted.llf == pytest.approx(listed.llf)
    slight = fit("y ~ x + fe(firm)", frame.assign(w=1.001), "binomial", var_weights="w")
    assert not [note for note in slight.notes if "Overdispersion" in note]


def test_a_conditional_likelihood_is_compared_with_no_other_kind():
    frame = binary_panel(100, 4)
    fits = [fit(f"y ~ {right}", frame, "binomial") for right in ("x + fe(firm)", "fe(firm)", "x")]
    assert varcoef.compare(*fits[:2])["delta"].iloc[1] > 10
    with pytest.raises(ValueError, match="conditional on its largest"):
        varcoef.compare(*fits)
    with pytest.raises(ValueError, match="never varies within a level of firm"):
        fit("y ~ x + fe(firm)", frame.assign(y=frame["firm"] % 2), "binomial")


@pytest.mark.parametrize(("response", "family"), [("y", None), ("count", "poisson")])
def test_means_beside_two_factors_have_the_errors_of_dummies(data, response, family):
    absorbed, dummies = (
        fit(f"{response} ~ x + {f}(h) + {f}(g)", data, family).marginal_mean("x")
        for f in ("fe", "C")
    )
    assert_allclose(absorbed[["coef", "se"]], dummies[["coef", "se"]], rtol=1e-3)


@pytest.mark.parametrize("options", [{}, {"penalty": "curvature"}, {"method": "cv"}])
def test_a_curve_that_the_effects_absorb_changes_nothing_and_is_named(data, options):
    data["age"] = np.sqrt(data["h"])
    beside, alone = (fit(f"y ~ vc({m}, age) + fe(h)", data, **options) for m in ("1 + z", "z"))
    assert_allclose(beside.predict(), alone.predict(), atol=0.01)
    assert "vc(1, age) overlaps the fixed effects, so it is held flat." in beside.notes


def test_trials_are_conditioned_on_as_their_rows_are():
    frame = binary_panel(200, 6).assign(x=lambda rows: rows["x"] > 0)
    cells = frame.groupby(["firm", "x"], as_index=False)["y"].agg(hits="sum", n="size")
    listed = fit("y ~ x + fe(firm)", frame, "binomial")
    counted = fit("hits + I(n - hits) ~ x + fe(firm)", cells, "binomial")
    assert_allclose(counted.params, listed.params, rtol=1e-6)


def test_a_probit_is_corrected_to_first_order():
    rng, frame = np.random.default_rng(1), binary_panel(1000, 6)
    frame["y"] = frame["x"] / 2 + rng.normal(size=1000)[frame["firm"]] > rng.normal(size=6000)
    results = fit("y ~ x + fe(firm)", frame, sm.families.Binomial(sm.families.links.Probit()))
    assert abs(results.params["x"] - 0.5) < 2 * results.bse["x"] < 0.06  # dummies give 0.64


@pytest.mark.parametrize(
    ("formula", "family", "roles", "cause"),
    [
        ("y ~ fe(h) + re(g)", None, {}, r"with re\(\). Write C\(h\)"),
        ("y ~ x + fe(h)", None, {"time": "u"}, "with time="),
        ("label ~ x + fe(h)", "multinomial", {}, "multinomial"),
        ("y ~ x + fe(h)", None, {"sampling_weights": "w"}, "sampling design"),
    ],
)
def test_refusals(data, formula, family, roles, cause):
    with pytest.raises(ValueError, match=cause):
        fit(formula, data, family, **roles)


def test_a_new_level_is_refused(data):
    with pytest.raises(ValueError, match="level 99"):
        fit("y ~ x + fe(h)", data).predict({"x": [0], "h": [99]})
