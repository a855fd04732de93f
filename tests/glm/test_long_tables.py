"""Millions of rows take their own route to the sums; copies of a short table give the oracle."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.fitting import fit
from tests.glm.test_against_dense import MEANS, RESPONSES, TERMS, design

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
    coef = np.zeros(X.shape[1])
    for _ in range(12):
        mean = MEANS[family](X @ coef)
        working = weight * (mean if family == "poisson" else 1)
        information = X.T @ (working[:, None] * X)
        inverse = np.linalg.inv(information + 2 * LAM * penalty)
        coef += inverse @ (X.T @ (weight * (y - mean)) - 2 * LAM * penalty @ coef)
    df_resid = COPIES * len(y) - np.trace(inverse @ information)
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
