"""The tests of curves: classical where there is one direction to test, and uniform under noise."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

from tests.fitting import fit


def test_constancy_of_a_line_is_the_t_test_of_its_slope(data):
    results = fit("y ~ z + vc(x, v)", data, lam=np.inf, cov_type="nonrobust")
    expected = smf.ols("y ~ z + x + x:v", data).fit().pvalues["x:v"]
    assert_allclose(results.curve_table()["p_constant"], expected, rtol=1e-6)


def test_constancy_of_a_line_is_walds_test_at_a_known_scale(data):
    results = fit("binary ~ z + vc(x, v)", data, "binomial", lam=np.inf, cov_type="nonrobust")
    expected = smf.logit("binary ~ z + x + x:v", data).fit(disp=0).pvalues["x:v"]
    assert_allclose(results.curve_table()["p_constant"], expected, rtol=1e-6)


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC3"])
@pytest.mark.slow
def test_p_values_of_noise_are_uniform(cov_type):
    rng, found = np.random.default_rng(0), []
    for _ in range(100):
        columns = dict(zip("yabcdef", rng.normal(size=(7, 600)), strict=True), u=rng.random(600))
        results = fit("y ~ vc(a + b + c + d + e + f, u, k=8)", columns, lam=0.1, cov_type=cov_type)
        found.append(results.curve_table()[["p_zero", "p_constant"]])

    # Cauchy's rule is exact only in the tail: elsewhere it strays from uniform by up to 0.05.
    # Chance adds over 0.07 in 600 draws less than once in 100 times.
    for p_values in np.vstack(found).T:
        assert stats.kstest(p_values, "uniform").statistic < 0.12
