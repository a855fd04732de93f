"""Constant coefficients that are pulled toward a value: shrink(a + b)."""

from dataclasses import dataclass
from typing import Any

from varcoef.exceptions import FormulaError
from varcoef.glm.formula.algebra import Term
from varcoef.glm.formula.curve_term import POSITIVE, check_options
from varcoef.glm.formula.margin import is_number
from varcoef.glm.formula.syntax import read_multipliers


@dataclass(frozen=True)
class ShrinkTerm:
    name: str
    terms: tuple[Term, ...]
    to: float
    shape: str | None


def shrink_term(code: str, arguments: list[str], options: dict[str, Any]) -> ShrinkTerm:
    check_options(options, ("to", "shape"), POSITIVE)
    to = options.get("to", 0.0)
    if len(arguments) != 1 or not is_number(to) or () in read_multipliers(arguments[0]):
        raise FormulaError("write shrink(a + b), or shrink(a + b, to=0.5).")
    return ShrinkTerm(code, read_multipliers(arguments[0]), float(to), options.get("shape"))
