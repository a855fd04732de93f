"""Take apart the calls of our own terms, such as vc(), whose arguments are not all Python."""

import ast
from functools import lru_cache
from itertools import pairwise

import patsy

from varcoef.exceptions import FormulaError
from varcoef.glm.formula.algebra import Term, expand, shortened, tokens

SPECIAL = ("vc", "re", "fe", "shrink", "strata")


def _tree(code: str) -> ast.expr:
    try:
        return ast.parse(code, mode="eval").body
    except SyntaxError, ValueError, RecursionError, MemoryError:
        if "vc(" in code:
            raise FormulaError(f"{shortened(code)}: vc() must be a term of its own.") from None
        column = code.removeprefix("as.factor")
        remedy = f" Write C{column}." if column != code else ""
        raise FormulaError(
            f"{shortened(code)!r} is not a column name or a Python expression.{remedy}"
        ) from None


def check_ordinary(term: Term) -> None:
    """Refuse factors that are no Python, or that hide a term of ours."""
    for code in term:
        if special_call(code) is not None or any(
            isinstance(node, ast.Call) and getattr(node.func, "id", None) in SPECIAL
            for node in ast.walk(_tree(code))
        ):
            raise FormulaError(
                f"{':'.join(term)}: vc(), re(), fe(), strata() and shrink() must be terms of their "
                "own. Put an interaction inside, as in vc(z:g, u)."
            )


@lru_cache(maxsize=1024)
def special_call(code: str) -> tuple[str, list[str], list[tuple[str, str]]] | None:
    """Split name(a, b, key=c) by hand, since an argument such as z:g is not Python."""
    if not code.startswith(tuple(f"{name}(" for name in SPECIAL)) or "\n" in code:
        return None
    found = list(tokens(code))
    if sum(token.depth == 0 for token in found) != 3:
        return None
    cuts = [t.start for t in found[1:] if t.depth == 0 or (t.depth, t.text) == (1, ",")]
    arguments, options = [], []
    for start, stop in pairwise(cuts):
        piece = code[start + 1 : stop].strip()
        key, equals, value = piece.partition("=")
        if equals and key.strip().isidentifier() and not value.startswith("="):
            options.append((key.strip(), value))
        elif piece:
            arguments.append(piece)
    return found[0].text, arguments, options


def survival_times(code: str) -> tuple[str, ...] | None:
    """Return the arguments of a response that is Surv(time, event) or Surv(start, stop, event)."""
    if not code.startswith("Surv(") or not isinstance(call := _tree(code), ast.Call):
        return None
    named = {keyword.arg: keyword.value for keyword in call.keywords}
    known = [named.pop(key) for key in ("start", "time", "stop", "time2", "event") if key in named]
    if named or len(call.args) + len(known) not in (2, 3):
        raise FormulaError(
            f"{shortened(code)} must be Surv(time, event) or Surv(start, stop, event). Only right "
            "censoring and late entry can be fitted."
        )
    pieces = (ast.get_source_segment(code, node) for node in (*call.args, *known))
    return tuple(map(read_expression, pieces))


def refuse_arithmetic(code: str, operators: tuple[str, ...]) -> None:
    """Refuse operators that could as well be meant as a formula's as Python's."""
    within_call: list[bool] = []
    previous = ""
    for token in tokens(code):
        del within_call[token.depth :]
        if token.text in ("(", "[", "{"):
            within_call.append(previous.isidentifier())
        elif token.text in operators and not any(within_call):
            raise FormulaError(
                f"{token.text!r} would be read as a formula operator. For arithmetic write "
                f"I({shortened(code)})."
            )
        previous = token.text


def expand_multipliers(code: str) -> tuple[Term, ...]:
    refuse_arithmetic(code, ("-", "/", "**", "~"))
    if not (terms := expand(code)):
        raise FormulaError(f"{code!r} names nothing to multiply.")
    return terms


@lru_cache(maxsize=1024)
def read_multipliers(code: str) -> tuple[Term, ...]:
    for term in (terms := expand_multipliers(code)):
        check_ordinary(term)
    return terms


@lru_cache(maxsize=1024)
def read_expression(code: str) -> str:
    check_ordinary((code,))
    return patsy.EvalFactor(code).code
