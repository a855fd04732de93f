"""One modifier of a curve or surface, with the options that shape its basis."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import prod
from numbers import Integral, Real
from typing import Any

from varcoef.exceptions import FormulaError
from varcoef.glm.limits import check_basis

AXES = ("auto", "linear", "log", "rank")


@dataclass(frozen=True)
class Margin:
    modifier: str
    k: int | None = None
    knots: tuple[Any, ...] | None = None
    period: float | None = None
    axis: str = "auto"


def read_margins(modifiers: list[str], options: Mapping[str, Any]) -> tuple[Margin, ...]:
    """Check the basis options. For a surface each is one value, or a pair."""
    if len(set(modifiers)) < len(modifiers):
        raise FormulaError("a surface needs two different modifiers.")
    per_margin: list[dict[str, Any]] = [{} for _ in modifiers]
    for key, value in options.items():
        paired = len(modifiers) == 2 and isinstance(value, tuple | list)
        if paired and len(value) != 2:
            raise FormulaError(f"give {key}= once for both modifiers, or as a pair.")
        for i, settings in enumerate(per_margin):
            settings[key] = value[i] if paired else value
    margins = tuple(_margin(u, **own) for u, own in zip(modifiers, per_margin, strict=True))
    sizes = [len(m.knots) + 4 if m.knots is not None else m.k or 1 for m in margins]
    check_basis(max(sizes), 0, " and ".join(modifiers))
    check_basis(prod(sizes), 0, " and ".join(modifiers), surface=True)
    return margins


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and abs(value) < 1e300  # type: ignore[operator]


def _margin(
    modifier: str, k: Any = None, knots: Any = None, period: Any = None, axis: Any = "auto"
) -> Margin:
    if k is not None and not (isinstance(k, Integral) and int(k) >= 3):
        raise FormulaError(f"k must be a whole number of at least 3, not {k!r}.")
    if period is not None and not (is_number(period) and period > 0):
        raise FormulaError(f"period must be a positive number (days, for dates), not {period!r}.")
    if not (isinstance(axis, str) and axis in AXES):
        raise FormulaError(f"axis must be one of {AXES}, not {axis!r}.")
    if period is not None and axis not in AXES[:2]:
        raise FormulaError(f"a cycle has a linear axis; remove axis={axis!r}.")
    if knots is not None:
        if k is not None:
            raise FormulaError("knots= fixes the basis size; remove k=.")
        listed = isinstance(knots, Iterable) and not isinstance(knots, str | bytes | Mapping)
        knots = tuple(knots) if listed and getattr(knots, "ndim", 1) == 1 else None
        if knots is None or any(isinstance(x, list | tuple | dict | set) for x in knots):
            raise FormulaError("knots must be a flat list of interior knots.")
    if axis == "auto" and (knots is not None or period is not None):
        axis = "linear"
    return Margin(modifier, k and int(k), knots, period and float(period), axis)
