"""Levels and coverage by seeded simulation, held to the stated bounds."""

import numpy as np
import pytest

from benchmarks import accuracy, calibration, effects, mixed, outcomes, robustness, simulation
from tests.fitting import fit

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::varcoef.VarcoefWarning")]


def assert_calibrated(runs):
    rates = calibration.rates(runs).loc["all"]
    assert 3 <= rates["p_zero"] <= 7
    assert 3 <= rates["p_constant"] <= 7
    assert 93 <= rates["pointwise"] <= 98
    assert rates["simultaneous"] >= 93


@pytest.mark.longest
def test_independent_rows():
    assert_calibrated(calibration.independent(simulation.HELD_OUT, 8, sizes=(200, 2000)))


@pytest.mark.longest
def test_clusters():
    assert_calibrated(calibration.clusters(simulation.HELD_OUT, 12, counts=(30, 100)))


def test_noise_is_rejected_at_the_stated_rate_on_any_scale():
    rng, found = np.random.default_rng(0), []
    for i in range(1000):
        y, z, u, x = *rng.normal(size=(2, 200)), *rng.random((2, 200))
        frame = {"y": y, "z": z, "u": u, "g": x < 0.5}
        table = fit("y ~ vc(z, u)", frame).curve_table()
        if i < 20:
            scaled = fit("y ~ vc(z, u)", frame | {"y": 1000 * y}).curve_table()
            assert scaled["p_zero"].item() == pytest.approx(table["p_zero"].item(), rel=1e-4)
        # A constant intercept beside a curve whose multiplier is far from zero, and equal levels.
        varying = frame | {"y": y + np.sin(6 * u) * (z + 2), "z": z + 2}
        intercept = fit("y ~ vc(1 + z, u)", varying).curve_table()["p_constant"].iloc[0]
        equal = fit("y ~ vc(z:g, u)", varying).p_equal.item()
        found.append([table["p_zero"].item(), table["p_constant"].item(), intercept, equal])
    rates = np.mean(np.array(found) < 0.05, axis=0)
    assert ((rates > 0.03) & (rates < 0.07)).all(), rates


def test_a_constant_intercept_beside_a_faint_curve_of_an_uncentred_multiplier():
    rng, found = np.random.default_rng(1), []
    for _ in range(600):
        u, z, noise = rng.random(200), rng.normal(2, size=200), rng.normal(size=200)
        frame = {"y": 0.3 * np.sin(6 * u) * z + noise, "z": z, "u": u}
        found.append(fit("y ~ vc(1 + z, u)", frame).curve_table()["p_constant"].iloc[0])
    assert 0.025 < np.mean(np.array(found) < 0.05) < 0.075


@pytest.mark.parametrize("method", ["reml", "gcv"])
def test_a_constant_beside_a_correlated_curve(method):
    rng, found = np.random.default_rng(0), []
    for _ in range(1000):
        u, (z, own, noise) = rng.random(500), rng.normal(size=(3, 500))
        frame = {"u": u, "z": z, "x": 0.8 * z + 0.6 * own, "y": np.sin(6 * u) * z / 2 + noise}
        found.append(fit("y ~ vc(z + x, u)", frame, method=method).curve_table().iloc[1, 3])
    assert 0.03 < np.mean(np.array(found) < 0.05) < 0.07


@pytest.mark.longest
def test_the_default_beats_the_curvature_penalty():
    ratios = []
    for setting, frames, curve in accuracy.cells(simulation.HELD_OUT, 3, sizes=(200, 1000)):
        default, curvature = (
            accuracy.ours(frames, setting["family"], curve, penalty=penalty)[0].sum()
            for penalty in ("auto", "curvature")
        )
        ratios.append(default / curvature)
    assert np.exp(np.mean(np.log(ratios))) < 0.88


@pytest.mark.parametrize("name", ["untidy", "series", "clusters", "families", "terms", "designs"])
def test_tests_and_intervals_hold_where_rows_are_not_tidy(name):
    means = robustness.measure(robustness.SETS[name], repeats=30).mean()
    assert means["p_constant"] < 10  # the largest of several rates, each from few runs
    assert means["coverage"] > 93


@pytest.mark.parametrize("study", [("binomial", "re(g)", 2, 2), ("poisson", "re(g, 1 + x)", 5, 2)])
def test_mixed_models_are_unbiased_in_small_groups(study):
    found = mixed.calibration(30, [study]).iloc[0]
    assert abs(found["bias of x"]) < 6  # in percent, with a sampling error of 2
    assert found["covers curve"] > 93
    assert found["converged"] == 100


@pytest.mark.parametrize(
    "name", ["cox correlated", "quantile skewing 0.9", "scale t3 9", "ordinal"]
)
def test_other_outcomes(name):
    rng, make = np.random.default_rng(2), outcomes.conditions()[name][2]
    rates = outcomes.measure_level([make(rng, 500) for _ in range(60)])
    assert rates["cover z0"] > 91
    assert rates["reject z1"] < 14  # three sampling errors above 5


def test_marginal_effects():
    rates = effects.level("binomial, sampling weights", 40, seed=2)
    assert rates[["effect", "its band", "mean", "mean's band"]].min() >= 90
