"""What a grouping factor's levels each have their own of: a coefficient, or a curve."""

from dataclasses import dataclass
from typing import Any

from varcoef.exceptions import FormulaError
from varcoef.glm.formula.algebra import Term, expand, tokens
from varcoef.glm.formula.curve_term import check_options
from varcoef.glm.formula.margin import Margin, read_margins
from varcoef.glm.formula.quoting import crossing_code
from varcoef.glm.formula.syntax import read_expression, refuse_arithmetic

DEFAULT_SIZE = 8  # of a level's curve, which has few rows, and whose cost is the size squared

# Operators that Python would apply to whole-number ids.
SLIPS = {
    "+": "give each factor its own term, as in re(a) + re(b) or fe(a) + fe(b).",
    "|": "the factor comes first: re(g) for (1 | g), and re(g, 1 + t) for (t | g).",
    "^": "for the combinations of two factors write a:b.",
    "&": "for the combinations of two factors write a:b.",
}


@dataclass(frozen=True)
class EffectTerm:
    multiplier: Term
    margins: tuple[Margin, ...] = ()  # of a curve
    correlated: bool = True  # with the factor's other effects


def level_margins(modifiers: list[str], options: dict[str, Any]) -> tuple[Margin, ...]:
    if len(modifiers) != 1:
        raise FormulaError("a level's curve has one modifier, as in re(g, vc(1, t)).")
    check_options(options, ("k", "knots", "period", "axis"))
    size = {} if "knots" in options else {"k": DEFAULT_SIZE}
    return read_margins(modifiers, size | options)


def read_groupings(code: str) -> list[str]:
    """Return the code of each factor that g, a:b or a/b stands for."""
    for token in tokens(code):
        if not token.depth and token.text in SLIPS:
            raise FormulaError(SLIPS[token.text])
    refuse_arithmetic(code, ("+", "-", "*", "**", "~"))
    terms = expand(code)
    if not terms or () in terms:
        raise FormulaError("the grouping factor comes first, as in re(g, 1 + z).")
    return [crossing_code([read_expression(each) for each in term]) for term in terms]


def merged(effects: list[EffectTerm]) -> tuple[EffectTerm, ...]:
    """A curve holds its own constant, and the intercept comes first."""
    curves = {frozenset(effect.multiplier) for effect in effects if effect.margins}
    found: dict[Any, EffectTerm] = {}
    for effect in effects:
        key = frozenset(effect.multiplier), tuple(margin.modifier for margin in effect.margins)
        if found.setdefault(key, effect) != effect:
            name = ":".join(effect.multiplier) or 1
            raise FormulaError(f"{name} is given twice, with different options. Keep one.")
    if len(curves) < sum(bool(effect.margins) for effect in found.values()):
        raise FormulaError("a level has one curve for each multiplier. Keep one.")
    kept = (e for e in found.values() if e.margins or frozenset(e.multiplier) not in curves)
    return tuple(sorted(kept, key=lambda effect: bool(effect.multiplier)))
