"""Learn the axes and the basis of a curve or surface from its modifiers."""

from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
import patsy

from varcoef._engine.arrays import Vector
from varcoef._engine.design.basis import Basis, spline, tensor
from varcoef._engine.rows.sketch import Points, Sketch, even_sketch, fine_sketch
from varcoef._engine.rows.source import Source
from varcoef.glm.formula.margin import Margin
from varcoef.glm.terms.axis import FOLLOW_UP, TAIL_SHARE, Axis, heavily_skewed, rank_nodes
from varcoef.glm.terms.smooth import Smooth

DEFAULT_SIZES = {1: (20, 40, 80, 160), 2: (8, 12, 18)}  # per direction, as the basis grows
DENSITY_BINS = {1: 50, 2: 23}
CLOSEST_KNOTS = 1e-5  # on the unit axis


@dataclass(frozen=True, eq=False)
class Modifiers:
    """Where the data lie on a term's unit axes: enough to build a basis of any size."""

    margins: tuple[Margin, ...]
    axes: tuple[Axis, ...]
    marginal: tuple[Sketch, ...]
    joint: Sketch

    def smooth(self, growth: int = 0) -> Smooth:
        """Build the basis, at a default size that has grown so many times."""
        sizes = DEFAULT_SIZES[len(self.axes)]
        size = sizes[min(growth, len(sizes) - 1)]
        parts = zip(self.margins, self.axes, self.marginal, strict=True)
        bases = [_margin_basis(margin, axis, sketch, size) for margin, axis, sketch in parts]
        basis = bases[0] if len(bases) == 1 else tensor(*bases)
        points, weight = list(self.joint.points), self.joint.weight
        shape = (DENSITY_BINS[len(bases)],) * len(bases)
        bins = np.ravel_multi_index([(x * shape[0]).astype(int) for x in points], shape, "clip")
        density = np.bincount(bins, weight / weight.sum(), shape[0] ** len(shape)).reshape(shape)
        modifiers = tuple(margin.modifier for margin in self.margins)
        values, share = basis.at(points)[:, 1:], weight / weight.sum()
        means = share @ values
        mass = (values.T * share) @ values - np.outer(means, means)
        return Smooth(modifiers, self.axes, basis.centered(means), density, mass)


def locate_modifiers(
    margins: tuple[Margin, ...], spans: list[Axis], points: Source, of_events: bool
) -> Modifiers:
    """Choose the axes, given linear ones that span the data and partitions of ``Points``."""
    axes, marginal = [], []
    for direction, (margin, span) in enumerate(zip(margins, spans, strict=True)):
        own = points.map(partial(_one, direction=direction))
        axis, sketch = _choose_axis(margin, span, own, of_events and margin.axis == "auto")
        axes.append(axis)
        marginal.append(sketch)
    joint = marginal[0] if len(axes) == 1 else _placed_sketch(points, axes)
    return Modifiers(margins, tuple(axes), tuple(marginal), joint)


def _one(part: Points, direction: int) -> Points:
    return [part[0][direction]], part[1]


def _place(part: Points, axes: list[Axis]) -> Points:
    return [axis.place(u) for axis, u in zip(axes, part[0], strict=True)], part[1]


def _placed_sketch(points: Source, axes: list[Axis]) -> Sketch:
    ends = np.zeros(len(axes)), np.ones(len(axes))
    return even_sketch(points.map(partial(_place, axes=axes)), *ends)


def _choose_axis(
    margin: Margin, span: Axis, points: Source, half_ranks: bool
) -> tuple[Axis, Sketch]:
    lower, upper = span.lower, span.upper
    if lower == upper:
        return span, Sketch(np.zeros((1, 1)), np.ones(1))
    if margin.period is not None:
        axis = span.as_cycle(margin.period)
    elif margin.axis == "log":
        if lower <= 0 or span.timezone is not None:
            raise ValueError(
                f"axis='log' needs positive numbers, but {span.name} starts at "
                f"{span.labels(np.array([lower]))[0]}. Use axis='rank', or shift the modifier."
            )
        axis = replace(span, kind="log")
    else:
        if margin.axis != "rank" and not half_ranks:
            sketch = even_sketch(points, np.array([lower]), np.array([upper]))
            if margin.axis == "linear" or not heavily_skewed(sketch):
                return span, Sketch(span.place(sketch.points), sketch.weight)
        mixing: Any = FOLLOW_UP if half_ranks else [TAIL_SHARE if margin.axis == "auto" else 0]
        ranks = rank_nodes(fine_sketch(points, lower, upper), lower, upper, *mixing)
        axis = replace(span, kind="rank", ranks=ranks) if ranks.shape[1] > 2 else span
    return axis, _placed_sketch(points, [axis])


def _margin_basis(margin: Margin, axis: Axis, sketch: Sketch, default_size: int) -> Basis:
    cyclic, size = axis.kind == "cyclic", margin.k or default_size
    if axis.lower == axis.upper:
        return Basis((np.array([0.0, 1.0]),), np.eye(4, 1)[None], np.zeros((1, 1)))
    if margin.knots is not None:
        return _tabulate(tuple(_given_knots(margin, axis)), False, cyclic)
    values = sketch.points[0]
    values = values[np.diff(values, prepend=-1) > 1e-4]
    if cyclic:
        return _tabulate(max(min(size, len(values)), 3), False, True)
    if len(values) <= size:
        # A natural spline with a knot at each value is the exact minimiser among all curves.
        return _tabulate((0.0, *values[1:-1].round(12), 1.0), True, False)
    return _tabulate(2, True, False) if size == 3 else _tabulate(size - 3, False, False)


def _given_knots(margin: Margin, axis: Axis) -> Vector:
    given = axis.numbers(list(margin.knots)) if margin.knots else np.zeros(0)
    if axis.kind != "cyclic" and (outside := (given <= axis.lower) | (given >= axis.upper)).any():
        ends = axis.labels(np.r_[given[outside][0], axis.lower, axis.upper])
        raise ValueError(
            f"The knot {ends[0]} is not inside the range of {axis.name}, ({ends[1]}, {ends[2]}). "
            "Give interior knots only."
        )
    knots = np.unique(np.r_[0, axis.place(given), 1])
    if np.diff(knots).min() < CLOSEST_KNOTS or (axis.kind == "cyclic" and len(knots) < 4):
        raise ValueError(
            f"The knots of {axis.name} must be more than {CLOSEST_KNOTS:g} of its range apart, "
            "and a cycle needs at least two. Space them out, or use k= with axis='rank'."
        )
    return knots


@lru_cache(maxsize=64)
def _tabulate(cells: int | tuple[float, ...], natural: bool, cyclic: bool) -> Basis:
    """Tabulate patsy's splines on a number of even cells, or on the given knots."""
    knots = np.linspace(0, 1, cells + 1) if isinstance(cells, int) else np.array(cells)
    options = {"knots": knots[1:-1], "lower_bound": 0, "upper_bound": 1}
    evaluate = patsy.cc if cyclic else partial(patsy.bs, include_intercept=True)
    return spline(knots, partial(evaluate, **options), natural=natural, cyclic=cyclic)
