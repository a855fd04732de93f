"""Expressions see the user's own columns, and a row's value never depends on its company."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import varcoef
from tests.fitting import fit
from varcoef import FormulaError


@pytest.fixture
def panel(data):
    """Sorted, so that its first rows look like no others."""
    return data.assign(year=2000 + data.index // 80, id=data.index // 4)


def test_an_expression_may_say_what_a_missing_value_means(data):
    data = data.assign(x=data["x"].where(data["v"] > 0.2))
    formula = "y ~ x.fillna(0) + x.isna()"
    ours, theirs = fit(formula, data), smf.ols(formula, data).fit()
    assert ours.nobs == len(data)
    assert_allclose(ours.params[theirs.params.index], theirs.params)
    assert_allclose(ours.predict(data[:30]), theirs.predict(data[:30]))


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("I(a + b)", lambda d: 1 * d["a"] + d["b"]),
        ("I(a - b)", lambda d: 1 * d["a"] - d["b"]),
        ("I(small * small)", lambda d: d["small"].astype(int) ** 2),
        ("I(unsigned - 20)", lambda d: d["h"] - 20),
        ("I(widest - 20)", lambda d: d["h"] - 20),
        ("np.square(small)", lambda d: d["small"].astype(int) ** 2),
        ("I(w**-1)", lambda d: 1 / d["w"]),
    ],
)
def test_arithmetic_neither_wraps_nor_turns_logical(data, code, expected):
    data = data.assign(a=data["x"] > 0, b=data["z"] > 0, small=data["h"].astype("int8"))
    data["unsigned"], data["widest"] = data["h"].astype("uint8"), data["h"].astype("uint64")
    plain = fit("y ~ made", data.assign(made=expected(data)))
    assert_allclose(fit(f"y ~ {code}", data).params, plain.params)


def test_a_series_from_outside_is_matched_by_its_index(data):
    other = data.sort_values("z")  # noqa: F841
    assert_allclose(fit("y ~ I(x * other.z)", data).params, fit("y ~ x:z", data).params)


def test_a_variable_from_outside_is_named_in_the_summary(data):
    extra = data["x"].to_numpy()  # noqa: F841
    assert "not from the data: extra" in str(fit("y ~ z + extra", data).summary())


def test_a_variable_that_nearly_names_a_column_is_refused(data):
    dose = -data["x"].to_numpy()  # noqa: F841
    with pytest.raises(FormulaError, match="no column 'dose', but has 'Dose'"):
        fit("y ~ dose", data.rename(columns={"x": "Dose"}))


@pytest.mark.parametrize(
    "code", ["I(year - year.iloc[0])", "I(x / x.max())", "I(x > x.quantile(0.3))", "I(x - min(x))"]
)
def test_a_summary_of_the_training_rows_is_remembered(panel, code):
    results = fit(f"y ~ {code}", panel)
    assert_allclose(results.predict(panel[-3:]), results.fittedvalues[-3:])
    with pytest.raises(FormulaError, match="depends on other rows"):
        fit(f"y ~ {code}", dd.from_pandas(panel, npartitions=4))


@pytest.mark.parametrize(
    "code",
    [
        "I(x - x.groupby(id).transform('mean'))",
        "x.shift()",
        "x.diff()",
        "x.cumsum()",
        "x.rank()",
        "np.sort(x)",
        "x.rolling(3).mean()",
        "pd.qcut(x, 3, labels=False)",
        "g.astype('category').cat.codes",
        "I(year.duplicated() + 0.0)",
    ],
)
def test_what_needs_other_rows_is_fitted_but_not_predicted(panel, code):
    ours, theirs = fit(f"y ~ {code}", panel), smf.ols(f"y ~ {code}", panel).fit()
    assert_allclose(ours.params, theirs.params)
    with pytest.raises(FormulaError, match="depends on other rows"):
        ours.predict(panel[-3:])
    with pytest.raises(FormulaError, match="depends on other rows"):
        fit(f"y ~ {code}", dd.from_pandas(panel, npartitions=4))


def test_a_function_that_looks_at_its_company_only_rarely_is_caught(panel):
    def capped(x):
        return np.minimum(x, np.quantile(x, 0.999))

    with pytest.raises(FormulaError, match="depends on other rows"):
        fit("y ~ capped(x)", panel).predict(panel[:5])


def test_a_reference_by_position_counts_unused_categories(data):
    data["c"] = pd.Categorical(data["g"], ["unused", *"abc"])
    names = fit("y ~ C(c, Treatment(1))", data).params.index
    assert [name[-2] for name in names[1:]] == ["b", "c"]


@pytest.mark.parametrize("code", ["abs(x)", "np.where(x > 0, x, 0)", "g.map({'a': 1}).fillna(0)"])
def test_common_functions_are_saved_with_the_model(data, code, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    results = fit(f"y ~ {code}", data)
    results.save("~/model")
    assert varcoef.load("~/model").predict(data).equals(results.predict(data))


def test_a_failed_save_names_the_users_path(data, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent.model'"):
        fit("y ~ x", data).save(tmp_path / "absent" / "model")


@pytest.mark.parametrize(
    "convert",
    [
        lambda d: d.convert_dtypes(),
        lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
        lambda d: d.astype({"g": pd.CategoricalDtype([*"cba"]), "w": float, "h": "int8"}),
        pl.from_pandas,
    ],
)
def test_new_rows_are_read_as_the_training_rows_were(data, convert):
    data["rank"] = pd.Categorical(data["g"], [*"bca"], ordered=True)
    formula = "y ~ g + I(w.astype(str) == '1') + I(h * 100) + I(rank > 'c')"
    results = fit(formula, data)
    new = convert(data[:20].astype({"rank": str}))
    assert_allclose(results.predict(new), results.fittedvalues[:20])


@pytest.mark.parametrize(
    "code", ["I(~b.fillna(False))", "I(~b)", "I(b.fillna(True) + 1)", "b.fillna(0)"]
)
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_booleans_mean_the_same_beside_gaps(data, code, convert):
    data["b"] = (data["x"] > 0).astype(object).where(data.index % 10 < 9, None)
    results = fit(f"y ~ {code}", convert(data))
    assert len(results.params) == 2
    assert_allclose(results.predict(convert(data[:8])), results.fittedvalues[:8])


def test_replace_can_fill_what_is_missing(data):
    data["x"] = data["x"].where(data["v"] > 0.2)
    assert_allclose(*(fit(f"y ~ x.{f}", data).params for f in ("replace(np.nan, 0)", "fillna(0)")))


def test_arrows_categories_keep_their_order(data):
    data["rank"] = pd.Categorical(data["g"], [*"cab"], ordered=True)
    table, formula = pa.Table.from_pandas(data), "y ~ C(rank, Poly) + x:I(rank >= 'a')"
    for frame in table, table.to_pandas(types_mapper=pd.ArrowDtype):
        assert_allclose(fit(formula, frame).params, fit(formula, data).params)


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas, lambda d: dd.from_pandas(d, 2)]
)
def test_single_precision_is_compared_as_such(data, convert):
    data["dose"] = np.float32([0.1, 0.3, 0.5])[data["w"] - 1]
    results, expected = fit("y ~ I(dose > 0.3)", convert(data)), fit("y ~ I(w > 2)", data)
    assert_allclose(results.predict({"dose": [0.3, 0.5]}), expected.predict({"w": [2, 3]}))


def test_new_dates_take_the_training_unit(data):
    data["t"] = (pd.Timestamp("2020") + pd.to_timedelta(data["h"], "D")).dt.as_unit("us")
    results = fit("y ~ I(t.astype('int64') / 1e15)", data)
    for unit in "s", "ns":
        assert_allclose(results.predict({"t": data["t"].dt.as_unit(unit)}), results.fittedvalues)


def test_a_condition_that_no_row_meets_is_named(data):
    assert "I(g == 'A') is False in every row" in str(fit("y ~ x + I(g == 'A')", data).summary())
