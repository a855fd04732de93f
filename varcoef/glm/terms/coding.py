"""Code terms as columns: with contrasts as patsy does, or with every level."""

from collections.abc import Mapping, Sequence
from itertools import product
from math import prod
from typing import Any

import numpy as np
import patsy

from varcoef.exceptions import FormulaError
from varcoef.glm.data.contents import Contents
from varcoef.glm.formula.algebra import Term
from varcoef.glm.formula.curve_term import CurveTerm
from varcoef.glm.formula.quoting import plain_name
from varcoef.glm.limits import check_coefficients
from varcoef.glm.terms.column import INTERCEPT, Column
from varcoef.glm.terms.part import Part


def full_columns(term: Term, contents: Mapping[str, Contents], n_predictors: int) -> list[Column]:
    """Code a term with an indicator for every level, as a curve's multiplier is."""
    if not term:
        return [INTERCEPT]
    sizes = [
        c.width if c.levels is None else len(c.levels) for c in map(contents.__getitem__, term)
    ]
    check_coefficients(prod(sizes), ":".join(term))
    choices = []
    for code in term:
        levels, name = contents[code].levels, plain_name(code)
        if levels is None:
            choices.append(_numeric_parts(code, name, contents[code].width, n_predictors))
        else:
            choices.append([(f"{name}[{label}]", Part(code, i)) for i, label in enumerate(levels)])
    return _products(choices)


def multiplier_columns(
    term: CurveTerm,
    beside: Sequence[Term],
    contents: Mapping[str, Contents],
    codings: Mapping[str, Mapping[str, Any]],
    n_predictors: int,
) -> list[Column]:
    """Give each level a whole curve; or, ``beside`` a curve for all levels, a contrast."""
    codes, others = {*term.multiplier}, [{*other} for other in beside]
    factors = [code for code in codes if contents[code].levels is not None]
    if not any(codes - {code} in others for code in factors):
        return full_columns(term.multiplier, contents, n_predictors)
    lower = [other for other in beside if {*other} < codes]
    columns = contrast_columns([*lower, term.multiplier], contents, codings, n_predictors)
    return [column for column in columns if {part.code for part in column.parts} == codes]


def _numeric_parts(code: str, name: str, width: int, n_predictors: int) -> list[tuple[str, Part]]:
    if width == 1:
        return [(name, Part(code, 0))]
    if per_class(code, width, n_predictors):
        return [(name, Part(code, -1))]
    return [(f"{name}[{i}]", Part(code, i)) for i in range(width)]


def per_class(code: str, width: int, n_predictors: int) -> bool:
    """Whether a factor is a matrix column of the data, with a value for each predictor."""
    bare = code.isidentifier() or plain_name(code) != code
    if n_predictors > 1 and bare and width not in (1, n_predictors):
        raise ValueError(
            f"{code} has {width} columns, but a matrix needs one for each of the {n_predictors} "
            "classes that occur in the response."
        )
    return bare and width == n_predictors


def _products(choices: list[list[tuple[str, Part]]]) -> list[Column]:
    """Combine factors as patsy does: the first varies fastest."""
    combinations = (combination[::-1] for combination in product(*choices[::-1]))
    return [
        Column(":".join(name for name, _ in chosen), tuple(part for _, part in chosen))
        for chosen in combinations
    ]


def contrast_columns(
    terms: Sequence[Term],
    contents: Mapping[str, Contents],
    codings: Mapping[str, Mapping[str, Any]],
    n_predictors: int,
) -> list[Column]:
    """Code ordinary terms, with the contrasts, names and order that patsy gives them."""
    codes = {code for term in terms for code in term}
    numeric = {
        code: _numeric_parts(code, code, contents[code].width, n_predictors)
        for code in codes
        if contents[code].levels is None
    }
    if len(numeric) == len(codes):
        return [
            c for t in terms for c in (_products([numeric[f] for f in t]) if t else [INTERCEPT])
        ]
    stand_ins = {}
    for code in codes - set(numeric):
        levels = contents[code].levels.tolist()  # type: ignore[union-attr]
        contrast = _by_label(codings.get(code, {}).get("contrast"), code, contents[code])
        stand_ins[code] = patsy.builtins.C(levels[:1], contrast, levels)
    for term in terms:
        count = prod(len(numeric.get(code) or stand_ins[code].levels) for code in term)
        check_coefficients(count, ":".join(term))
    least = {code: len(numeric.get(code) or stand_ins[code].levels[1:]) for code in codes}
    check_coefficients(sum(prod(least[code] for code in term) for term in terms), "The model")
    stand_ins |= {code: np.zeros(1) for code in numeric}
    described = [patsy.Term([patsy.LookupFactor(code) for code in term]) for term in terms]
    try:
        (info,) = patsy.design_matrix_builders([described], lambda: iter([stand_ins]), 0)
    except Exception as error:
        raise FormulaError(f"Cannot code the categorical terms: {error}") from error
    columns = []
    for subterm in (subterm for coding in info.term_codings.values() for subterm in coding):
        choices = [
            numeric.get(factor.name())
            or _contrasts(factor.name(), subterm.contrast_matrices[factor])
            for factor in subterm.factors
        ]
        columns += _products(choices) if choices else [INTERCEPT]
    return columns


def _by_label(contrast: Any, code: str, contents: Contents) -> Any:
    """A level that is given by position counts those that are declared but unused, as in patsy."""
    field = {patsy.Treatment: "reference", patsy.Sum: "omit"}.get(type(contrast), "")
    position, used, declared = getattr(contrast, field, None), contents.levels, contents.declared
    assert used is not None
    if not isinstance(position, int) or declared is None or len(declared) == len(used):
        return contrast
    known = declared.tolist()
    if position not in known and not -len(known) <= position < len(known):
        return contrast
    level = position if position in known else known[position]
    if level not in used:
        raise FormulaError(f"In {code}, the level {level!r} has no rows. Choose another.")
    return type(contrast)(level)


def _contrasts(code: str, coding: Any) -> list[tuple[str, Part]]:
    parts, matrix = [], coding.matrix
    indicator = (np.count_nonzero(matrix, axis=0) == 1) & (matrix.max(axis=0) == 1)
    level = (np.arange(len(matrix)) @ matrix).tolist()
    for j, suffix in enumerate(coding.column_suffixes):
        part = Part(code, int(level[j])) if indicator[j] else Part(code, -1, tuple(matrix[:, j]))
        parts.append((code + suffix, part))
    return parts


def beside_curves(
    columns: list[Column],
    curves: list[tuple[CurveTerm, list[Column]]],
    contents: Mapping[str, Contents],
) -> tuple[list[Column], list[str]]:
    """Drop the ordinary columns that a curve holds: its multiplier, and that times its modifier."""
    held = set()
    for term, multipliers in curves:
        trends = [Part(plain_name(m.modifier), 0) for m in term.margins if m.period is None]
        for column in multipliers:
            held |= {column.key, *(column.key | {trend} for trend in trends)}
        sizes = [
            len(own) if (own := contents[c].levels) is not None else 0 for c in term.multiplier
        ]
        if len(multipliers) == prod(sizes):  # a curve for each level
            held.add(INTERCEPT.key)
    distinct: dict[Any, Column] = {}
    for column in columns:
        distinct.setdefault(column.key, column)
    merged = [column.name for key, column in distinct.items() if key in held and column.parts]
    return [column for key, column in distinct.items() if key not in held], merged
