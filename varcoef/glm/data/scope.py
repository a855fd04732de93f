"""Turn a factor's code into a program whose every name is resolved."""

import ast
import builtins
import copy
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
import patsy

from varcoef.exceptions import FormulaError
from varcoef.glm.data.expression import Expression
from varcoef.glm.data.table import describe_absent
from varcoef.glm.data.transform import TRANSFORMS

HELPERS = {name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__}


@dataclass(eq=False)
class Scope:
    """Resolves a formula's names, and collects what its expressions need."""

    available: Collection[Any]  # the data's columns
    namespace: Mapping[str, Any]  # the caller's variables
    n_rows: int | None
    library: dict[str, Callable[..., Any]] = field(default_factory=dict)
    outside: dict[str, Any] = field(default_factory=dict)  # variables that serve as columns
    codings: dict[str, dict[str, Any]] = field(default_factory=dict)  # further arguments of C()

    def compile(self, code: str) -> Expression:
        if code in self.available and code.isidentifier():
            return Expression(code, "x0", {"x0": code})
        tree = ast.parse(code, mode="eval").body
        rewriter = _Rewriter(self, code, tree)
        categorical = isinstance(tree, ast.Call) and getattr(tree.func, "id", None) == "C"
        if isinstance(tree, ast.Call) and categorical:
            given = dict(zip(("data", "contrast", "levels"), tree.args, strict=False))
            given |= {str(keyword.arg): keyword.value for keyword in tree.keywords}
            if "data" not in given or set(given) - {"data", "contrast", "levels"}:
                raise FormulaError(f"{code}: write C(column), with contrast= or levels= if needed.")
            tree = given.pop("data")
            self.codings[code] = {key: rewriter.value(node) for key, node in given.items()}
        program = ast.unparse(rewriter.visit(tree))
        if not rewriter.columns:
            raise FormulaError(f"{code} uses no column of the data. For a constant, write 1.")
        found = (rewriter.columns, rewriter.constants, rewriter.functions)
        return Expression(code, program, *found, categorical=categorical)


class _Rewriter(ast.NodeTransformer):
    """Rename columns and functions, and fold whatever involves no column into a constant."""

    def __init__(self, scope: Scope, code: str, tree: ast.expr) -> None:
        self.scope, self.code = scope, code
        self.columns: dict[str, str] = {}
        self.constants: dict[str, Any] = {}
        self.functions: dict[str, str] = {}
        nodes = list(ast.walk(tree))
        self.bound = {node.arg for node in nodes if isinstance(node, ast.arg)}
        self.bound |= {n.id for n in nodes if isinstance(n, ast.Name) and type(n.ctx) is ast.Store}

    def _lookup(self, name: str, called: bool = False) -> Any:
        own = self.scope.namespace.get(name, self)
        fallback = {"np": np, "pd": pd, **HELPERS}.get(name, getattr(builtins, name, self))
        hidden = fallback is not self and (
            (called and not callable(own)) or (name == "np" and not isinstance(own, ModuleType))
        )
        found = fallback if own is self or hidden else own
        if found is self:
            if name == "offset":
                raise FormulaError(f"{self.code}: give an offset as from_formula(..., offset=).")
            raise FormulaError(f"In {self.code}: {describe_absent(name, self.scope.available)}")
        return found

    def value(self, node: ast.expr, called: bool = False) -> Any:
        """Evaluate code that involves no column."""
        names = {n.id for n in ast.walk(node) if isinstance(n, ast.Name)} - self.bound
        calls = {getattr(n.func, "id", None) for n in ast.walk(node) if isinstance(n, ast.Call)}
        scope = {name: self._lookup(name, called or name in calls) for name in names}
        try:
            return eval(ast.unparse(node), scope)
        except Exception as error:
            raise FormulaError(f"Cannot evaluate {ast.unparse(node)}: {error}") from error

    def _column(self, node: ast.AST) -> str | None:
        """Return the column that a node names, if it does."""
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "Q":
            name = self.value(node.args[0]) if len(node.args) == 1 else None
            if name not in self.scope.available:
                raise FormulaError(describe_absent(str(name), self.scope.available))
            return name
        if not isinstance(node, ast.Name) or node.id in self.bound:
            return None
        if node.id not in self.scope.available:
            value = self.scope.namespace.get(node.id)
            listed = isinstance(value, np.ndarray | pd.Series) and np.ndim(value) > 0
            if not listed or len(value) != self.scope.n_rows:  # type: ignore[arg-type]
                return None
            self.scope.outside[node.id] = value
        return node.id

    def _varies(self, node: ast.AST) -> bool:
        if self._column(node) is not None or getattr(node, "id", None) in self.bound:
            return True
        return any(self._varies(child) for child in self._operands(node))

    def _operands(self, node: ast.AST) -> Iterator[ast.AST]:
        """Yield the children, but for a called name or a module, which no column can hide."""
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.Name) and child.id not in self.bound:
                module = np if child.id == "np" else self.scope.namespace.get(child.id)
                if isinstance(node, ast.Attribute) and isinstance(module, ModuleType):
                    continue
                if isinstance(node, ast.Call) and child is node.func:
                    continue
            yield child

    @staticmethod
    def _named(store: dict[str, Any], prefix: str, value: Any) -> ast.Name:
        key = f"{prefix}{len(store)}"
        store[key] = value
        return ast.Name(key)

    def visit(self, node: ast.AST) -> Any:
        if not isinstance(node, ast.expr) or isinstance(node, ast.Slice | ast.Starred):
            return self.generic_visit(node)
        if (column := self._column(node)) is not None:
            return self._named(self.columns, "x", column)
        if not self._varies(node):
            if isinstance(node, ast.Tuple) and any(isinstance(e, ast.Slice) for e in node.elts):
                return self.generic_visit(node)
            value = self.value(node)
            return self._named(self.constants, "k", value if callable(value) else copy.copy(value))
        if not isinstance(node, ast.Call) or (
            not isinstance(node.func, ast.Name) and self._varies(node.func)
        ):
            return self.generic_visit(node)
        name = ast.unparse(node.func)
        if name == "I" and len(node.args) == 1:
            return self.visit(node.args[0])
        if name == "C":
            raise FormulaError(f"{self.code}: C() must enclose the whole factor.")
        function = self.value(node.func, called=True)
        if isinstance(function, np.ufunc) and vars(np).get(ufunc := function.__name__) is function:
            name = f"np.{ufunc}"
        name = next((key for key in TRANSFORMS if HELPERS[key] is function), name)
        self.scope.library[name] = TRANSFORMS[name] if function is HELPERS.get(name) else function
        return ast.Call(
            self._named(self.functions, "f", name),
            [self.visit(argument) for argument in node.args],
            [self.visit(keyword) for keyword in node.keywords],
        )
