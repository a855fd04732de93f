import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from benchmarks.simulation import draw_candidates
from varcoef import GLMVaryingCoef
from varcoef._engine.smoothing.lasso_path import group_norms, solve_lasso


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.slow
def test_fifty_candidates_are_sorted(family):
    frame, formula, truth = draw_candidates(np.random.default_rng(0), family)
    structure = GLMVaryingCoef.from_formula(formula, frame, family).fit_regularized().structure
    assert (structure == truth).mean() >= 0.95
    assert (structure[:6] != "zero").all()


def test_the_results_follow_the_structure_and_hold_no_p_values(data):
    results = GLMVaryingCoef.from_formula("y ~ g + vc(z + x + v, u)", data).fit_regularized()
    assert results.structure.tolist() == ["varying", "constant", "zero"]
    assert np.ptp(results.curve("x")["coef"]) == 0
    assert (results.curve("v")["coef"] == 0).all()
    assert results.pvalues.isna().all()
    assert results.curve_table()[["p_zero", "p_constant"]].isna().all(axis=None)
    assert np.isnan(results.contrast("z", 0.2, 0.8)["pvalue"])
    assert "P>|" not in str(results.summary())


def test_a_given_strength(data):
    model = GLMVaryingCoef.from_formula("y ~ vc(z, u) + shrink(x + v)", data)
    assert (model.fit_regularized(alpha=1e6).structure == "zero").all()
    expected = pd.Series({"vc(z, u)": "varying", "x": "constant", "v": "zero"})
    assert model.fit_regularized(alpha=10).structure.equals(expected)


def test_the_path_meets_the_optimality_conditions():
    rng = np.random.default_rng(0)
    X, starts, weight = rng.normal(size=(30, 9)), np.array([0, 1, 4, 9]), np.array([1, 2, 1.5])
    information, score = X.T @ X, X.T @ rng.normal(size=30)
    entry = (group_norms(score, starts) / weight).max()
    strengths = entry * np.array([1.01, 0.7, 0.1])
    path = solve_lasso(information, score, starts, strengths[:, None] * weight)
    for strength, x in zip(strengths, path, strict=True):
        assert x.any() == (strength < entry)
        pulls = np.split(score - information @ x, starts[1:-1])
        for own, pull, limit in zip(
            np.split(x, starts[1:-1]), pulls, strength * weight, strict=True
        ):
            if own.any():
                assert_allclose(pull, limit * own / np.linalg.norm(own), atol=0.01)
            else:
                assert np.linalg.norm(pull) <= limit


@pytest.mark.parametrize("seed", range(3))
def test_random_effects_do_not_hide_what_their_levels_share(seed):
    rng, g = np.random.default_rng(seed), np.arange(60).repeat(10)
    (x, z, noise), (w, start, slope) = rng.normal(size=(3, 600)), rng.normal(size=(3, 60))[:, g]
    y = w + start + (1 + slope) * x + noise / 3
    frame = {"y": y, "x": x, "z": z, "w": w, "g": g, "u": rng.random(600)}
    model = GLMVaryingCoef.from_formula("y ~ vc(x + w + z, u) + re(g, 1 + x)", frame)
    assert model.fit_regularized().structure.tolist() == ["constant", "constant", "zero"]
