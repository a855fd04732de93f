"""A multiplier whose coefficient is a curve or surface: vc(z, u)."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from varcoef.exceptions import FormulaError
from varcoef.glm.formula.algebra import Term
from varcoef.glm.formula.margin import Margin, read_margins

MONOTONE, POSITIVE = ("increasing", "decreasing"), ("positive",)


@dataclass(frozen=True)
class CurveTerm:
    multiplier: Term
    margins: tuple[Margin, ...]
    shape: str | None = None


def curve_terms(
    multipliers: Iterable[Term], modifiers: list[str], options: dict[str, Any]
) -> list[CurveTerm]:
    shapes = MONOTONE + POSITIVE if len(modifiers) == 1 else POSITIVE
    check_options(options, ("k", "knots", "period", "axis", "shape"), shapes)
    shape = options.pop("shape", None)
    margins = read_margins(modifiers, options)
    if shape in MONOTONE and margins[0].period is not None:
        raise FormulaError(f"a cycle returns to its start, so it cannot be {shape}.")
    return [CurveTerm(term, margins, shape) for term in multipliers]


def check_options(options: dict[str, Any], allowed: tuple[str, ...], shapes: Any = ()) -> None:
    if unknown := [key for key in options if key not in allowed]:
        raise FormulaError(f"there is no option {unknown[0]}=; the options are {allowed}.")
    shape = options.get("shape")
    if shape is not None and not (isinstance(shape, str) and shape in shapes):
        raise FormulaError(f"shape must be one of {shapes}, not {shape!r}.")
