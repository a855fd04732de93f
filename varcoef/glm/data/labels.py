"""A column of categories."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from varcoef._engine.arrays import Vector


@dataclass(frozen=True, eq=False)
class Labels:
    codes: Vector  # -1 where missing
    levels: pd.Index
    text: bool = False  # whether it was text, as against a type that declares categories

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Labels":
        return Labels(self.codes[rows], self.levels, self.text)

    @property
    def boolean(self) -> bool:
        return self.levels.inferred_type == "boolean"

    def used(self) -> pd.Index:
        return self.levels[np.bincount(self.codes, minlength=len(self.levels)) > 0]


def level_codes(values: Any, levels: pd.Index, code: str, allow_new: bool) -> Vector:
    """Return each row's position among the fitted levels; -1 for a new one, if allowed."""
    if values.levels is levels or values.levels.equals(levels):
        return values.codes
    codes = levels.get_indexer(values.levels)[values.codes]
    if not allow_new and codes.min(initial=0) < 0:
        new = values.levels.tolist()[values.codes[codes < 0][0]]
        listed = [*map(repr, levels[:8].tolist()), *(["..."] if len(levels) > 8 else [])]
        raise ValueError(
            f"{code} has the level {new!r}, which is not among the model's levels "
            f"({', '.join(listed)}). Recode or drop those rows."
        )
    return codes
