"""What a saved formula may compute, and the functions that it may call."""

import ast
from collections.abc import Mapping
from typing import Any

import numpy as np

from varcoef.glm.data.expression import Expression
from varcoef.glm.data.transform import TRANSFORMS

_OPERATIONS = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call, ast.Subscript)
_SYNTAX = (ast.Name, ast.Tuple, ast.List, ast.Slice, ast.keyword, ast.Load)
_OPERATORS = (ast.operator, ast.unaryop, ast.cmpop)


def check_program(expression: Expression) -> None:
    """Admit only arithmetic on columns, and calls of the functions that are listed."""
    callables = {*expression.functions, *expression.transforms}
    known = {*expression.columns, *expression.constants, *callables}
    for node in ast.walk(ast.parse(expression.program, mode="eval").body):
        allowed = isinstance(node, _SYNTAX + _OPERATORS)
        if isinstance(node, _OPERATIONS):
            allowed = any(getattr(n, "id", None) in expression.columns for n in ast.walk(node))
        if isinstance(node, ast.Call):
            allowed = allowed and getattr(node.func, "id", None) in callables
        if not allowed or (isinstance(node, ast.Name) and node.id not in known):
            raise ValueError(
                f"{expression.code} uses more than columns, literals, arithmetic and named "
                "functions, so a saved file may not hold it. Compute it as a column before fitting."
            )


def standard_function(name: str) -> Any:
    function = vars(np).get(name.removeprefix("np.")) if name.startswith("np.") else None
    return function if isinstance(function, np.ufunc) else TRANSFORMS.get(name)


def find_function(name: str, own: bool, given: Mapping[str, Any]) -> Any:
    function = given.get(name) if own else standard_function(name)
    if not callable(function):
        raise ValueError(
            f"The saved formula calls {name}, which loading does not provide. If you trust it, "
            f"pass functions={{{name!r}: {name}}}."
        )
    return function
