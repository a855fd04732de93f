"""Random effects beside curves: dense algebra, large crossed factors, bounds, and reports."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, optimize, stats
from scipy.special import expit, logsumexp

import varcoef
from tests.fitting import copied_rows, fit, summary_text
from varcoef._engine.solve import level_system
from varcoef._engine.solve.sparse_core import SparseCore


@pytest.fixture
def panel(data):
    rng, h = np.random.default_rng(1), data["h"]
    own = rng.normal(size=(4, 40))[:, h]
    bend = own[2] * np.sin(2 * np.pi * data["u"])
    data = data.assign(item=data.index % 13, school=h // 4)
    others = rng.normal(size=13)[data["item"]] + rng.normal(size=10)[data["school"]]
    shift = own[0] + 0.5 * (own[0] + own[1]) * data["x"] + others
    return data.assign(
        y=data["y"] + shift,
        bent=data["y"] + own[0] + bend,
        bend=own[0] + bend,
        binary=1 * (rng.random(800) < expit(data["eta"] + shift / 2)),
    )


def indicators(codes, z=1.0):
    return pd.get_dummies(codes).to_numpy(float) * np.reshape(np.asarray(z), (-1, 1))


def test_effects_errors_and_predictions_equal_the_mixed_model_equations(panel):
    results = fit("y ~ x + re(h, 1 + x) + re(item) + re(school)", panel)
    sd = np.sqrt(results.variance_components.to_numpy())
    of_h = results.random_correlations["h"].to_numpy() * np.outer(sd[:2], sd[:2])
    prior = linalg.block_diag(
        np.kron(of_h, np.eye(40)), sd[2] ** 2 * np.eye(13), sd[3] ** 2 * np.eye(10)
    )
    parts = [indicators(panel["h"]), indicators(panel["h"], panel["x"])]
    parts += [indicators(panel["item"]), indicators(panel["school"])]
    design = np.column_stack([np.ones(800), panel["x"], *parts])
    precision = linalg.block_diag(np.zeros((2, 2)), np.linalg.inv(prior))
    covariance = np.linalg.inv(design.T @ design / results.scale + precision)
    coef = covariance @ design.T @ panel["y"] / results.scale

    def flat(tables):
        return np.concatenate([table.to_numpy().T.ravel() for table in tables.values()])

    assert_allclose(np.r_[results.params, flat(results.random_effects)], coef, atol=1e-8)
    errors = np.r_[results.bse, flat(results.random_effects_se)]
    assert_allclose(errors, np.sqrt(covariance.diagonal()), rtol=1e-7)
    expected = np.sqrt(np.vecdot(design @ covariance, design))
    assert_allclose(results.get_prediction(panel).se_mean, expected, rtol=1e-7)

    # A new subject of a known school has the prior's effects.
    new, row = panel[:1].assign(h=99), design[0] * np.r_[1, 1, np.zeros(80), np.ones(23)]
    variance = row @ covariance @ row + row[:2] @ of_h @ row[:2]
    assert results.get_prediction(new).se_mean.item() ** 2 == pytest.approx(variance)


@pytest.mark.parametrize("roles", [{}, {"time": "v"}])
def test_prediction_without_the_effects_needs_none_of_their_columns(panel, roles):
    results = fit("y ~ z + re(h, 1 + x) + re(item)", panel, **roles)
    expected, options = results.params @ [1, panel["z"][0]], {"random_effects": False, "time": None}
    assert results.predict(panel[["z"]][:1], **options).item() == pytest.approx(expected)
    assert results.predict(**options)[0] == pytest.approx(expected)
    at_zero = results.get_prediction({"z": [0.0]}, **options)
    assert at_zero.se_mean.item() == pytest.approx(results.bse["Intercept"])


def test_beside_time_a_slope_does_not_depend_on_its_origin_either(panel):
    frames = panel, panel.assign(x=panel["x"] + 2010)
    near, far = (fit("y ~ x + re(h, 1 + x)", frame, time="v") for frame in frames)
    assert far.bse["x"] == pytest.approx(near.bse["x"], rel=1e-3)
    assert_allclose(far.predict(), near.predict(), atol=1e-3)


def links(kind, rng):
    a = np.arange(1500).repeat(4)
    b = (
        rng.integers(0, 500, 6000)
        if kind == "random"
        else (a // 3 + rng.integers(0, 2, 6000)) % 500
    )
    x, noise = rng.normal(size=(2, 6000))
    y = x + rng.normal(size=1500)[a] + rng.normal(0, 2, 500)[b] * (1 + x / 3) + noise
    return pd.DataFrame({"y": y + rng.normal(size=500)[b] * x / 2, "x": x, "a": a, "b": b})


@pytest.mark.parametrize("kind", ["random", "chain"])
@pytest.mark.parametrize("terms", ["re(a) + re(b)", "re(a) + re(b, 1 + x)", "fe(a) + fe(b)"])
def test_a_sparse_core_gives_what_a_dense_one_does(kind, terms, monkeypatch):
    frame, factored = links(kind, np.random.default_rng(0)), []
    monkeypatch.setattr(level_system, "MOST_DENSE", 10**6)
    dense = fit(f"y ~ x + {terms}", frame)
    expected = dense.bse, dense.llf
    monkeypatch.setattr(level_system, "MOST_DENSE", 0)
    monkeypatch.setattr(level_system, "MOST_DENSE_ONCE", 0)
    original = SparseCore._factored
    monkeypatch.setattr(SparseCore, "_factored", lambda core: factored.append(1) or original(core))
    found = pickle.loads(pickle.dumps(fit(f"y ~ x + {terms}", frame)))
    if terms.startswith("fe"):
        assert bool(factored) == (kind == "chain")
    # Traces and the determinant come from 16 probes, so they are within a part of their error.
    assert_allclose(found.variance_components, dense.variance_components, rtol=0.015)
    assert_allclose(found.params, dense.params, atol=0.02 * dense.bse.min())
    assert_allclose(found.bse, expected[0], rtol=0.01)
    assert found.llf == pytest.approx(expected[1], abs=3)


def test_the_likelihood_is_the_integral_and_rises_with_a_predictor(panel):
    results = fit("binary ~ x + re(h)", panel, "binomial")
    grid = np.linspace(-8, 8, 801)

    def llf(point):
        eta = (point[0] + point[1] * panel["x"].to_numpy())[:, None] + np.exp(point[2]) * grid
        each = stats.bernoulli.logpmf(panel[["binary"]], expit(eta))
        by_level = indicators(panel["h"]).T @ each + stats.norm.logpdf(grid) + np.log(0.02)
        return logsumexp(by_level, axis=1).sum()

    ours = np.r_[results.params, np.log(results.variance_components) / 2]
    assert results.llf == pytest.approx(llf(ours), abs=1e-4)
    assert np.abs(optimize.approx_fprime(ours, llf, 1e-6)).max() < 0.02
    assert results.aic == pytest.approx(6 - 2 * results.llf)
    for response, family in ("binary", "binomial"), ("y", None):
        rights = "x", "x + v", "x + v + school"
        assert np.all(
            np.diff([fit(f"{response} ~ {r} + re(h)", panel, family).llf for r in rights]) > 0
        )


def test_two_classes_are_the_binomial_model(panel):
    formula = "binary ~ x + re(h, 1 + x) + re(item)"
    classes, binomial = (fit(formula, panel, family) for family in ("multinomial", "binomial"))
    for name in "params", "bse", "variance_components", "llf":
        assert_allclose(getattr(classes, name), getattr(binomial, name), rtol=5e-3, err_msg=name)


@pytest.mark.parametrize("terms", ["re(h)", "re(h, 1 + x) + re(item)", "fe(h) + fe(item)"])
def test_back_end_and_frequencies_change_nothing(panel, terms):
    formula, repeated = (
        f"binary ~ vc(z, u, k=6) + {terms}",
        copied_rows(panel),
    )
    listed = fit(formula, repeated, "binomial")
    counted = fit(formula, dd.from_pandas(panel, npartitions=2), "binomial", freq_weights="w")
    assert_allclose(counted.curve("z"), listed.curve("z"), atol=0.01)
    assert counted.llf == pytest.approx(listed.llf, abs=0.05)


def test_each_level_has_a_curve_around_the_populations(panel, tmp_path):
    fit("bent ~ x + vc(1 + z, u) + re(h, vc(1, u))", panel).save(tmp_path / "model")
    results = varcoef.load(tmp_path / "model")
    assert results.variance_components["re(h, vc(1, u))"] == pytest.approx(panel["bend"].var(), 0.2)
    assert results.scale == pytest.approx(1, abs=0.15)
    curves = results.level_curves("vc(1, u)", [0.25, 0.75])
    rows = {"u": np.repeat([0.25, 0.75], 40), "h": np.tile(np.arange(40), 2), "x": 0, "z": 0}
    assert_allclose(curves.to_numpy().ravel(), results.predict(rows))
    own = results.predict(panel) - results.predict(panel, random_effects=False)
    assert np.corrcoef(own, panel["bend"])[0, 1] > 0.9
    assert len(results.plot_level_curves("vc(1, u)").axes[0].lines) > 40


def test_slopes_in_the_modifier_are_level_curves_too(panel):
    results = fit("y ~ vc(1 + x, u) + re(h, 1 + u + x)", panel)
    rows = {"u": 0.4, "h": np.arange(40)}
    at_zero, at_one = (results.predict(rows | {"x": x}) for x in (0, 1))
    assert_allclose(results.level_curves("vc(1, u)", [0.4]).iloc[0], at_zero)
    assert_allclose(results.level_curves("x", [0.4]).iloc[0], at_one - at_zero)


def test_the_summary_counts_groups_and_gives_correlations(panel):
    results = fit("y ~ x + re(h, 1 + x)", panel)
    (row,) = (line for line in str(results.summary()).splitlines() if line.startswith("re(h, x)"))
    sd, correlation = results.variance_components.iloc[1] ** 0.5, results.random_correlations["h"]
    assert row.split()[2::2] == ["40", f"{sd:.4f}"]
    assert row.split()[-1] == f"{correlation.iloc[0, 1]:.2f}"
    assert not [finding for finding in results.check() if finding.kind == "variance"]


@pytest.mark.parametrize(
    ("formula", "family", "words"),
    [
        ("level ~ x + re(h)", None, "bound of zero"),
        ("joined ~ x + re(h, 1 + x)", None, "perfectly correlated"),
        ("y ~ C(h) + re(h)", None, "not identified"),
        ("y ~ x + re(h) + re(I(h + 1))", None, "not identified"),
        ("y ~ x + re(h, 1 + I(h % 2))", None, "not identified"),
        ("I(h % 2) ~ x + re(h)", "binomial", "upper bound"),
    ],
)
def test_a_variance_that_the_rows_do_not_determine_is_named(panel, formula, family, words):
    within = panel.groupby("h")[["y", "x"]].apply(
        lambda d: d["y"] - np.polyval(np.polyfit(d["x"], d["y"], 1), d["x"])
    )
    panel["level"] = within.droplevel(0)
    panel["joined"] = panel["level"] + np.sin(panel["h"]) * (1 + panel["x"])
    results = fit(formula, panel, family)
    assert results.converged
    assert words in summary_text(results)


@pytest.mark.parametrize(
    ("formula", "family", "options", "cause"),
    [
        ("y ~ re(h, 1 + x + I(2 * x))", None, {}, "repeats the factor's other columns"),
        ("y ~ re(h, u + vc(1, u))", None, {}, "already holds its slope"),
        ("np.sin(h) ~ x + re(h)", None, {}, "never varies within a level of h"),
        ("y ~ re(h)", None, {"nodes": 9}, "would change nothing"),
        ("binary ~ re(h, 1 + x)", "binomial", {"nodes": 9}, "one random intercept"),
        ("binary ~ re(h)", "binomial", {"nodes": 2}, "at least 5"),
        ("y ~ re(h, vc(1, u, v))", None, {}, "one modifier"),
        ("y ~ re(h, vc(1, u))", None, {"time": "u"}, "a curve in re"),
        ("y ~ re(h, x) + re(h, x, correlated=False)", None, {}, "given twice"),
        ("y ~ re(h, x, correlated='no')", None, {}, "True or False"),
    ],
)
def test_refusals(panel, formula, family, options, cause):
    with pytest.raises(ValueError, match=cause):
        fit(formula, panel, family, **options)


@pytest.mark.parametrize(
    "effects",
    [
        "1 + center(u)",
        "1 + u + I(u**2)",
        "1 + bs(u, df=3)",
        "1 + I(u > 0.5)",
        "vc(1, np.exp(u), k=4)",
    ],
)
def test_level_curves_follow_any_function_of_the_modifier(panel, effects):
    results = fit(f"bent ~ vc(1, u) + re(h, {effects})", panel)
    expected = results.predict({"u": np.repeat([0.2, 0.9], 40), "h": np.tile(np.arange(40), 2)})
    assert_allclose(results.level_curves("vc(1, u)", [0.2, 0.9]).to_numpy().ravel(), expected)


def test_a_slope_on_a_factor_is_coded_by_contrasts(panel):
    panel = panel.assign(b=1.0 * (panel["g"] == "b"), c=1.0 * (panel["g"] == "c"))
    panel["y"] += np.sin(panel["h"]) * panel["b"] + np.cos(panel["h"]) * panel["c"]
    coded, by_hand, cells = (fit(f"y ~ g + re(h, {e})", panel) for e in ("1 + g", "1 + b + c", "g"))
    assert list(coded.variance_components.index) == ["re(h)", "re(h, g[T.b])", "re(h, g[T.c])"]
    assert_allclose(coded.variance_components, by_hand.variance_components)
    assert cells.llf == pytest.approx(coded.llf, abs=0.01)
