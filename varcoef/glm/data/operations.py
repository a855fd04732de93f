"""The functions and methods that are known to work row by row, and arithmetic that cannot wrap.

An expression made of these alone needs no test on the data, and a saved file may hold it.
"""

import ast
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from varcoef.glm.data.columns import as_labels, clean
from varcoef.glm.data.labels import canonical
from varcoef.glm.data.transform import TRANSFORMS
from varcoef.glm.formula.quoting import CROSSING


def combinations(*columns: Any) -> pd.Categorical:
    """Label each row by its level of every column, whatever their types."""
    labels = [
        as_labels(clean(column, "A grouping factor"), "A grouping factor") for column in columns
    ]
    codes, cells = pd.MultiIndex.from_arrays([each.codes for each in labels]).factorize(sort=True)
    parts = [
        [
            name.replace(":", "::")
            for name in canonical(each.levels, False)[cells.get_level_values(i)]
        ]
        for i, each in enumerate(labels)
    ]
    return pd.Categorical.from_codes(codes, list(map(":".join, zip(*parts, strict=True))))


_NUMPY = "where clip round nan_to_num select column_stack asarray isin interp digitize"
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "round": round,
    "pd.isna": pd.isna,
    "pd.notna": pd.notna,
    CROSSING: combinations,
    **{f"np.{name}": getattr(np, name) for name in _NUMPY.split()},
}


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


METHODS = _names(
    "abs astype between clip fillna isin isna isnull map mask notna notnull replace round where "
    "to_numpy eq ne lt le gt ge"
)
ACCESSORS = {
    "dt": _names(
        "year quarter month day hour minute second dayofweek day_of_week weekday dayofyear "
        "day_of_year days total_seconds normalize day_name month_name"
    ),
    "str": _names("lower upper strip len startswith endswith"),
}
# These look each row up in their other arguments, which must therefore be constants.
LOOKUPS = _names("isin map replace np.isin np.interp np.digitize")
# A column under one of these may be missing, since the expression says what happens then.
MISSING_AWARE = _names(
    "fillna replace isna isnull notna notnull combine_first ffill bfill interpolate shift "
    "pd.isna pd.notna np.isnan np.isfinite np.nan_to_num np.fmax np.fmin"
)
MAKING_MISSING = frozenset({"where", "mask", "np.where"})


def standard_function(name: str) -> Any:
    function = vars(np).get(name.removeprefix("np.")) if name.startswith("np.") else None
    if isinstance(function, np.ufunc) and function.signature is None:
        return function
    return TRANSFORMS.get(name) or FUNCTIONS.get(name)


def standard_name(function: Any) -> str | None:
    """Return the name of a standard function, however the formula spelled it."""
    names = [f"np.{function.__name__}"] if isinstance(function, np.ufunc) else FUNCTIONS
    return next((name for name in names if standard_function(name) is function), None)


def is_known(attribute: ast.Attribute) -> bool:
    accessor = attribute.value.attr if isinstance(attribute.value, ast.Attribute) else None
    return attribute.attr in ACCESSORS.get(str(accessor), {*METHODS, *ACCESSORS, "values"})


def _kind(value: Any) -> str:
    if isinstance(value, int):
        return "b" if isinstance(value, bool) else "i"
    return getattr(getattr(value, "dtype", None), "kind", "O")


def _inferred(value: Any) -> Any:
    """Booleans with gaps are objects, and stay so when the gaps are filled."""
    objects = isinstance(value, pd.Series) and value.dtype == object
    return value.infer_objects() if objects else value


def _inverted(value: Any) -> Any:
    value = _inferred(value)
    return ~(value.astype("boolean") if _kind(value) == "O" else value)


def _signed(value: Any) -> Any:
    return value.astype(np.int64) if _kind(value) == "u" else 1 * value


def unwrapped(function: Callable[..., Any], *operands: Any) -> Any:
    """Apply arithmetic to whole numbers, which stay whole only where that is exact."""
    operands = tuple(map(_inferred, operands))
    if not all(_kind(operand) in "biu" for operand in operands):
        return function(*operands)
    real = function(*(1.0 * operand for operand in operands))
    if not np.all((np.abs(real) < 2.0**62) & (real % 1 == 0)):
        return real
    try:
        return function(*map(_signed, operands))
    except ValueError:  # a negative power of 1
        return real


def _times(a: Any, b: Any) -> Any:
    return a & b if _kind(a) == _kind(b) == "b" else unwrapped(operator.mul, a, b)


WRAPPING = (np.power, np.square, np.reciprocal, np.multiply, np.subtract)
ARITHMETIC: dict[str, Callable[..., Any]] = {
    "Add": lambda a, b: unwrapped(operator.add, a, b),
    "Sub": lambda a, b: unwrapped(operator.sub, a, b),
    "Pow": lambda a, b: unwrapped(operator.pow, a, b),
    "Mult": _times,
    "Invert": _inverted,
    "USub": lambda a: unwrapped(operator.neg, a),
}


class _Guarded(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        return self._call(node, node.left, node.right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        return self._call(node, node.operand)

    def _call(self, node: ast.BinOp | ast.UnaryOp, *operands: ast.expr) -> ast.expr:
        name = type(node.op).__name__
        return ast.Call(ast.Name(name), list(operands), []) if name in ARITHMETIC else node


def guarded(program: str) -> str:
    """Rewrite operators as calls of ``ARITHMETIC``."""
    return ast.unparse(_Guarded().visit(ast.parse(program, mode="eval")))
