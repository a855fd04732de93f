"""Quantiles and prediction intervals, against statsmodels and against known distributions."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import signal, stats

import varcoef
from tests.fitting import fit
from varcoef import Quantile
from varcoef.datasets import load_table
from varcoef.stacking import VaryingCoefRegressor


def fan(n=4000, seed=0, noise=stats.norm):
    rng = np.random.default_rng(seed)
    u, z = rng.random(n), rng.normal(size=n)
    data = pd.DataFrame(
        {"u": u, "z": z, "g": rng.choice([*"ab"], n), "e": noise.rvs(size=n, random_state=rng)}
    )
    return data.assign(y=np.sin(5 * u) * z + np.exp(2 * u - 1) * data["e"])


@pytest.mark.parametrize("level", [0.1, 0.5, 0.9])
def test_a_linear_model_is_near_statsmodels(level):
    data = fan(noise=stats.gamma(2)).assign(y=lambda d: 1 + d["z"] + 2 * d["u"] + d["e"])
    ours, theirs = (
        fit("y ~ z + u", data, Quantile(level)),
        smf.quantreg("y ~ z + u", data).fit(level),
    )
    # The smoothed loss is another estimator of the same line, and both errors rest on a density.
    assert (np.abs(ours.params - theirs.params) < 0.8 * theirs.bse).all()
    assert_allclose(ours.bse, theirs.bse, rtol=0.3)
    assert ours.deviance == pytest.approx(
        2 * np.sum(theirs.resid * (level - (theirs.resid < 0))), 1e-3
    )


@pytest.mark.parametrize(
    "noise", [stats.norm(), stats.expon(), stats.cauchy()], ids=["normal", "skewed", "wild"]
)
def test_each_level_follows_its_true_curve(noise):
    data, levels = fan(noise=noise), [0.1, 0.5, 0.9]
    results = fit("y ~ vc(1 + z, u)", data, Quantile(levels))
    assert_allclose(results.predict().gt(data["y"], axis=0).mean(), levels, atol=0.005)
    for level in levels:
        curve = results.curve(f"vc(1, u)[{level}]")
        truth = np.exp(2 * curve.index - 1) * noise.ppf(level)
        assert ((curve["band_lower"] < truth) & (truth < curve["band_upper"])).all()
    assert stats.kstest(results.resid_quantile, "norm").pvalue > 0.05


def test_several_levels_are_each_one_alone_and_on_dask():
    data = fan(1500)
    several, one = (fit("y ~ vc(1 + z, u)", data, Quantile(q)) for q in ([0.8, 0.3], 0.8))
    spread = fit("y ~ vc(1 + z, u)", dd.from_pandas(data, 3), Quantile([0.3, 0.8]))
    assert_allclose(several.curve("z[0.8]"), one.curve("z"), atol=0.01)
    assert_allclose(several.curve("z[0.8]"), spread.curve("z[0.8]"), atol=1e-6)


def test_levels_never_cross_even_far_from_the_rows():
    results = fit("y ~ vc(1 + z, u)", fan(150), Quantile([0.45, 0.5, 0.55]))
    new = {"u": np.linspace(0, 1, 200), "z": np.resize([-30, 30], 200)}
    assert (results.predict(new, which="linear").diff(axis=1) < 0).any(axis=None)
    assert (results.predict(new).diff(axis=1).iloc[:, 1:] >= 0).all(axis=None)
    assert_allclose(results.get_prediction(new).predicted_mean, results.predict(new))


def test_a_strong_signal_is_not_taken_for_spread():
    data = fan(2000).assign(y=lambda d: 300 * np.sin(20 * d["u"]) + d["e"])
    error = fit("y ~ vc(1, u)", data, Quantile(0.9)).predict() - (data["y"] - data["e"] + 1.2816)
    assert np.sqrt(np.mean(error**2)) < 0.35


def test_ties_leave_the_quantile_within_a_step():
    data = fan().assign(y=lambda d: np.random.default_rng(1).poisson(1 + 8 * d["u"]))
    found = fit("y ~ vc(1, u)", data, Quantile([0.25, 0.9])).predict()
    assert np.abs(found - stats.poisson.ppf([0.25, 0.9], 1 + 8 * data[["u"]])).max(axis=None) < 1.2


@pytest.mark.usefixtures("real_data")
def test_a_growth_chart_is_one_call_and_one_plot():
    boys, levels = load_table("dbbmi"), [0.03, 0.1, 0.5, 0.9, 0.97]
    results = fit("bmi ~ vc(1, age)", boys, Quantile(levels))
    below = (
        results.predict().gt(boys["bmi"], axis=0).groupby(pd.qcut(boys["age"], 8), observed=True)
    )
    error = np.sqrt(np.multiply(levels, np.subtract(1, levels)) / (len(boys) / 8))
    assert (np.abs(below.mean() - levels) < 3 * error).all(axis=None)
    (ax,) = results.plot_quantiles().axes
    line = ax.lines[-1]
    assert_allclose(line.get_ydata(), results.predict({"age": line.get_xdata()})[0.97])
    assert [text.get_text() for text in ax.texts] == ["3%", "10%", "50%", "90%", "97%"]


def test_the_chart_asks_for_the_other_variables():
    results = fit("y ~ vc(1 + z, u) + g", fan(400), Quantile(0.5))
    with pytest.raises(ValueError, match=r"given=.*'z'"):
        results.plot_quantiles()
    assert results.plot_quantiles(given={"z": 1, "g": "a"}).axes[0].get_title() == "z = 1, g = a"


@pytest.mark.parametrize("levels", [0, 90, 1.0, [0.5, 0.5], [], "0.5", [[0.1, 0.2]], np.nan])
def test_levels_are_checked(levels):
    with pytest.raises(ValueError, match="strictly between 0 and 1"):
        Quantile(levels)


@pytest.mark.parametrize(
    ("formula", "sd"),
    [
        ("y ~ vc(z, u)", lambda d: np.exp(2 * d["u"])),
        ("y ~ vc(z, u)", lambda d: 0.3 + np.abs(d["z"])),
        ("y ~ vc(z, u) + g", lambda d: np.where(d["g"] == "a", 3, 1)),
        ("y ~ z + u", lambda d: np.exp((d["z"] + 3 * d["u"]) / 2)),
    ],
)
def test_prediction_intervals_follow_the_spread(formula, sd, tmp_path):
    data, new = (d.assign(y=d["z"] + 3 * d["u"] + sd(d) * d["e"]) for d in (fan(), fan(20_000, 1)))
    fit(formula.replace("vc(z", "vc(1 + z"), data).save(tmp_path / "model")
    lower, upper = varcoef.load(tmp_path / "model").get_prediction(new).conf_int(obs=True).T
    covered = (lower < new["y"]) & (new["y"] < upper)
    by_noise = covered.groupby(pd.qcut(pd.Series(sd(new)).rank(method="first"), 5), observed=True)
    assert by_noise.mean().between(0.925, 0.975).all()


def test_intervals_have_one_width_if_the_noise_has_or_if_so_asked():
    for data, options in (fan().assign(y=lambda d: d["e"]), {}), (fan(), {"cov_type": "nonrobust"}):
        results = fit("y ~ z + u", data, **options)
        width = np.diff(results.get_prediction().conf_int(obs=True))
        assert_allclose(width, 2 * 1.96 * np.sqrt(results.scale), rtol=0.01)


def series(n=500):
    rng = np.random.default_rng(0)
    noise = signal.lfilter([1], [1, -0.6], rng.normal(size=n))
    return pd.DataFrame({"t": np.arange(n), "y": np.sin(np.arange(n) / 80) + noise})


@pytest.mark.parametrize("levels", [[0.9], [0.1, 0.95]])
def test_a_series_keeps_its_levels_and_is_asked_for_groups(levels):
    data = series()
    results = fit("y ~ vc(1, t)", data, Quantile(levels))
    below = data[["y"]].to_numpy() < np.reshape(results.predict(data), (len(data), -1))
    assert_allclose(below.mean(axis=0), levels, atol=0.01)
    assert "stretches of time as groups=" in str(results.check())
    with pytest.raises(ValueError, match="time= cannot be combined with the quantile"):
        fit("y ~ vc(1, t)", data, Quantile(levels), time="t")


def test_frequency_weights_are_no_process_in_time():
    data = fan(600).assign(w=np.resize([1, 2, 3], 600))
    assert fit("e ~ vc(1, u)", data, freq_weights="w").cov_type == "robust"


def test_the_estimator_scores_quantiles_by_their_check_loss():
    data, levels = fan(500), [0.2, 0.9]
    model = VaryingCoefRegressor("vc(1 + z, u)", family=Quantile(levels))
    found = model.fit(data[["z", "u"]], data["y"]).predict(data[["z", "u"]])

    def loss(quantiles):
        excess = data[["y"]].to_numpy() - quantiles
        return (excess * (levels - 1.0 * (excess < 0))).sum(axis=0)

    expected = np.mean(1 - loss(found) / loss(np.quantile(data["y"], levels)))
    assert model.score(data[["z", "u"]], data["y"]) == pytest.approx(expected, rel=1e-3)


def test_heavy_tails_are_fitted_alike_in_any_units():
    data = fan(150, noise=stats.t(2))
    fits = [fit("y ~ vc(z, u)", data.assign(y=data["y"] * k), "student_t") for k in (1, 1e5)]
    assert fits[0].convergence == fits[1].convergence
    assert_allclose(fits[1].predict(), 1e5 * fits[0].predict(), atol=1)


@pytest.mark.parametrize("response", ["I(2 * z)", "I(y * (z > 0.3))"])
def test_a_spread_that_vanishes_is_refused(response):
    with pytest.raises(ValueError, match="likelihood has no maximum"):
        fit(f"{response} ~ vc(1, u) + z", fan(500), "student_t")
