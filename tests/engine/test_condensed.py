"""The likelihood from condensed rows, against the sum over all rows."""

from dataclasses import replace

import numpy as np
import pytest

from varcoef._engine.families import negative_binomial, tweedie
from varcoef._engine.fitting.condensed import condensed
from varcoef._engine.rows.block_rows import BlockRows
from varcoef._engine.rows.rows import Rows, or_one


@pytest.mark.parametrize("weights", ["none", "frequency", "variance"])
@pytest.mark.parametrize("size", [1, 1e5])
@pytest.mark.parametrize(
    ("module", "parameter"), [(negative_binomial, 0.3), (tweedie, 1.15), (tweedie, 1.7)]
)
def test_it_is_that_of_the_rows(module, parameter, size, weights):
    rng, family = np.random.default_rng(0), replace(module.DEFAULTS[0], parameter=parameter)
    mean, weight = size * rng.lognormal(size=3000), rng.integers(1, 4, 3000) * 1.0
    y, scale = 1.0 * rng.poisson(mean * rng.gamma(3, 1 / 3, 3000)), 1.0
    if module is tweedie:
        y, scale = size * rng.gamma(rng.poisson(mean / size), 1), size ** (2 - parameter)
    given = {"none": {}, "variance": {"weight": weight}}
    rows = Rows(
        (BlockRows(y[None]),), y, **given.get(weights, {"weight": weight, "frequency": weight})
    )
    absorbed = np.sum(or_one(rows.frequency) * np.log(scale * family.variance(mean)))
    expected = -2 * family.loglike(rows, mean, scale) - 0.01 * absorbed
    found = condensed(family, rows, mean).restricted_deviance(family, scale, 0.01)
    assert found == pytest.approx(expected, abs=0.005)  # half of what ends the search
