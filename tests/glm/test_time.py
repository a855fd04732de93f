"""Errors that are correlated in time, against dense algebra and statsmodels' Kalman filter."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from benchmarks.conditions import dependent
from benchmarks.conditions.case import autoregression
from tests.fitting import copied_rows, fit, summary_text
from varcoef.datasets import load_table


def draw(name, seed=1):
    conditions = dependent.SERIES | dependent.UNCORRELATED
    return conditions[name](np.random.default_rng(seed))


@pytest.fixture
def panel():
    """Three series with gaps and ties, in no order."""
    rng = np.random.default_rng(0)
    s, t = rng.integers(0, 3, 400), rng.integers(0, 200, 400)
    process = np.array([autoregression(rng, 200, 0.9) for _ in range(3)])[s, t]
    z, noise, w = *rng.normal(size=(2, 400)), rng.integers(1, 4, 400)
    y = 1 + 0.5 * z + process + noise / np.sqrt(w)
    return pd.DataFrame({"y": y, "z": z, "s": s, "t": t, "w": w, "u": rng.random(400)})


def process_covariance(results, a, b):
    process = results._estimate.process
    apart = np.abs(np.subtract.outer(a["t"].to_numpy(), b["t"].to_numpy()))
    same = np.equal.outer(a["s"].to_numpy(), b["s"].to_numpy())
    return process.variance * np.exp(-apart / process.length) * same, process.noise


def test_estimates_and_forecasts_equal_generalized_least_squares(panel):
    results = fit("y ~ z", panel, time="t", groups="s", var_weights="w")
    shared, noise = process_covariance(results, panel, panel)
    sigma, x = shared + np.diag(noise / panel["w"]), sm.add_constant(panel[["z"]])
    gls = sm.GLS(panel["y"], x, sigma=sigma).fit()
    assert_allclose(results.params, gls.params, rtol=1e-8)
    assert_allclose(results.bse, gls.bse, rtol=0.15)  # ours allow for unequal variances too
    assert gls.scale == pytest.approx(1, rel=1e-6)

    new = pd.DataFrame({"t": [-3, 50, 50.5, 203, 999, 50], "s": [0, 1, 1, 2, 2, 7], "z": 1.0})
    cross = process_covariance(results, new, panel)[0]
    weights = np.linalg.solve(sigma, cross.T).T
    predicted = results.get_prediction(new)
    assert_allclose(predicted.predicted_mean, gls.params.sum() + weights @ gls.resid, rtol=1e-7)
    left = np.ones((6, 2)) - weights @ x.to_numpy()
    variance = shared[0, 0] - np.vecdot(weights, cross)
    variance += np.vecdot(left @ results.cov_params().to_numpy(), left)
    assert_allclose(predicted.se_mean**2, variance, rtol=1e-6)
    assert_allclose(results.predict(new, time=None), gls.params.sum())


@pytest.mark.filterwarnings("ignore:Passing several requirements")  # statsmodels, on NumPy 2.6
def test_the_process_and_likelihood_equal_a_kalman_filters():
    frame = dependent.series(np.random.default_rng(0), dependent.nugget, n=3000).frame
    results = fit("y ~ z", frame, time=np.arange(3000))
    process = results._estimate.process
    carried = np.exp(-1 / process.length)
    ours = [*results.params, carried, process.noise, process.variance * (1 - carried**2)]
    model = sm.tsa.SARIMAX(frame["y"], sm.add_constant(frame[["z"]]), measurement_error=True)
    assert results.llf == pytest.approx(model.loglike(ours), abs=1e-5)
    best = model.fit(ours, disp=False)
    assert (np.abs(best.params - ours) < 0.3 * best.bse).all()
    assert results.autocorrelation == pytest.approx(0.45, abs=0.05)


@pytest.mark.parametrize("name", ["AR 0.5", "AR 0.95", "panel", "gaps", "Poisson series"])
def test_correlation_along_the_modifier_is_found_by_default(name):
    case = draw(name)
    results = fit(case.formula, case.frame, case.family)
    assert results.cov_type == "time"
    assert results.edf.max() < 4
    assert "time=None" in str(results.summary())
    declared = fit(case.formula, case.frame, case.family, time="u")
    assert_allclose(declared.curve("z"), results.curve("z"), atol=0.01)
    assert fit(case.formula, case.frame, case.family, time=None).autocorrelation is None


@pytest.mark.parametrize("name", ["sines", "Doppler", "spikes", "steps", "fifteen waves"])
def test_a_wiggly_curve_with_independent_errors_survives(name):
    case = draw(name)
    results = fit(case.formula, case.frame)
    assert results.autocorrelation is None
    missed = results.curve("1", case.at)["coef"] - case.truth["1"]
    assert np.mean(missed**2) < 0.3 * np.var(case.truth["1"]) or name == "spikes"
    assert results.edf.iloc[0] > (4 if name == "sines" else 20)
    assert results.curve_table()["p_constant"].iloc[1] > 0.01 or name == "sines"


@pytest.mark.usefixtures("real_data")
def test_real_series():
    crash = fit("accel ~ vc(1, times)", load_table("mcycle"))
    assert crash.autocorrelation is None
    assert crash.curve("1")["coef"].min() < -105
    rates = fit(
        "tbill ~ vc(1 + inflation, quarter)",
        load_table("usmacrog").rename_axis("quarter").reset_index(),
    )
    assert rates.autocorrelation > 0.8
    assert rates.edf.iloc[0] < 5  # 58 if the quarters are taken for independent


def test_overlapping_errors_leave_the_slope_unbiased():
    fits = [fit(dependent.FORMULA, draw("overlap", seed).frame, time="u") for seed in range(12)]
    assert np.mean([results.params["z"] for results in fits]) == pytest.approx(0.5, abs=0.1)
    assert all("whitened" in str(results.summary()) for results in fits)


@pytest.mark.parametrize("roles", [{"time": "t", "groups": "s"}, {"time": "t"}])
def test_order_units_and_back_end_change_nothing(panel, roles):
    dates = panel.assign(t=pd.Timestamp("2020", tz="UTC") + pd.to_timedelta(panel["t"], "D"))
    frames = panel, panel.sort_values("t"), dates, dd.from_pandas(panel, npartitions=3)
    first, *others = (fit("y ~ vc(z, u)", frame, **roles) for frame in frames)
    for other, frame in zip(others, [panel, dates, panel], strict=True):
        assert_allclose(other.curve("z"), first.curve("z"), atol=1e-3)
        assert_allclose(other.predict(frame), first.predict(panel), atol=1e-3)


def test_the_default_finds_time_on_dask_too():
    frame = draw("AR 0.5").frame
    eager, lazy = (fit(dependent.FORMULA, d) for d in (frame, dd.from_pandas(frame, npartitions=3)))
    assert lazy.autocorrelation == pytest.approx(eager.autocorrelation, abs=1e-4)


def test_frequency_weights_are_repeated_rows(panel):
    listed = copied_rows(panel)
    expected = fit("y ~ z", listed, time="t", groups="s")
    results = fit("y ~ z", panel, time="t", groups="s", freq_weights="w")
    assert_allclose([results.params, results.bse], [expected.params, expected.bse], rtol=1e-4)


def test_the_summary_asks_for_what_was_not_declared(data):
    data["y"] += 1.5 * autoregression(np.random.default_rng(0), len(data), 0.8)

    def asks(frame, **roles):
        return "Neighbouring rows" in str(fit("y ~ vc(z, u) + x", frame, **roles).summary())

    assert asks(data)
    assert not asks(data, time=data.index)
    assert not asks(data.sample(frac=1, random_state=0))
    assert not asks(data.sort_values("y"))


@pytest.mark.parametrize("options", [{}, {"time": None}, {"cov_type": "nonrobust"}])
def test_serial_correlation_is_not_answered_with_a_larger_basis(options):
    results = fit("y ~ vc(1 + z, u, k=8)", draw("AR 0.95").frame, **options)
    assert "basis" not in [finding.kind for finding in results.check()]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"cov_type": "HC1"}, "cannot be combined with cov_type"),
        ({"method": "cv"}, "folds would cut"),
        ({"groups": ["s", "w"]}, "two ways"),
        ({"groups": "t"}, "only one value in each series"),
    ],
)
def test_refusals(panel, options, cause):
    with pytest.raises(ValueError, match=cause):
        fit("y ~ vc(z, u)", panel, time="t", **options)


def test_the_summary_asks_for_the_series_of_a_panel():
    rng, s, t = np.random.default_rng(0), np.arange(40).repeat(10), np.tile(np.arange(10), 40)
    z, noise = rng.normal(size=(2, 400))
    frame = pd.DataFrame({"y": z + noise + rng.normal(size=40)[s], "z": z, "t": t})
    assert "groups=" in str(fit("y ~ z", frame, time="t").check())
    one = frame.assign(t=np.arange(400), y=z + autoregression(rng, 400, 0.8))
    assert "groups=" not in str(fit("y ~ z", one, time="t").check())


def test_the_error_of_a_slope_holds_its_spread_over_a_few_series():
    rng, s, t = np.random.default_rng(0), np.arange(8).repeat(100), np.tile(np.arange(100), 8)
    z, slopes = rng.normal(size=800), rng.normal(size=8)
    frame = {"y": slopes[s] * z + autoregression(rng, 800, 0.6), "z": z, "s": s, "t": t}
    error = fit("y ~ z", frame, groups="s", time="t").bse["z"]
    assert error == pytest.approx(slopes.std(ddof=1) / np.sqrt(8), rel=0.25)


def test_the_likelihood_is_the_whitened_fits_where_its_estimate_is_not_kept():
    series = sm.datasets.macrodata.load_pandas().data.assign(t=np.arange(203))
    smaller, larger = (fit(f"tbilrate ~ {right}", series, time="t") for right in ("1", "infl"))
    assert "rows as they are" in summary_text(larger)
    assert larger.llf > smaller.llf


@pytest.mark.usefixtures("real_data")
def test_growth_does_not_pass_for_a_table_sorted_by_its_response():
    assert "groups=" in str(fit("weight ~ Time * C(Diet)", load_table("chickweight")).check())


@pytest.mark.parametrize(
    ("noise", "most"),
    [(dependent.moving_average(dependent.LONG_MEMORY), 1.4), (dependent.ar(0.7), 1.25)],
    ids=["long memory", "short"],
)
def test_a_trends_error_is_its_spread_over_series(noise, most):
    rng, t = np.random.default_rng(0), np.arange(1500)
    found = (fit("y ~ t", {"y": noise(rng, len(t)), "t": t}, time="t") for _ in range(80))
    slope, error = np.transpose([(results.params["t"], results.bse["t"]) for results in found])
    # The spread of 80 slopes is itself unsure by 8%. The process alone gives half of it.
    assert 0.8 < np.median(error) / slope.std() < most


def test_long_memory_in_series_of_unequal_lengths_and_in_any_order():
    rng, sizes = np.random.default_rng(0), [900, 300, 12]
    y = np.concatenate([dependent.moving_average(dependent.LONG_MEMORY)(rng, n) for n in sizes])
    t, s = np.concatenate([*map(np.arange, sizes)]), np.repeat([0, 1, 2], sizes)
    frame = pd.DataFrame({"y": y, "t": t, "s": s})
    relabelled = frame.assign(s=2 - s).sample(frac=1, random_state=0)
    one, other = (fit("y ~ t", each, time="t", groups="s") for each in (frame, relabelled))
    assert_allclose(one.bse, other.bse, rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "curve"), [("long memory", "1"), ("chirp", "z"), ("steps", "z")])
def test_level_beside_what_the_model_only_approaches(name, curve):
    cases = (draw(name, seed) for seed in range(120))
    tables = (fit(case.formula, case.frame).curve_table() for case in cases)
    assert np.mean([t.loc[f"vc({curve}, u)", "p_constant"] < 0.05 for t in tables]) < 0.12


def test_runs_in_a_binary_series_are_a_process():
    rng, u = np.random.default_rng(0), np.linspace(0, 1, 400)
    for _ in range(8):
        y = 1 * (autoregression(rng, 400, 0.85) > 0.5)
        assert fit("y ~ vc(1, u)", {"y": y, "u": u}, "binomial").autocorrelation > 0.2


@pytest.mark.parametrize("seed", range(3))
def test_series_that_follow_one_another_do_not_each_get_their_own_stretch_of_curve(seed):
    rng, s = np.random.default_rng(seed), np.arange(10).repeat(40)
    frame = {"y": autoregression(rng, 400, 0.5), "t": np.arange(400) + 60 * s, "s": s}
    results = fit("y ~ vc(1, t)", frame, time="t", groups="s")
    assert results.cov_type == "time" and results.edf.iloc[0] < 5
    assert results.bse.iloc[0] == pytest.approx(np.sqrt(3 / 400), rel=0.5)
