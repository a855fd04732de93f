"""Small inputs that break similar packages, each with its right answer."""

import datetime
import pickle
import subprocess
import sys
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from tests.fitting import fit, summary_text
from varcoef import (
    ConvergenceWarning,
    GLMVaryingCoef,
    ModelTooLargeError,
    SeparationWarning,
    VarcoefWarning,
)

X = np.arange(1.0, 7)
HITS = np.array([0, 0, 1, 0, 1, 1])


@pytest.mark.parametrize(("levels", "success"), [([False, True], "True"), (["no", "yes"], "'yes'")])
def test_the_second_level_is_success(levels, success):
    results = fit("y ~ x", {"x": X, "y": np.array(levels)[HITS]}, "binomial")
    assert results.params["x"] == pytest.approx(1.21403, abs=1e-5)
    assert f"Success is y = {success}" in summary_text(results)


@pytest.mark.parametrize(
    ("family", "y", "message"),
    [
        ("binomial", HITS + 1, "between 0 and 1, but y holds 2"),
        ("binomial", 2 * HITS - 1, "between 0 and 1, but y holds -1"),
        ("binomial", [*"abcabc"], "two levels, but y has 3"),
        ("binomial", np.ones((6, 3)), "y has 3 columns"),
        ("poisson", HITS - 1, "zero or more, but y holds -1"),
        ("gamma", HITS, "above zero, but y holds 0"),
        ("gaussian", [*"ababab"], "y holds categories"),
    ],
)
def test_an_impossible_response_is_refused(family, y, message):
    with pytest.raises(ValueError, match=message):
        fit("y ~ x", {"x": X, "y": y}, family)


def test_a_family_object_remembers_nothing():
    family = sm.families.Binomial()
    before = dict(vars(family))
    fit("s + f ~ 1", {"s": [3, 5, 2, 6], "f": [7, 5, 8, 4]}, family)
    results = fit("y ~ 1", {"y": [0, 1, 1, 1]}, family)
    assert_allclose([results.llf, results.deviance], [-2.24934, 4.49868], atol=1e-5)
    assert vars(family) == before


def test_small_frequency_weights_are_refused():
    with pytest.raises(ValueError, match="var_weights"):
        fit("y ~ x", {"x": X, "y": HITS}, freq_weights=np.full(6, 0.1))


def test_rows_without_weight_are_dropped(data):
    results = fit("count + binary ~ x", data, "binomial")
    used = data[data["count"] + data["binary"] > 0]
    assert results.fittedvalues.index.equals(used.index)
    assert f"{len(data) - len(used)} rows with no weight dropped" in summary_text(results)


def test_weights_align_by_index(data):
    expected = fit("y ~ x", data, var_weights="w").params
    assert fit("y ~ x", data, var_weights=data["w"][::-1]).params.equals(expected)
    with pytest.raises(ValueError, match="index does not match"):
        fit("y ~ x", data, var_weights=data["w"][1:])


def test_an_offset_array_must_be_given_again(data):
    results = fit("count ~ x", data, "poisson", exposure=data["w"].to_numpy())
    with pytest.raises(ValueError, match="give it again"):
        results.predict(data)
    assert_allclose(results.predict(data, exposure=data["w"]), results.fittedvalues)


def test_transforms_learn_from_complete_rows():
    results = fit("y ~ 0 + center(x)", {"x": [1, 2, np.nan, 6, 99], "y": [-2, -1, 0, 3, None]})
    assert_allclose(results.fittedvalues, [-2, -1, 3])
    assert "2 rows with missing values dropped" in summary_text(results)


@pytest.mark.parametrize("term", ["standardize(x)", "bs(x, df=4)", "cr(x, df=3) - 1"])
def test_one_missing_value_costs_one_row(data, term):
    holed = data.assign(x=data["x"].mask(data.index == 2))
    assert fit(f"y ~ {term}", holed).params.equals(fit(f"y ~ {term}", holed.dropna()).params)
    with pytest.raises(ValueError, match="'x' is missing in 1 rows"):
        fit(f"y ~ {term}", holed, missing="raise")


@pytest.mark.parametrize("kind", [float, Decimal])
def test_numbers_stored_as_objects_stay_numbers(kind):
    x = pd.Series([kind("1.5"), None, kind("2.5"), kind("3.5")], dtype=object)
    results = fit("y ~ x", pd.DataFrame({"x": x, "y": [3, 0, 5, 7]}))
    assert results.params.to_dict() == pytest.approx({"Intercept": 0, "x": 2}, abs=1e-9)


def test_a_date_is_never_a_dummy_per_day():
    days = [datetime.date(2020, 1, day) for day in range(1, 7)]
    with pytest.raises(ValueError, match="x holds dates"):
        fit("y ~ x", {"x": days, "y": HITS})


@pytest.mark.parametrize("name", ["C", "Q", "I", "np", "vc", "center"])
def test_a_name_hides_no_function(data, name):
    formula = "y ~ C(g) + I(x**2) + np.abs(Q('x')) + center(v) + vc(z, u)"
    expected = fit(formula, data).params
    assert fit(formula, data.assign(**{name: 1.0})).params.equals(expected)
    assert (
        GLMVaryingCoef.from_formula(formula, data, eval_env={name: 1.0})
        .fit()
        .params.equals(expected)
    )


def test_a_column_called_c_can_be_used_beside_the_function(data):
    expected = fit("y ~ C(g) + vc(z, u)", data).fittedvalues
    assert_allclose(fit("y ~ C(g) + vc(C, u)", data.assign(C=data["z"])).fittedvalues, expected)


@pytest.mark.parametrize("name", ["a b", "class", "lambda", "a.b", "µg"])
def test_awkward_names(data, name):
    renamed, expected = data.rename(columns={"z": name}), fit("y ~ vc(z, u)", data).curve("z")
    for formula in (f"y ~ {name}", f"y ~ vc({name}, u)", f"y ~ vc(x, {name})"):
        if name == "µg":  # Python would turn the micro sign into a Greek letter; we do not
            assert fit(formula, renamed).converged
            continue
        with pytest.raises(ValueError, match=f'Q\\("{name}"\\)'):
            fit(formula, renamed)
    results = fit(f'y ~ vc(Q("{name}"), u)', renamed)
    assert results.curve(name).equals(expected)
    assert results.curve(f'vc(Q("{name}"), u)').equals(expected)
    from_arrays = GLMVaryingCoef(data["y"], renamed[[name]], data["u"]).fit()
    assert from_arrays.curve(name).equals(expected)
    assert name in from_arrays.plot().axes[0].get_title()


def test_a_column_called_intercept_is_refused(data):
    with pytest.raises(ValueError, match="Intercept"):
        fit("y ~ Intercept", data.assign(Intercept=data["x"]))


def test_levels_at_prediction(data):
    results = fit("y ~ g", data)
    with pytest.raises(ValueError, match="g has the level 'z'"):
        results.predict({"g": ["z"]})
    expected = data.loc[data["g"] == "b", "y"].mean()
    assert_allclose(results.predict({"g": pd.Categorical(["b"])}), expected)


def test_predictions_keep_their_rows():
    results = fit("y ~ x", {"x": [1, 2, 3, 4], "y": [2, 4.1, 5.9, 8]})
    new = pd.DataFrame({"x": [1, np.nan, 3]}, index=[0, 0, 1])
    for found in results.predict(new), results.get_prediction(new).summary_frame()["mean"]:
        pd.testing.assert_series_equal(
            found, pd.Series([2.03, np.nan, 5.99], new.index), check_names=False
        )
    assert results.predict(new[:0]).empty
    assert results.get_prediction(new[1:2]).summary_frame().isna().all(axis=None)


def test_a_column_is_never_taken_from_the_caller_at_prediction(data):
    x = data["x"].to_numpy()  # noqa: F841
    with pytest.raises(ValueError, match="no column 'x'"):
        fit("y ~ x + z", data).predict(data[["z"]])


def test_summaries_of_a_column_are_learned_once(data):
    results = fit("y ~ I((x - x.mean()) / np.std(x))", data)
    assert_allclose(results.predict(data[:1]), results.fittedvalues[:1])
    with pytest.raises(ValueError, match="depends on other rows"):
        fit("y ~ I(x.rank())", data).predict(data[:5])


def test_a_pickle_holds_no_rows(data, tmp_path):
    saved = []
    for rows in data, pd.concat([data] * 20):
        results = fit(
            "y ~ center(x) + vc(z, u, k=10)", rows.assign(note="MARKER"), cov_type="nonrobust"
        )
        results.remove_data()
        saved.append(pickle.dumps(results))
    assert b"MARKER" not in saved[1]
    assert data["x"].iloc[3].tobytes() not in saved[1]
    assert len(saved[1]) == pytest.approx(len(saved[0]), rel=0.1)
    results.save(tmp_path / "saved")
    (tmp_path / "pickled").write_bytes(saved[1])
    new = {"x": [0.5, 2], "z": [1, -1], "u": [0.1, 0.9]}
    script = (
        "import pickle, varcoef\n"
        "for r in pickle.load(open('pickled', 'rb')), varcoef.load('saved'):\n"
        f"    print(r.predict({new}).tolist(), r.curve('z').values.tolist(), r.summary())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    expected = results.predict(new).tolist(), results.curve("z").values.tolist(), results.summary()
    assert printed == 2 * (" ".join(map(str, expected)) + "\n")


@pytest.mark.parametrize(
    "term", ["bs(u, df=4)", "vc(1, u)", "vc(1, u, axis='log')", "vc(1, u, axis='rank')"]
)
def test_beyond_the_range(term):
    results = fit(f"y ~ {term}", {"u": X, "y": X**2 + HITS})
    inside, end = results.predict({"u": [6 - 1e-6, 6]})
    assert_allclose(results.predict({"u": [6.0001, 100, np.nan]}), [end, end, np.nan])
    tangent = end + 94 * (end - inside) / 1e-6
    assert_allclose(results.predict({"u": [100]}, extrapolate="linear"), tangent, rtol=1e-4)
    with pytest.raises(ValueError, match=r"\[1, 6\].*first: 100"):
        results.predict({"u": [100, np.nan]}, extrapolate="raise")


def test_new_data_comes_as_the_fit_did(data):
    results = fit("y ~ x + vc(z, u)", data)
    assert_allclose(results.predict(data[["u", "z", "x"]]), results.fittedvalues)
    assert_allclose(results.predict(data[7:8]), results.fittedvalues[7:8])
    assert_allclose(results.predict(dict(data.loc[7])), results.fittedvalues[7])


@pytest.mark.parametrize("u", [[0, 1, 2] * 40, [0, 1] * 60, [*range(20), *[20] * 80, *[-500] * 20]])
@pytest.mark.parametrize("penalty", ["auto", "curvature"])
def test_tied_modifiers(u, penalty):
    rng, u = np.random.default_rng(0), np.array(u)
    z, truth = rng.normal(size=len(u)), np.cos(u.clip(0) / u.max() * 3)
    results = fit(
        "y ~ vc(z, u)",
        {"y": truth * z + rng.normal(0, 0.01, len(u)), "z": z, "u": u},
        penalty=penalty,
    )
    assert_allclose(results.fittedvalues, truth * z, atol=0.06)
    assert len(results.params) <= 1 + len(set(u))


def test_a_constant_modifier(data):
    with pytest.warns(VarcoefWarning, match="u has a single value"):
        results = fit("y ~ vc(z, u)", data.assign(u=3))
    assert_allclose(results.curve("z")["coef"], fit("y ~ z", data).params["z"])
    assert np.isnan(results.curve_table()["p_constant"].item())


def test_a_skewed_modifier():
    rng = np.random.default_rng(0)
    u, z = rng.zipf(2, 5000), rng.normal(size=5000)
    frame = {"y": np.sin(np.log(u)) * z + rng.normal(size=5000), "z": z, "u": u}
    results = fit("y ~ vc(z, u)", frame)
    assert np.std(results.curve("z", u)["coef"] - np.sin(np.log(u))) < 0.1
    assert "smoothed on the rank axis" in summary_text(results)


@pytest.mark.parametrize("formula", ["y ~ vc(C(g), u)", "y ~ vc(g, u) + C(g)", "y ~ 0 + vc(g, u)"])
def test_levels_keep_their_means(data, formula):
    means = data["g"].map({"a": 0, "b": 5, "c": 1})
    results = fit(formula, data.assign(y=means + 0.01 * data["z"]))
    assert_allclose(results.fittedvalues, means, atol=0.01)
    assert_allclose(results.curve_table()["mean"], [0, 5, 1], atol=0.01)
    assert "whole curve per level" in summary_text(results)


@pytest.mark.parametrize("penalty", ["auto", "curvature"])
@pytest.mark.parametrize("extra", ["z", "z:u", "z * u - u", "I(2 * z)", "I(z * u)"])
def test_a_curve_is_the_whole_coefficient(data, extra, penalty):
    results = fit(f"y ~ {extra} + vc(z, u, k=6)", data, penalty=penalty)
    assert_allclose(
        results.curve("z"), fit("y ~ vc(z, u, k=6)", data, penalty=penalty).curve("z"), atol=1e-5
    )
    assert "overlap a curve" in summary_text(results)


@pytest.mark.parametrize("penalty", ["auto", "curvature"])
@pytest.mark.parametrize(
    "terms",
    [
        ["vc(z, u, k=6)", "vc(z, v, k=6)"],
        ["vc(1, u, k=6)", "vc(u, u, k=6)"],
        ["vc(1, u, k=6)", "vc(v, u, k=6)", "vc(I(1 - v), u, k=6)"],
    ],
)
def test_overlapping_curves(data, terms, penalty):
    first, second = (
        fit(f"y ~ {' + '.join(t)}", data, penalty=penalty) for t in (terms, terms[::-1])
    )
    assert_allclose(first.fittedvalues, second.fittedvalues, atol=1e-4)
    assert "overlap" in summary_text(first)
    assert np.isfinite(first.curve(first.curve_names[-1])).all(axis=None)


def test_each_of_two_curves_averages_over_the_other(data):
    results = fit("y ~ vc(z, u) + vc(z, v)", data)
    total = results.coefficients(data.assign(u=0.3))["z"]
    assert_allclose(results.curve("vc(z, u)", [0.3])["coef"], total.mean(), atol=1e-6)
    with pytest.raises(ValueError, match="could be any of"):
        results.curve("z")


def test_a_cycle_closes_at_its_period():
    hour = np.tile(np.arange(24), 10)
    y = np.sin(hour / 24 * 2 * np.pi) + np.random.default_rng(0).normal(0, 0.01, 240)
    curve = fit("y ~ vc(1, hour, period=24)", {"y": y, "hour": hour}).curve("1", [0, 24, 23, -1])
    assert_allclose(curve["coef"], [0, 0, -0.2588, -0.2588], atol=0.01)
    assert curve["coef"].iloc[0] == pytest.approx(curve["coef"].iloc[1], abs=1e-12)


@pytest.mark.parametrize("penalty", ["auto", "curvature"])
@pytest.mark.parametrize(("terms", "named"), [("x + z", "x"), ("z + vc(x, u)", r"vc\(x, u\)")])
def test_separation(data, terms, named, penalty):
    with pytest.warns(SeparationWarning, match=f"perfectly by {named}. A weak"):
        results = fit(f"y ~ {terms}", data.assign(y=data["x"] > 0), "binomial", penalty=penalty)
    assert results.converged
    assert 3 < results.params["x"] < 30
    assert results.predict({"x": [800, -800], "z": 0, "u": 0.5}).tolist() == [1, 0]


@pytest.mark.parametrize("family", ["binomial", "poisson", "multinomial"])
@pytest.mark.parametrize("level", ["a", "c"])
def test_a_level_without_events(data, family, level):
    frame = data.assign(y=data["binary"] * (data["g"] != level))
    with pytest.warns(SeparationWarning, match="perfectly by g"):
        results = fit("y ~ g + vc(z, u)", frame, family)
    assert results.converged
    assert results.params.abs().max() < 15


@pytest.mark.parametrize("penalty", ["auto", "curvature"])
def test_separation_in_part_of_the_range(data, penalty):
    frame = data.assign(y=np.where(data["u"] > 0.6, data["z"] > 0, data["binary"]))
    with pytest.warns(SeparationWarning, match=r"vc\(z, u\)"):
        results = fit("y ~ vc(z, u)", frame, "binomial", penalty=penalty)
    assert results.converged
    assert results.curve("z")["coef"].abs().max() < 25


def test_large_counts():
    assert fit("y ~ 1", {"y": [1e9, 3e9]}, "poisson").params.item() == pytest.approx(21.41641)


@pytest.mark.parametrize("noise", [0, 1e-9])
@pytest.mark.parametrize("method", ["reml", "gcv", "cv"])
def test_a_perfect_fit(data, method, noise):
    y = 2 + (1 + data["u"]) * data["z"] + noise * data["x"]
    assert_allclose(fit("y ~ vc(z, u)", data.assign(y=y), method=method).fittedvalues, y, atol=1e-6)


def test_converged_is_true_to_its_name(data):
    with pytest.warns(ConvergenceWarning):
        results = fit("binary ~ vc(z, u)", data, "binomial", maxiter=2)
    assert not results.converged
    assert "NO, at iteration 2" in summary_text(results)


@pytest.mark.parametrize("formula", ["y ~ z + vc(z, u)", "y ~ vc(C(g), u)"])
def test_bands_nest_and_repeat(data, formula):
    results = fit(formula, data)
    for name in results.curve_names:
        table = results.curve(name)
        ordered = table[["band_lower", "ci_lower", "coef", "ci_upper", "band_upper"]]
        assert (np.diff(ordered) > 0).all()
        assert table.equals(results.curve(name))


def test_memory_stays_near_that_of_the_columns():
    rng, names = np.random.default_rng(0), [f"z{i}" for i in range(10)]
    frame = pd.DataFrame(rng.random((400_000, 12)), columns=["y", "u", *names]).round({"y": 0})
    tracemalloc.start()
    fit(f"y ~ vc({' + '.join(names)}, u)", frame, "binomial")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.5 * frame.to_numpy().nbytes


@pytest.mark.parametrize(
    "terms", ["C(id)", "vc(C(id), u)", "vc(C(h):C(h + 1):g, u)", "vc(C(h), u, k=900)"]
)
def test_a_model_too_large_is_refused(data, terms):
    frame = pd.concat([data] * 10).assign(id=np.arange(8000))
    with pytest.raises(ModelTooLargeError, match="the limit is 6,000"):
        fit(f"y ~ {terms}", frame)


def test_smoothing_does_not_cycle_with_the_weights():
    for seed in range(25):
        rng = np.random.default_rng(seed)
        u, z = rng.lognormal(size=150), rng.normal(size=150)
        y = rng.gamma(1, np.exp(np.sin(3 * u) * z))
        assert fit("y ~ vc(1 + z, u)", {"y": y, "u": u, "z": z}, "gamma").converged


def test_patsys_splines_with_ties_at_the_boundary():
    u = np.r_[np.arange(20.0), [20] * 80]
    assert_allclose(fit("y ~ bs(u, df=10)", {"y": u**2, "u": u}).fittedvalues, u**2, atol=1e-7)


def test_results_pickle_with_their_rows(data):
    results = fit("y ~ C(g, Treatment('b')) + bs(v, df=4) + vc(z, u)", data)
    copy = pickle.loads(pickle.dumps(results))
    assert copy.fittedvalues.equals(results.fittedvalues)
    assert str(copy.summary()) == str(results.summary())


def test_a_power_that_rounding_hides_is_refused_and_one_that_must_overlap_is_not(data):
    cubic = "y ~ {0} + I({0}**2) + I({0}**3)"
    data["year"] = 2015 + data["h"] % 6
    for formula in cubic, "y ~ I({0}**3) + I({0}**2) + {0}":
        with pytest.raises(ValueError, match=r"year lies so far from zero.*center\(year\)"):
            fit(formula.format("year"), data)
    highest = fit(cubic.format("center(year)"), data).params.iloc[-1]
    assert highest == pytest.approx(np.polyfit(data["year"] - 2015, data["y"], 3)[0])
    three_years = fit(cubic.format("year"), data.query("year < 2018"))
    assert any("constrained to zero" in note for note in three_years.notes)
