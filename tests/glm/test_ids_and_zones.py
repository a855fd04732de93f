"""Ids stay exact and dates keep their zone, from any frame to any prediction."""

from datetime import timedelta, timezone

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dateutil import tz
from numpy.testing import assert_allclose

import varcoef
from tests.fitting import fit
from varcoef.stacking import VaryingCoefRegressor


@pytest.fixture
def sites(data):
    return data.assign(site=1 + data["h"] % 6, y=data["y"] + 3 * (data["h"] % 6))


@pytest.mark.parametrize("term", ["re(site)", "C(site)"])
@pytest.mark.parametrize(
    ("fitted", "new"),
    [
        (lambda s: s, lambda s: s.astype(str)),
        (lambda s: s, lambda s: s.astype(float)),
        (lambda s: s.astype(str).astype("category"), lambda s: s),
        (lambda s: s.map("{:02}".format).astype("category"), lambda s: s),
        (lambda s: s.map("s{} ".format).astype("category"), lambda s: s.map("s{} ".format)),
    ],
)
def test_a_level_is_found_in_another_type(sites, term, fitted, new):
    results = fit(f"y ~ {term}", sites.assign(site=fitted(sites["site"])))
    assert_allclose(results.predict({"site": new(sites["site"])}), results.fittedvalues)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_large_ids_stay_apart_beside_a_missing_one(data, convert):
    ids = pd.array(10**18 + data["h"], "Int64")
    ids[0] = pd.NA
    frame = convert(data.assign(id=ids))
    assert len(fit("y ~ re(id)", frame).random_effects["id"]) == 40
    assert_allclose(fit("y ~ x", frame, groups="id").bse, fit("y ~ x", data[1:], groups="h").bse)


def by_the_clock(zone):
    rng = np.random.default_rng(0)
    t = pd.Timestamp("2023", tz=zone) + pd.to_timedelta(rng.integers(0, 365 * 24 * 60, 3000), "min")
    hours = t.hour + t.minute / 60
    return pd.DataFrame({"t": t, "y": 5 * np.cos(2 * np.pi * hours / 24) + rng.normal(size=3000)})


def test_a_daily_cycle_follows_the_local_clock(tmp_path):
    fit("y ~ vc(1, t, period=1)", by_the_clock("Europe/Berlin")).save(tmp_path / "model")
    six = pd.DatetimeIndex(["2023-01-15 06:00", "2023-07-15 06:00"], tz="Europe/Berlin")
    for t in six, six.tz_convert("UTC"):
        winter, summer = varcoef.load(tmp_path / "model").predict({"t": t})
        assert winter == pytest.approx(summer)
        assert abs(winter) < 0.2


@pytest.mark.parametrize(
    "zone", ["Asia/Tokyo", timezone(timedelta(hours=9)), tz.gettz("Asia/Tokyo"), "+09:00"]
)
def test_curves_and_ticks_are_in_the_columns_zone(zone):
    frame = by_the_clock(zone)
    frame["t"] = frame["t"].iloc[0].normalize() + (frame["t"] - frame["t"].dt.normalize())
    results = fit("y ~ vc(1, t)", frame)
    assert results.curve("vc(1, t)").index[0].utcoffset() == timedelta(hours=9)
    figure = results.plot()
    figure.canvas.draw()
    ticks = {t.get_text(): t.get_position()[0] for t in figure.axes[0].get_xticklabels()}
    assert ticks["12:00"] % 1 == pytest.approx(3 / 24)  # Matplotlib counts days in UTC


@pytest.mark.parametrize(
    "convert", [pl.from_pandas, lambda d: pl.from_pandas(d).lazy(), pa.Table.from_pandas]
)
def test_estimators_keep_the_zone_of_any_frame(convert):
    frame = by_the_clock("America/New_York")
    x, y = frame[["t"]], frame["y"]
    model = VaryingCoefRegressor("vc(1, t, period=1)").fit(convert(x), y)
    assert model.score(x, y) > 0.9
    assert_allclose(model.predict(convert(x)), model.predict(x))


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_predictions_on_dask_land_on_their_own_rows(data, kind, tmp_path):
    for i in range(12):
        getattr(data[i::12], f"to_{kind}")(tmp_path / f"{i}.{kind}", index=False)
    frame = getattr(dd, f"read_{kind}")(str(tmp_path / f"*.{kind}"))
    results = fit("y ~ vc(z, u) + g", data)
    found = frame.assign(p=results.predict(frame)).compute().reset_index(drop=True)
    assert len(found) == len(data)
    assert_allclose(found["p"], results.predict(found))


@pytest.mark.parametrize("role", ["freq_weights", "var_weights", "sampling_weights"])
def test_a_partition_without_weight_is_dropped(data, role):
    data["w"] = data["w"].where(data.index >= 200, 0)
    frames = data, dd.from_pandas(data, npartitions=4)
    assert_allclose(*(fit("y ~ vc(z, u) + g", f, **{role: "w"}).params for f in frames), atol=1e-7)
