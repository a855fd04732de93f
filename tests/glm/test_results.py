"""The tools for reading a fit."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.iolib.summary import Summary

import varcoef
from tests.fitting import fit


def test_the_truth_is_found(data):
    results = fit("binary ~ vc(z + x, u) + vc(v, u)", data, "binomial")
    table, curve = results.curve_table(), results.curve("z")
    assert (table["p_zero"] < 0.01).tolist() == [True, True, False]
    assert (table["p_constant"] < 0.01).tolist() == [True, False, False]
    assert (curve["band_lower"] < np.sin(6 * curve.index)).all()
    assert (curve["band_upper"] > np.sin(6 * curve.index)).all()
    assert table.loc["vc(x, u)", "edf"] < 2


def test_the_basis_grows_unless_its_size_is_given(data):
    truth = np.sin(70 * data["u"]) * data["z"]
    frame = data.assign(y=truth + 0.2 * data["x"])
    assert np.std(fit("y ~ vc(z, u)", frame).fittedvalues - truth) < 0.07
    assert len(fit("y ~ vc(z, u, k=12)", frame).params) == 13


def test_shared_and_partly_given_strengths(data):
    assert fit("y ~ vc(z + x, u)", data, shared=True).lam.nunique() == 1
    results = fit("y ~ vc(z + x, u)", data, lam={"z": 5.0})
    assert results.lam["vc(z, u)"] == 5
    assert_allclose(
        fit("y ~ vc(z + x, u)", data, lam=results.lam).params, results.params, atol=1e-8
    )


def test_the_scan_finds_the_lower_valley():
    # A strong slow wave and a faint fast one give REML a valley for each.
    for seed in range(8):
        rng = np.random.default_rng(seed)
        u = rng.random(400)
        y = 3 * u**2 + 0.38 * np.sin(50 * u) + rng.normal(size=400)
        results = fit("y ~ vc(1, u, k=40)", {"y": y, "u": u}, penalty="curvature")
        assert results.criterion < results._analysis.traces["vc(1, u)"].criterion.min() + 0.2


@pytest.mark.parametrize("axis", ["linear", "log", "rank"])
def test_derivative_is_in_the_modifiers_units(data, axis):
    results = fit(f"y ~ vc(z, t, axis={axis!r})", data.assign(t=np.exp(3 * data["u"])))
    at = np.array([2.0, 7.0, 15.0])
    rise = results.curve("z", at + 1e-6)["coef"].to_numpy() - results.curve("z", at)["coef"]
    assert_allclose(results.derivative("z", at)["coef"], rise / 1e-6, rtol=1e-4)
    assert results.derivative("z", [99])["coef"].item() == 0


def test_significant_ranges(data):
    results = fit("y ~ x + vc(z, u)", data)
    ranges = results.significant_ranges("z")
    assert ranges["sign"].tolist() == [1, -1]
    assert ranges["end"][0] < np.pi / 6 < ranges["start"][1]
    assert results.curve("z", [ranges["end"][0]])["band_lower"].item() == pytest.approx(0, abs=0.01)


def test_ratios(data):
    results = fit("count ~ vc(z, u)", data, "poisson")
    expected = np.exp(results.curve("z")).drop(columns="se")
    assert_allclose(results.curve("z", ratio=True).drop(columns="se"), expected)
    with pytest.raises(ValueError, match="needs a log"):
        fit("y ~ vc(z, u)", data).curve("z", ratio=True)


def test_levels_are_compared(data):
    frame = data.assign(y=data["y"] + (data["g"] == "c") * data["z"] * data["u"] * 2)
    results = fit("y ~ vc(z:g + x:g, u)", frame)
    assert (results.p_equal < 0.01).to_dict() == {"vc(z:g, u)": True, "vc(x:g, u)": False}
    gap = results.difference("z:g[c]", "z:g[a]")
    first, second = results.curve("z:g[c]"), results.curve("z:g[a]")
    assert_allclose(gap["coef"], first["coef"] - second["coef"])
    assert_allclose(gap["se"], np.hypot(first["se"], second["se"]), rtol=0.05)
    assert ((gap["band_lower"] < 2 * gap.index) & (2 * gap.index < gap["band_upper"])).all()


def test_a_surface(data):
    truth = np.sin(4 * data["u"]) * data["v"]
    results = fit("y ~ vc(z, u, v)", data.assign(y=truth * data["z"] + 0.1 * data["x"]))
    table = results.curve("z", data[["v", "u"]])
    assert table.index.names == ["u", "v"]
    assert np.std(table["coef"].to_numpy() - truth) < 0.03
    assert table.equals(results.curve("z", data[["u", "v"]].to_numpy()))


def test_a_new_level_gets_the_population_prediction(data):
    effects = np.random.default_rng(1).normal(size=40)
    results = fit(
        "y ~ x + re(h) + re(g)", data.assign(y=data["x"] + effects[data["h"]] + data["z"] / 5)
    )
    assert np.corrcoef(results.random_effects["h"]["re(h)"], effects)[0, 1] > 0.99
    new = results.get_prediction({"x": 0, "h": [999], "g": "new"})
    assert new.predicted_mean.item() == pytest.approx(results.params["Intercept"])
    expected = results.bse["Intercept"] ** 2 + results.variance_components.sum()
    assert new.se_mean.item() ** 2 == pytest.approx(expected)


def test_ten_thousand_levels():
    rng = np.random.default_rng(0)
    g, u, z = rng.integers(0, 10_000, 60_000), rng.random(60_000), rng.normal(size=60_000)
    own = rng.normal(size=(2, 10_000))[:, g]
    y = own[0] + (np.sin(6 * u) + 0.5 * own[1]) * z + rng.normal(size=60_000)
    results = fit("y ~ vc(z, u) + re(g) + re(g, z)", {"y": y, "g": g, "u": u, "z": z})
    assert_allclose([*results.variance_components, results.scale], [1, 0.25, 1], rtol=0.06)


def test_shrink_pulls_toward_its_target(data):
    frame = data.assign(y=0.5 * (data["z"] + data["v"]) + data["x"])
    free, shrunk = fit("y ~ z + v", frame), fit("y ~ shrink(z + v, to=0.5)", frame)
    assert (abs(shrunk.params[1:] - 0.5) < abs(free.params[1:] - 0.5)).all()
    held = fit(
        "y ~ shrink(z + x, shape='positive')", data.assign(y=data["z"] - data["x"] + data["v"])
    )
    assert held.params["x"] == pytest.approx(0, abs=1e-9)


def test_positive_curves_add_to_a_positive_coefficient(data):
    results = fit("y ~ vc(z, u, shape='positive') + vc(z, v, shape='positive')", data)
    assert results.coefficients(data)["z"].min() > -1e-9


@pytest.mark.parametrize(
    ("response", "family", "low"),
    [
        ("y", "gaussian", 0.87),
        ("positive", "gamma", 0.87),
        ("count", "poisson", 0.9),
        ("count", "tweedie", 0.87),
        ("positive", "inverse_gaussian", 0.85),
    ],
)
def test_prediction_intervals_cover(data, response, family, low):
    frame = fit(f"{response} ~ x + vc(z, u)", data, family).get_prediction().summary_frame(0.1)
    inside = data[response].between(frame["obs_ci_lower"], frame["obs_ci_upper"])
    assert low < inside.mean() < (0.99 if response == "count" else 0.94)


def test_multinomial_results(data):
    results = fit("label ~ x + vc(z, u)", data, "multinomial")
    assert results.curve_names == ["vc(z, u)[q]", "vc(z, u)[r]"]
    frame = results.get_prediction(data).summary_frame()
    assert_allclose(frame["mean"], results.predict(data))
    assert_allclose(results.resid_response.sum(axis=1), 0, atol=1e-12)
    two = data.assign(label=data["binary"])
    expected = fit("label ~ x + vc(z, u)", two, "binomial").get_prediction(two).summary_frame()
    found = fit("label ~ x + vc(z, u)", two, "multinomial").get_prediction(two).summary_frame()
    assert_allclose(found.xs(1, axis=1, level=1), expected.iloc[:, :4], atol=1e-3)


def test_compare(data):
    fits = [fit(f, data) for f in ("y ~ x + z", "y ~ x + vc(z, u)", "y ~ vc(x + z + v, u)")]
    table = varcoef.compare(*fits, names=["flat", "true", "rich"])
    assert table["delta"].idxmin() == "true"
    correction = table["aic_corrected"] - table["aic"]
    assert correction["flat"] == pytest.approx(0, abs=1e-9)
    assert 0 < correction["true"] < correction["rich"]
    with pytest.raises(ValueError, match="same response and rows"):
        varcoef.compare(fits[0], fit("y ~ x", data[1:]))


def test_names_stay_text_in_the_summary(data):
    level = r"<script>&$\input{x}%_"
    summary = fit("y ~ g + vc(z:g, u)", data.replace({"g": {"b": level}})).summary()
    assert isinstance(summary, Summary)
    assert f"z:g[{level}]" in summary.as_text()
    assert "<script>" not in summary.as_html() + summary.tables[-2]._repr_html_()
    assert "&lt;script&gt;&amp;" in summary._repr_html_()
    escaped = r"\textless{}script\textgreater{}\&\$\textbackslash{}input\{x\}\%\_"
    assert escaped in summary.as_latex()
    assert r"\input" not in summary._repr_latex_()


def test_the_summary_shows_the_results(data):
    results = fit("y ~ x + vc(z, u)", data)
    text = str(results.summary())
    assert re.search(rf"^x +{results.params['x']:.4f} +{results.bse['x']:.4f}", text, re.M)
    assert re.search(rf"^vc\(z, u\) +{results.edf.item():.2f}", text, re.M)
    assert max(map(len, text.splitlines())) == 78


def test_removing_the_rows_loses_only_what_is_per_row(data):
    results = fit("count ~ vc(z, u)", data, "poisson")
    results.remove_data()
    expected = fit("count ~ vc(z, u)", data, "poisson")
    assert str(results.summary()) == str(expected.summary())
    assert results.check() == expected.check()
    pd.testing.assert_series_equal(results.predict(data), expected.fittedvalues)
    for use in results.predict, results.plot_diagnostics, lambda: results.resid_pearson:
        with pytest.raises(ValueError, match="no training rows"):
            use()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "aic"}, "method must be one of"),
        ({"lam": -1}, "lam must be zero or more"),
        ({"lam": {"q": 1}}, "lam names 'q'"),
        ({"cv": 1}, "cv must be a whole number"),
        ({"method": "cv", "cv": [([0], [9999])]}, "positions among the 800 rows"),
        ({"cov_type": "HAC"}, "maxlags"),
        ({"cov_type": "cluster"}, "needs clusters"),
        ({"groups": np.zeros(800)}, "at least 2 clusters"),
        ({"exposure": "w"}, "needs a log link"),
        ({"var_weights": "x"}, "var_weights must be zero or more"),
        ({"offset": [1, 2]}, "2 values for 800 rows"),
        ({"missing": "none"}, "missing must be"),
    ],
)
def test_bad_options(data, options, message):
    with pytest.raises(ValueError, match=message):
        fit("y ~ vc(z, u)", data, **options)


def test_progress_is_silent_unless_asked_or_slow(data, capsys):
    fit("binary ~ vc(z, u)", data, "binomial")
    assert capsys.readouterr().err == ""
    fit("binary ~ vc(z, u)", data, "binomial", progress=True)
    assert "Fitting" in capsys.readouterr().err
