"""Series that move together, against the spread of their estimates in simulation."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import varcoef
from benchmarks.conditions.case import autoregression
from tests.fitting import copied_rows, fit

ROLES = {"time": "t", "groups": "s"}


def regions(rng, count, length, share):
    """All series have the same z, and each its own x. Neither has any effect."""
    s, t = np.arange(count).repeat(length), np.tile(np.arange(length), count)
    x, own = (np.concatenate([autoregression(rng, length, 0.6) for _ in s[::length]]) for _ in "xe")
    z, shock = (autoregression(rng, length, 0.6)[t] for _ in "ze")
    y = np.sqrt(share) * shock + np.sqrt(1 - share) * own
    return pd.DataFrame({"y": y, "x": x, "z": z, "s": s, "t": t, "w": 1 + (s + t) % 2})


def allows_for_shocks(results):
    return any("shared shocks" in note for note in results.notes)


@pytest.mark.parametrize(("count", "length"), [(4, 120), (40, 50)])
@pytest.mark.slow
def test_errors_are_the_spread_of_the_estimates(count, length):
    rng = np.random.default_rng(1)
    fits = [fit("y ~ t + z + x", regions(rng, count, length, 0.4), **ROLES) for _ in range(80)]
    spread = np.std([results.params for results in fits], axis=0)
    ratio = np.median([results.bse for results in fits], axis=0) / spread
    # The spread of 80 is itself unsure by 8%.
    assert np.all((ratio[2:] > 0.75) & (ratio[2:] < 1.25))
    assert 0.8 < ratio[1] < 2  # a trend's is wider, since so few times cannot rule out long memory


def test_independent_series_are_left_as_they_are():
    rng = np.random.default_rng(1)
    fits = [fit("y ~ t + z", regions(rng, 10, 40, 0), **ROLES) for _ in range(60)]
    assert sum(map(allows_for_shocks, fits)) <= 8  # of which 3 are expected


def test_order_weights_back_end_and_saving_change_nothing(tmp_path):
    frame, formula = regions(np.random.default_rng(1), 8, 60, 0.4), "y ~ x + vc(z, t) + re(s)"
    copies = copied_rows(frame).sample(frac=1, random_state=0)
    fit(formula, copies.assign(s=7 - copies["s"]), **ROLES).save(tmp_path / "model")
    listed = varcoef.load(tmp_path / "model")
    counted = fit(formula, dd.from_pandas(frame, npartitions=3), **ROLES, freq_weights="w")
    assert allows_for_shocks(listed) and allows_for_shocks(counted)
    assert_allclose(counted.curve("z"), listed.curve("z"), atol=0.01)


def test_a_curve_in_time_survives_beside_shocks():
    frame = regions(np.random.default_rng(1), 20, 150, 0.2)
    truth = 2 * np.sin(np.arange(150) / 12)
    results = fit("y ~ vc(1, t)", frame.assign(y=frame["y"] + truth[frame["t"]]), **ROLES)
    curve = results.curve("vc(1, t)", np.arange(150))
    assert np.mean((curve["ci_lower"] < truth) & (truth < curve["ci_upper"])) > 0.8
    assert np.sqrt(np.mean((curve["coef"] - truth) ** 2)) < np.sqrt(0.2)  # the shocks' own size


@pytest.mark.parametrize(("length", "options"), [(6, {}), (12, {}), (60, {"cov_type": "cluster"})])
def test_the_summary_asks_where_they_are_not_allowed_for(length, options):
    rng = np.random.default_rng(1)
    for share in 0, 0.5:
        results = fit("y ~ t", regions(rng, 50, length, share), **ROLES, **options)
        assert not allows_for_shocks(results)
        assert ("leave the fitted mean together" in str(results.check())) == bool(share)


def test_a_season_without_shocks_stays_in_the_curve():
    rng, truth = np.random.default_rng(1), 0.5 * np.sin(np.arange(36) * np.pi / 6)
    for _ in range(5):
        frame = regions(rng, 30, 36, 0)
        results = fit("y ~ vc(1, t)", frame.assign(y=frame["y"] + truth[frame["t"]]), **ROLES)
        assert np.std(results.curve("vc(1, t)", np.arange(36))["coef"] - truth) < 0.6 * truth.std()


def test_series_may_be_stamped_at_hours_of_their_own():
    frame = regions(np.random.default_rng(1), 20, 50, 0.4)
    stamped = frame.assign(t=frame["t"] + frame["s"] / 100)
    exact, near = (fit("y ~ z + x", each, **ROLES) for each in (frame, stamped))
    assert allows_for_shocks(near)
    assert_allclose(near.bse, exact.bse, rtol=1e-3)


@pytest.mark.parametrize("change", ["staggered", "sparse"])
def test_shocks_are_found_where_few_series_report_at_once(change):
    frame = regions(np.random.default_rng(1), 30, 100, 0.5)
    if change == "staggered":
        frame["t"] += frame["s"] / 30
    else:
        frame = frame.sample(frac=0.15, random_state=0)
    assert allows_for_shocks(fit("y ~ z + x", frame, **ROLES))
