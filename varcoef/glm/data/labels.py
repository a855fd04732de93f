"""A column of categories."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from varcoef._engine.arrays import Vector


@dataclass(frozen=True, eq=False)
class Labels:
    codes: Vector  # -1 where missing
    levels: pd.Index
    text: bool = False  # whether it was text, as against a type that declares categories
    ordered: bool = False

    ndim = 1

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Labels:
        return replace(self, codes=self.codes[rows])

    @property
    def boolean(self) -> bool:
        return self.levels.inferred_type == "boolean"

    def as_objects(self) -> Vector:
        """Return each row's label; None where it is missing."""
        return np.r_[self.levels.to_numpy(object), [None]][self.codes]

    def used(self) -> pd.Index:
        return self.levels[np.bincount(self.codes[self.codes >= 0], minlength=len(self.levels)) > 0]


def canonical(levels: pd.Index, read_numbers: bool) -> Vector:
    """Spell labels so that 1, 1.0 and " 1" agree; with ``read_numbers``, "01" and True too."""

    def spelled(level: Any) -> str:
        if isinstance(level, str) and read_numbers:
            level = _number(level)
        if isinstance(level, bool) and not read_numbers:
            return str(level)
        whole = isinstance(level, int) or (isinstance(level, float) and level.is_integer())
        return str(int(level) if whole else level).strip()

    return np.array([spelled(level) for level in levels.tolist()], object)


def _number(text: str) -> Any:
    for kind in int, float:
        with suppress(ValueError):
            return kind(text)
    return {"True": 1, "False": 0}.get(text, text)


def positions_among(fitted: pd.Index, levels: pd.Index) -> Vector:
    """Find each level among the fitted ones, also if it comes in another type; else give -1."""
    found = fitted.get_indexer(levels)
    if found.min(initial=0) >= 0:
        return found
    texts = {index.inferred_type == "string" for index in (fitted, levels)}
    if texts == {False} and fitted.inferred_type == levels.inferred_type:
        return found
    known = pd.Series(np.arange(len(fitted)), canonical(fitted, texts != {True}))
    known = known[~known.index.duplicated(keep=False)]
    spelled = canonical(levels[found < 0], texts != {True})
    found[found < 0] = known.reindex(spelled, fill_value=-1).to_numpy()
    return found


def level_codes(values: Any, levels: pd.Index, code: str, allow_new: bool) -> Vector:
    """Return each row's position among the fitted levels; -1 for a new one, if allowed."""
    if values.levels is levels or values.levels.equals(levels):
        return values.codes
    codes = positions_among(levels, values.levels)[values.codes]
    if not allow_new and codes.min(initial=0) < 0:
        new = values.levels.tolist()[values.codes[codes < 0][0]]
        listed = [*map(repr, levels[:8].tolist()), *(["..."] if len(levels) > 8 else [])]
        raise ValueError(
            f"{code} has the level {new!r}, which is not among the model's levels "
            f"({', '.join(listed)}). Recode or drop those rows."
        )
    return codes
