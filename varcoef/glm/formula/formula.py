"""A model's terms, each as the code that the user wrote."""

from dataclasses import dataclass, field, replace
from typing import Any

from varcoef.exceptions import FormulaError
from varcoef.glm.formula.algebra import Term
from varcoef.glm.formula.curve_term import CurveTerm
from varcoef.glm.formula.effect_term import EffectTerm
from varcoef.glm.formula.shrink_term import ShrinkTerm


@dataclass(frozen=True)
class Formula:
    text: str
    response: tuple[str, ...]
    fixed: tuple[Term, ...] = ()
    curves: tuple[CurveTerm, ...] = ()
    shrunk: tuple[ShrinkTerm, ...] = ()
    random: dict[str, tuple[EffectTerm, ...]] = field(default_factory=dict)  # by grouping factor
    absorbed: tuple[str, ...] = ()  # the factors of fe()
    arrays: tuple[tuple[str, ...], ...] = ()  # the columns of exog, modifier and exog_fixed

    @property
    def modifiers(self) -> list[str]:
        terms: list[Any] = [*self.curves, *(e for each in self.random.values() for e in each)]
        return list(dict.fromkeys(margin.modifier for term in terms for margin in term.margins))

    @property
    def groupings(self) -> list[str]:
        return [*self.random, *self.absorbed]

    @property
    def predictors(self) -> list[str]:
        """The code of each factor that multiplies a coefficient."""
        terms = [*self.fixed, *(curve.multiplier for curve in self.curves)]
        terms += [effect.multiplier for effects in self.random.values() for effect in effects]
        terms += [term for shrunk in self.shrunk for term in shrunk.terms]
        return list(dict.fromkeys(code for term in terms for code in term))

    def with_curves(self, added: list[CurveTerm]) -> "Formula":
        seen = set()
        for curve in (*self.curves, *added):
            key = frozenset(curve.multiplier), tuple(margin.modifier for margin in curve.margins)
            if key in seen:
                name = ":".join(curve.multiplier) or 1
                raise FormulaError(f"{name} already has this curve. Keep one.")
            seen.add(key)
        return replace(self, curves=(*self.curves, *added))
