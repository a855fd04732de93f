"""Errors and smoothing when rows come in clusters."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from benchmarks.conditions import dependent
from tests.fitting import fit, summary_text


def test_two_ways_equal_statsmodels(data):
    rng = np.random.default_rng(1)
    data["year"] = rng.integers(0, 25, len(data))
    shared = rng.normal(size=(2, 40))[:, data["h"]] + rng.normal(size=(2, 25))[:, data["year"]]
    data[["x", "y"]] += shared.T
    ways = {"groups": data[["h", "year"]].to_numpy()}
    expected = smf.glm("y ~ x", data).fit(cov_type="cluster", cov_kwds=ways)
    for groups in ["h", "year"], data[["h", "year"]], [data["h"], data["year"]]:
        results = fit("y ~ x", data, groups=groups, cov_type="cluster")
        assert_allclose(results.cov_params(), expected.cov_params(), rtol=1e-8)


def rejected(formula, draw, term, repeats=150, **options):
    rng = np.random.default_rng(0)
    return np.mean(
        [fit(formula, draw(rng), **options).pvalues[term] < 0.05 for _ in range(repeats)]
    )


@pytest.mark.parametrize(
    "options",
    [
        {"cov_type": "HC1"},
        {"cov_type": "HAC", "cov_kwds": {"maxlags": 2}},
        {"groups": "rater"},
        {"groups": "site"},
    ],
)
@pytest.mark.slow
def test_a_treatment_of_whole_sites_keeps_their_variance(options):
    def draw(rng):
        site = np.arange(600) // 20
        y = rng.normal(size=30)[site] + rng.normal(size=600)
        return {"y": y, "site": site, "treat": site % 2, "rater": rng.integers(0, 25, 600)}

    assert 0.01 < rejected("y ~ treat + re(site)", draw, "treat", **options) < 0.11


@pytest.mark.slow
def test_items_that_cross_the_clusters_keep_their_variance():
    def draw(rng):
        subject, item = np.divmod(np.arange(600), 20)
        y = rng.normal(size=30)[subject] + rng.normal(size=20)[item] + rng.normal(size=600)
        return {"y": y, "subject": subject, "item": item, "cond": item % 2}

    formula = "y ~ cond + re(subject) + re(item)"
    assert 0.01 < rejected(formula, draw, "cond", groups="subject") < 0.11


@pytest.mark.parametrize("cov_type", ["jackknife", "cluster"])
@pytest.mark.parametrize("design", [{"treated": 1}, {"count": 3}])
def test_too_few_clusters_give_a_note_and_no_p_value(design, cov_type):
    frame = dependent.few_clusters(np.random.default_rng(0), **design).frame
    results = fit("y ~ z", frame, groups="g", cov_type=cov_type)
    assert np.isnan(results.pvalues["z"])
    assert "three clusters or fewer" in summary_text(results)
    curved = fit("y ~ vc(1 + z, u)", frame, groups="g", cov_type=cov_type)
    assert curved.curve_table().loc["vc(z, u)", ["p_zero", "p_constant"]].isna().all()
    assert np.isfinite(curved.plot().axes[1].get_ylim()).all()


@pytest.mark.parametrize(("count", "ran"), [(1000, "jackknife"), (1001, "cluster")])
def test_the_summary_names_what_ran(count, ran):
    y, z = np.random.default_rng(0).normal(size=(2, 2 * count))
    results = fit("y ~ z", {"y": y, "z": z, "g": np.arange(2 * count) // 2}, groups="g")
    assert results.cov_type == ran
    assert ran in str(results.summary())


def test_dummies_for_the_clusters_leave_the_curves_as_accurate():
    rng, errors = np.random.default_rng(0), []
    for _ in range(5):
        case = dependent.clusters(rng, 60, 8, "dummies")
        for options in case.roles, {"cov_type": "nonrobust"}:
            results = fit(case.formula, case.frame, **options)
            errors.append(np.mean((results.curve("z", case.at)["coef"] - case.truth["z"]) ** 2))
            assert results.curve_table().loc["vc(x, u)", "p_constant"] > 1e-3
    clustered, plain = np.reshape(errors, (-1, 2)).mean(axis=0)
    assert clustered < 1.15 * plain


def test_copies_of_rows_in_one_cluster_add_nothing(data):
    once = fit("y ~ vc(z + x, u)", data.reset_index(), groups="h")
    often = fit("y ~ vc(z + x, u)", pd.concat([data] * 6), groups="h")
    assert_allclose(often.edf, once.edf, rtol=0.05)
    assert_allclose(often.curve("z")["se"], once.curve("z")["se"], rtol=0.05)


def test_seasons_too_fine_for_the_first_basis_do_not_pass_for_dependence():
    rng, day = np.random.default_rng(0), np.arange(3000)
    wave = np.sin(2 * np.pi * day / 250)
    frame = {"day": day, "week": day // 14, "y": wave + rng.normal(size=3000)}
    results = fit("y ~ vc(1, day)", frame, groups="week")
    assert np.mean((results.fittedvalues - wave) ** 2) < 0.05
