import numpy as np
import pytest
from scipy import stats

from varcoef._engine.families.link import LOG
from varcoef._engine.families.tweedie import Tweedie
from varcoef._engine.rows.rows import Rows


@pytest.mark.parametrize("n", [20, 5000])  # the larger is interpolated
@pytest.mark.parametrize("power", [1.05, 1.5, 1.9])
def test_tweedie_is_a_poisson_sum_of_gammas(power, n):
    rng, mean, scale = np.random.default_rng(0), 2.0, 0.7
    rate, shape = mean ** (2 - power) / (scale * (2 - power)), (2 - power) / (power - 1)
    y = rng.gamma(rng.poisson(rate, n) * shape, mean / rate / shape)
    jumps = np.arange(1, 100)[:, None]
    each = stats.poisson.pmf(jumps, rate) * stats.gamma.pdf(
        y[y > 0], jumps * shape, scale=mean / rate / shape
    )
    expected = np.log(each.sum(axis=0)).sum() - rate * (y == 0).sum()
    found = Tweedie(LOG, parameter=power).loglike(Rows((), y), mean + 0 * y, scale)
    assert found == pytest.approx(expected, rel=1e-6)


def test_an_interval_at_a_power_of_zero_is_the_normals():
    found = Tweedie(LOG, parameter=0).interval(np.array([1.0]), np.array([4.0]), 0.05, np.inf)
    assert np.ravel(found) == pytest.approx(stats.norm(1, 2).interval(0.95))
