"""Expand a formula's operators into terms, as patsy does, but refuse those that change nothing.

patsy's own parser drops them in silence, and recurses once for each term.
"""

import io
import tokenize
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import patsy

from varcoef.exceptions import FormulaError
from varcoef.glm.limits import check_coefficients

Term = tuple[str, ...]  # the code of each factor; () is the intercept

OPERATORS = ("+", "-", "*", "/", ":", "**", "~")
MOST_BRACKETS = 50
PRODUCTS_PER_TERM = 10  # at most so many products of terms coincide, in a power


class _Token(NamedTuple):
    text: str
    start: int
    depth: int  # how many brackets are around it


def tokens(code: str) -> Iterator[_Token]:
    depth = 0
    try:
        for token in tokenize.generate_tokens(io.StringIO(code).readline):
            bracket = token.string if token.type == tokenize.OP else "none"
            depth -= bracket in ")]}"
            if token.type == tokenize.COMMENT or not 0 <= depth <= MOST_BRACKETS:
                raise SyntaxError(f"{token.string[0]!r} is out of place")
            if token.string.strip():
                yield _Token(token.string, token.start[1], depth)
            depth += bracket in "([{"
    except (tokenize.TokenError, SyntaxError, ValueError) as error:
        cause = "a bracket is not closed" if depth > 0 else error.args[0]
        raise FormulaError(f"Cannot parse {shortened(code)!r}: {cause}.") from None


def shortened(text: str) -> str:
    return text if len(text) <= 200 else f"{text[:120]} ... {text[-60:]}"


@lru_cache(maxsize=256)
def split_terms(text: str) -> tuple[tuple[Term, ...], tuple[Term, ...]]:
    """Return the terms of the response, and those of the right side."""
    line = " ".join(text.splitlines()).strip()
    tilde = next((t.start for t in tokens(line) if (t.text, t.depth) == ("~", 0)), None)
    left = "" if tilde is None else line[:tilde].strip()
    if not left:
        raise FormulaError(
            f"{shortened(text)!r} needs a response to the left of '~', as in 'y ~ vc(z, u)'."
        )
    parser = _Parser(left)
    arithmetic = FormulaError(f"The response is not read as arithmetic. For that write I({left}).")
    try:
        response = parser.whole([])
    except FormulaError:
        if not parser.operators - {"+"}:
            raise
    if parser.operators - {"+"}:
        raise arithmetic
    return response, _Parser(line[int(tilde or 0) + 1 :].strip()).whole([()])


def expand(code: str) -> tuple[Term, ...]:
    """Return terms to which no intercept is added."""
    return _Parser(code).whole([])


def _distinct(terms: Iterable[Term]) -> list[Term]:
    found: dict[frozenset[str], Term] = {}
    for term in terms:
        found.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
    check_coefficients(len(found), "The formula")
    return list(found.values())


class _Parser:
    """Each method reads one level of precedence, and returns its terms."""

    def __init__(self, code: str) -> None:
        self.code, self.at = code, 0
        self.tokens = [*tokens(code), _Token("", len(code), -1)]
        self.operators: set[str] = set()  # that were read; a number counts as one
        self.without_intercept = False  # whether what was just read removes it

    @property
    def next(self) -> str:
        return self.tokens[self.at].text

    def take(self, *texts: str) -> str | None:
        if (text := self.next) not in texts:
            return None
        self.at += 1
        self.operators |= {text} - {"(", ")"}
        return text

    def since(self, first: int) -> str:
        return self.code[self.tokens[first].start : self.tokens[self.at].start].strip()

    def fail(self, cause: str) -> FormulaError:
        return FormulaError(f"Cannot parse {shortened(self.code)!r}: {cause}.")

    def whole(self, terms: list[Term]) -> tuple[Term, ...]:
        terms = self.sum(terms)
        if self.next:
            raise self.fail(f"{self.next!r} is out of place")
        return tuple(sorted(terms, key=bool))

    def sum(self, terms: list[Term]) -> list[Term]:
        first, removed, held = self.at, False, {frozenset(term): term for term in terms}
        while self.at == first or self.next in ("+", "-"):
            negative = False
            while sign := self.take("+", "-"):
                negative ^= sign == "-"
            self.without_intercept = False
            added = self.product()
            if self.without_intercept:  # 0 removes the intercept, and -0 restores it
                removed = not negative
                held.pop(frozenset(), None)
                held |= {frozenset(): ()} if negative else {}
            if not negative:
                for term in added:
                    held.setdefault(frozenset(term), term)
            elif added == [()]:
                removed, _ = True, held.pop(frozenset(), None)
            elif added and all([held.pop(frozenset(term), None) is None for term in added]):  # noqa: C419
                raise self.idle("-", first, "it removes terms, and none is there to remove")
        self.without_intercept = removed and frozenset() not in held
        return _distinct(held.values())

    def product(self) -> list[Term]:
        first, terms = self.at, self.interaction()
        while operator := self.take("*", "/"):
            right = self.interaction()
            if operator == "*":
                added = [*right, *self.crossed(terms, right, first)]
            else:
                added = self.crossed([tuple(chain(*terms))], right, first)
            terms = self.changed(terms, _distinct([*terms, *added]), operator, first)
        return terms

    def interaction(self) -> list[Term]:
        first, terms = self.at, self.power()
        while self.take(":"):
            terms = self.changed(terms, self.crossed(terms, self.power(), first), ":", first)
        return terms

    def power(self) -> list[Term]:
        first, terms = self.at, self.operand()
        while self.take("**"):
            exponent, highest, every = self.factor(), terms, terms
            if not exponent.isdecimal() or not int(exponent):
                raise self.not_arithmetic(first)
            for _ in range(min(int(exponent), len(terms)) - 1):
                highest = self.crossed(terms, highest, first)
                every = _distinct([*every, *highest])
            terms = self.changed(terms, every, "**", first)
        return terms

    def operand(self) -> list[Term]:
        if self.take("("):
            terms = self.sum([])
            if not self.take(")"):
                raise self.fail(f"{self.next!r} is out of place")
            return terms
        first, code = self.at, self.factor()
        if len(self.tokens[first].text) < len(code) or not code.lstrip(".")[:1].isdigit():
            return [(code,)]
        self.operators.add(code)
        if code not in ("0", "1"):
            raise FormulaError(
                f"In {shortened(self.code)!r}, the number {code} is no term. Put arithmetic "
                "inside I(...)."
            )
        self.without_intercept = code == "0"
        return [] if code == "0" else [()]

    def factor(self) -> str:
        """Read Python code, up to an operator or bracket of the formula's own."""
        first, depth = self.at, self.tokens[self.at].depth
        while self.next and self.next != ")" * (self.at == first):
            token = self.tokens[self.at]
            if token.depth < depth or (token.depth == depth and token.text in OPERATORS):
                break
            self.at += 1
        if self.at == first:
            raise self.fail(
                f"a term is missing before {repr(self.next) if self.next else 'its end'}"
            )
        code = self.since(first)
        try:
            return code if code.isidentifier() else patsy.EvalFactor(code).code
        except patsy.PatsyError, AssertionError:
            raise self.fail(f"{code!r} is not a column name or a Python expression") from None

    def crossed(self, left: list[Term], right: list[Term], first: int) -> list[Term]:
        if not left or not right or () in left or () in right:
            raise self.not_arithmetic(first)
        check_coefficients(len(left) * len(right) // PRODUCTS_PER_TERM, "The formula")
        return _distinct(a + b for a in left for b in right)

    def changed(self, old: list[Term], new: list[Term], operator: str, first: int) -> list[Term]:
        if set(map(frozenset, old)) == set(map(frozenset, new)):
            raise self.idle(operator, first, "it crosses terms, and a term with itself is itself")
        return new

    def idle(self, operator: str, first: int, reason: str) -> FormulaError:
        code = shortened(self.since(first))
        remedy = f"write I({code.replace(':', ' * ')})"
        if "+" in code:
            remedy = "put the arithmetic inside I(...)"
        return FormulaError(
            f"In {code}, {operator!r} would change nothing: {reason}. Leave it out, or {remedy}."
        )

    def not_arithmetic(self, first: int) -> FormulaError:
        code = self.since(first)
        return FormulaError(f"{code} is no product of terms. For arithmetic write I({code}).")
