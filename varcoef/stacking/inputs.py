"""Checks of X, y and the weights, and access to X's columns whatever its type."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin
from sklearn.utils import _safe_indexing, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from varcoef.glm.data.columns import clean
from varcoef.glm.data.labels import Labels

Table = Any  # a pandas or polars frame, an array, a sparse matrix, or a sequence of documents
Columns = str | int | Sequence[str | int] | None


def is_frame(X: Table) -> bool:
    """Tell frames, of any library, from arrays."""
    return hasattr(X, "columns")


def as_table(X: Table) -> Table:
    """Make rows selectable, leaving text and missing cells for the members to judge."""
    if hasattr(X, "collect_schema") and not hasattr(X, "shape"):  # a lazy frame of polars
        X = X.collect()
    if type(X).__module__.startswith("pyarrow") and hasattr(X, "column_names"):
        X = X.to_pandas()
    if is_frame(X):
        if 0 in X.shape:
            raise ValueError(f"X has shape {X.shape}; it needs at least one row and one column.")
        return X
    if isinstance(X, list | tuple) and len(X) and isinstance(X[0], str):
        return np.array(X, dtype=object)
    documents = getattr(X, "ndim", 2) == 1 and len(X) > 0 and isinstance(next(iter(X)), str)
    if isinstance(X, list) and np.asarray(X[:100]).dtype.kind == "U":
        X = np.array(X, dtype=object)  # or the numbers beside the text would become text
    X = check_array(
        X, accept_sparse="csr", dtype=None, ensure_all_finite=False, ensure_2d=not documents
    )
    if sparse.issparse(X):  # trees refuse 64-bit indices
        X = type(X)((X.data, *sparse.safely_cast_index_arrays(X)), shape=X.shape)
    return X


def check_table(estimator: BaseEstimator, X: Table, *, reset: bool) -> Table:
    """Record X's columns when fitting; compare them when predicting."""
    if not reset:
        check_is_fitted(estimator)
    X = as_table(X)
    if len(X.shape) == 2:
        validate_data(estimator, X, skip_check_array=True, reset=reset)
    return X


def check_target(X: Table, y: ArrayLike, *, labels: bool) -> np.ndarray:
    """Return y as a vector: the caller's own labels, or else finite numbers."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if missing := np.count_nonzero(pd.isna(np.asarray(y))):
        raise ValueError(f"y is missing (NaN) in {missing} rows. Drop those rows.")
    target = column_or_1d(y, warn=True)
    target = check_array(target, ensure_2d=False, dtype=None if labels else float, input_name="y")
    check_consistent_length(X, target)
    if len(target) == 1:
        raise ValueError("X has only 1 sample; fitting needs more.")
    if labels:
        check_classification_targets(target)
        if (target == target[0]).all():
            raise ValueError(f"y holds only one class, {target.tolist()[0]!r}; two are needed.")
    return target


def check_weights(sample_weight: ArrayLike | None, n_rows: int) -> np.ndarray | None:
    """Return one non-negative weight per row, or None."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=float)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    if (bad := ~np.isfinite(weights) | (weights < 0)).any():
        raise ValueError(f"sample_weight must be finite and not negative, not {weights[bad][0]}.")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row; at least one must be positive.")
    return weights


def take(X: Table, rows: np.ndarray) -> Table:
    """Select rows by position; None stays None."""
    if X is None:
        return None
    return X[rows] if isinstance(X, np.ndarray) else _safe_indexing(X, rows)


def take_columns(X: Table, positions: np.ndarray) -> Table:
    """Select columns by position."""
    return X[:, positions] if isinstance(X, np.ndarray) else _safe_indexing(X, positions, axis=1)


def row_index(X: Table) -> pd.Index:
    """Return the index that a per-row output should have."""
    return X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(X.shape[0])


def column_names(X: Table) -> list[str]:
    """Return a frame's column names, or else scikit-learn's x0, x1, ..."""
    if is_frame(X) and any(isinstance(name, str) for name in X.columns):
        return [str(name) for name in X.columns]
    return [f"x{position}" for position in range(X.shape[1] if len(X.shape) == 2 else 0)]


def input_names(estimator: Any, input_features: ArrayLike | None = None) -> list[str]:
    """Return the names of a fitted transformer's input, checking any that the caller gives."""
    check_is_fitted(estimator)
    return OneToOneFeatureMixin.get_feature_names_out(estimator, input_features).tolist()


def find_columns(X: Table, columns: Columns, argument: str) -> dict[str, int]:
    """Map the name of each requested column to its position."""
    if columns is None:
        return {}
    names = column_names(X)
    requested: Any = [columns] if np.ndim(columns) == 0 else columns
    found = {}
    for column in requested:
        per_row = len(requested) == X.shape[0] > len(names) and not isinstance(column, str)
        if per_row or not isinstance(column, str | Integral):
            raise TypeError(
                f"{argument} takes names or positions of columns of X, not values. "
                "Add the values to X as a column, and give its name."
            )
        if isinstance(column, str) and names.count(column) == 1:
            found[column] = names.index(column)
        elif isinstance(column, Integral) and -len(names) <= int(column) < len(names):
            found[names[int(column)]] = int(column) % len(names)
        else:
            raise ValueError(
                f"{argument}={column!r} does not pick out one column of X, which has "
                f"{len(names)} feature(s): {', '.join(names[:20])}{', ...' if names[20:] else ''}."
            )
    return found


def all_columns(X: Table) -> pd.DataFrame:
    return read_columns(X, {name: j for j, name in enumerate(column_names(X))})


def read_columns(X: Table, columns: dict[str, int]) -> pd.DataFrame:
    """Return some columns as a pandas frame, under the given names."""
    positions = list(columns.values())
    if isinstance(X, pd.DataFrame):
        frame = X.iloc[:, positions].set_axis(list(columns), axis=1)
    elif is_frame(X):
        frame = pd.DataFrame({name: _from_polars(X[X.columns[j]]) for name, j in columns.items()})
    elif positions:
        block = X[:, positions]
        frame = pd.DataFrame(block.toarray() if sparse.issparse(X) else block, columns=[*columns])
    return frame.infer_objects() if positions else pd.DataFrame(index=row_index(X))


def _from_polars(column: Any) -> Any:
    """Keep zones, whole ids and the order of categories, which NumPy would lose."""
    values = clean(column, column.name)
    if not isinstance(values, Labels):
        return values
    if values.text or values.boolean:
        return column.to_numpy()
    return pd.Categorical.from_codes(values.codes, values.levels, values.ordered)


def has_levels(values: pd.Series) -> bool:
    return pd.api.types.infer_dtype(values) in ("string", "categorical")


def read_modifiers(X: Table, columns: dict[str, int], combiner: Any = None) -> pd.DataFrame:
    """Return complete numbers, dates or levels; for a fitted combiner, of the kinds that it had."""
    frame = read_columns(X, columns)
    for name, u in frame.items():
        kind = pd.api.types.infer_dtype(u)
        if combiner is not None:
            levelled = name in getattr(combiner, "segments_", ())
        else:  # an array of text holds its numbers as text too
            as_text = is_frame(X) or pd.to_numeric(u, errors="coerce").count() < u.count()
            levelled = has_levels(u) and (kind == "categorical" or as_text)
        if levelled:
            pass
        elif kind.startswith("timedelta"):
            frame[name] = u = pd.to_timedelta(u) / pd.Timedelta(days=1)
        elif kind in ("date", "period"):
            frame[name] = u = pd.to_datetime(u) if kind == "date" else u.dt.to_timestamp()
        elif not pd.api.types.is_datetime64_any_dtype(u):
            try:
                frame[name] = u = u.to_numpy(dtype=float, na_value=np.nan)
            except (TypeError, ValueError) as error:
                raise TypeError(
                    f"The modifier {name!r} must hold numbers, dates, text or categories, of one "
                    f"kind in all tables ({error}). Convert it, or choose another column."
                ) from error
            u = np.where(np.isinf(u), np.nan, u)
        if missing := pd.isna(u).sum():
            raise ValueError(
                f"The modifier {name!r} is missing (NaN) or infinite in {missing} of {len(u)} "
                "rows. Impute it or drop those rows."
            )
    return frame
