"""Families with several parameters, against MASS and glmmTMB, and against their own densities."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from statsmodels.genmod import families

import varcoef
from tests.fitting import copied_rows, fit
from tests.reference.outcomes import FITS, SIMULATED, table
from varcoef import Quantile, SeparationWarning

COUNTS = "visits ~ health + gender + hospital + chronic + school"
ZERO = {"zero_formula": "~ insurance + chronic"}
EXPOSED = {"zero_formula": "~ z", "exposure": "w"}
MODELS = {
    "zero_poisson": ("nmes1988", COUNTS, "zero_inflated_poisson", ZERO),
    "zero_negative_binomial": ("nmes1988", COUNTS, "zero_inflated_negative_binomial", ZERO),
    "zero_exposed": (None, "count ~ x", "zero_inflated_negative_binomial", EXPOSED),
    "beta": (None, "share ~ g + x", "beta", {}),
    "scale": (None, "y ~ x", "gaussian", {"scale_formula": "~ g + z"}),
    "student_t": (None, "heavy ~ x", "student_t", {"scale_formula": "~ z"}),
}


@pytest.mark.parametrize("name", MODELS)
def test_it_equals_glmmtmb(name, request):
    source, formula, family, options = MODELS[name]
    data, theirs = table(source, request), FITS[name]
    ours = fit(formula, data, family, **options)
    # The wide priors on an intercept of zeros and on the t's df move them a little.
    close = 0.02 if name == "student_t" else 0.005
    assert (np.abs(ours.params - theirs["coef"]) < close * ours.bse).all()
    assert_allclose(ours.bse, theirs["se"], rtol=close)
    assert ours.llf == pytest.approx(theirs["llf"], abs=1e-3)
    assert_allclose(ours.predict(data[:5]), theirs["mean"], rtol=1e-3, atol=1e-3)
    if ours.family_parameter is not None:
        expected = {"beta": theirs["sigma"], "student_t": theirs["df"]}.get(name)
        assert ours.family_parameter == pytest.approx(expected or 1 / theirs["sigma"], rel=close)


@pytest.mark.parametrize(
    ("name", "formula", "family", "options"),
    [
        ("zero_mixed", "count ~ x + re(h)", "zero_inflated_poisson", EXPOSED),
        ("beta_mixed", "share ~ x + re(h)", "beta", {}),
        ("scale_mixed", "y ~ x + re(h)", "gaussian", {"scale_formula": "~ z"}),
    ],
)
def test_random_effects_are_near_glmmtmb(name, formula, family, options):
    ours, theirs = fit(formula, SIMULATED, family, **options), FITS[name]
    # In Laplace's determinant we have the expected information, and they the observed.
    assert (np.abs(ours.params - theirs["coef"]) < 0.1 * ours.bse).all()
    assert_allclose(ours.bse, theirs["se"], rtol=0.1)
    assert ours.variance_components.item() == pytest.approx(theirs["variance"], rel=0.03)


def test_ordinal_equals_polr(request):
    data, theirs = table("wvs", request), FITS["ordinal"]
    response = "C(poverty, levels=['Too Little', 'About Right', 'Too Much'])"
    ours = fit(f"{response} ~ religion + degree + country + gender + age", data, "ordinal")
    assert ours.thresholds.index.tolist() == ["Too Little|About Right", "About Right|Too Much"]
    assert_allclose([*ours.params, *ours.thresholds], theirs["coef"] + theirs["thresholds"], 1e-5)
    assert_allclose(ours.bse, theirs["se"][:7], rtol=1e-4)
    assert ours.llf == pytest.approx(theirs["llf"], abs=1e-6)
    assert_allclose(ours.predict(data[:5]), theirs["mean"], rtol=1e-5)
    below = special.expit(ours.thresholds.iloc[0] - ours.predict(data[:5], which="linear"))
    assert_allclose(below, ours.predict(data[:5])["Too Little"])
    assert f"{theirs['se'][7]:.4f}" in str(ours.summary())


def sample(family, n=3000, seed=0):
    """Return rows whose mean has a curve for z, with what the model needs besides."""
    rng = np.random.default_rng(seed)
    u, z, x = rng.random(n), *rng.normal(size=(2, n))
    eta, options = 0.3 + 0.7 * np.sin(5 * u) * z, {}
    mean, chance, sd = np.exp(eta), special.expit(eta), np.exp(2 * u - 1)
    counted = rng.random(n) > special.expit(x - 1)
    y = {
        "gaussian": lambda: eta + sd * rng.normal(size=n),
        "student_t": lambda: eta + sd * rng.standard_t(3, n),
        "beta": lambda: rng.beta(12 * chance, 12 * (1 - chance)),
        "ordinal": lambda: np.digitize(eta + rng.logistic(size=n), [-1, 0.2, 1.5]),
        "zero_inflated_poisson": lambda: counted * rng.poisson(mean),
        "zero_inflated_negative_binomial": lambda: counted * rng.poisson(rng.gamma(3, mean / 3)),
        "poisson": lambda: rng.poisson(mean),
        "negative_binomial": lambda: rng.poisson(rng.gamma(2, mean / 2)),
        "binomial": lambda: rng.binomial(1, chance),
        "gamma": lambda: rng.gamma(3, mean / 3),
        "inverse_gaussian": lambda: rng.wald(mean, 4),
        "tweedie": lambda: rng.gamma(2 * rng.poisson(2 * mean ** (2 / 3)), mean ** (1 / 3) / 4),
        "multinomial": lambda: (rng.gumbel(size=(3, n)) + np.outer([0, 1, -1], eta)).argmax(0),
    }[family]()
    if family in ("gaussian", "student_t"):
        options["scale_formula"] = "~ vc(1, u)"
    if family.startswith("zero"):
        options["zero_formula"] = "~ x"
    return pd.DataFrame({"y": y, "u": u, "z": z, "x": x, "w": rng.integers(1, 4, n)}), options


JOINT = [
    "gaussian",
    "student_t",
    "beta",
    "ordinal",
    "zero_inflated_poisson",
    "zero_inflated_negative_binomial",
]
PLAIN = [
    "poisson",
    "negative_binomial",
    "binomial",
    "gamma",
    "inverse_gaussian",
    "tweedie",
    "multinomial",
]


@pytest.mark.parametrize("family", JOINT + PLAIN)
def test_quantile_residuals_are_normal_under_the_right_model(family):
    data, options = sample(family)
    given = families.InverseGaussian(families.links.Log()) if "inverse" in family else family
    residuals = fit("y ~ vc(z, u)", data, given, **options).resid_quantile
    assert stats.kstest(residuals, "norm").pvalue > 0.01


def test_quantile_residuals_show_the_wrong_family():
    data, _ = sample("zero_inflated_negative_binomial")
    assert stats.kstest(fit("y ~ vc(z, u)", data, "poisson").resid_quantile, "norm").pvalue < 1e-6


@pytest.mark.parametrize("family", JOINT)
def test_curves_are_recovered_in_memory_and_on_dask(family):
    data, options = sample(family)
    results = fit("y ~ vc(z, u)", data, family, **options)
    curve = results.curve("z")
    truth = 0.7 * np.sin(5 * curve.index)
    assert ((curve["band_lower"] < truth) & (truth < curve["band_upper"])).all()
    assert curve["se"].median() < 0.12
    spread = fit("y ~ vc(z, u)", dd.from_pandas(data, 3), family, **options)
    assert_allclose(spread.curve("z"), curve, atol=1e-6)


@pytest.mark.parametrize("family", [*JOINT, Quantile([0.3, 0.8])], ids=str)
def test_frequencies_are_repeated_rows(family):
    data, options = sample(family if isinstance(family, str) else "gamma", 500)
    counted = fit("y ~ vc(z, u)", data, family, freq_weights="w", **options)
    listed = fit("y ~ vc(z, u)", copied_rows(data), family, **options)
    name = counted.curve_names[0]
    assert_allclose(counted.curve(name), listed.curve(name), atol=0.01)


@pytest.mark.parametrize("family", [name for name in JOINT if name != "ordinal"])
def test_new_observations_are_covered(family):
    (data, options), (new, _) = sample(family), sample(family, seed=1)
    lower, upper = (
        fit("y ~ vc(z, u)", data, family, **options).get_prediction(new).conf_int(obs=True).T
    )
    most = 1 if "zero" in family else 0.965  # counts cannot meet a level exactly
    assert 0.935 < np.mean((lower <= new["y"]) & (new["y"] <= upper)) < most


def test_submodels_are_named_and_predicted():
    data, options = sample("gaussian")
    results = fit("y ~ vc(z, u)", data, **options)
    assert results.curve_names == ["vc(z, u)", "scale:vc(1, u)"]
    assert_allclose(results.predict(data, which="scale"), np.exp(2 * data["u"] - 1), rtol=0.12)
    data, options = sample("zero_inflated_poisson")
    results = fit("y ~ vc(z, u)", data, "zero_inflated_poisson", **options)
    assert results.params["zero:x"] == pytest.approx(1, abs=3 * results.bse["zero:x"])
    parts = (results.predict(data, which=which) for which in ("linear", "zero"))
    assert_allclose(results.predict(data), np.exp(next(parts)) * (1 - next(parts)))


@pytest.mark.parametrize("family", ["gaussian", "student_t", Quantile(0.8)], ids=str)
def test_the_units_of_the_response_change_nothing(family):
    data, options = sample("student_t", 600)
    options = options if isinstance(family, str) else {}
    one, other = (
        fit("y ~ vc(z, u)", data.assign(y=unit * (data["y"] + origin)), family, **options).curve(
            "z"
        )
        for unit, origin in ((1, 0), (1e7, 1e4))
    )
    assert_allclose(other / 1e7, one, atol=1e-3)


def test_a_variance_weight_divides_the_variance():
    data = SIMULATED
    weighted = fit("y ~ x", data, scale_formula="~ 1", var_weights="w")
    plain = fit("y ~ x", data, var_weights="w")
    assert_allclose([*weighted.params[:2], weighted.llf], [*plain.params, plain.llf], rtol=1e-6)


@pytest.mark.parametrize("family", ["student_t", *JOINT[-2:]])
def test_data_that_need_no_such_family_get_the_plain_fit(family):
    plain = "gaussian" if family == "student_t" else "poisson"
    for seed in range(4):
        data, _ = sample("poisson", 800, seed)
        if plain == "gaussian":
            data["y"] = data["z"] + data["x"]
        ours, theirs = (fit("y ~ vc(z, u)", data, each).curve("z") for each in (family, plain))
        assert (np.abs(ours["coef"] - theirs["coef"]) < theirs["se"]).all()


@pytest.mark.parametrize(
    ("formula", "family", "options", "message"),
    [
        ("I(1 * (z > 0.5)) ~ x", "beta", {}, "strictly between 0 and 1.*quasibinomial"),
        ("g ~ x", "ordinal", {}, r"no order.*C\(g, levels="),
        ("C(g) ~ x", "ordinal", {}, "no order"),
        ("y ~ x", "ordinal", {}, "the limit"),
        ("share ~ x", "zero_inflated_poisson", {}, "a count"),
        ("count ~ x", "poisson", {"zero_formula": "~ x"}, "zero_inflated_poisson"),
        ("share ~ x", "beta", {"scale_formula": "~ x"}, "student_t"),
        ("y ~ x", None, {"scale_formula": "y ~ x"}, "has no response"),
        ("y ~ x", None, {"scale_formula": "~ re(h)"}, r"C\(g\)"),
        ("y ~ x + fe(h)", None, {"scale_formula": "~ x"}, "scale_formula"),
        ("y ~ x", None, {"scale_formula": "~ x", "time": "z"}, "scale_formula"),
    ],
)
def test_refusals_name_the_remedy(formula, family, options, message):
    with pytest.raises(ValueError, match=message):
        fit(formula, SIMULATED, family, **options)


@pytest.mark.usefixtures("real_data")
def test_a_level_without_structural_zeros_gets_no_false_certainty(request):
    with pytest.warns(SeparationWarning, match="no bound on zero:insurance"):
        results = fit(
            "visits ~ vc(chronic, age) + health",
            table("nmes1988", request),
            "zero_inflated_negative_binomial",
            zero_formula="~ insurance",
        )
    assert results.pvalues["zero:insurance[T.yes]"] > 1e-3


@pytest.mark.parametrize("terms", ["x", "x + vc(z, u)"])
def test_ordered_levels_that_a_predictor_separates_are_named_and_finite(data, terms):
    data["grade"] = pd.cut(data["x"], [-np.inf, -0.5, 0.5, np.inf])
    with pytest.warns(varcoef.SeparationWarning, match="perfectly by x"):
        results = fit(f"grade ~ {terms}", data, "ordinal")
    assert results.converged
    assert 5 < results.params["x"] < 50
