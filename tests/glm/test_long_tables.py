"""Long tables are summed in partitions and tiles. Every row must count once, with its weight."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse

from tests.fitting import fit
from tests.reference.dense import MEANS, RESPONSES, TERMS, design, newton

COPIES = 3200  # 2.56 million rows, so that each sixteenth of them is a long partition
LAM = 0.5


@pytest.mark.parametrize(
    ("family", "role"),
    [("gaussian", None), ("gaussian", "var_weights"), ("poisson", "freq_weights")],
)
def test_weights_count_in_every_row(data, family, role):
    X, penalty, basis = design(data)
    y = data[RESPONSES[family]].to_numpy()
    weight = COPIES * (data["w"].to_numpy() if role else np.ones(len(y)))
    coef, inverse = newton(X, y, LAM * penalty, family, weight)
    mean, edf = MEANS[family](X @ coef), len(coef) - np.trace(inverse @ (2 * LAM * penalty))
    df_resid = COPIES * len(y) - edf
    scale = weight @ (y - mean) ** 2 / df_resid if family == "gaussian" else 1

    columns = {name: np.tile(data[name], COPIES) for name in ("x", "z", "u", "w")}
    columns["y"] = np.tile(y, COPIES)
    options = {"lam": LAM, "cov_type": "nonrobust", "maxiter": 12} | ({role: "w"} if role else {})
    results = fit(f"y ~ {TERMS}", columns, family, **options)

    table = results.curve("z")
    rows = np.pad(basis(table.index), ((0, 0), (2, 0)))
    assert_allclose(results.scale, scale, rtol=1e-6)
    assert_allclose(table["coef"], rows @ coef, atol=1e-6)
    assert_allclose(table["se"] ** 2, scale * np.diag(rows @ inverse @ rows.T), rtol=1e-5)


@pytest.fixture(scope="module")
def long():
    """More rows than a partition holds, and in each partition more than any tile."""
    rng, n = np.random.default_rng(0), 140_000
    frame = pd.DataFrame(rng.normal(size=(n, 3)), columns=["x", "z", "y"]).assign(u=rng.random(n))
    frame["few"], frame["many"] = rng.integers(0, 50, n), rng.integers(0, 6000, n)
    frame["y"] += np.sin(6 * frame["u"]) * frame["z"]
    return frame


@pytest.mark.parametrize(
    ("cov_type", "cov_kwds", "groups"),
    [
        ("HC3", {}, None),
        ("HAC", {"maxlags": 3}, None),
        ("cluster", {}, "few"),
        ("cluster", {}, "many"),
    ],
)
def test_every_row_counts_once_in_robust_errors(long, cov_type, cov_kwds, groups):
    X, _, _ = design(long)
    clusters = {"groups": long[groups]} if groups else {}
    theirs = sm.OLS(long["y"].to_numpy(), X).fit(cov_type=cov_type, cov_kwds=cov_kwds | clusters)
    options = {"method": "reml", "lam": 0, "cov_type": cov_type, "cov_kwds": cov_kwds}
    ours = fit(f"y ~ {TERMS}", long, groups=groups, **options).get_prediction(long)
    assert_allclose(ours.predicted_mean, theirs.fittedvalues, atol=1e-9)
    assert_allclose(ours.se_mean**2, np.vecdot(X @ theirs.cov_params(), X), rtol=1e-8)


@pytest.mark.parametrize("factor", ["few", "many"])
def test_every_row_counts_once_in_random_effects(long, factor):
    level = long[factor].to_numpy()
    y = long["y"].to_numpy() + np.random.default_rng(1).normal(size=level.max() + 1)[level]
    formula = f"y ~ {TERMS} + re({factor})"
    results = fit(formula, long.assign(y=y), method="reml", lam=0, cov_type="nonrobust")

    # Generalized least squares, with the covariance I + ratio ZZ' inverted by Woodbury's identity.
    X, _, _ = design(long)
    Z = sparse.csr_array((np.ones(len(y)), (np.arange(len(y)), level)))
    shrinkage = 1 / (np.bincount(level) + results.scale / results.variance_components.item())
    weighted = (X - Z @ (shrinkage[:, None] * (Z.T @ X))).T
    fixed = X @ np.linalg.solve(weighted @ X, weighted @ y)
    effects = shrinkage * (Z.T @ (y - fixed))
    assert_allclose(results.fittedvalues, fixed + effects[level], atol=1e-9)
