"""Random effects under a discrete response, against their integral summed over a grid."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit, logsumexp
from statsmodels.tools.numdiff import approx_hess

from tests.fitting import copied_rows, fit

GRID = np.linspace(-5, 5, 25)
LOG_WEIGHTS = stats.norm.logpdf(GRID) - logsumexp(stats.norm.logpdf(GRID))


def small_groups(n_groups, size, sd, slope_sd, seed=0):
    rng, g = np.random.default_rng(seed), np.arange(n_groups).repeat(size)
    x, (start, slope) = rng.normal(size=len(g)), rng.normal(size=(2, n_groups))[:, g]
    y = rng.random(len(g)) < expit(x + sd * start + slope_sd * slope * x)
    return pd.DataFrame({"y": 1 * y, "x": x, "g": g})


def integral(frame, size, intercept, slope, sd, slope_sd=None):
    x, sign = (own.to_numpy()[:, None, None] for own in (frame["x"], 2 * frame["y"] - 1))
    eta, weights = intercept + slope * x + sd * GRID[:, None], LOG_WEIGHTS[:, None]
    if slope_sd is not None:
        eta, weights = eta + slope_sd * x * GRID, weights + LOG_WEIGHTS
    by_level = -np.logaddexp(0, -sign * eta).reshape(-1, size, *weights.shape).sum(axis=1)
    return logsumexp(by_level + weights, axis=(1, 2)).sum()


def estimates(results):
    return np.r_[results.params, np.sqrt(results.variance_components)]


@pytest.mark.parametrize("seed", range(4))
def test_a_large_variance_in_pairs_reaches_the_maximum(seed):
    frame = small_groups(750, 2, 3, 0, seed)
    ours = estimates(fit("y ~ x + re(g)", frame, "binomial"))
    best = optimize.minimize(lambda point: -integral(frame, 2, *point), ours)
    assert_allclose(ours, best.x, atol=0.02)


@pytest.mark.parametrize(("sd", "slope_sd"), [(2, 1), (4, 2)])
def test_slopes_in_small_groups_are_near_the_maximum_where_laplaces_method_is_not(sd, slope_sd):
    frame = small_groups(300, 5, sd, slope_sd)
    formula = "y ~ x + re(g) + re(g, x, correlated=False)"
    default, laplace = (fit(formula, frame, "binomial", nodes=nodes) for nodes in (None, 1))

    def loss(point):
        return -integral(frame, 5, *point)

    best = optimize.minimize(loss, estimates(laplace), tol=0.01)
    errors = np.sqrt(np.linalg.inv(approx_hess(best.x, loss)).diagonal())
    assert np.all(np.abs(estimates(default) - best.x) < errors / 4)
    assert np.any(np.abs(estimates(laplace) - best.x) > errors)
    assert_allclose(default.bse, errors[:2], rtol=0.1)
    assert abs(default.llf + best.fun) < abs(laplace.llf + best.fun) / 3
    assert "expectation propagation" in str(default.summary())


@pytest.mark.parametrize(("n_groups", "size", "sd"), [(400, 5, 2), (300, 2, 3), (60, 10, 5)])
def test_an_idle_factor_leaves_the_fit_as_it_was(n_groups, size, sd):
    # Each row is there under both levels of h, whose variance is therefore zero.
    half = small_groups(n_groups, size, sd, 0)
    frame = pd.concat([half.assign(h=0), half.assign(h=1, g=half["g"] + n_groups)])
    alone, beside = (fit(f"y ~ x + re(g){h}", frame, "binomial") for h in ("", " + re(h)"))
    assert beside.converged
    assert beside.llf == pytest.approx(alone.llf, abs=0.3)
    assert_allclose(estimates(beside)[:3], estimates(alone), rtol=0.02, atol=0.01)
    assert_allclose(beside.bse, alone.bse, rtol=0.04)


def test_counted_rows_are_mended_as_their_copies_are():
    frame = small_groups(150, 3, 4, 1).assign(w=np.arange(450) % 2 + 1)
    formula = "y ~ x + re(g, 1 + x)"
    counted = fit(formula, frame, "binomial", freq_weights="w")
    copied = fit(formula, copied_rows(frame), "binomial")
    assert_allclose(estimates(counted), estimates(copied), rtol=5e-3)
    assert counted.llf == pytest.approx(copied.llf, abs=0.01)


def test_a_correlation_of_vanishing_effects_does_not_stop_convergence():
    rng, g = np.random.default_rng(10), np.arange(100).repeat(10)
    x, h = rng.normal(size=1000), rng.integers(0, 15, 1000)
    chance = expit(x / 2 + rng.normal(size=100)[g] - 5.2)
    data = {"y": 1 * (rng.random(1000) < chance), "x": x, "g": g, "h": h}
    assert fit("y ~ x + re(g, 1 + x) + re(h)", data, "binomial").converged


@pytest.mark.parametrize("seed", range(4))
def test_rare_events_with_several_small_variances_converge(seed):
    rng, g = np.random.default_rng(seed), np.arange(100).repeat(10)
    x, h = rng.normal(size=1000), rng.integers(0, 15, 1000)
    y = rng.poisson(np.exp(x / 2 + rng.normal(size=100)[g] - 4.5))
    assert fit(
        "y ~ x + re(g, 1 + x) + re(h)", {"y": y, "x": x, "g": g, "h": h}, "poisson"
    ).converged


@pytest.mark.parametrize("effects", ["re(row)", "re(row) + re(g)"])
def test_a_curve_beside_an_effect_for_each_count(effects):
    rng, row = np.random.default_rng(0), np.arange(600)
    x, u, g = rng.normal(size=600), rng.random(600), row // 6
    eta = 0.7 * x + np.sin(6 * u) + rng.normal(size=100)[g] + rng.normal(size=600) - 1
    data = {"y": rng.poisson(np.exp(eta)), "x": x, "u": u, "g": g, "row": row}
    results = fit(f"y ~ x + vc(1, u) + {effects}", data, "poisson")
    assert results.converged and results.scale == 1
    assert results.params["x"] == pytest.approx(0.7, abs=0.2)
    assert results.variance_components.sum() == pytest.approx(2, rel=0.3)
