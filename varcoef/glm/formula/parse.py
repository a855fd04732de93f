"""From a formula's text to its terms."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from varcoef.exceptions import FormulaError
from varcoef.glm.formula.curve_term import check_options, curve_terms
from varcoef.glm.formula.formula import Formula
from varcoef.glm.formula.quoting import grouping_code, quoting_hint
from varcoef.glm.formula.shrink_term import shrink_term
from varcoef.glm.formula.syntax import (
    read_expression,
    read_multipliers,
    refuse_special,
    special_call,
    split_terms,
)


def parse(text: str, namespace: Mapping[str, Any], columns: Iterable[Any] = ()) -> Formula:
    """Parse a formula; ``namespace`` holds the variables that its options may name."""
    if not isinstance(text, str):
        raise TypeError(f"The formula must be text such as 'y ~ vc(z, u)', not {type(text)}.")
    try:
        response, terms = split_terms(text)
    except FormulaError as error:
        raise FormulaError(f"{error}{quoting_hint(text, columns)}") from None
    if not response or any(len(term) != 1 for term in response):
        raise FormulaError(f"{text!r} needs a response to the left of '~', as in 'y ~ vc(z, u)'.")
    formula = Formula(text, tuple(term[0] for term in response))
    for term in response:
        refuse_special(term)
    for term in terms:
        call = special_call(term[0]) if len(term) == 1 else None
        if call is None:
            refuse_special(term)
            formula = replace(formula, fixed=(*formula.fixed, term))
            continue
        name, arguments, options = call
        try:
            values = {key: _evaluate(key, code, namespace) for key, code in options}
            add = {"vc": _add_curves, "re": _add_random, "shrink": _add_shrunk}[name]
            formula = add(formula, term[0], arguments, values)
        except FormulaError as error:
            raise FormulaError(f"In {term[0]}: {error}{quoting_hint(text, columns)}") from None
    if not terms:
        raise FormulaError(f"{text!r} has no terms to the right of '~'.")
    return formula


def _evaluate(key: str, code: str, namespace: Mapping[str, Any]) -> Any:
    try:
        return eval(code.strip(), {"np": np}, namespace)
    except Exception as error:
        raise FormulaError(f"{key}={code} failed ({error}). Give a value or a variable.") from None


def _add_curves(formula: Formula, _: str, arguments: list[str], options: dict) -> Formula:
    if len(arguments) not in (2, 3):
        raise FormulaError("give a multiplier and one or two modifiers: vc(z, u) or vc(z, x, y).")
    modifiers = [read_expression(code) for code in arguments[1:]]
    return formula.with_curves(curve_terms(read_multipliers(arguments[0]), modifiers, options))


def _add_random(formula: Formula, _: str, arguments: list[str], options: dict) -> Formula:
    check_options(options, ())
    if len(arguments) not in (1, 2):
        raise FormulaError("write re(g) for a random intercept, or re(g, z) for a random slope.")
    grouping = grouping_code(read_expression(arguments[0]))
    added = read_multipliers(arguments[1]) if arguments[1:] else ((),)
    effects = tuple(dict.fromkeys((*formula.random.get(grouping, ()), *added)))
    return replace(formula, random=formula.random | {grouping: effects})


def _add_shrunk(formula: Formula, code: str, arguments: list[str], options: dict) -> Formula:
    return replace(formula, shrunk=(*formula.shrunk, shrink_term(code, arguments, options)))
