"""Sampling designs, against R's survey package and by their invariances."""

import json
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from tests.fitting import fit
from varcoef.datasets import load_table

SVYGLM = json.loads((Path(__file__).parents[1] / "reference" / "survey.json").read_text())
DESIGN = {"sampling_strata": "SDMVSTRA", "groups": "SDMVPSU"}


@pytest.mark.usefixtures("real_data")
@pytest.mark.parametrize(
    ("name", "response", "family", "design"),
    [
        ("gaussian", "BPSysAve", None, DESIGN),
        ("binomial", "diabetic", "binomial", DESIGN),
        ("poisson", "diabetic", "poisson", DESIGN),
        ("gamma", "BPSysAve", "gamma", DESIGN),
        ("subset", "BPSysAve", None, DESIGN | {"subset": "few"}),
        ("weights", "BPSysAve", None, {}),
        ("strata", "BPSysAve", None, {"sampling_strata": "SDMVSTRA"}),
        ("units", "BPSysAve", None, {"groups": "unit"}),
    ],
)
def test_nhanes_equals_svyglm(name, response, family, design):
    d = load_table("nhanes").query("WTMEC2YR > 0")
    d = d.assign(
        diabetic=d["Diabetes"].map({"No": 0, "Yes": 1}).astype(float),
        few=(d["Age"] >= 70) & (d["Race1"] == "Mexican"),
        unit=10 * d["SDMVSTRA"] + d["SDMVPSU"],
    )
    formula = f"{response} ~ Gender + Age + BMI"
    results, expected = fit(formula, d, family, sampling_weights="WTMEC2YR", **design), SVYGLM[name]
    assert results.cov_type == "survey"
    assert_allclose(results.params, expected["coef"], rtol=1e-6)
    assert_allclose(results.bse, expected["se"], rtol=1e-5)
    assert_allclose(results.pvalues, expected["p"], rtol=1e-3, atol=1e-200)
    assert_allclose(results.conf_int(), expected["interval"], rtol=1e-4)


@pytest.fixture
def sample(data):
    return data.assign(stratum=data["h"] // 4, unit=data["h"] % 4, weight=np.exp(2 * data["u"]))


@pytest.mark.parametrize("design", [{}, {"sampling_strata": "stratum", "groups": "unit"}])
@pytest.mark.parametrize(("response", "family"), [("y", None), ("binary", "binomial")])
def test_the_scale_of_weights_and_the_back_end_change_nothing(sample, response, family, design):
    frames = sample, sample.eval("weight = 20000 * weight"), dd.from_pandas(sample, npartitions=3)
    first, *others = (
        fit(f"{response} ~ vc(z + x, u)", frame, family, sampling_weights="weight", **design)
        for frame in frames
    )
    for other in others:
        assert_allclose(other.curve("z"), first.curve("z"), atol=1e-5)
        assert_allclose(other.curve_table(), first.curve_table(), rtol=1e-3)


def test_averages_are_over_the_population(sample):
    results = fit("y ~ vc(z, u) + x", sample, sampling_weights="weight")
    each = results.curve("z", sample["u"])["coef"]
    expected = np.average(each, weights=sample["weight"])
    assert abs(expected - each.mean()) > 0.1
    assert results.average_effect("z")["coef"] == pytest.approx(expected, abs=1e-3)


def test_codes_of_units_may_repeat_across_strata(sample):
    repeated, distinct = (
        fit("y ~ z", sample, sampling_strata="stratum", groups=unit) for unit in ("unit", "h")
    )
    assert_allclose(repeated.bse, distinct.bse)


def test_a_weighted_sum_is_not_reported_as_a_likelihood(sample):
    results = fit("count ~ vc(z, u) + x", sample, "poisson", sampling_weights="weight")
    assert np.isnan([results.llf, results.aic]).all()
    assert "quasi" not in f"{results.summary()} {results.check()}"


@pytest.mark.parametrize(
    ("term", "roles", "cause"),
    [
        ("z", {"freq_weights": "w"}, "freq_weights"),
        ("z", {"time": "u"}, "time="),
        ("z", {"groups": ["h", "g"]}, "two ways"),
        ("re(h)", {}, r"re\(\)"),
        ("z", {"sampling_strata": "h", "groups": "stratum"}, "swapped"),
    ],
)
def test_refusals(sample, term, roles, cause):
    with pytest.raises(ValueError, match=cause):
        fit(f"y ~ {term}", sample, sampling_weights="weight", **roles)


@pytest.mark.parametrize("units", [None, "row"])
def test_strata_outside_a_subset_cost_no_degrees_of_freedom(sample, units):
    """As in svyglm, they are the rows, less the strata present, less the slopes."""
    frame = sample.assign(stratum=sample.index // 4, row=sample.index)
    design = {"sampling_weights": "weight", "sampling_strata": "stratum", "groups": units}
    results = fit("y ~ x", frame, subset=frame["stratum"] < 10, **design)
    assert_allclose(results.pvalues, 2 * stats.t.sf(results.tvalues.abs(), 40 - 10 - 1))
