"""From a column of any type to numbers, labels, dates or durations, with nothing rounded."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
lazy import polars as pl

from varcoef._engine.arrays import Array, Vector
from varcoef.glm.data.dates import as_days
from varcoef.glm.data.disguised import refuse_disguised
from varcoef.glm.data.labels import Labels

_NUMERIC = ("floating", "integer", "mixed-integer-float", "decimal", "empty")
_PLAIN_LEVELS = ("string", "integer", "floating", "mixed-integer-float", "boolean", "empty")


LARGEST = 1e130  # the sum of its squares over any number of rows is still finite


# Whole numbers are an IntegerArray only while some are missing.
type Values = Array | Labels | pd.DatetimeIndex | pd.TimedeltaIndex | pd.arrays.IntegerArray


def clean(values: Any, name: str) -> Values:
    """Convert a column, copying only if its type requires it."""
    library = type(values).__module__.partition(".")[0]
    if library == "polars" and hasattr(values, "dtype"):
        values = _from_polars(values)
    elif library == "pyarrow":
        values = pd.arrays.ArrowExtensionArray(values)
    if isinstance(values, Labels):
        return values
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(float), np.nan)
    if not isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        try:
            values = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
            if values.ndim == 2:
                values = values.astype(float, copy=False)
                return values[:, 0] if values.shape[1] == 1 else values
        except ValueError, TypeError:
            raise ValueError(f"{name!r} has several columns, so it must hold numbers.") from None
        if values.ndim != 1:
            raise ValueError(f"{name!r} must hold one value per row; its shape is {values.shape}.")
    dtype = values.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fiu":
        array = np.asarray(values)
        return array.astype(float, copy=False) if dtype.kind == "f" else array
    return _clean_series(pd.Series(values, copy=False), name)


def is_single(values: Any) -> bool:
    """Whether a column of any library holds floats of single precision."""
    stored = getattr(values, "dtype", getattr(values, "type", None))
    return str(stored).lower() in ("float32", "float", "float[pyarrow]")


def _from_polars(series: Any) -> Any:
    if series.dtype in (pl.String, pl.Categorical, pl.Enum):
        text, ordered = series.dtype == pl.String, series.dtype == pl.Enum
        if series.dtype != pl.Enum:
            levels = series.unique().drop_nulls().cast(pl.String).sort()
            series = series.cast(pl.String).cast(pl.Enum(levels))
        codes = series.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
        labels = _labels(codes, pd.Index(series.dtype.categories.to_list()), text)
        return replace(labels, ordered=ordered)
    if series.dtype.is_integer() and series.has_nulls():
        return pd.arrays.IntegerArray(series.fill_null(0).to_numpy(), series.is_null().to_numpy())
    if series.dtype == pl.Datetime and series.dtype.time_zone:
        return pd.DatetimeIndex(series.to_numpy(), tz="UTC").tz_convert(series.dtype.time_zone)
    if series.dtype == pl.Null or series.dtype.is_decimal():
        series = series.cast(pl.Float64)
    return series.to_numpy()


def _clean_series(series: pd.Series, name: str) -> Values:
    dtype = series.dtype
    if getattr(getattr(dtype, "pyarrow_dtype", None), "ordered", False):
        series = series.array.__arrow_array__().to_pandas()
        dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        labels = _labels(series.array.codes, dtype.categories, text=False)
        return replace(labels, ordered=bool(dtype.ordered))
    kind = types.infer_dtype(series, skipna=True)
    if kind == "boolean":
        codes = (
            series.to_numpy(np.int8) if dtype.name == "bool" else series.astype("Int8").fillna(-1)
        )
        return Labels(np.asarray(codes, np.int8), pd.Index([False, True]))
    if kind == "integer" and (whole := _whole_numbers(series)) is not None:
        return settled(whole)
    if kind in _NUMERIC:
        return series.to_numpy(float, na_value=np.nan)
    if kind == "period":
        return pd.PeriodIndex(series).to_timestamp()
    if kind in ("datetime64", "datetime", "date"):
        if isinstance(dtype, pd.ArrowDtype):
            zone = getattr(dtype.pyarrow_dtype, "tz", None)
            series = series.astype(pd.DatetimeTZDtype("us", zone) if zone else "datetime64[us]")
        return pd.DatetimeIndex(series)
    if kind in ("timedelta64", "timedelta"):
        return pd.TimedeltaIndex(series)
    try:
        if kind == "complex":
            raise TypeError
        codes, levels = pd.factorize(series)
    except TypeError:
        raise TypeError(
            f"{name!r} holds {kind} values, such as {series.iloc[0]!r}. Convert it to real "
            "numbers, text or dates."
        ) from None
    return _labels(codes, pd.Index(np.asarray(levels, dtype=object), dtype=object), text=True)


def _whole_numbers(series: pd.Series) -> Any:
    absent = series.isna().to_numpy()
    for dtype in (np.int64, np.uint64)[series.dtype.kind == "u" :]:
        with suppress(OverflowError):
            return pd.arrays.IntegerArray(series.to_numpy(dtype, na_value=0), absent)
    return None


def settled(values: Values) -> Values:
    """Return whole numbers as a plain array, once none is missing."""
    if isinstance(values, pd.arrays.IntegerArray) and not values.isna().any():
        return values.to_numpy(values.dtype.numpy_dtype)
    return values


def aligned(values: Any, index: pd.Index, name: str) -> Any:
    if values.index.equals(index):
        return values
    if not values.index.is_unique or not index.isin(values.index).all():
        raise ValueError(
            f"{name} is a Series whose index does not match the data's: it lacks or repeats "
            "labels. Align it, or pass its .to_numpy() to use it by position."
        )
    return values.reindex(index)


def _labels(codes: Vector, levels: pd.Index, text: bool) -> Labels:
    """Sort and trim text, whose blanks are missing; name exotic categories by their text."""
    if not text:
        plain = levels.inferred_type in _PLAIN_LEVELS
        return Labels(codes, pd.Index(levels.tolist() if plain else levels.map(str).tolist()))
    trimmed = np.array([str(level).strip() or None for level in levels], dtype=object)
    merged, distinct = pd.factorize(trimmed, sort=True)
    return Labels(np.r_[merged, -1].astype(np.int32)[codes], pd.Index(distinct, dtype=object), True)


def missing(values: Values, name: str) -> Vector | None:
    """Mark missing rows, or return None if there are none. Infinity is refused."""
    if isinstance(values, Labels):
        return values.codes < 0 if values.codes.min(initial=0) < 0 else None
    if not isinstance(values, np.ndarray):
        return np.asarray(values.isna())
    if values.dtype.kind != "f":
        return None
    flat = values.ravel(order="K")
    with np.errstate(over="ignore", invalid="ignore"):
        if flat @ flat < 1e280:
            return None
    if (np.abs(values) > LARGEST).any():
        raise ValueError(
            f"{name!r} holds {flat[np.abs(flat) > LARGEST][0]:g}, which is infinite or too large "
            "to square. Rescale it, or mark such values as missing."
        )
    return np.asarray(np.isnan(values).reshape(len(values), -1).any(axis=1))


def as_labels(values: Values, name: str) -> Labels:
    if isinstance(values, Labels):
        return Labels(values.codes, values.levels)
    if values.ndim > 1:
        raise ValueError(f"{name} has several columns, so it cannot be a set of categories.")
    if isinstance(values, pd.TimedeltaIndex):
        values = as_days(values)
    codes, levels = pd.factorize(values, sort=True)
    if levels.dtype.kind == "f" and np.abs(levels).max(initial=0) > 2**53:
        raise ValueError(
            f"{name} holds floats such as {np.abs(levels).max():.0f}, so large that different ids "
            "may have been rounded to one. Read the column as text, or with dtype='Int64'."
        )
    if isinstance(values, pd.DatetimeIndex):
        return _labels(codes, levels, text=False)
    return Labels(codes, pd.Index(settled(levels)))


def as_numbers(values: Values, name: str, role: str) -> Array:
    """Return numbers, in which booleans are 0 and 1, or say why the column is none."""
    if isinstance(values, pd.DatetimeIndex):
        raise ValueError(
            f"{name} holds dates, but {role} must be a number. Dates can be the modifier of "
            "vc(); otherwise convert them to a unit of your choice, such as days since a start."
        )
    if not isinstance(values, Labels):
        return as_days(values) if isinstance(values, pd.TimedeltaIndex) else values
    if values.boolean:
        return values.levels.to_numpy(float)[values.codes]
    if not len(values.levels):
        return np.zeros(len(values))
    refuse_disguised(values, name)
    raise ValueError(
        f"{name} holds categories such as {values.levels.tolist()[0]!r}, but {role} must be a "
        "number. Convert the column, or use another."
    )


def single_column(values: Values, name: str, role: str) -> Vector:
    numbers = as_numbers(values, name, role)
    if numbers.ndim != 1:
        raise ValueError(f"{name} has several columns, but {role} must be one.")
    return numbers
