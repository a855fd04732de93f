"""What patsy and Python make of a formula's pieces."""

import ast
import io
import tokenize
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import patsy

from varcoef.exceptions import FormulaError

Term = tuple[str, ...]  # the code of each factor; () is the intercept

SPECIAL = ("vc", "re", "shrink")


@lru_cache(maxsize=256)
def split_terms(text: str) -> tuple[tuple[Term, ...], tuple[Term, ...]]:
    try:
        description = patsy.ModelDesc.from_formula(text)
    except Exception as error:  # patsy lets errors of the tokenizer, and assertions, through
        raise FormulaError(f"Cannot parse {text!r}: {getattr(error, 'message', error)}.") from None
    left, right = (
        tuple(tuple(factor.code for factor in term.factors) for term in side)
        for side in (description.lhs_termlist, description.rhs_termlist)
    )
    for code in {code for term in left + right for code in term}:
        if special_call(code) is None:
            _tree(code)
    return left, right


def _tree(code: str) -> ast.expr:
    try:
        return ast.parse(code, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        if "vc(" in code:
            raise FormulaError(f"{code}: vc() must be a term of its own.") from None
        raise FormulaError(f"{code!r} is not a column name or a Python expression.") from None


def refuse_special(term: Term) -> None:
    for code in term:
        nested = not code.isidentifier() and (
            special_call(code) is not None
            or any(
                isinstance(node, ast.Call) and getattr(node.func, "id", None) in SPECIAL
                for node in ast.walk(_tree(code))
            )
        )
        if nested:
            raise FormulaError(
                f"{':'.join(term)}: vc(), re() and shrink() must be terms of their own. "
                "Put an interaction inside, as in vc(z:g, u)."
            )


def _outer_tokens(code: str) -> Iterator[tuple[tokenize.TokenInfo, int]]:
    """Yield each token with the number of brackets around it."""
    depth = 0
    for token in tokenize.generate_tokens(io.StringIO(code).readline):
        bracket = token.string if token.type == tokenize.OP else "none"
        depth -= bracket in ")]}"
        if token.string.strip():
            yield token, depth
        depth += bracket in "([{"


@lru_cache(maxsize=1024)
def special_call(code: str) -> tuple[str, list[str], list[tuple[str, str]]] | None:
    """Split name(a, b, key=c) by hand, since an argument such as z:g is not Python."""
    if not code.startswith(tuple(f"{name}(" for name in SPECIAL)) or "\n" in code:
        return None
    tokens = list(_outer_tokens(code))
    if sum(depth == 0 for _, depth in tokens) != 3:
        return None
    cuts = [t.start[1] for t, depth in tokens[1:] if depth == 0 or (depth, t.string) == (1, ",")]
    arguments, options = [], []
    for start, stop in pairwise(cuts):
        piece = code[start + 1 : stop].strip()
        key, equals, value = piece.partition("=")
        if equals and key.strip().isidentifier() and not value.startswith("="):
            options.append((key.strip(), value))
        elif piece:
            arguments.append(piece)
    return tokens[0][0].string, arguments, options


@lru_cache(maxsize=1024)
def read_multipliers(code: str) -> tuple[Term, ...]:
    within_call: list[bool] = []
    previous = None
    for token, depth in _outer_tokens(code):
        del within_call[depth:]
        if token.type == tokenize.OP and token.string in "([{":
            within_call.append(previous is not None and previous.type == tokenize.NAME)
        elif token.string in ("-", "/", "**", "~") and not any(within_call):
            raise FormulaError(
                f"{token.string!r} would be read as a formula operator. For arithmetic write "
                f"I({code})."
            )
        previous = token
    terms = split_terms(f"0 + {code}")[1]
    if not terms:
        raise FormulaError(f"{code!r} names nothing to multiply.")
    for term in terms:
        refuse_special(term)
    return terms


@lru_cache(maxsize=1024)
def read_expression(code: str) -> str:
    refuse_special((code,))
    _tree(code)
    return patsy.EvalFactor(code).code
