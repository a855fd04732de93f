"""Code for columns whose names Python cannot write, and for columns read as categories."""

import ast
import keyword
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

CROSSING = "combinations_of"  # the function that re(a:b) calls


def quote(name: str) -> str:
    """Return code that refers to a column of any name."""
    return f"Q({name!r})"


def quoted(name: str) -> str:
    """Return the name itself, or quote it if Python cannot write it."""
    return name if name.isidentifier() and not keyword.iskeyword(name) else quote(name)


@lru_cache(maxsize=4096)
def plain_name(code: str) -> str:
    """Return a column's own name if the code only quotes it, else the code."""
    if code.startswith("Q("):
        match ast.parse(code, mode="eval").body:
            case ast.Call(args=[ast.Constant(value=str(name))], func=ast.Name()):
                return name
    return code


def quoting_hint(text: str, columns: Iterable[Any]) -> str:
    """Suggest Q() for a column that the formula writes bare although Python cannot."""
    for name in sorted((c for c in columns if isinstance(c, str)), key=len, reverse=True):
        bare = name in text and not any(q + name + q in text for q in "'\"")
        awkward = unicodedata.normalize("NFKC", quoted(name)) != name
        if awkward and bare and name.strip():
            return f' Write the column {name!r} as Q("{name}").'
    return ""


def grouping_code(code: str) -> str:
    """Return code that reads an expression as categories."""
    return code if _categorical_argument(code) is not None else f"C({code})"


def crossing_code(codes: list[str]) -> str:
    """Return code that reads the combinations of some expressions as categories."""
    inner = [_categorical_argument(code) or code for code in codes]
    return grouping_code(codes[0] if len(codes) == 1 else f"{CROSSING}({', '.join(inner)})")


def grouping_name(code: str) -> str:
    """Return what users call the factor that ``grouping_code`` or ``crossing_code`` gave."""
    name = _categorical_argument(code) or code
    match ast.parse(f"({name})", mode="eval").body if name.startswith(CROSSING) else None:
        case ast.Call(args=crossed):
            return ":".join(map(ast.unparse, crossed))
    return name


def _categorical_argument(code: str) -> str | None:
    match ast.parse(code, mode="eval").body:
        case ast.Call(func=ast.Name(id="C")):
            return code.removeprefix("C(").removesuffix(")")
    return None
