"""Fix what an expression learns from the training rows, so that new rows are read alike."""

import ast
import copy
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from varcoef._engine.rows.source import Source
from varcoef.exceptions import FormulaError
from varcoef.glm.data.column_type import type_of
from varcoef.glm.data.expression import Expression, Library
from varcoef.glm.data.table import Table
from varcoef.glm.data.transform import TRANSFORMS, learn_transform


def with_types(expression: Expression, table: Table) -> Expression:
    """Record the columns' types. Durations are numbers of days, unless they are used as such."""
    values = {name: table.columns[name] for name in expression.columns.values()}
    if expression.bare:  # whose levels are matched later, by their labels
        values = {n: v for n, v in values.items() if isinstance(v, pd.DatetimeIndex)}
    timed = (pd.DatetimeIndex, pd.Timestamp, pd.Timedelta, np.timedelta64, timedelta)
    as_such = ".dt." in expression.program or any(
        isinstance(each, timed) for each in (*values.values(), *expression.constants.values())
    )
    types = {name: type_of(v, as_such, name in table.single) for name, v in values.items()}
    if expression.bare:  # and whose dates are read to the full, in any unit
        types = {name: replace(own, unit="") for name, own in types.items()}
    return replace(expression, types=types)


def learn(
    expression: Expression, tables: Source, library: Library, whole: Table | None
) -> Expression:
    """Fix what transforms and summaries such as x.mean() learn; ``whole`` is all the data."""
    if expression.bare:
        return expression
    learner = _Learner(expression, tables, library, whole)
    program = ast.unparse(learner.visit(ast.parse(expression.program, mode="eval").body))
    used = {node.id for node in ast.walk(ast.parse(program)) if isinstance(node, ast.Name)}
    learned = learner.expression
    learned = replace(
        learned,
        program=program,
        functions={key: name for key, name in learned.functions.items() if key in used},
        constants={key: value for key, value in learned.constants.items() if key in used},
    )
    if whole is None or learned.is_proven(library):  # each partition is tested as it is read
        return learned
    rowwise = learned.agrees_in_parts(learned.values(whole, library), whole, library)
    return replace(learned, rowwise=rowwise)


def _call_arguments(table: Table, expression: Expression, library: Library) -> Any:
    collect = {"collect": lambda *args, **kwargs: (args, kwargs)}
    bare = replace(expression, constants=expression.constants | collect)
    return bare.raw(table, library) if len(table) else None


class _Learner(ast.NodeTransformer):
    def __init__(
        self, expression: Expression, tables: Source, library: Library, whole: Table | None
    ) -> None:
        self.expression, self.tables, self.library, self.whole = expression, tables, library, whole

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if isinstance(node.func, ast.Attribute):  # a method is no value of its own
            self.generic_visit(node.func)
        node.args = [self.visit(argument) for argument in node.args]
        node.keywords = [self.visit(keyword) for keyword in node.keywords]
        current = self.expression
        name = current.functions.get(getattr(node.func, "id", ""), "")
        function = self.library.get(name)
        if (name in TRANSFORMS and function is TRANSFORMS[name]) or hasattr(
            function, "__patsy_stateful_transform__"
        ):
            program = ast.unparse(ast.Call(ast.Name("collect"), node.args, node.keywords))
            arguments = partial(
                _call_arguments, expression=replace(current, program=program), library=self.library
            )
            calls = filter(None, self.tables.stream(arguments))
            key = f"t{len(current.transforms)}"
            learned = {key: learn_transform(name, function, calls, current.code)}
            self.expression = replace(current, transforms=current.transforms | learned)
            return ast.Call(ast.Name(key), node.args, node.keywords)
        return self._as_summary(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        self.generic_visit(node)
        return self._as_summary(node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        return self._as_summary(node)

    def _as_summary(self, node: ast.expr) -> ast.expr:
        """Make a constant of what has no value for each row, such as a mean or some quantiles."""
        current = replace(self.expression, program=ast.unparse(node))
        if current.is_proven(self.library):
            return node
        table = self.whole or next(filter(len, self.tables.stream(copy.copy)))
        try:
            value = current.raw(table, self.library)
        except FormulaError:  # inside a lambda, say; a real fault shows when all is evaluated
            return node
        listed = isinstance(value, np.ndarray | pd.Series | pd.Index | list | tuple)
        listed = listed and getattr(value, "ndim", 1) > 0 and len(value) != len(table)
        if not listed and not pd.api.types.is_scalar(value):
            return node
        if self.whole is None:
            raise current.needs_all_rows()
        key = f"k{len(current.constants)}"
        self.expression = replace(self.expression, constants=current.constants | {key: value})
        return ast.Name(key)
