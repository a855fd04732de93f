"""Read the columns that a model uses from any kind of frame, and set incomplete rows aside."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from varcoef._engine.arrays import Array, Vector
from varcoef.glm.data.columns import Values, aligned, clean, is_single, missing, settled
from varcoef.glm.data.roles import Roles, array_column


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of the rows that are kept."""

    columns: dict[str, Values]
    index: pd.Index  # of all rows given
    kept: Vector | None = None  # marks them; None if all are
    n_missing: int = 0
    single: frozenset[str] = frozenset()  # the columns that came in single precision

    def __len__(self) -> int:
        return len(self.index) if self.kept is None else int(np.count_nonzero(self.kept))

    @property
    def kept_index(self) -> pd.Index:
        return self.index if self.kept is None else self.index[self.kept]

    def where(self, keep: Vector) -> Table:
        kept = keep
        if self.kept is not None:
            kept = self.kept.copy()
            kept[self.kept] = keep
        return replace(
            self, columns={k: settled(v[keep]) for k, v in self.columns.items()}, kept=kept
        )

    def with_columns(self, columns: dict[str, Values]) -> Table:
        return replace(self, columns=columns)

    def complete_in(self, names: Iterable[str], on_missing: str) -> Table:
        """Set aside the rows that lack any of these columns."""
        incomplete = None
        for name in names:
            if (absent := missing(self.columns[name], name)) is not None and absent.any():
                if on_missing == "raise":
                    raise ValueError(
                        f"{name!r} is missing in {absent.sum()} rows (first: "
                        f"{self.kept_index[absent].tolist()[0]!r}). Fill them, or pass "
                        "missing='drop'."
                    )
                incomplete = absent if incomplete is None else incomplete | absent
        if incomplete is None:
            return self
        return replace(self, n_missing=self.n_missing + int(incomplete.sum())).where(~incomplete)

    def take(self, rows: Vector) -> Table:
        """Return the kept rows at some positions, with their labels."""
        columns = {name: settled(values[rows]) for name, values in self.columns.items()}
        return Table(columns, self.kept_index[rows])

    def labelled(self, values: Array, columns: Any = None) -> Any:
        """Put values (..., kept rows) on the index of all rows, with NaN for the others."""
        if self.kept is not None:
            whole = np.full((*values.shape[:-1], len(self.index)), np.nan)
            whole[..., self.kept] = values
            values = whole
        if values.ndim == 1:
            return pd.Series(values, self.index, copy=False)
        return pd.DataFrame(values.T, self.index, columns)

    def part(self, rows: slice) -> Table:
        """Return some of the kept rows, as a table in their own right."""
        index = pd.RangeIndex(len(range(len(self))[rows]))
        columns = {name: values[rows] for name, values in self.columns.items()}
        return Table(columns, index, single=self.single)


def is_dask(data: Any) -> bool:
    return hasattr(data, "__dask_graph__") and hasattr(data, "columns")


def _kind(data: Any) -> str:
    return f"{type(data).__module__.partition('.')[0]}.{type(data).__name__}"


def column_names(data: Any) -> list[Any]:
    if isinstance(data, pd.DataFrame | Mapping):
        return list(data)
    if is_dask(data):
        return list(data.columns)
    if _kind(data) in ("polars.DataFrame", "polars.LazyFrame"):
        return data.collect_schema().names()
    if _kind(data) in ("pyarrow.Table", "pyarrow.RecordBatch"):
        return data.column_names
    raise TypeError(
        f"data must be a pandas, polars, Arrow or Dask frame, or a mapping of columns, not "
        f"{type(data).__name__}."
    )


def count_rows(data: Any) -> int | None:
    """Return None for a frame that is not in memory."""
    if isinstance(data, Mapping):
        return len(_mapping_index(dict(list(data.items())[:1]), {}))
    return None if is_dask(data) or _kind(data) == "polars.LazyFrame" else len(data)


def describe_absent(name: str, available: Iterable[Any]) -> str:
    given_apart = set(map(array_column, Roles._fields))
    known = [str(column) for column in available if column not in given_apart]
    close = difflib.get_close_matches(name, known, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"Its columns include {known[:8]}."
    return f"The data has no column {name!r}. {hint}"


def read_table(data: Any, names: Iterable[str], extra: Mapping[str, Any]) -> Table:
    """Clean the named columns, and ``extra`` ones given beside the data."""
    available, own = column_names(data), [name for name in names if name not in extra]
    for name in own:
        if (count := available.count(name)) != 1:
            repeated = f"The data has {count} columns named {name!r}. Rename all but one."
            raise ValueError(repeated if count else describe_absent(name, available))
    if _kind(data) == "polars.LazyFrame":
        data = data.select(own or available[:1]).collect()
    raw = {name: data[name] for name in own}
    if isinstance(data, Mapping):
        index = _mapping_index(raw or dict(data), extra)
    else:
        index = data.index if isinstance(data, pd.DataFrame) else pd.RangeIndex(len(data))
    labelled = isinstance(data, pd.DataFrame) or any(isinstance(v, pd.Series) for v in raw.values())
    for name, values in extra.items():
        by_label = labelled and isinstance(values, pd.Series)
        raw[name] = aligned(values, index, name) if by_label else values

    columns = {}
    for name, values in raw.items():
        if not hasattr(values, "__len__") or isinstance(values, str):
            values = [values] * len(index)
        columns[name] = clean(values, name)
        if len(columns[name]) != len(index):
            raise ValueError(
                f"{name!r} has {len(columns[name])} values for {len(index)} rows. Give one per row."
            )
    return Table(columns, index, single=frozenset(n for n in raw if is_single(raw[n])))


def _mapping_index(raw: dict[str, Any], extra: Mapping[str, Any]) -> pd.Index:
    indexes = {name: v.index for name, v in raw.items() if isinstance(v, pd.Series | pd.DataFrame)}
    for name, index in indexes.items():
        first = next(iter(indexes))
        if not index.equals(indexes[first]):
            raise ValueError(
                f"{name!r} and {first!r} have different indexes. Align them in one DataFrame."
            )
    if indexes:
        return next(iter(indexes.values()))
    every = (*raw.values(), *extra.values())
    lengths = [len(v) for v in every if hasattr(v, "__len__") and not isinstance(v, str)]
    return pd.RangeIndex(lengths[0] if lengths else 1)
