"""What each factor holds over all partitions."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from varcoef.glm.data.columns import Values
from varcoef.glm.data.dates import days, zone_name
from varcoef.glm.data.labels import Labels, level_codes
from varcoef.glm.data.table import Table

FAR_FROM_ZERO = 100  # times the range; nearer, a product keeps at least ten digits


@dataclass(frozen=True, eq=False)
class Contents:
    """A factor's levels, or else the width and range of its numbers."""

    levels: pd.Index | None = None
    declared: pd.Index | None = None  # all levels in their order, used or not
    width: int = 1
    lower: float = np.inf
    upper: float = -np.inf
    timezone: str | None = None
    origin: float = 0.0  # a typical value, of numbers that are far from zero for their spread

    def merged(self, other: Contents, code: str) -> Contents:
        if (self.levels is None, self.width) != (other.levels is None, other.width):
            raise ValueError(f"{code} changes type between partitions. Give it one dtype.")
        if self.levels is None or self.declared is None:
            ends = min(self.lower, other.lower), max(self.upper, other.upper)
            return Contents(
                None, None, self.width, *ends, self.timezone, self.origin or other.origin
            )
        used = self.levels if self.levels.equals(other.levels) else self.levels.union(other.levels)
        if self.declared.equals(other.declared):
            return Contents(self.declared[self.declared.isin(used)], self.declared)
        return Contents(used.sort_values(), used.sort_values())


def describe(table: Table, ranged: Collection[str]) -> dict[str, Contents]:
    """Describe one partition; only the ``ranged`` factors have their ends found."""
    found = {}
    for code, values in table.columns.items():
        if isinstance(values, Labels):
            found[code] = Contents(values.used(), values.levels)
        elif code in ranged and values.ndim == 1:
            numbers, zone = values, None
            if isinstance(values, pd.DatetimeIndex):
                numbers, zone = days(values), zone_name(values)
            ends = float(numbers.min()), float(numbers.max())
            found[code] = Contents(None, None, 1, *ends, zone, _origin(numbers))
        elif values.ndim == 1:
            found[code] = Contents(origin=_origin(values))
        else:
            found[code] = Contents(width=values.shape[1])
    return found


def _origin(values: Values) -> float:
    if not isinstance(values, np.ndarray):
        return 0.0
    sample = values[:: 1 + len(values) // 64].tolist()
    lowest, highest = min(sample), max(sample)
    return float(lowest) if abs(lowest) > FAR_FROM_ZERO * (highest - lowest) > 0 else 0.0


def merge_contents(
    partitions: list[dict[str, Contents]], codings: Mapping[str, Mapping[str, Any]]
) -> dict[str, Contents]:
    contents = partitions[0]
    for other in partitions[1:]:
        contents = {code: own.merged(other[code], code) for code, own in contents.items()}
    for code, coding in codings.items():
        if coding.get("levels") is not None:
            ordered, used = pd.Index(list(coding["levels"])), pd.Index(contents[code].levels)
            level_codes(Labels(np.arange(len(used)), used), ordered, code, allow_new=False)
            contents[code] = Contents(ordered[ordered.isin(used)], ordered)
    return contents
