"""Fix what an expression learns from the training rows, so that new rows are read alike."""

import ast
import copy
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from varcoef._engine.rows.source import Source
from varcoef.exceptions import FormulaError
from varcoef.glm.data.expression import Expression
from varcoef.glm.data.table import Table
from varcoef.glm.data.transform import TRANSFORMS, learn_transform


def learn(
    expression: Expression, tables: Source, library: Mapping[str, Any], whole: Table | None
) -> Expression:
    """Fix what transforms and summaries such as x.mean() learn; ``whole`` is all the data."""
    if "(" not in expression.program and "." not in expression.program:
        return expression
    learner = _Learner(expression, tables, library, whole)
    program = ast.unparse(learner.visit(ast.parse(expression.program, mode="eval").body))
    used = {node.id for node in ast.walk(ast.parse(program)) if isinstance(node, ast.Name)}
    learned = learner.expression
    functions = {key: name for key, name in learned.functions.items() if key in used}
    learned = replace(learned, program=program, functions=functions)
    if not learner.opaque or _is_rowwise(learned, learner.table(), library):
        return learned
    if whole is None:
        raise learner.needs_all_rows()
    return replace(learned, rowwise=False)


def _is_rowwise(expression: Expression, table: Table, library: Mapping[str, Any]) -> bool:
    """Compare the values of some rows with those they get when evaluated on their own."""
    rows = slice(len(table) // 3, len(table) // 3 + min(max(len(table) // 4, 1), 50))
    try:
        among = np.asarray(expression.raw(table, library))[rows]
        alone = np.asarray(expression.raw(table.part(rows), library))
        if among.dtype.kind == "f":
            return bool(np.allclose(among, alone, rtol=1e-9, atol=0, equal_nan=True))
        return bool(np.array_equal(among, alone))
    except (ValueError, IndexError):
        return False


def _call_arguments(table: Table, expression: Expression, library: Mapping[str, Any]) -> Any:
    collect = {"collect": lambda *args, **kwargs: (args, kwargs)}
    bare = replace(expression, constants=expression.constants | collect)
    return bare.raw(table, library) if len(table) else None


class _Learner(ast.NodeTransformer):
    def __init__(
        self,
        expression: Expression,
        tables: Source,
        library: Mapping[str, Any],
        whole: Table | None,
    ) -> None:
        self.expression, self.tables, self.library, self.whole = expression, tables, library, whole
        self.opaque = False  # whether it calls anything not known to work row by row

    def table(self) -> Table:
        if self.whole is not None:
            return self.whole
        return next(filter(len, self.tables.stream(copy.copy)))

    def needs_all_rows(self) -> FormulaError:
        return FormulaError(
            f"{self.expression.code} depends on all rows at once, so it would differ between "
            "partitions. Use center() or standardize(), or compute the column beforehand."
        )

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        current = self.expression
        name = current.functions.get(getattr(node.func, "id", ""), "")
        function = self.library.get(name)
        if isinstance(function, np.ufunc):
            return node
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
        try:
            value = replace(current, program=ast.unparse(node)).raw(self.table(), self.library)
        except FormulaError:  # inside a lambda, say; a real fault shows when all is evaluated
            value = []
        if not pd.api.types.is_scalar(value):
            self.opaque = True
            return node
        if self.whole is None:
            raise self.needs_all_rows()
        key = f"k{len(current.constants)}"
        self.expression = replace(current, constants=current.constants | {key: value})
        return ast.Name(key)
