"""Robust errors with weights, random effects and few clusters."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.genmod.families import Poisson

from tests.fitting import copied_rows, fit
from tests.reference.dense import TERMS, design

SLOPES = ["x", "z"]


def repeated(data):
    return copied_rows(data).reset_index(drop=True)


@pytest.mark.parametrize("cov_type", ["HC0", "HC1", "HC2", "HC3"])
def test_frequency_weights_are_repeated_rows(data, cov_type):
    data = data[:60]
    theirs = smf.wls("y ~ x + g", repeated(data), weights=repeated(data)["v"]).fit(
        cov_type=cov_type
    )
    ours = fit("y ~ x + g", data, freq_weights="w", var_weights="v", cov_type=cov_type)
    assert_allclose(ours.cov_params(), theirs.cov_params(), rtol=1e-7)


@pytest.mark.parametrize("cov_type", ["HC0", "cluster"])
def test_frequency_weights_are_repeated_counts(data, cov_type):
    long, clustered = repeated(data), cov_type == "cluster"
    theirs = smf.glm("count ~ x + g", long, family=Poisson()).fit(
        cov_type=cov_type, cov_kwds={"groups": long["h"]} if clustered else None, tol=1e-13
    )
    roles = {"freq_weights": "w", "groups": "h" if clustered else None}
    ours = fit("count ~ x + g", data, "poisson", cov_type=cov_type, **roles)
    assert_allclose(ours.bse, theirs.bse, rtol=1e-6)


@pytest.mark.parametrize(
    ("cov_type", "cov_kwds"),
    [("HC0", {}), ("HAC", {"maxlags": 3}), ("cluster", {"use_correction": False})],
)
@pytest.mark.parametrize(
    ("random", "fixed"), [("re(h)", "C(h)"), ("re(h) + re(h, v)", "C(h) + C(h):v")]
)
def test_large_random_effects_act_as_fixed_ones(data, random, fixed, cov_type, cov_kwds):
    # The columns differ by level, so that taking the levels' share out of them matters.
    shift, intercept, slope = np.random.default_rng(1).normal(size=(3, 40))[:, data["h"]]
    data = data.assign(x=data["x"] + 2 * shift, z=data["z"] - shift, cluster=data.index % 25)
    data["y"] += 200 * (intercept + slope * data["v"] * ("v" in fixed))
    groups = {"groups": data["cluster"]} if cov_type == "cluster" else {}

    theirs = smf.ols(f"y ~ x + z + {fixed}", data).fit(
        cov_type=cov_type, cov_kwds=cov_kwds | groups
    )
    options = {"method": "reml", "cov_type": cov_type, "cov_kwds": cov_kwds, **groups}
    ours = fit(f"y ~ x + z + {random}", data, **options)

    # Effects of 200 standard deviations are still shrunk, by about one part in 10,000.
    assert_allclose(ours.bse[SLOPES], theirs.bse[SLOPES], rtol=1e-3)


def test_jackknife_with_random_effects_equals_refits(data):
    data = data[:240]
    data = data.assign(y=data["y"] + np.random.default_rng(1).normal(size=40)[data["h"]])
    results = fit("y ~ x + z + re(h)", data, groups="h", method="reml", cov_type="jackknife")

    X, y = np.c_[np.ones(len(data)), data[SLOPES]], data["y"].to_numpy()
    level, refits = data["h"].to_numpy(), []
    ratio = results.variance_components.item() / results.scale
    for kept in level != np.unique(level)[:, None]:
        covariance = np.eye(kept.sum()) + ratio * (level[kept, None] == level[kept])
        weighted = np.linalg.solve(covariance, X[kept]).T
        refits.append(np.linalg.solve(weighted @ X[kept], weighted @ y[kept]))
    expected = (len(refits) - 1) * np.cov(np.transpose(refits), ddof=0)
    assert_allclose(results.cov_params(), expected, rtol=1e-5)


@pytest.mark.parametrize(("cov_type", "df"), [("jackknife", 5), ("cluster", 4)])
def test_degrees_of_freedom_follow_the_clusters(data, cov_type, df):
    rng, first = np.random.default_rng(0), data[:130]  # six clusters of the same design
    data = pd.concat(first.assign(h=h, y=first["eta"] + rng.normal(size=130)) for h in range(6))
    results = fit(f"y ~ {TERMS}", data, groups="h", cov_type=cov_type, lam=0.01)
    student = stats.t(df)
    critical = student.ppf(0.95)

    assert_allclose(results.conf_int(0.1)[1] - results.params, critical * results.bse)
    assert_allclose(results.pvalues, 2 * student.sf(abs(results.params / results.bse)))
    for table in results.curve("z", alpha=0.1), results.contrast("z", 0.2, 0.7, alpha=0.1):
        assert_allclose(table["ci_upper"] - table["coef"], critical * table["se"])
    frame = results.get_prediction(data).summary_frame(0.1)
    assert_allclose(frame["mean_ci_upper"] - frame["mean"], stats.t(5).ppf(0.95) * frame["mean_se"])


def test_jackknife_of_a_curve_equals_refits(data):
    X, _, basis = design(data)
    y, cluster = data["y"].to_numpy(), data["h"].to_numpy() % 8
    results = fit(f"y ~ {TERMS}", data, groups=cluster, cov_type="jackknife", method="reml", lam=0)
    table = results.curve("z")
    refits = [np.linalg.lstsq(X[cluster != g], y[cluster != g])[0][2:] for g in range(8)]
    expected = 7 * np.var(refits @ basis(table.index).T, axis=0)
    assert_allclose(table["se"] ** 2, expected, rtol=1e-5)
