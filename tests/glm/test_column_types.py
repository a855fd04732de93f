"""Tables as people really load them."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from tests.fitting import fit

FORMULA = "y ~ g + flag + C(w) + np.log(v) + vc(z, u)"


@pytest.fixture
def holed(data):
    frame = data[["y", "g", "w", "v", "z", "u"]].assign(flag=(data["x"] > 0).astype(object))
    for row, column in enumerate(frame):
        frame[column] = frame[column].mask(frame.index == row)
    return frame


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame,
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.astype(object).where(frame.notna(), None),
        lambda frame: frame.astype({"g": pd.CategoricalDtype([*"abcd"]), "w": "category"}),
        lambda frame: frame.assign(g=" " + frame["g"].fillna("")),
        lambda frame: frame.to_dict("list"),
        lambda frame: pl.from_pandas(frame.convert_dtypes()),
        lambda frame: pl.from_pandas(frame.convert_dtypes()).cast({"g": pl.Categorical}),
        lambda frame: pl.from_pandas(frame.convert_dtypes()).cast({"g": pl.Enum([*"abcd"])}),
    ],
)
def test_any_storage_gives_the_same_fit(holed, convert):
    expected = fit(FORMULA, holed.dropna().astype({"flag": bool}))
    results = fit(FORMULA, convert(holed))
    assert_allclose(results.params, expected.params)
    assert_allclose(expected.predict(convert(holed))[7:], expected.fittedvalues)


def test_small_integers_do_not_wrap(data):
    frame = data.assign(k=data["h"].astype(np.uint8))
    assert_allclose(fit("y ~ I(k**2)", frame).params, fit("y ~ I(h**2.0)", frame).params)


@pytest.mark.parametrize(
    "convert",
    [
        lambda dates: dates,
        lambda dates: dates.astype("datetime64[s]"),
        lambda dates: dates.dt.date,
        lambda dates: dates.dt.tz_localize("Asia/Tokyo"),
        lambda dates: dates.dt.to_period("D"),
        lambda dates: dates.astype("date32[pyarrow]"),
    ],
)
def test_dates_are_counted_in_days(data, convert):
    frame = data.assign(day=(data["u"] * 400).round())
    frame["date"] = convert(pd.Timestamp("2021-01-01") + pd.to_timedelta(frame["day"], "D"))
    results, expected = fit("y ~ vc(z, date)", frame), fit("y ~ vc(z, day)", frame)
    found = results.derivative("z", ["2021-02-01"])
    assert_allclose(found, expected.derivative("z", [31]), atol=1e-6)
    assert found.index[0].date().isoformat() == "2021-02-01"
    assert_allclose(results.predict(frame), expected.fittedvalues, atol=1e-6)
    with pytest.raises(ValueError, match="list of dates"):
        results.curve("z", [31])


@pytest.mark.parametrize(
    "formula", ["t ~ z", "y ~ t", "y ~ vc(t, u)", "y ~ vc(z, t)", "y ~ np.log(t)", "y ~ I(2 * t)"]
)
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda x: x.astype(str), "numbers stored as text"),
        (lambda x: x.astype(str).str.replace(".", ","), "decimal commas"),
        (lambda x: x.map("${:,.2f}".format), "numbers stored as text"),
        (lambda x: x.map("{:.2f} kg".format), "numbers stored as text"),
        (lambda x: x.astype(object).mask(x.index == 5, "n.a."), "'n.a.' is no number"),
        (lambda x: (x * 20).map("{:02.0f}/03/2021".format), "dates stored as text"),
        (lambda x: (x * 20).map("Mar {:.0f}, 2021".format), "dates stored as text"),
    ],
)
def test_disguised_columns_are_named(data, formula, spoil, cause):
    with pytest.raises(ValueError, match=f"t holds .*{cause}"):
        fit(formula, data.assign(t=spoil(data["v"].round(3))))


def test_digits_can_be_declared_categories(data):
    expected = fit("y ~ C(w)", data).params.to_numpy()
    assert_allclose(fit("y ~ C(t)", data.assign(t=data["w"].astype(str))).params, expected)
    assert_allclose(
        fit("y ~ t", data.assign(t=data["w"].astype(str).astype("category"))).params, expected
    )


def test_blank_rows_in_a_file(data):
    text = data.to_csv(index=False).replace("\n", "\n" + "," * (data.shape[1] - 1) + "\n", 30)
    formula = "binary ~ g + C(w) + vc(z, u)"
    found = fit(formula, pd.read_csv(io.StringIO(text)), "binomial").params
    assert_allclose(found, fit(formula, data, "binomial").params, atol=1e-9)


@pytest.mark.parametrize(
    ("change", "formula", "message"),
    [
        (lambda d: d.assign(x=np.inf), "y ~ x", "'x' holds inf"),
        (lambda d: d.assign(x=np.nan), "y ~ x", "'x' is missing in every row"),
        (lambda d: d.assign(x=1j), "y ~ x", "'x' holds complex"),
        (lambda d: d.assign(x=[[1]] * len(d)), "y ~ x", "'x' holds mixed"),
        (lambda d: d.assign(x="id" + d.index.astype(str)), "y ~ x", "800 distinct values"),
        (lambda d: d.rename(columns={"z": "x"}), "y ~ x", "2 columns named 'x'"),
        (lambda d: d.rename(columns={"eta": "eta "}), "y ~ eta", "Did you mean 'eta '"),
        (lambda d: d, "y ~ np.log(x)", r"np.log\(x\) is infinite or undefined .* where x = -"),
        (lambda d: d, "y ~ vc(z, g)", "g holds categories"),
        (lambda d: d[:0], "y ~ x", "No row is complete"),
        (lambda d: d[:2], "y ~ x + z", "too few"),
        (lambda d: d.to_numpy(), "y ~ x", "must be a pandas, polars, Arrow or Dask frame"),
    ],
)
def test_bad_tables(data, change, formula, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit(formula, change(data))
