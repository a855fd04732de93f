"""What a saved formula may compute, and the functions that it may call."""

import ast
from collections.abc import Mapping
from typing import Any

from varcoef.glm.data.expression import Expression
from varcoef.glm.data.operations import is_known, standard_function

_OPERATIONS = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call, ast.Subscript, ast.Attribute)
_SYNTAX = (ast.Name, ast.Tuple, ast.List, ast.Slice, ast.keyword, ast.Load)
_OPERATORS = (ast.operator, ast.unaryop, ast.cmpop)


def check_program(expression: Expression) -> None:
    """Admit only arithmetic on columns, and calls of the functions and methods that are listed."""
    callables = {*expression.functions, *expression.transforms}
    known = {*expression.columns, *expression.constants, *callables}
    for node in expression.nodes:
        allowed = isinstance(node, _SYNTAX + _OPERATORS)
        if isinstance(node, _OPERATIONS):
            allowed = bool(list(expression.columns_in(node)))
        if isinstance(node, ast.Attribute):
            allowed = allowed and is_known(node)
        elif isinstance(node, ast.Call) and not isinstance(node.func, ast.Attribute):
            allowed = allowed and getattr(node.func, "id", None) in callables
        if not allowed or (isinstance(node, ast.Name) and node.id not in known):
            raise ValueError(
                f"{expression.code} uses more than columns, literals, arithmetic, named functions "
                "and pandas' simplest methods, so a saved file may not hold it. Compute it as a "
                "column before fitting."
            )


def find_function(name: str, own: bool, given: Mapping[str, Any]) -> Any:
    function = given.get(name) if own else standard_function(name)
    if not callable(function):
        raise ValueError(
            f"The saved formula calls {name}, which loading does not provide. If you trust it, "
            f"pass functions={{{name!r}: {name}}}."
        )
    return function
