"""Rows from which nothing can be estimated or compared, and estimates at their extremes."""

import numpy as np
import pytest

import varcoef
from tests.fitting import fit


@pytest.mark.parametrize("family", ["gaussian", "poisson", "gamma"])
def test_a_constant_response_is_refused(data, family):
    with pytest.raises(ValueError, match="y has one value"):
        fit("y ~ vc(z, u)", data.assign(y=3.0), family)


def test_one_row_for_each_level_is_refused_unless_the_family_has_its_own_variance(data):
    data["id"] = data.index
    for response, family in ("y", None), ("binary", "binomial"):
        with pytest.raises(ValueError, match="one row for each level"):
            fit(f"{response} ~ x + re(id)", data, family)
    assert fit("count ~ x + re(id)", data, "poisson").converged


def test_random_effects_may_dwarf_the_noise(data):
    effects = 1e4 * np.random.default_rng(0).normal(size=40)
    results = fit("y ~ x + re(h)", data.assign(y=data["z"] + effects[data["h"]]))
    assert np.sqrt(results.variance_components.item()) == pytest.approx(effects.std(ddof=1), 0.01)


def test_only_comparable_fits_are_compared(data):
    first = fit("y ~ x", data[:400])
    for other in data[400:], data[:400].assign(y=2 * data["y"]):
        with pytest.raises(ValueError, match="different rows"):
            varcoef.compare(first, fit("y ~ z", other))
    with pytest.raises(ValueError, match="one is a probability"):
        varcoef.compare(fit("count ~ x", data), fit("count ~ x", data, "poisson"))
    assert len(varcoef.compare(first, fit("y ~ z", data[:400][::-1]))) == 2
