"""Sparse rows, solves by level, and condensed rows, against their dense counterparts."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import linalg, sparse

import varcoef
from varcoef import GLMVaryingCoef
from varcoef._engine.design import design
from varcoef._engine.solve import linear_algebra
from varcoef._engine.solve.bordered import Bordered, bordered, find_blocks
from varcoef.glm.terms import slots

N, N_LEVELS = 1500, 36


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    d = pd.DataFrame(rng.normal(size=(N, 2)), columns=["z", "x"]).assign(u=rng.random(N))
    d = d.assign(g=np.arange(N) % N_LEVELS, h=rng.integers(0, 40, N), w=rng.integers(1, 4, N))
    eta = np.sin(4 * d["u"]) * d["z"] + 0.5 * rng.normal(size=N_LEVELS)[d["g"]]
    d["y"], d["count"] = eta + rng.normal(size=N), rng.poisson(np.exp(1 + eta / 2))
    d["classes"] = np.digitize(d["y"], [-0.5, 0.5])
    return d.assign(g=d["g"].astype("category"), of_level=d["g"] % 3, time=np.exp(d["y"]), event=1)


def answers(formula, table, model, fit):
    results = GLMVaryingCoef.from_formula(formula, table, **model).fit(**fit)
    tests = results.curve_table().select_dtypes("number")
    return results, [results.params, results.bse, results.predict(table[:50]), tests]


@pytest.mark.parametrize(
    ("formula", "model", "fit"),
    [
        ("y ~ g + x + vc(z, u)", {}, {}),
        ("y ~ g + of_level + vc(z, u)", {}, {}),
        ("y ~ g:x + vc(z, u)", {"freq_weights": "w"}, {"cov_type": "HC3"}),
        ("count ~ g + vc(z, u)", {"family": "poisson", "groups": "h"}, {}),
        ("y ~ g + vc(z, u) + re(h)", {}, {}),
        ("y ~ g + vc(z, u)", {}, {"method": "cv", "cv": 3}),
        ("y ~ x + vc(z:g, u, k=5)", {}, {}),
        ("y ~ vc(1 + g, u, k=5)", {}, {}),
        ("y ~ vc(g, u, k=4)", {}, {"penalty": "curvature", "shared": True}),
        ("classes ~ g + vc(z, u, k=6)", {"family": "multinomial"}, {}),
        ("Surv(time, event) ~ g + vc(z, u, k=6)", {"family": "cox"}, {}),
    ],
)
def test_sparse_and_dense_fits_agree(table, monkeypatch, tmp_path, formula, model, fit):
    with monkeypatch.context() as patch:
        patch.setattr(slots, "LEAST_SLOT", 10_000)
        dense, expected = answers(formula, table, model, fit)
    monkeypatch.setattr(design, "SPARSE_COST", 1)
    monkeypatch.setattr(linear_algebra, "LEAST_SPARSE", 30)
    monkeypatch.setattr(linear_algebra, "SPARSE_SHARE", 1)
    results, found = answers(formula, table, model, fit)
    assert any(block.slots for block in results._analysis.estimate.layout.design.blocks)
    for own, other in zip(found, expected, strict=True):
        assert_allclose(own, other, rtol=2e-3, atol=2e-4)  # where the smoothing's rounds stopped
    dense.save(tmp_path / "centred")  # as files have it whose indicators were not kept sparse
    assert_allclose(varcoef.load(tmp_path / "centred").predict(table[:50]), expected[2])


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC0"])
def test_hundreds_of_levels_equal_statsmodels(table, cov_type):
    rows = table.assign(many=np.arange(N) % 420, count=table["count"] + 1)
    results = GLMVaryingCoef.from_formula("count ~ C(many) + x", rows, "poisson").fit(
        cov_type=cov_type
    )
    expected = smf.glm("count ~ C(many) + x", rows, family=sm.families.Poisson()).fit(
        cov_type=cov_type
    )
    assert isinstance(results._analysis.fit.solution.minimum.factored, Bordered)
    assert_allclose(results.params, expected.params, atol=1e-7)
    assert_allclose(results.cov_params(), expected.cov_params(), atol=1e-6)


@pytest.mark.parametrize("n_border", [0, 3])
def test_a_bordered_matrix_is_inverted(n_border):
    rng = np.random.default_rng(n_border)
    X = linalg.block_diag(*(rng.normal(size=(9, size)) for size in [2, 3] * 20))
    X = rng.permutation(np.hstack([X, rng.normal(size=(len(X), n_border))]), axis=1)
    matrix, own = X.T @ X, sparse.csr_array(X.T @ X)
    factored = bordered(own, find_blocks(own))
    assert_allclose(factored.inverse, np.linalg.inv(matrix), atol=1e-12)
    assert_allclose(factored.columns(slice(4, 9)), factored.inverse[:, 4:9], atol=1e-12)
    assert_allclose(factored.solve(matrix), np.eye(len(matrix)), atol=1e-12)
    assert_allclose(factored.diagonal_with(own), 1)
    assert factored.log_det == pytest.approx(np.linalg.slogdet(matrix)[1])
    assert bordered(own + sparse.csr_array(np.ones(own.shape)), factored.blocks) is None
    assert bordered(-own, factored.blocks) is None


def test_many_levels_that_differ_are_told_from_many_that_do_not():
    rng = np.random.default_rng(0)
    d = pd.DataFrame({"u": rng.random(6000), "g": np.arange(6000) % 60, "e": rng.normal(size=6000)})
    d["alike"], d["apart"] = d["u"] ** 2 + d["e"], (d["g"] % 2) * np.sin(6 * d["u"]) + d["e"]
    fits = (
        GLMVaryingCoef.from_formula(f"{y} ~ vc(C(g), u, k=12)", d).fit() for y in ("alike", "apart")
    )
    alike, apart = (results.p_parallel.item() for results in fits)
    assert alike > 0.05
    assert apart < 1e-10


def test_a_basis_larger_than_any_default_fits_as_well_as_the_largest():
    rng = np.random.default_rng(0)
    u = rng.random(2000)
    truth = np.sin(9 * u) + 3 * np.exp(-(((u - 0.5) / 0.015) ** 2))
    d = pd.DataFrame({"u": u, "y": truth + rng.normal(0, 0.5, 2000)})
    fits = (GLMVaryingCoef.from_formula(f"y ~ vc(1, u, k={k})", d).fit() for k in (160, 260))
    usual, large = (np.mean((results.predict() - truth) ** 2) for results in fits)
    assert large < 1.1 * usual


def test_a_very_large_basis_finds_a_very_fast_wave():
    rng = np.random.default_rng(0)
    u = rng.random(3000)
    d = pd.DataFrame({"u": u, "y": np.sin(160 * np.pi * u) + rng.normal(size=3000)})
    results = GLMVaryingCoef.from_formula("y ~ vc(1, u, k=320)", d, time=None).fit()
    assert np.mean((results.predict() - np.sin(160 * np.pi * u)) ** 2) < 0.1  # a flat fit has 0.5


def test_a_mean_over_many_small_levels_is_as_sure_as_its_rows():
    rng = np.random.default_rng(0)
    d = pd.DataFrame({"id": np.arange(900) % 300, "x": rng.normal(size=900), "u": rng.random(900)})
    d["y"] = np.sin(6 * d["u"]) + rng.normal(size=900)
    results = GLMVaryingCoef.from_formula("y ~ C(id) + x + vc(1, u)", d).fit()
    assert results._analysis.estimate.layout.design.is_sparse
    assert "oncurvity" not in str(results.check())
    for table in results.marginal_mean("x", at=[0]), results.marginal_mean("u", at=[0.5]):
        assert ((table["ci_upper"] - table["coef"]) / table["se"]).item() < 2.1


@pytest.mark.parametrize("seed", range(4))
def test_a_surface_that_is_too_coarse_is_found(seed):
    rng = np.random.default_rng(seed)
    d = pd.DataFrame(rng.random((1500, 2)), columns=["u", "v"])
    d["y"] = np.sin(4 * np.pi * d["u"]) * np.sin(4 * np.pi * d["v"]) + rng.normal(size=1500)
    results = GLMVaryingCoef.from_formula("y ~ vc(1, u, v, k=4)", d, time=None).fit()
    assert "is too small" in str(results.check())


def test_a_partition_may_lack_levels_and_clusters(table, monkeypatch):
    monkeypatch.setattr(design, "SPARSE_COST", 1)
    rows, formula = table.sort_values(["h", "g"]), "y ~ g + vc(z, u, x, k=4)"
    frames = rows, dd.from_pandas(rows.reset_index(drop=True), npartitions=3)
    whole, cut = (GLMVaryingCoef.from_formula(formula, d, groups="h").fit() for d in frames)
    assert cut._analysis.estimate.layout.design.is_sparse
    assert_allclose(cut.bse, whole.bse, rtol=1e-5)
