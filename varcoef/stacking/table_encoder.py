"""Numbers from a table with text columns, dates and missing cells."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from varcoef.stacking.inputs import (
    Table,
    all_columns,
    check_table,
    input_names,
)

MOST_DENSE_CELLS = 2**27  # 1 GiB
HELD_KINDS = {
    **dict.fromkeys(["integer", "floating", "mixed-integer-float", "decimal", "boolean"], "f"),
    **dict.fromkeys(["date", "datetime", "datetime64", "period"], "M"),
    **dict.fromkeys(["timedelta", "timedelta64"], "m"),
}


class TableEncoder(TransformerMixin, BaseEstimator):
    """Turn any table into a dense matrix of finite numbers.

    Numbers and dates are standardised, and missing ones set to the mean. Other columns become an
    indicator per level; a missing, rare or new level has none.

    Parameters
    ----------
    max_levels : int, default 50
        Only this many of a column's most frequent levels get an indicator.

    Examples
    --------
    >>> import pandas as pd
    >>> from varcoef.stacking import TableEncoder
    >>> table = pd.DataFrame({"size": [1.0, None, 3.0], "colour": ["red", "blue", None]})
    >>> TableEncoder().fit_transform(table)
    array([[-1.,  0.,  1.],
           [ 0.,  1.,  0.],
           [ 1.,  0.,  0.]])
    """

    # A ColumnTransformer of an imputer, a scaler and a one-hot encoder does much the same, but
    # on a table of a thousand rows it takes longer than all the members together.

    def __init__(self, max_levels: int = 50) -> None:
        self.max_levels = max_levels

    def fit(self, X: Table, y: Any = None) -> Self:
        """Learn each column's scale or levels.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_rows, n_features)
            Numbers, dates or text, with any cells missing.
        y : optional
            Ignored.

        Returns
        -------
        self

        Examples
        --------
        >>> TableEncoder().fit(table).n_features_in_
        2
        """
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Table, y: Any = None) -> np.ndarray:
        """Fit and transform, reading each column once.

        Parameters
        ----------
        X, y
            As in :meth:`fit`.

        Returns
        -------
        numpy.ndarray
            As from :meth:`transform`.

        Examples
        --------
        >>> TableEncoder(max_levels=1).fit_transform(table).shape
        (3, 2)
        """
        columns = _columns(check_table(self, X, reset=True))
        coded = {j: self._factorize(c, j) for j, c in enumerate(columns) if not _is_numeric(c)}
        self.levels_ = {j: _frequent(*coded[j], self.max_levels) for j in coded}
        numbers = self._numbers(columns)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # empty columns
            self.mean_, self.scale_ = np.nanmean(numbers, axis=0), np.nanstd(numbers, axis=0)
        self.scale_[self.scale_ <= 1e-12 * np.abs(self.mean_)] = np.inf  # constant but for rounding
        return self._matrix(numbers, coded)

    def transform(self, X: Table) -> np.ndarray:
        """Give the numeric columns, then the indicators.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_rows, n_features)
            With the columns that ``fit`` was given.

        Returns
        -------
        numpy.ndarray of shape (n_rows, n_columns)
            Dense and finite.

        Examples
        --------
        >>> new = pd.DataFrame({"size": [4.0], "colour": ["green"]})
        >>> TableEncoder().fit(table).transform(new).tolist()
        [[2.0, 0.0, 0.0]]
        """
        columns = _columns(check_table(self, X, reset=False))
        coded = {j: self._factorize(columns[j], j) for j in self.levels_}
        return self._matrix(self._numbers(columns), coded)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Name the output's columns; an indicator is ``<column>_<level>``.

        Parameters
        ----------
        input_features : array_like of str, optional
            The names of the input's columns. They must match any that ``fit`` saw.

        Returns
        -------
        numpy.ndarray of str

        Examples
        --------
        >>> TableEncoder().fit(table).get_feature_names_out().tolist()
        ['size', 'colour_blue', 'colour_red']
        """
        names = input_names(self, input_features)
        numeric = [name for j, name in enumerate(names) if j not in self.levels_]
        nominal = [f"{names[j]}_{level}" for j, levels in self.levels_.items() for level in levels]
        return np.array(numeric + nominal, dtype=object)

    def _matrix(self, numbers: np.ndarray, coded: dict[int, tuple[np.ndarray, list]]) -> np.ndarray:
        blocks = [np.nan_to_num((numbers - self.mean_) / self.scale_, copy=False)]
        for j, (codes, found) in coded.items():
            position = {level: i for i, level in enumerate(self.levels_[j])}
            recode = np.array([*(position.get(level, -1) for level in found), -1])
            blocks.append(recode[codes, None] == np.arange(len(position)))
        return np.ascontiguousarray(np.hstack(blocks))

    def _factorize(self, values: Any, position: int) -> tuple[np.ndarray, list]:
        try:
            codes, found = pd.factorize(values)
        except TypeError as error:
            raise TypeError(
                f"In column {input_names(self)[position]!r}, each argument must be a string, a "
                f"number or a date ({error})."
            ) from error
        return codes, found.tolist()

    def _numbers(self, columns: list[Any]) -> np.ndarray:
        numeric = [j for j in range(len(columns)) if j not in self.levels_]
        numbers = np.empty((len(columns[0]), len(numeric)), order="F")
        for out, j in zip(numbers.T, numeric, strict=True):
            try:
                out[:] = _as_float(columns[j])
            except ValueError as error:
                name = input_names(self)[j]
                raise ValueError(f"Column {name!r} must hold finite numbers: {error}") from error
        return numbers

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags


def _columns(X: Table) -> list[Any]:
    """Return X's columns as NumPy or pandas arrays."""
    if len(X.shape) != 2:
        raise ValueError("X must be a table. To classify documents, give members that read them.")
    if sparse.issparse(X):
        if X.shape[0] * X.shape[1] > MOST_DENSE_CELLS:
            raise ValueError(
                f"X is sparse, of shape {X.shape}: too large for the default members, which "
                "need it dense. Give members that take sparse input, such as MultinomialNB."
            )
        X = X.toarray()
    if isinstance(X, np.ndarray) and X.dtype != object:
        return list(X.T)
    if not isinstance(X, pd.DataFrame):
        X = all_columns(X)
    return [x.to_numpy() if isinstance(x.dtype, np.dtype) else x.array for _, x in X.items()]


def _frequent(codes: np.ndarray, found: list, most: int) -> list:
    """Return the most frequent levels, in an order that does not depend on the rows'."""
    counts = dict(zip(found, np.bincount(codes[codes >= 0]), strict=True))
    return sorted(sorted(found, key=lambda level: (-counts[level], str(level)))[:most], key=str)


def _is_numeric(values: Any) -> bool:
    return _kind(values) in (*"biufmM",)


def _kind(values: Any) -> str:
    """Return NumPy's letter for what the values are, whatever holds them."""
    if values.dtype.kind != "O" or isinstance(values.dtype, pd.CategoricalDtype | pd.StringDtype):
        return values.dtype.kind
    return HELD_KINDS.get(pd.api.types.infer_dtype(np.asarray(values, dtype=object)), "O")


def _as_float(values: Any) -> np.ndarray:
    if (kind := _kind(values)) in "mM":
        values = pd.Series(values).infer_objects()
        if isinstance(values.dtype, pd.PeriodDtype):
            values = values.dt.to_timestamp()
        if kind == "M":
            values = pd.to_datetime(values, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
        values = pd.to_timedelta(values).dt.total_seconds()
    if not isinstance(values, np.ndarray) or values.dtype == object:
        values = pd.Series(values).to_numpy(dtype=float, na_value=np.nan)
    numbers = np.asarray(values, dtype=float)
    if np.isinf(numbers).any():
        raise ValueError("it holds an infinity. Replace that by NaN.")
    return numbers
