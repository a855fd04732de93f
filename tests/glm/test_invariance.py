"""What must not change a fit."""

import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

from benchmarks import simulation
from tests.fitting import copied_rows, fit
from varcoef import GLMVaryingCoef
from varcoef._engine.design import kernels
from varcoef._engine.fitting import task
from varcoef.glm.data import factors

SETTINGS = [
    ("y ~ x + vc(z, u)", "gaussian", {}),
    ("binary ~ vc(z, u) + vc(x, v)", "binomial", {}),
    ("count ~ vc(1 + z, u) + re(h)", "poisson", {"penalty": "curvature"}),
    ("y ~ vc(z, np.exp(8 * u)) + g", "gaussian", {"method": "gcv"}),
    ("label ~ vc(z, u)", "multinomial", {}),
    ("y ~ vc(z, u, v)", "gaussian", {}),
]
each_setting = pytest.mark.parametrize(("formula", "family", "options"), SETTINGS)


def assert_same(first, second, data, tolerance=1e-6):
    assert_allclose(first.predict(data), second.predict(data), atol=tolerance)
    assert_allclose(first.get_prediction(data).se_mean, second.get_prediction(data).se_mean, 1e-4)
    assert_allclose(first.curve_table(), second.curve_table(), rtol=1e-3, atol=1e-5)


@each_setting
def test_row_order(data, formula, family, options):
    shuffled = data.sample(frac=1, random_state=0)
    results = fit(formula, shuffled, family, **options)
    assert_same(results, fit(formula, data, family, **options), data)
    assert_allclose(results.fittedvalues, results.predict(shuffled))


@pytest.mark.parametrize(
    ("formula", "family", "options"),
    [
        *SETTINGS,
        (
            "y ~ vc(z, u)",
            "gaussian",
            {"method": "cv", "cov_type": "HAC", "cov_kwds": {"maxlags": 9}},
        ),
        ("y ~ vc(z, u)", "gaussian", {"groups": "h"}),
    ],
)
def test_partition_and_tile_size(data, formula, family, options, monkeypatch):
    whole = fit(formula, data, family, **options)
    whole.remove_data()
    monkeypatch.setattr(factors, "PARTITION_ROWS", 170)
    monkeypatch.setattr(kernels, "TILE_ROWS", (37, 37))
    assert_same(fit(formula, data, family, **options), whole, data)


@each_setting
def test_frequency_weights_equal_repeated_rows(data, formula, family, options):
    data = data.assign(w=data["w"] - 1 + (data["x"] > 0))
    # Unless they are said to be independent, exact copies are found to be correlated.
    repeated = fit(formula, copied_rows(data), family, time=None, **options)
    weighted = fit(formula, data, family, freq_weights="w", **options)
    assert_same(weighted, repeated, data)
    assert_allclose(weighted.llf, repeated.llf)


@pytest.mark.parametrize("method", ["reml", "gcv", "cv"])
@pytest.mark.parametrize("penalty", ["auto", "curvature"])
@pytest.mark.parametrize("skewed", [False, True])
def test_units_and_origins(data, method, penalty, skewed):
    if skewed:
        data = data.assign(u=np.ceil(np.exp(7 * data["u"])))
    moved = data.assign(u=data["u"] * 1e4 + 1e7, z=data["z"] * 1e-6, x=data["x"] + 1e8)
    moved["y"] = data["y"] * 1000 + 1e9
    first, second = (
        fit("y ~ x + vc(z, u)", d, method=method, penalty=penalty) for d in (data, moved)
    )
    assert_allclose(second.curve("z") * 1e-9, first.curve("z"), atol=1e-4)
    assert_allclose(second.curve_table()["p_constant"], first.curve_table()["p_constant"], 0.01)
    assert_allclose(second.bse["x"] / 1000, first.bse["x"], 1e-4)


def test_origin_of_a_multiplier_beside_a_varying_intercept(data):
    first, second = (fit("y ~ vc(1 + z, u)", d) for d in (data, data.assign(z=data["z"] + 100)))
    assert_allclose(second.curve("z"), first.curve("z"), atol=1e-6)
    expected = first.curve("1")["coef"] - 100 * first.curve("z")["coef"]
    assert_allclose(second.curve("1")["coef"], expected, atol=1e-4)


def test_large_fits_agree_on_any_number_of_threads_and_with_a_tight_fit():
    curve = simulation.standardized(simulation.HELD_OUT["chirp"], 0.7)
    frame = simulation.draw(np.random.default_rng(0), curve, "binomial", 300_000)
    fits = []
    for count, tol in (1, None), (3, None), (1, 1e-14):
        with threadpool_limits(count):
            fits.append(fit("y ~ vc(z1 + z2, u)", frame, "binomial", tol=tol))
    assert fits[0].params.equals(fits[1].params)
    assert_allclose(fits[0].curve("z1")["coef"], fits[2].curve("z1")["coef"], atol=2e-5)


def test_arrays_equal_the_formula(data):
    expected = fit("y ~ x + vc(z + v, u, k=8)", data)
    named = GLMVaryingCoef(data["y"], data[["z", "v"]], data["u"], exog_fixed=data["x"], k=8).fit()
    pd.testing.assert_series_equal(named.params, expected.params)
    y, X, u, x = (data[c].to_numpy() for c in ("y", ["z", "v"], "u", "x"))
    bare = GLMVaryingCoef(y, X, u, exog_fixed=x, k=8).fit()
    assert bare.curve_names == ["vc(x1, u)", "vc(x2, u)"]
    assert_allclose(bare.predict(X, modifier=u, exog_fixed=x), bare.fittedvalues)
    swapped = named.get_prediction(data[["v", "z"]], modifier=u, exog_fixed=x)
    assert_allclose(swapped.predicted_mean, named.fittedvalues)
    new = {"x1": X[:, 0], "x2": X[:, 1], "u": u, "w1": x}
    assert_allclose(bare.predict(new), expected.fittedvalues, atol=1e-4)


def test_model_keeps_its_own_rows_and_changes_nothing(data):
    columns = {name: data[name].to_numpy().copy() for name in ("y", "z", "u", "w")}
    for formula in ("y ~ z", "y ~ vc(z, u)"):
        own = {name: values.copy() for name, values in columns.items()}
        model = GLMVaryingCoef.from_formula(formula, own, var_weights="w")
        first = model.fit()
        assert all(np.array_equal(own[name], columns[name]) for name in own)
        for values in own.values():
            values[:] = 0
        assert model.fit().params.equals(first.params)


def interrupt(*_):
    raise KeyboardInterrupt


def test_an_interrupt_leaves_no_thread_and_a_usable_model(data, monkeypatch):
    monkeypatch.setattr(factors, "PARTITION_ROWS", 100)
    model = GLMVaryingCoef.from_formula("binary ~ vc(z, u)", data, "binomial")
    expected, n_threads = model.fit().params, threading.active_count()
    with threadpool_limits(2), monkeypatch.context() as patch:
        patch.setattr(task, "chunk_gram", interrupt)
        with pytest.raises(KeyboardInterrupt):
            model.fit()
        assert {
            pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"
        } == {2}
    assert threading.active_count() == n_threads
    assert model.fit().params.equals(expected)
