"""A seeded walk over combinations of features: each call answers finitely, or refuses by name."""

import random
import re
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.genmod import families

import varcoef
from tests.fitting import summary_text
from varcoef import GLMVaryingCoef, GLMVaryingCoefResults
from varcoef.glm.effects.population import variables

# The first of each is the plain case, which the walk takes most often.
FEATURES = {
    "family": [
        ("y", "gaussian"),
        ("binary", "binomial"),
        ("count + w", "binomial"),
        ("binary", "quasibinomial"),
        ("binary", families.Binomial(families.links.CLogLog())),
        ("count", "poisson"),
        ("count", "quasipoisson"),
        ("count", "negative_binomial"),
        ("count", "tweedie"),
        ("positive", "gamma"),
        ("positive", families.InverseGaussian(families.links.Log())),
        ("label", "multinomial"),
        ("C(label, levels=['p', 'q', 'r'])", "ordinal"),
        ("y", "student_t"),
        ("y", "gaussian", {"scale_formula": "~ vc(1, u, k=5) + g"}),
        ("I(positive / (1 + positive))", "beta"),
        ("I(count * binary)", "zero_inflated_poisson", {"zero_formula": "~ vc(z, u, k=4)"}),
        ("I(count * w * (h > 9))", "zero_inflated_negative_binomial"),
        ("y", varcoef.Quantile(0.8)),
        ("y", varcoef.Quantile([0.25, 0.5])),
        ("Surv(positive, binary)", "cox"),
        ("Surv(u - positive, u, binary)", "cox"),
    ],
    "curves": [
        "vc(z, u, k=6)",
        "vc(1 + z, u)",
        "vc(g, u, k=5)",
        "vc(z:g, u, k=5)",
        "vc(z, u, v, k=4)",
        "vc(z, u, k=5) + vc(1, v, k=5)",
        "vc(z, u, period=1, k=6)",
        "vc(z, np.exp(9 * u), k=6)",
        "vc(z, date, k=6)",
        "vc(z, u, k=6, shape='decreasing')",
        "z",
    ],
    "others": [
        "x",
        "C(g, Sum) + bs(x, df=4)",
        "shrink(x + v)",
        "re(h)",
        "re(h, 1 + x) + re(w)",
        "re(year/g)",
        "re(year, vc(1, u, k=4))",
        "x + fe(year) + fe(w)",
    ],
    "weights": [
        {},
        {"freq_weights": "w"},
        {"var_weights": "w"},
        {"freq_weights": "w", "var_weights": "positive"},
        {"sampling_weights": "positive"},
        {"sampling_weights": "w", "sampling_strata": "g", "subset": "most"},
    ],
    "offset": [{}, {"offset": "v"}, {"exposure": "w"}],
    "covariance": [
        ({}, {}),
        ({}, {"cov_type": "nonrobust"}),
        ({}, {"cov_type": "HC1"}),
        ({}, {"cov_type": "HC3"}),
        ({}, {"cov_type": "HAC", "cov_kwds": {"maxlags": 3}}),
        ({"groups": "h"}, {}),
        ({"groups": "h"}, {"cov_type": "cluster"}),
        ({"groups": ["h", "year"]}, {}),
        ({"time": "date"}, {}),
        ({"time": "v", "groups": "g"}, {}),
        ({"time": "v", "groups": "h"}, {}),
    ],
    "fitting": [
        ("fit", {}),
        ("fit", {"penalty": "curvature"}),
        ("fit", {"method": "gcv"}),
        ("fit", {"method": "cv", "cv": 3, "shared": True}),
        ("fit", {"lam": 0.01}),
        ("fit_regularized", {"cv": 3}),
    ],
    "back end": ["pandas", "dask"],
}

# Every refusal that the walk may meet. Any other error is a fault.
REFUSALS = [
    "exposure= needs a log link",
    "A multinomial model takes no offset",
    "has no single leverage",
    r"is for a model (of|whose)",
    "cannot be combined with (the cox|the quantile|a Dask)",
    "reads the time at which|cannot have u as a modifier|is the baseline hazard|same axis=",
    "Quantiles are drawn over|Give one value of each other",
    "Averages integrate over the levels of re",
    "There is nothing to select",
    "Selection makes tests invalid",
    "There are no curves to draw",
    "is a surface, but",
    "No smoothing parameter was chosen",
    "comes from fit_regularized",
    "ratio=True needs a log",
    "The rows of a Dask frame are not held",
    "A sampling design cannot be combined",
    "time= cannot be combined",
    r"fe\(\) cannot be combined",
    "No random effect bears on",
    "cannot be followed along",
    "is not random",
    "a curve for each level",
    "cannot be combined with time=",
]
# What is NaN by design, and when.
UNDEFINED = {
    "likelihood": ("llf", "llnull", "pseudo_rsquared", "aic", "bic", "compare"),
    "tests": ("pvalues", "tvalues", "curve_table", "contrast", "average_effect"),
    "constraints": ("t_test", "wald_test", "f_test", "wald_test_terms"),
}


def choose(seed):
    rng = random.Random(seed)
    return {
        name: options[0] if rng.random() < 0.25 else rng.choice(options)
        for name, options in FEATURES.items()
    }


def fit_choice(choice, data):
    (response, family, *submodels), (roles, options) = choice["family"], choice["covariance"]
    if choice["back end"] == "dask":
        data = dd.from_pandas(data, npartitions=2)
    formula = f"{response} ~ {choice['curves']} + {choice['others']}"
    roles = roles | choice["weights"] | choice["offset"] | dict(*submodels)
    method, fitting = choice["fitting"]
    model = GLMVaryingCoef.from_formula(formula, data, family, **roles)
    return getattr(model, method)(**options, **fitting)


def calls(results, data, path):
    """Return a call of each public member of the results, by name."""
    names, new, last = results.curve_names, data[:5], np.eye(len(results.params))[-1]
    read = variables(results._estimate)
    read = [name for name in ("z", "g", "x", "u", "v", "date", "h", "year") if name in read]
    found = {
        name: lambda name=name: getattr(results, name)
        for name in dir(results)
        if not name.startswith("_") and not callable(getattr(GLMVaryingCoefResults, name, None))
    }
    for name in ("cov_params", "conf_int", "curve_table", "summary", "check", "pseudo_rsquared"):
        found[name] = getattr(results, name)
    for name in ("plot", "plot_smoothing", "plot_path", "plot_diagnostics", "plot_quantiles"):
        found[name] = getattr(results, name)
    found |= {
        "predict": lambda: results.predict(new, extrapolate="linear"),
        "population": lambda: results.predict(new, random_effects=False),
        "get_prediction": lambda: results.get_prediction(new).summary_frame(),
        "survival": lambda: results.survival(new, [0.1, 0.9], ci=True),
        "cumulative_hazard": lambda: results.cumulative_hazard(new),
        "plot_survival": lambda: results.plot_survival(new),
        "design_matrix": lambda: results.design_matrix(new),
        "to_frame": lambda: results.to_frame()[["coef", "se"]],
        "marginal_effect": lambda: results.marginal_effect(read[0]),
        "marginal_mean": lambda: results.marginal_mean(read[0], at=data[read[0]][:1], data=new),
        "plot_effect": lambda: results.plot_effect(*read[:2], at=data[read[1]][:3], data=new),
        "plot_mean": lambda: results.plot_mean(read[0], data=new),
        "coefficients": lambda: results.coefficients(new),
        "compare": lambda: varcoef.compare(results).drop(columns="family"),
        "save": lambda: results.save(path),
        "t_test": lambda: results.t_test(last).summary_frame(),
        "wald_test": lambda: float(results.wald_test(last).pvalue),
        "f_test": lambda: float(results.f_test(last).pvalue),
        "wald_test_terms": lambda: results.wald_test_terms().table,
    }
    if names:
        group = next(iter(results.random_effects), None)
        ends = results.curve(names[-1]).index[[3, 60]]
        found |= {
            "curve": lambda: results.curve(names[0]),
            "ratio": lambda: results.curve(names[-1], ends, ratio=True),
            "difference": lambda: results.difference(names[-1], names[-1]),
            "derivative": lambda: results.derivative(names[0]),
            "contrast": lambda: results.contrast(names[-1], *ends),
            "average_effect": lambda: results.average_effect(names[0]),
            "significant_ranges": lambda: results.significant_ranges(names[0])["sign"],
            "level_curves": lambda: results.level_curves(names[0], group=group),
            "plot_level_curves": lambda: results.plot_level_curves(names[0], group=group),
            "plot_curve": lambda: results.plot_curve(names[0], residuals=True),
            "plot_difference": lambda: results.plot_difference(names[-1], names[-1]),
            "sample_curves": lambda: results.sample_curves(names[0], 3),
        }
    return found


def answer(call):
    """Return the result, or None after a refusal that names its cause."""
    try:
        return call()
    except (ValueError, AttributeError) as error:
        if not any(re.search(cause, str(error)) for cause in REFUSALS):
            raise
        return None


def numbers(value):
    if isinstance(value, dict):
        return np.concatenate([[], *map(numbers, value.values())])
    if isinstance(value, pd.Series | pd.DataFrame):
        return pd.DataFrame(value).select_dtypes("number").to_numpy(float).ravel()
    return np.array([value] if isinstance(value, float | int) else [], float)


def may_be_nan(choice, results):
    # Where no single strength was chosen, and where a variance is zero.
    allowed = {"criterion", "random_correlations"}
    if results.family == "cox":
        allowed.add("pearson_chi2")
    family = str(choice["family"][1])
    if family.startswith(("quasi", "Quantile")) or "sampling_weights" in choice["weights"]:
        allowed.update(UNDEFINED["likelihood"])
    if choice["fitting"][0] == "fit_regularized":
        allowed.update(UNDEFINED["tests"])
    if re.search("(constrained to|held at) zero", summary_text(results)):
        allowed.update(
            ["bse", "conf_int", "to_frame", *UNDEFINED["tests"], *UNDEFINED["constraints"]]
        )
    return allowed


@pytest.fixture
def rows(data):
    dates = pd.Timestamp("2020", tz="Asia/Tokyo") + pd.to_timedelta(data["u"] * 99, "D")
    return data.assign(date=dates, most=data["v"] < 0.95, year=data.index % 20)[:400]


@pytest.mark.parametrize(
    "seed", [*range(30), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(30, 120))]
)
def test_every_call_answers_or_refuses(rows, seed, tmp_path):
    choice = choose(seed)
    with warnings.catch_warnings(action="ignore", category=varcoef.VarcoefWarning):
        results = answer(lambda: fit_choice(choice, rows))
    if results is None:
        return
    allowed = may_be_nan(choice, results)
    for name, call in calls(results, rows, tmp_path / "model").items():
        found = numbers(answer(call))
        assert np.isfinite(found[~np.isnan(found)] if name in allowed else found).all(), name
    loaded = varcoef.load(tmp_path / "model")
    assert str(loaded.summary()) == str(results.summary())
    frames = (each.get_prediction(rows[:9]).summary_frame() for each in (loaded, results))
    assert_allclose(*frames, rtol=1e-12)


def test_the_walk_calls_every_public_member(rows, tmp_path):
    results = GLMVaryingCoef.from_formula("y ~ vc(z, u)", rows).fit()
    public = {name for name in dir(results) if not name.startswith("_")}
    assert public - set(calls(results, rows, tmp_path)) == {"remove_data"}
