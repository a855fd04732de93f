"""Turn a factor's code into a program whose every name is resolved."""

import ast
import builtins
import copy
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
import patsy

from varcoef.exceptions import FormulaError
from varcoef.glm.data.expression import Expression
from varcoef.glm.data.operations import FUNCTIONS, standard_name
from varcoef.glm.data.table import describe_absent
from varcoef.glm.data.transform import TRANSFORMS
from varcoef.glm.formula.quoting import CROSSING
from varcoef.glm.formula.r_habits import in_our_words

HELPERS = {name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__}
BUILT_IN = {"np": np, "pd": pd, CROSSING: FUNCTIONS[CROSSING], **HELPERS}
LOOKUP_METHODS = ("map", "isin", "replace")  # whose argument is a table, whatever its length


@dataclass(eq=False)
class Scope:
    """Resolves a formula's names, and collects what its expressions need."""

    available: Collection[Any]  # the data's columns
    namespace: Mapping[str, Any]  # the caller's variables
    n_rows: int | None
    library: dict[str, Callable[..., Any]] = field(default_factory=dict)
    outside: dict[str, Any] = field(default_factory=dict)  # variables that serve as columns
    codings: dict[str, dict[str, Any]] = field(default_factory=dict)  # further arguments of C()

    def add_outside(self, name: str, values: Any) -> None:
        """A variable that nearly names a column is more likely a slip, and a stale one."""
        spelling = re.sub(r"[\W_]", "", name).casefold()
        for column in self.available:
            if re.sub(r"[\W_]", "", str(column)).casefold() == spelling and "=" not in str(column):
                raise FormulaError(
                    f"The data has no column {name!r}, but has {column!r}; {name} is a variable "
                    "of yours. Write the column's name, or add the variable to the data."
                )
        self.outside[name] = values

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
        operations = (n for n in nodes if isinstance(n, ast.BinOp | ast.Compare))
        self.operands = {child for node in operations for child in ast.iter_child_nodes(node)}
        calls = [node for node in nodes if isinstance(node, ast.Call)]
        lookups = (call for call in calls if getattr(call.func, "attr", None) in LOOKUP_METHODS)
        self.tables = {argument for call in lookups for argument in call.args}
        for call in calls:
            self._refuse_r_function(call)
        self.bound = {node.arg for node in nodes if isinstance(node, ast.arg)}
        self.bound |= {n.id for n in nodes if isinstance(n, ast.Name) and type(n.ctx) is ast.Store}

    def _refuse_r_function(self, call: ast.Call) -> None:
        name = getattr(call.func, "id", "")
        # patsy's te() crosses bases; on plain columns it would just multiply them.
        patsys = name == "te" and any(isinstance(argument, ast.Call) for argument in call.args)
        defined = callable(self.scope.namespace.get(name)) and name != "te"
        if not patsys and not defined and (ours := in_our_words(call)) is not None:
            raise FormulaError(f"For {ast.unparse(call)} write {ours}.")

    def _lookup(self, name: str, called: bool = False) -> Any:
        own = self.scope.namespace.get(name, self)
        fallback = BUILT_IN.get(name, getattr(builtins, name, self))
        hidden = fallback is not self and (
            (called and not callable(own)) or (name == "np" and not isinstance(own, ModuleType))
        )
        found = fallback if own is self or hidden else own
        if found is self:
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
        if node.id in self.scope.available:
            return node.id
        return self._outside(node, self.scope.namespace.get(node.id))

    def _outside(self, node: ast.expr, value: Any) -> str | None:
        """Take a value of the caller's as a column, if it has one entry for each row."""
        if not isinstance(value, np.ndarray | pd.Series) or not value.ndim or node in self.tables:
            return None
        labelled = isinstance(value, pd.Series) and node in self.operands
        if not labelled and (len(value) != self.scope.n_rows or len(value) == 1):
            return None
        self.scope.add_outside(name := ast.unparse(node), value)
        return name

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
            if (column := self._outside(node, value)) is not None:
                return self._named(self.columns, "x", column)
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
        name = standard_name(function) or name
        name = next((key for key in TRANSFORMS if HELPERS[key] is function), name)
        self.scope.library[name] = TRANSFORMS[name] if function is HELPERS.get(name) else function
        return ast.Call(
            self._named(self.functions, "f", name),
            [self.visit(argument) for argument in node.args],
            [self.visit(keyword) for keyword in node.keywords],
        )
