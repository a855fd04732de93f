"""Ratios and prediction intervals, against the delta method and SciPy's distributions."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from statsmodels.genmod.families import Binomial, Tweedie

from tests.fitting import fit
from tests.reference.dense import RESPONSES, TERMS, design, newton


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_ratio_has_the_delta_methods_error(data, family):
    X, penalty, basis = design(data)
    coef, covariance = newton(X, data[RESPONSES[family]], 0.01 * penalty, family)
    results = fit(f"{RESPONSES[family]} ~ {TERMS}", data, family, lam=0.01, cov_type="nonrobust")
    table = results.curve("z", alpha=0.1, ratio=True)

    rows = np.pad(basis(table.index), ((0, 0), (2, 0)))
    ratio, se = np.exp(rows @ coef), np.sqrt(np.diag(rows @ covariance @ rows.T))
    factor = np.exp(stats.norm.ppf(0.95) * se)
    expected = np.c_[ratio, ratio * se, ratio / factor, ratio * factor]
    assert_allclose(table[["coef", "se", "ci_lower", "ci_upper"]], expected, rtol=1e-5)


def test_a_ratio_of_two_curves_has_the_delta_methods_error(data):
    results = fit("count ~ vc(z + x, u)", data, "poisson", lam=0.01, cov_type="nonrobust")
    gap, ratio = (results.difference("z", "x", ratio=ratio) for ratio in (False, True))
    assert_allclose(ratio["se"], np.exp(gap["coef"]) * gap["se"])


@pytest.mark.parametrize("alpha", [0.05, 0.4])
def test_a_new_binary_outcome_lies_between_bernoullis_quantiles(data, alpha):
    new = pd.DataFrame({"x": np.linspace(-15, 15, 61)})
    chance = smf.glm("binary ~ x", data, family=Binomial()).fit().predict(new).to_numpy()
    expected = np.column_stack(stats.bernoulli.interval(1 - alpha, chance))
    assert np.unique(expected, axis=0).tolist() == [[0, 0], [0, 1], [1, 1]]

    results = fit("binary ~ x", data, "binomial", cov_type="nonrobust")
    frame = results.get_prediction(new).summary_frame(alpha)
    assert_array_equal(frame[["obs_ci_lower", "obs_ci_upper"]], expected)


@pytest.mark.parametrize("power", [1.3, 1.7])
def test_a_new_tweedie_outcome_lies_between_simulated_quantiles(power):
    rng, scale = np.random.default_rng(0), 1.5

    def draw(mean):
        """Add up a Poisson number of Gamma claims."""
        claims = rng.poisson(mean ** (2 - power) / (scale * (2 - power)))
        size = scale * (power - 1) * mean ** (power - 1)
        return rng.gamma(claims * (2 - power) / (power - 1), size)

    x, new = rng.uniform(-1, 3, 40_000), np.array([-1.0, 0.0, 3.0])
    family = Tweedie(var_power=power)
    results = fit("y ~ x", {"y": draw(np.exp(x)), "x": x}, family, cov_type="nonrobust")
    frame = results.get_prediction({"x": new}).summary_frame(0.2)
    outcomes = draw(np.tile(np.exp(new), (100_000, 1)))

    assert (frame["obs_ci_lower"] == 0).tolist() == (np.mean(outcomes == 0, axis=0) > 0.1).tolist()
    for column, share in ("obs_ci_lower", 0.1), ("obs_ci_upper", 0.9):
        # The share of zeros is exact, but the rest is a Gamma that matches two moments only.
        bound = frame[column].to_numpy()
        assert (np.mean(outcomes < bound, axis=0) < share + 0.03).all()
        assert (np.mean(outcomes <= bound, axis=0) > share - 0.03).all()
