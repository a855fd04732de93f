"""From a formula's text to its terms."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from varcoef.exceptions import FormulaError
from varcoef.glm.formula.algebra import shortened, split_terms
from varcoef.glm.formula.curve_term import check_options, curve_terms
from varcoef.glm.formula.effect_term import EffectTerm, level_margins, merged, read_groupings
from varcoef.glm.formula.formula import Formula
from varcoef.glm.formula.quoting import quoting_hint
from varcoef.glm.formula.r_habits import refuse_r_syntax
from varcoef.glm.formula.shrink_term import shrink_term
from varcoef.glm.formula.syntax import (
    check_ordinary,
    expand_multipliers,
    read_expression,
    read_multipliers,
    special_call,
    survival_times,
)


def parse(text: str, namespace: Mapping[str, Any], columns: Iterable[Any] = ()) -> Formula:
    """Parse a formula; ``namespace`` holds the variables that its options may name."""
    if not isinstance(text, str):
        raise TypeError(f"The formula must be text such as 'y ~ vc(z, u)', not {type(text)}.")
    try:
        return _parse(text, namespace, columns)
    except FormulaError as error:
        raise FormulaError(f"{error}{quoting_hint(text, columns)}") from None


def with_submodels(
    formula: Formula, texts: Mapping[str, Any], namespace: Mapping[str, Any], columns: Iterable[Any]
) -> Formula:
    """Add formulas that have no response, such as "~ x", by name."""
    submodels = {}
    for name, text in texts.items():
        if not isinstance(text, str):
            raise TypeError(f"{name}_formula must be text such as '~ x', not {type(text)}.")
        left, _, right = text.rpartition("~") if text.count("~") == 1 else ("", "", text)
        if left.strip():
            raise FormulaError(f"{name}_formula has no response. Write '~{right}'.")
        own = parse(f"_ ~ {right.strip().removeprefix('~')}", namespace, columns)
        if own.groupings or own.shrunk or own.strata:
            raise FormulaError(
                f"{name}_formula takes ordinary terms and vc() alone. For a factor write C(g)."
            )
        submodels[name] = replace(own, text=own.text.removeprefix("_ "))
    return replace(formula, submodels=submodels)


def _parse(text: str, namespace: Mapping[str, Any], columns: Iterable[Any]) -> Formula:
    if any(sign in text for sign in "^%|."):
        refuse_r_syntax(text, columns)
    response, terms = split_terms(text)
    if not terms:
        raise FormulaError(f"{text!r} has no terms to the right of '~'.")
    calls = {term: special_call(term[0]) if len(term) == 1 else None for term in terms}
    fixed = tuple(term for term, call in calls.items() if call is None)
    for term in (*response, *fixed):
        check_ordinary(term)
    formula = Formula(text, tuple(code for (code,) in response), fixed)
    if len(response) == 1 and (times := survival_times(formula.response[0])):
        formula = replace(formula, response=times, survival=True)
    for (code,), (name, arguments, options) in ((t, call) for t, call in calls.items() if call):
        try:
            add: dict[str, Any] = {
                "vc": _add_curves,
                "re": partial(_add_random, namespace),
                "fe": _add_absorbed,
                "shrink": _add_shrunk,
                "strata": _add_strata,
            }
            formula = add[name](formula, code, arguments, _values(options, namespace))
        except FormulaError as error:
            raise FormulaError(f"In {shortened(code)}: {error}") from None
    return formula


def _values(options: list[tuple[str, str]], namespace: Mapping[str, Any]) -> dict[str, Any]:
    values = {key: _evaluate(key, value, namespace) for key, value in options}
    if len(values) < len(options):
        raise FormulaError("an option is given twice.")
    return values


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


def _add_random(
    namespace: Mapping[str, Any], formula: Formula, _: str, arguments: list[str], options: dict
) -> Formula:
    check_options(options, ("correlated",))
    if len(arguments) not in (1, 2):
        raise FormulaError("write re(g) for a random intercept, or re(g, 1 + z) to add a slope.")
    if not isinstance(correlated := options.get("correlated", True), bool):
        raise FormulaError("correlated must be True or False.")
    code, added = arguments[1] if arguments[1:] else "1", []
    for term in expand_multipliers(code):
        call = special_call(term[0]) if len(term) == 1 else None
        if call is None or call[0] != "vc":
            check_ordinary(term)
            added.append(EffectTerm(term, (), correlated))
            continue
        multipliers, *modifiers = call[1] or [""]
        margins = level_margins(list(map(read_expression, modifiers)), _values(call[2], namespace))
        added += [EffectTerm(each, margins, correlated) for each in read_multipliers(multipliers)]
    random = dict(formula.random)
    for grouping in read_groupings(arguments[0]):
        random[grouping] = merged([*random.get(grouping, ()), *added])
    return replace(formula, random=random)


def _add_absorbed(formula: Formula, _: str, arguments: list[str], options: dict) -> Formula:
    check_options(options, ())
    if len(arguments) != 1:
        raise FormulaError(
            "give each factor its own term, as in fe(firm) + fe(year). For a slope in each level "
            "write x:C(g)."
        )
    absorbed = dict.fromkeys([*formula.absorbed, *read_groupings(arguments[0])])
    return replace(formula, absorbed=tuple(absorbed))


def _add_strata(formula: Formula, _: str, arguments: list[str], options: dict) -> Formula:
    check_options(options, ())
    if not (formula.survival and arguments):
        raise FormulaError(
            "strata(g) gives each level a baseline hazard, beside a response Surv(time, event). "
            "A survey's strata are sampling_strata=."
        )
    codes = (code for argument in arguments for term in read_multipliers(argument) for code in term)
    return replace(formula, strata=tuple(dict.fromkeys([*formula.strata, *codes])))


def _add_shrunk(formula: Formula, code: str, arguments: list[str], options: dict) -> Formula:
    return replace(formula, shrunk=(*formula.shrunk, shrink_term(code, arguments, options)))
