"""A formula's factor as a small program: all that it learns from the data is held as state."""

import builtins
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd

from varcoef.exceptions import FormulaError
from varcoef.glm.data.columns import LARGEST, Values, as_labels, clean, refuse_disguised, to_series
from varcoef.glm.data.labels import Labels
from varcoef.glm.data.table import Table
from varcoef.glm.data.transform import Transform


@dataclass(frozen=True, eq=False)
class Expression:
    """``program`` is Python whose every name is a key of one of the mappings."""

    code: str  # as the formula has it
    program: str
    columns: dict[str, str]
    constants: dict[str, Any] = field(default_factory=dict)
    functions: dict[str, str] = field(default_factory=dict)  # to names in the model's library
    transforms: dict[str, Transform] = field(default_factory=dict)
    categorical: bool = False
    rowwise: bool = True  # False if a row's value depends on the other rows

    @property
    def calls(self) -> list[str]:
        """The names in the model's library that it needs."""
        return [*self.functions.values(), *(t.name for t in self.transforms.values())]

    def raw(self, table: Table, library: Mapping[str, Any], extrapolate: str = "constant") -> Any:
        scope = {
            key: to_series(table.columns[name], self.categorical)
            for key, name in self.columns.items()
        }
        scope |= self.constants | {key: library[name] for key, name in self.functions.items()}
        for key, transform in self.transforms.items():
            scope[key] = partial(transform.apply, library, extrapolate, self.code)
        try:
            with np.errstate(all="ignore"):
                return eval(_compiled(self.program), {**scope, "__builtins__": _IMPORTS})
        except Exception as error:
            for name in self.columns.values():
                if isinstance(labels := table.columns[name], Labels):
                    refuse_disguised(labels, name)
            raise FormulaError(f"Cannot evaluate {self.code}: {error}") from error

    def evaluate(
        self, table: Table, library: Mapping[str, Any], extrapolate: str = "constant"
    ) -> Values:
        if self.program in self.columns:
            values = table.columns[self.columns[self.program]]
        else:
            values = self._checked(self.raw(table, library, extrapolate), table)
        return as_labels(values, self.code) if self.categorical else values

    def _checked(self, result: Any, table: Table) -> Values:
        if np.ndim(result) == 0 or len(result) != len(table):
            raise FormulaError(f"{self.code} must give one value for each row of the data.")
        values = clean(result, self.code)
        if isinstance(values, Labels):
            bad = values.codes < 0
        else:
            bad = pd.isna(values) if values.dtype.kind == "M" else ~(np.abs(values) < LARGEST)
        if bad.any():
            row = np.argwhere(bad)[0, 0]
            inputs = ", ".join(
                f"{name} = {to_series(table.columns[name][row : row + 1], True)[0]}"
                for name in self.columns.values()
            )
            raise ValueError(
                f"{self.code} is infinite or undefined in {bad.sum()} rows (first where {inputs}). "
                "Drop those rows, or change the expression."
            )
        return values


_IMPORTS = {"__import__": builtins.__import__}  # methods of arrays import helpers as they run


@lru_cache(maxsize=1024)
def _compiled(program: str) -> CodeType:
    return compile(program, "<formula>", "eval")
