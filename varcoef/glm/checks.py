"""Checks of arguments and columns, with errors that name the value and the remedy."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from varcoef._engine.arrays import Vector


def check_choice(name: str, value: Any, allowed: tuple[Any, ...]) -> None:
    if not isinstance(value, str | bool | np.bool_ | None) or value not in allowed:
        raise ValueError(f"{name} must be one of {allowed}, not {value!r}.")


def check_alpha(alpha: float) -> None:
    if not (isinstance(alpha, Real) and 0 < alpha < 1):
        raise ValueError(f"alpha must lie between 0 and 1, such as 0.05 for 95%, not {alpha!r}.")


def check_whole(name: str, value: Any, least: int, most: float = np.inf) -> None:
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not whole or not least <= int(value) <= most:
        bounds = f"of at least {least}" if most == np.inf else f"from {least} to {most}"
        raise ValueError(f"{name} must be a whole number {bounds}, not {value!r}.")


def refuse(bad: Vector, values: Vector, role: str, name: str, allowed: str, remedy: str) -> None:
    if bad.any():
        raise ValueError(
            f"{role} must be {allowed}, but {name} holds {values[bad][0]:g} (in "
            f"{np.count_nonzero(bad)} rows it is outside that range). {remedy}"
        )


def check_within_range(u: Vector, lower: float, upper: float, *, term: str, modifier: str) -> None:
    outside = u[(u < lower) | (u > upper)]
    if outside.size:
        raise ValueError(
            f"{term} was fitted for {modifier} in [{lower:g}, {upper:g}], but {outside.size} of "
            f"{u.size} rows lie outside (first: {outside[0]:g}). Drop them, or pass "
            "extrapolate='constant' to hold the curve at its end values."
        )
