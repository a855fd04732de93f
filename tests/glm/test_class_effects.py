"""Random effects on several classes, against their integral over draws from the prior."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import logsumexp, softmax

from tests.fitting import copied_rows, fit

SIZE = 4  # of a group


def choices(n_classes, n_groups):
    rng, g = np.random.default_rng(1), np.arange(n_groups).repeat(SIZE)
    x, effects = rng.normal(size=len(g)), rng.normal(0, 2, (n_groups, n_classes - 1))
    eta = np.c_[0 * x, x[:, None] + effects[g]]
    return pd.DataFrame({"y": (eta + rng.gumbel(size=eta.shape)).argmax(axis=1), "x": x, "g": g})


def maximum(frame, start):
    """Return the intercepts, slopes and standard deviations, and the log-likelihood."""
    m, x, g = len(start) // 3, frame["x"].to_numpy(), frame["g"].to_numpy()
    draws = stats.norm.ppf(stats.qmc.Sobol(m, rng=0).random(1024))
    observed = np.eye(m + 1)[frame["y"], None, 1:]

    def loss(point):
        intercept, slope, sd = point.reshape(3, m)
        eta = (intercept + np.outer(x, slope))[:, None] + sd * draws
        odds = np.exp(eta)
        total = 1 + odds.sum(axis=2)
        by_level = (np.vecdot(eta, observed) - np.log(total)).reshape(-1, SIZE, len(draws)).sum(1)
        score = softmax(by_level, axis=1)[g, :, None] * (observed - odds / total[..., None])
        slopes = score.sum(axis=(0, 1)), x @ score.sum(axis=1), (score.sum(axis=0) * draws).sum(0)
        return -logsumexp(by_level, axis=1, b=1 / len(draws)).sum(), -np.concatenate(slopes)

    best = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", tol=1e-6)
    return best.x, -best.fun


def estimates(results):
    by_class = results.params.to_numpy().reshape(-1, 2)
    return np.r_[by_class.T.ravel(), np.sqrt(results.variance_components)]


@pytest.mark.parametrize("n_classes", [3, 4, 5])
def test_small_groups_reach_the_maximum_where_laplaces_method_does_not(n_classes):
    frame, m = choices(n_classes, 200), n_classes - 1
    default, laplace = (fit("y ~ x + re(g)", frame, "multinomial", nodes=n) for n in (None, 1))
    best, llf = maximum(frame, estimates(default))
    assert_allclose(estimates(default)[m:], best[m:], rtol=0.03)
    assert np.mean(estimates(laplace)[-m:] / best[-m:]) < 0.95
    assert abs(default.llf - llf) < abs(laplace.llf - llf) / 5


def test_an_idle_factor_leaves_the_fit_as_it_was():
    half = choices(3, 150)
    frame = pd.concat([half.assign(h=0), half.assign(h=1, g=half["g"] + 150)])
    alone, beside = (fit(f"y ~ x + re(g){h}", frame, "multinomial") for h in ("", " + re(h)"))
    assert beside.llf == pytest.approx(alone.llf, abs=0.05)
    assert_allclose(estimates(beside)[:6], estimates(alone), atol=0.01)


@pytest.mark.parametrize("effects", ["re(g, 1 + x)", "re(g) + re(h)"])
def test_counted_rows_on_dask_are_their_copies(effects):
    frame = choices(3, 100).assign(w=np.arange(400) % 3 + 1, h=lambda d: d["g"] // 5)
    lazy = dd.from_pandas(frame, npartitions=3)
    counted = fit(f"y ~ x + {effects}", lazy, "multinomial", freq_weights="w")
    copied = fit(f"y ~ x + {effects}", copied_rows(frame), "multinomial")
    assert_allclose(estimates(counted), estimates(copied), atol=0.01)
    assert counted.llf == pytest.approx(copied.llf, abs=0.05)


@pytest.mark.parametrize(("n_classes", "effects"), [(4, "re(g, 1 + x)"), (3, "re(g, vc(1, u))")])
@pytest.mark.parametrize("seed", range(2))
def test_idle_slopes_and_curves_stay_small(n_classes, effects, seed):
    frame = choices(n_classes, 100 + seed)
    frame["u"] = np.random.default_rng(seed).random(len(frame))
    larger, smaller = (fit(f"y ~ x + {e}", frame, "multinomial") for e in (effects, "re(g)"))
    assert larger.converged
    assert -1 < larger.llf - smaller.llf < 8


@pytest.mark.parametrize("seed", [7, 15, 25, 26, 38])  # on which an early step overshoots
def test_slopes_on_an_uncommon_class_converge(seed):
    rng, g = np.random.default_rng(seed), np.arange(60).repeat(8)
    x = rng.normal(size=480)
    eta = np.c_[0 * x, x[:, None] / 2 + rng.normal([0, -2.7], size=(60, 2))[g]]
    frame = {"y": (eta + rng.gumbel(size=eta.shape)).argmax(axis=1), "x": x, "g": g}
    results = fit("y ~ x + re(g, 1 + x)", frame, "multinomial", maxiter=40)
    assert results.converged and results.variance_components.max() < 10
