"""The type that a column had in the fit, in which expressions see it ever after."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from varcoef.glm.data.columns import Values
from varcoef.glm.data.dates import as_days, in_zone, zone_name
from varcoef.glm.data.labels import Labels, positions_among


@dataclass(frozen=True, eq=False)
class ColumnType:
    kind: str = "any"  # or "real", "single", "whole", "category", "ordered", "date" or "duration"
    categories: pd.Index | None = None
    timezone: str = ""
    unit: str = ""  # of dates and durations

    def conformed(self, values: Values, name: str) -> Values:
        """Give values the zone, the categories or the kind of number that the fit saw."""
        if isinstance(values, pd.DatetimeIndex) and self.kind == "date":
            return self._in_unit(in_zone(values, self.timezone))
        if isinstance(values, pd.TimedeltaIndex):
            return self._in_unit(values) if self.kind == "duration" else as_days(values)
        if self.categories is not None and values.ndim == 1:
            return self._as_categories(values, self.categories, name)
        if isinstance(values, np.ndarray):
            if self.kind in ("real", "single"):  # in which 0.3 > 0.3 must not come true
                return values.astype(float if self.kind == "real" else np.float32, copy=False)
            whole = self.kind == "whole" and values.dtype.kind == "f"
            if whole and ((values % 1 == 0) & (np.abs(values) < 2.0**53)).all():
                return values.astype(np.int64)
        return values

    def _in_unit(self, values: Any) -> Any:
        return values.as_unit(self.unit) if self.unit else values

    def _as_categories(self, values: Values, categories: pd.Index, name: str) -> Labels:
        if not isinstance(values, Labels):
            codes, levels = pd.factorize(values)
            values = Labels(codes, pd.Index(levels))
        found = positions_among(categories, values.levels)
        new = (found < 0) & values.levels.isin(values.used())
        if self.kind == "ordered" and new.any():
            raise ValueError(
                f"{name} has the level {values.levels[new].tolist()[0]!r}, which has no place in "
                f"the order {categories[:8].tolist()}. Recode or drop those rows."
            )
        found[new] = len(categories) + np.arange(new.sum())
        extended = categories.append(values.levels[new]) if new.any() else categories
        return Labels(np.r_[found, -1][values.codes], extended)


def type_of(values: Values, keep_durations: bool, single: bool) -> ColumnType:
    if isinstance(values, Labels):
        if values.text or values.boolean:
            return ColumnType()
        return ColumnType("ordered" if values.ordered else "category", values.levels)
    if isinstance(values, pd.DatetimeIndex):
        return ColumnType("date", timezone=zone_name(values), unit=values.unit)
    if isinstance(values, pd.TimedeltaIndex):
        return ColumnType("duration", unit=values.unit) if keep_durations else ColumnType("real")
    return ColumnType("single" if single else "real" if values.dtype.kind == "f" else "whole")


def to_series(values: Values, index: pd.Index) -> Any:
    """Return what an expression sees. It is a copy, since a function may write to it."""
    if isinstance(values, Labels):
        if not values.text and not values.boolean:
            values = pd.Categorical.from_codes(values.codes, values.levels, ordered=True)
        elif values.codes.min(initial=0) < 0:
            values = values.as_objects()
        else:
            values = values.levels.to_numpy(object if values.text else bool)[values.codes]
        return pd.Series(values, index, values.dtype, copy=False)
    if isinstance(values, np.ndarray):
        narrow = values.dtype.kind in "iu" and values.dtype != np.uint64
        values = values.astype(np.int64 if narrow else values.dtype)
        return pd.Series(values, index, copy=False) if values.ndim == 1 else values
    return pd.Series(values, index, copy=True)
