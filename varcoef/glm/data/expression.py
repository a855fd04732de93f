"""A formula's factor as a small program: all that it learns from the data is held as state."""

import ast
import builtins
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd

from varcoef.exceptions import FormulaError
from varcoef.glm.data import operations
from varcoef.glm.data.column_type import ColumnType, to_series
from varcoef.glm.data.columns import LARGEST, Values, aligned, as_labels, clean, missing
from varcoef.glm.data.dates import as_days
from varcoef.glm.data.disguised import refuse_disguised
from varcoef.glm.data.labels import Labels
from varcoef.glm.data.row_by_row import works_row_by_row
from varcoef.glm.data.table import Table
from varcoef.glm.data.transform import Transform

Library = Mapping[str, Any]  # the functions that expressions call, by name


@dataclass(frozen=True, eq=False)
class Expression:
    """``program`` is Python whose every name is a key of one of the mappings."""

    code: str  # as the formula has it
    program: str
    columns: dict[str, str]
    constants: dict[str, Any] = field(default_factory=dict)
    functions: dict[str, str] = field(default_factory=dict)  # to names in the model's library
    transforms: dict[str, Transform] = field(default_factory=dict)
    types: dict[str, ColumnType] = field(default_factory=dict)  # by the column's name
    categorical: bool = False
    rowwise: bool = True  # False if a row's value depends on the other rows

    @property
    def calls(self) -> list[str]:
        """The names in the model's library that it needs."""
        return [*self.functions.values(), *(t.name for t in self.transforms.values())]

    @property
    def bare(self) -> bool:
        return self.program in self.columns

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return list(ast.walk(ast.parse(self.program, mode="eval").body))

    def called(self, node: ast.AST) -> str | None:
        """Return the function or method that a node calls."""
        if not isinstance(node, ast.Call):
            return None
        return getattr(node.func, "attr", None) or self.functions.get(getattr(node.func, "id", ""))

    def columns_in(self, node: ast.AST) -> Iterator[str]:
        keys = (getattr(each, "id", None) for each in ast.walk(node))
        return (self.columns[key] for key in keys if key in self.columns)

    @cached_property
    def required(self) -> set[str]:
        """The columns without which a row is incomplete."""
        aware = () if self.bare else self.nodes
        aware = [node for node in aware if self.called(node) in operations.MISSING_AWARE]
        return set(self.columns.values()).difference(*map(self.columns_in, aware))

    @cached_property
    def may_be_missing(self) -> bool:
        """Whether an undefined result is meant, and marks its row as incomplete."""
        if self.bare:
            return not self.rowwise
        meant = operations.MISSING_AWARE | operations.MAKING_MISSING
        return not self.rowwise or any(self.called(node) in meant for node in self.nodes)

    def is_known(self, node: ast.AST, library: Library) -> bool:
        """Whether a node works row by row, provided that its operands do."""
        match node:
            case ast.Call(func=function, args=arguments, keywords=keywords):
                name, method = self.called(node), isinstance(function, ast.Attribute)
                others = [*arguments[not method :], *keywords] if name in operations.LOOKUPS else []
                if any(any(self.columns_in(other)) for other in others):
                    return False
                if (key := getattr(function, "id", None)) in self.transforms:
                    name = self.transforms[key].name
                if method:
                    return not any(keyword.arg in ("method", "limit") for keyword in keywords)
                return name is not None and library[name] is operations.standard_function(name)
            case ast.Attribute():
                return operations.is_known(node)
            case ast.Subscript(
                slice=ast.Tuple(elts=[ast.Slice(lower=None, upper=None, step=None), _])
            ):
                return True
            case ast.BinOp(left=left, right=right) | ast.Compare(left=left, comparators=[right]):
                listed = (
                    np.ndim(self.constants.get(getattr(n, "id", ""), 0)) for n in (left, right)
                )
                return not any(listed) and not isinstance(getattr(node, "op", None), ast.MatMult)
        return isinstance(node, _PLAIN_SYNTAX)

    def is_proven(self, library: Library) -> bool:
        return self.bare or all(self.is_known(node, library) for node in self.nodes)

    def inputs(self, table: Table) -> dict[str, Values]:
        default = ColumnType()
        names = dict.fromkeys(self.columns.values())
        return {n: self.types.get(n, default).conformed(table.columns[n], n) for n in names}

    def raw(self, table: Table, library: Library, extrapolate: str = "constant") -> Any:
        inputs, index = self.inputs(table), table.kept_index
        scope = {key: to_series(inputs[name], index) for key, name in self.columns.items()}
        scope |= self.constants | operations.ARITHMETIC
        for key, name in self.functions.items():
            wraps = any(library[name] is function for function in operations.WRAPPING)
            scope[key] = partial(operations.unwrapped, library[name]) if wraps else library[name]
        for key, transform in self.transforms.items():
            scope[key] = partial(transform.apply, library, extrapolate, self.code)
        try:
            with np.errstate(all="ignore"):
                return eval(_compiled(self.program), {**scope, "__builtins__": _IMPORTS})
        except Exception as error:
            self._refuse_disguised(table)
            hint = ""
            if "truth value" in str(error):
                hint = " Join comparisons as in (a > 1) & (a < 4), each in its own brackets."
            raise FormulaError(f"Cannot evaluate {self.code}: {error}{hint}") from error

    def _refuse_disguised(self, table: Table) -> None:
        for name in self.columns.values():
            if isinstance(labels := table.columns[name], Labels):
                refuse_disguised(labels, name)

    def values(self, table: Table, library: Library, extrapolate: str = "constant") -> Values:
        result = self.raw(table, library, extrapolate)
        if np.ndim(result) == 0 or len(result) != len(table):
            raise FormulaError(f"{self.code} must give one value for each row of the data.")
        if isinstance(result, pd.Series | pd.DataFrame) and not isinstance(
            result.index, pd.RangeIndex
        ):
            result = aligned(result, table.kept_index, self.code)
        values = clean(result, self.code)
        if isinstance(values, Labels) and values.text and any(map(_is_arithmetic, self.nodes)):
            self._refuse_disguised(table)  # text repeats or joins where numbers were meant
        return as_days(values) if isinstance(values, pd.TimedeltaIndex) else values

    def evaluate(self, table: Table, library: Library, extrapolate: str = "constant") -> Values:
        """Return a value for each row; a missing one only if ``may_be_missing``."""
        if self.bare:
            (values,) = self.inputs(table).values()
        else:
            values = self.values(table, library, extrapolate)
            if self.rowwise and not self.agrees_in_parts(values, table, library, extrapolate):
                raise self.needs_all_rows()
            self._check_defined(values, table)
        return as_labels(values, self.code) if self.categorical else values

    def agrees_in_parts(self, values: Values, table: Table, *context: Any) -> bool:
        """Whether the rows get the same values in other company."""
        if self.is_proven(context[0]):
            return True
        own = Table({name: table.columns[name] for name in self.columns.values()}, table.kept_index)
        return works_row_by_row(lambda part: self.values(part, *context), values, own)

    def needs_all_rows(self) -> FormulaError:
        return FormulaError(
            f"{self.code} depends on other rows, so it would mean something else on new data, or "
            "in each partition of a Dask frame. Use center() or standardize(), or compute it as a "
            "column beforehand."
        )

    def _check_defined(self, values: Values, table: Table) -> None:
        bad: Any
        if isinstance(values, np.ndarray):
            bad = np.abs(values) >= LARGEST if self.may_be_missing else ~(np.abs(values) < LARGEST)
        else:
            bad = None if self.may_be_missing else missing(values, self.code)
        if bad is not None and bad.any():
            row = table.take(np.argwhere(bad)[0, :1])
            inputs = ", ".join(
                f"{name} = {np.asarray(to_series(row.columns[name], row.index))[0]}"
                for name in self.columns.values()
            )
            raise ValueError(
                f"{self.code} is infinite or undefined in {bad.sum()} rows (first where {inputs}). "
                "Drop those rows, or change the expression."
            )


_IMPORTS = {"__import__": builtins.__import__}  # methods of arrays import helpers as they run
_PLAIN_SYNTAX = (
    *(ast.Name, ast.UnaryOp, ast.Tuple, ast.List, ast.Slice, ast.keyword, ast.Load),
    *(ast.operator, ast.unaryop, ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE),
)


def _is_arithmetic(node: ast.AST) -> bool:
    return isinstance(node, ast.Mult | ast.Add)


@lru_cache(maxsize=1024)
def _compiled(program: str) -> CodeType:
    return compile(operations.guarded(program), "<formula>", "eval")


def evaluated(
    expressions: Mapping[str, Expression],
    table: Table,
    library: Library,
    extrapolate: str = "constant",
    on_missing: str = "drop",
) -> Table:
    """Return the values by code, for the rows in which none is missing."""
    values = {
        code: each.evaluate(table, library, extrapolate) for code, each in expressions.items()
    }
    open_codes = [code for code, each in expressions.items() if each.may_be_missing]
    return table.with_columns(values).complete_in(open_codes, on_missing)
