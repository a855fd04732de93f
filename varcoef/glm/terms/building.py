"""Learn an encoder: code each term, and gather the columns into blocks that share a basis."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

import pandas as pd

from varcoef._engine.families.family import Family
from varcoef.exceptions import FormulaError
from varcoef.glm.data.contents import Contents
from varcoef.glm.data.factors import Factors
from varcoef.glm.formula.algebra import Term
from varcoef.glm.formula.curve_term import CurveTerm
from varcoef.glm.formula.effect_term import EffectTerm
from varcoef.glm.formula.formula import Formula
from varcoef.glm.formula.margin import Margin
from varcoef.glm.limits import check_coefficients
from varcoef.glm.terms.block_columns import BlockColumns, block_columns
from varcoef.glm.terms.coding import (
    beside_curves,
    contrast_columns,
    full_columns,
    multiplier_columns,
)
from varcoef.glm.terms.column import INTERCEPT, Column
from varcoef.glm.terms.effect import Effect
from varcoef.glm.terms.encoder import Encoder
from varcoef.glm.terms.level_columns import LevelColumns
from varcoef.glm.terms.locating import located, span
from varcoef.glm.terms.modifiers import Modifiers
from varcoef.glm.terms.origins import with_origins


def build_encoder(
    formula: Formula, factors: Factors, contents: Mapping[str, Contents], family: Family
) -> tuple[Encoder, list[Modifiers], list[str]]:
    """Return it, the modifiers of its blocks with curves, and the terms that curves include."""

    predictors, locate = family.predictors, cache(partial(located, formula, factors, contents))
    per_class = predictors.stop if predictors.start else 1  # columns that a matrix may have

    def coded(*terms: Term) -> list[Column]:
        return [c for term in terms for c in full_columns(term, contents, per_class)]

    def contrasted(terms: Sequence[Term]) -> list[Column]:
        return contrast_columns(terms, contents, factors.codings, per_class)

    def multipliers(part: Formula, term: CurveTerm) -> list[Column]:
        beside = [own.multiplier for own in part.curves if _modifiers(own) == _modifiers(term)]
        beside += [()] * formula.over_follow_up(term.margins)  # the baseline hazard's curve
        return multiplier_columns(term, beside, contents, factors.codings, per_class)

    curves = {
        name: [(term, multipliers(part, term)) for term in part.curves]
        for name, part in formula.parts.items()
    }
    shrunk = {term.name: coded(*term.terms) for term in formula.shrunk}
    penalized = [column for columns in shrunk.values() for column in columns]
    fixed, merged = beside_curves(contrasted(formula.fixed) + penalized, curves[""], contents)
    if origins := {code: found.origin for code, found in contents.items() if found.origin}:
        fixed = _resolvable(fixed, penalized, curves[""], origins, contents)
    constant_blocks = [block_columns(fixed)]
    for name in (submodel.name for submodel in family.submodels):
        terms = formula.submodels[name].fixed if name in formula.submodels else [()]
        columns, included = beside_curves(contrasted(terms), curves.get(name, []), contents)
        constant_blocks += [block_columns(columns, submodel=name)] if columns else []
        merged += [f"{name}:{term}" for term in included]
    smooth_blocks, modifiers = _smooth_blocks(formula, curves, locate)
    keys = zip(smooth_blocks, modifiers, strict=True)
    number = {(block.submodel, own.margins): b for b, (block, own) in enumerate(keys)}

    roles = factors.roles.for_prediction()
    codes = [*formula.predictors, *formula.groupings]
    codes += filter(None, [roles.groups, formula.baseline])
    levels = {code: found for code in codes if (found := contents[code].levels) is not None}
    grouped = [
        LevelColumns(
            code, tuple(_effects(terms, coded, None if roles.time else contrasted, locate))
        )
        for code, terms in formula.random.items()
    ]
    grouped += [LevelColumns(code, (Effect(INTERCEPT),)) for code in formula.absorbed]
    grouped.sort(key=lambda columns: -len(levels[columns.grouping]))
    random = [_ridge_block(columns, levels) for columns in grouped if roles.time]
    used = (*codes, *formula.modifiers, *roles.filled().values())
    expressions = {code: factors.expressions[code] for code in used}
    encoder = Encoder(
        expressions=expressions,
        levels=levels,
        widths={code: contents[code].width for code in codes if code not in levels},
        library={name: factors.library[name] for e in expressions.values() for name in e.calls},
        roles=roles,
        blocks=(*smooth_blocks, *constant_blocks, *random),
        level_columns=tuple(_with_origins(own, origins) for own in grouped if not roles.time),
        absorbs=bool(formula.absorbed),
        predictors=predictors,
        curves={
            (number[name, term.margins], column): term.shape
            for name, own in curves.items()
            for term, columns in own
            for column in columns
        },
        shrunk=shrunk,
        clock=roles.time and (roles.time, span(roles.time, contents[roles.time])),
        submodels={submodel.name: submodel.predictors for submodel in family.submodels},
        baseline=formula.baseline,
    )
    _check_contrasts(formula, factors, encoder)
    return encoder, modifiers, merged


def _modifiers(term: CurveTerm) -> list[str]:
    return [margin.modifier for margin in term.margins]


def _check_contrasts(formula: Formula, factors: Factors, encoder: Encoder) -> None:
    effects = (effect for effects in formula.random.values() for effect in effects)
    slopes = [effect.multiplier for effect in effects if effect.correlated and not effect.margins]
    fixed = (term for part in formula.parts.values() for term in part.fixed)
    ordinary = {code for term in (*fixed, *slopes) for code in term}
    ordinary |= {p.code for _, c in encoder.curves if encoder.is_contrast(c) for p in c.parts}
    for code, coding in factors.codings.items():
        if coding.get("contrast") is not None and code not in ordinary:
            raise FormulaError(
                f"The contrast in {code} would change nothing: in vc(g, u) and shrink(), and as a "
                "grouping factor, each level has its own coefficient. Leave it out, or write "
                "vc(1 + g, u)."
            )


def _resolvable(
    fixed: list[Column],
    penalized: list[Column],
    curves: list[tuple[CurveTerm, list[Column]]],
    origins: dict[str, float],
    contents: Mapping[str, Contents],
) -> list[Column]:
    """Keep numbers that are far from zero from passing for other columns."""
    free = [column for column in fixed if column not in penalized and not column.shared]
    multipliers = [column for _, columns in curves for column in columns]
    sizes = {code: len(c.levels) for code, c in contents.items() if c.levels is not None}
    levels_alone = [c for c in multipliers if all(part.code in sizes for part in c.parts)]
    moved = dict(zip(free, with_origins(free, levels_alone, origins, sizes), strict=True))
    # An ordinary column can be centred whatever the curves, so it holds such a curve's constant.
    far = (c for c in multipliers if len(c.parts) == 1 and c.parts[0].code in origins)
    holders = [] if INTERCEPT in multipliers else list(dict.fromkeys(far))
    return [moved.get(column, column) for column in fixed] + holders


def _smooth_blocks(
    formula: Formula,
    curves: dict[str, list[tuple[CurveTerm, list[Column]]]],
    locate: Callable[..., Modifiers],
) -> tuple[list[BlockColumns], list[Modifiers]]:
    gathered: dict[tuple[str, tuple[Margin, ...]], list[Column]] = {}
    for name, own in curves.items():
        for term, columns in own:
            gathered.setdefault((name, term.margins), []).extend(columns)
    found = []
    for (name, margins), columns in gathered.items():
        smooth, over_follow_up = locate(margins).smooth(), formula.over_follow_up(margins)
        block = block_columns(columns, smooth=smooth, submodel=name, over_follow_up=over_follow_up)
        found.append((len(columns) * smooth.basis.size, block, locate(margins)))
    found.sort(key=lambda each: -each[0])  # rows are bucketed by the block that gains most from it
    return [block for _, block, _ in found], [modifiers for _, _, modifiers in found]


def _effects(
    terms: tuple[EffectTerm, ...],
    coded: Callable[..., list[Column]],
    contrasted: Callable[..., list[Column]] | None,
    locate: Callable[..., Modifiers],
) -> Iterator[Effect]:
    """Correlated effects are coded as ordinary terms are, so that none repeats the others."""
    together = [term.multiplier for term in terms if term.correlated]
    ordinary = contrasted(together) if contrasted and together else []
    for term in terms:
        columns = coded(term.multiplier)
        if any(column.shared for column in columns):
            raise FormulaError("re() cannot multiply a column that has a value per class.")
        smooth = locate(term.margins).smooth() if term.margins else None
        if ordinary and term.correlated and smooth is None and len(columns) > 1:
            columns = [c for c in ordinary if {p.code for p in c.parts} == {*term.multiplier}]
        yield from (Effect(column, smooth, term.correlated) for column in columns)


def _with_origins(columns: LevelColumns, origins: Mapping[str, float]) -> LevelColumns:
    """Move a slope's column near zero, where a correlated intercept leaves the model the same."""

    def moved(effect: Effect) -> Effect:
        if len(effect.column.parts) != 1 or effect.smooth or not effect.correlated:
            return effect
        (part,) = effect.column.parts
        parts = (part._replace(origin=origins.get(part.code, 0.0)),)
        return replace(effect, column=replace(effect.column, parts=parts))

    first = columns.effects[0]
    if first.column.parts or not first.correlated:
        return columns
    return replace(columns, effects=tuple(map(moved, columns.effects)))


def _ridge_block(columns: LevelColumns, levels: Mapping[str, pd.Index]) -> BlockColumns:
    """A process in time takes the place of eliminated levels, so these become coefficients."""
    code, own = columns.grouping, [effect.column for effect in columns.effects]
    check_coefficients(len(own) * len(levels[code]), f"re({code}), beside time=,")
    centered = own[0] == INTERCEPT and all(effect.correlated for effect in columns.effects)
    return block_columns(own, grouping=code, centered=centered)
