"""A model's terms, each as the code that the user wrote."""

from dataclasses import dataclass, field, replace
from typing import Any

from varcoef.exceptions import FormulaError
from varcoef.glm.formula.algebra import Term
from varcoef.glm.formula.curve_term import CurveTerm
from varcoef.glm.formula.effect_term import EffectTerm
from varcoef.glm.formula.margin import Margin
from varcoef.glm.formula.quoting import crossing_code, plain_name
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
    survival: bool = False  # whether the response is Surv([start,] stop, event)
    strata: tuple[str, ...] = ()  # whose combinations each have a baseline hazard
    submodels: dict[str, Formula] = field(default_factory=dict)  # by name

    @property
    def parts(self) -> dict[str, Formula]:
        """Its own terms, which have no name, and each submodel's."""
        return {"": self} | self.submodels

    @property
    def has_curves(self) -> bool:
        return any(part.curves for part in self.parts.values())

    @property
    def baseline(self) -> str | None:
        """The code of the strata."""
        return crossing_code(list(self.strata)) if self.strata else None

    def over_follow_up(self, margins: tuple[Margin, ...]) -> bool:
        stop = self.response[-2:-1] if self.survival else ()
        return any(plain_name(m.modifier) in map(plain_name, stop) for m in margins)

    @property
    def modifiers(self) -> list[str]:
        curves = [curve for part in self.parts.values() for curve in part.curves]
        terms: list[Any] = [*curves, *(e for each in self.random.values() for e in each)]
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
        terms += [tuple(submodel.predictors) for submodel in self.submodels.values()]
        return list(dict.fromkeys(code for term in terms for code in term))

    def with_curves(self, added: list[CurveTerm]) -> Formula:
        seen = set()
        for curve in (*self.curves, *added):
            key = frozenset(curve.multiplier), tuple(margin.modifier for margin in curve.margins)
            if key in seen:
                name = ":".join(curve.multiplier) or 1
                raise FormulaError(f"{name} already has this curve. Keep one.")
            seen.add(key)
        return replace(self, curves=(*self.curves, *added))
