"""patsy's stateful transforms, with what they learn from the rows in statistical terms."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import pandas as pd
import patsy

from varcoef._engine.arrays import Array
from varcoef._engine.rows.moments import moments
from varcoef.exceptions import FormulaError, ModelTooLargeError
from varcoef.glm.checks import check_within_range
from varcoef.glm.limits import check_basis

TANGENT_STEP = 1e-7  # share of a spline's range, for its slope at an end

Calls = Iterable[tuple[tuple[Any, ...], dict[str, Any]]]  # the arguments, for each partition


@dataclass(frozen=True, eq=False)
class Transform:
    name: str  # in the model's library
    state: dict[str, Any]

    def apply(
        self, library: Mapping[str, Any], extrapolate: str, code: str, /, *args: Any, **kwargs: Any
    ) -> Any:
        function: Any = library[self.name]
        if function not in TRANSFORMS.values():  # the user's own
            instance = function.__patsy_stateful_transform__()
            vars(instance).update(self.state)
            return instance.transform(*args, **kwargs)
        if not args and "x" in kwargs:
            args = (kwargs.pop("x"),)
        if function in (_b_spline, _natural_spline, _cyclic_spline) and pd.isna(args[0]).any():
            present, x = ~np.asarray(pd.isna(args[0])), np.asarray(args[0], float)
            x = np.where(present, x, self.state["knots"][0])
            values = self.apply(library, extrapolate, code, x, *args[1:], **kwargs)
            return np.where(present[:, None], values, np.nan)
        if function not in (_b_spline, _natural_spline):
            return function(self.state, *args, **kwargs)

        def basis(x: Array) -> Array:
            return np.asarray(function(self.state, x, *args[1:], **kwargs))

        x, (lower, upper) = np.asarray(args[0], dtype=float), self.state["knots"][[0, -1]]
        if extrapolate == "raise":
            check_within_range(x, lower, upper, term=code, modifier="its argument")
        inside = x.clip(lower, upper)
        if extrapolate != "linear":
            return basis(inside)
        step = TANGENT_STEP * (upper - lower)
        slope = (basis(inside) - basis(inside - step * np.sign(x - inside))) / step
        return basis(inside) + slope * np.abs(x - inside)[:, None]


def _center(state: dict[str, Any], x: Any) -> Any:
    return x - np.squeeze(state["mean"])


def _standardize(
    state: dict[str, Any], x: Any, center: bool = True, rescale: bool = True, ddof: int = 0
) -> Any:
    spread = np.sqrt(np.squeeze(state["sum_of_squares"]) / (state["count"] - ddof))
    return (_center(state, x) if center else x) / (spread if rescale else 1)


def _on_knots(state: dict[str, Any]) -> dict[str, Any]:
    knots = state["knots"]
    return {"knots": knots[1:-1], "lower_bound": knots[0], "upper_bound": knots[-1]}


def _b_spline(
    state: dict[str, Any],
    x: Any,
    df: Any = None,
    knots: Any = None,
    degree: int = 3,
    include_intercept: bool = False,
    *_: Any,
    **__: Any,
) -> Any:
    return patsy.bs(x, degree=degree, include_intercept=include_intercept, **_on_knots(state))


def _natural_spline(state: dict[str, Any], x: Any, *_: Any, **__: Any) -> Any:
    return patsy.cr(x, constraints=state["constraints"], **_on_knots(state))


def _cyclic_spline(state: dict[str, Any], x: Any, *_: Any, **__: Any) -> Any:
    return patsy.cc(x, constraints=state["constraints"], **_on_knots(state))


def _tensor(state: dict[str, Any], *margins: Any, **_: Any) -> Any:
    return patsy.te(*margins, constraints=state["constraints"])


TRANSFORMS: dict[str, Callable[..., Any]] = {
    "standardize": _standardize,
    "center": _center,
    "bs": _b_spline,
    "cr": _natural_spline,
    "cc": _cyclic_spline,
    "te": _tensor,
}


def learn_transform(name: str, function: Any, calls: Calls, code: str) -> Transform:
    try:
        if function not in TRANSFORMS.values():
            return Transform(name, _memorized(function, calls))
        calls = (_checked(function, code, *call) for call in calls)
        if function in (_center, _standardize):
            return Transform(name, _moments(calls))
        return Transform(name, _knots_and_constraints(_memorized(getattr(patsy, name), calls)))
    except ModelTooLargeError:
        raise
    except Exception as error:
        raise FormulaError(f"Cannot evaluate {code}: {error}") from error


def _checked(function: Any, code: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Refuse what a transform cannot take, and leave out the rows in which it is missing."""
    inspect.signature(function).bind({}, *args, **kwargs)
    if not args and "x" in kwargs:
        args = (kwargs.pop("x"),)
    x = args[0]
    if function is _tensor:
        check_basis(prod(np.shape(margin)[-1] for margin in args), len(x), code, surface=True)
        return args, kwargs
    if function not in (_center, _standardize):
        given: dict[str, Any] = (
            dict(zip(("df", "knots", "degree"), args[1:], strict=False)) | kwargs
        )
        degree = given.get("degree", 0) if function is _b_spline else 0
        check_basis(
            max(given.get("df") or 0, np.size(given.get("knots", ())) + degree), len(x), code
        )
    if getattr(getattr(x, "dtype", None), "kind", "") in ("M", "m"):
        raise TypeError(
            "it takes numbers, not dates or durations. For a smooth trend use vc(1, date)."
        )
    absent = np.asarray(pd.isna(x)).reshape(len(x), -1).any(axis=1)
    return (x[~absent] if absent.any() else x, *args[1:]), kwargs


def _moments(calls: Calls) -> dict[str, Any]:
    arrays = (np.asarray(args[0], dtype=float) for args, _ in calls)
    first, *others = (moments(x.reshape(len(x), -1).T) for x in arrays)
    total = sum(others, first)
    return {"count": total.count, "mean": total.mean, "sum_of_squares": total.squares}


def _memorized(function: Any, calls: Calls) -> dict[str, Any]:
    instance = function.__patsy_stateful_transform__()
    for args, kwargs in calls:
        instance.memorize_chunk(*args, **kwargs)
    instance.memorize_finish()
    return vars(instance)


def _knots_and_constraints(attributes: dict[str, Any]) -> dict[str, Any]:
    """Read what a spline has learned. patsy offers no public way, and only this knows its names."""
    state = {"constraints": attributes.get("_constraints")}
    if "_all_knots" in attributes:
        knots = attributes["_all_knots"]
        # Ties can put a quantile on the boundary, where every spline would then be zero.
        inner = knots[(knots > knots[0]) & (knots < knots[-1])]
        state["knots"] = np.r_[knots[0], inner, knots[-1]].astype(float)
    return state
