"""The basis of a curve or surface, as a function of its modifiers in their own units."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.design.basis import Basis
from varcoef.glm.checks import check_choice
from varcoef.glm.data.columns import Values
from varcoef.glm.terms.axis import EXTRAPOLATIONS, Axis

GRID_SIZES = {1: 100, 2: 40}  # points per direction
TREND_SHARE = 0.1  # of the first bend's penalty, laid on the linear trend by penalty="auto"


@dataclass(frozen=True, eq=False)
class Smooth:
    modifiers: tuple[str, ...]  # their code
    axes: tuple[Axis, ...]
    basis: Basis  # all but its first function average zero over the data
    density: Array  # share of the rows in even bins of the unit axes
    mass: Any = None  # mean products of those functions over the data; only fitting needs them

    @property
    def surface(self) -> bool:
        return len(self.axes) > 1

    def read(self, values: Mapping[str, Values]) -> list[Vector]:
        """Return the points at which evaluated factors lie."""
        return [
            axis.read(values[code]) for axis, code in zip(self.axes, self.modifiers, strict=True)
        ]

    def given(self, at: Any) -> list[Vector]:
        """Return the points that a user asks for; by default a grid."""
        if at is None:
            return self.grid()
        names = [axis.name for axis in self.axes]
        if isinstance(at, Mapping | pd.DataFrame) and all(name in at for name in names):
            columns = [at[name] for name in names]
        elif not self.surface:
            columns = [at]
        else:
            listed = list(at) if isinstance(at, pd.Index) else at
            pairs = np.atleast_2d(np.asarray(listed, dtype=object))
            if pairs.shape[1:] != (2,):
                raise ValueError(
                    f"at must be pairs of values, or a frame with the columns {names}."
                )
            columns = [list(column) for column in pairs.T]
        return [axis.numbers(column) for axis, column in zip(self.axes, columns, strict=True)]

    def grid(self, size: int | None = None) -> list[Vector]:
        """Return points that span the fitted range, evenly on each axis."""
        even = np.linspace(0, 1, size or GRID_SIZES[len(self.axes)])
        mesh = np.meshgrid(*(axis.value_at(even) for axis in self.axes), indexing="ij")
        return [coordinate.ravel() for coordinate in mesh]

    def places(self, points: list[Vector], extrapolate: str) -> list[Vector]:
        return [
            axis.place(u, extrapolate)
            if u.strides[0] or not len(u)
            else np.broadcast_to(axis.place(u[:1], extrapolate), len(u))  # one value, repeated
            for axis, u in zip(self.axes, points, strict=True)
        ]

    def values(self, points: list[Vector], extrapolate: str = "constant") -> Matrix:
        check_choice("extrapolate", extrapolate, EXTRAPOLATIONS)
        return self.basis.at(self.places(points, extrapolate))

    def slopes(self, points: list[Vector], extrapolate: str = "constant") -> Matrix:
        """Differentiate the basis in the modifier's own units."""
        check_choice("extrapolate", extrapolate, EXTRAPOLATIONS)
        (axis,), (u,) = self.axes, points
        inside = u if axis.kind == "cyclic" else u.clip(axis.lower, axis.upper)
        moving = (u == inside) | (extrapolate == "linear")
        x = axis.place(u, "raise" if extrapolate == "raise" else "constant")
        return self.basis.slopes(x) * (axis.slope(inside) * moving)[:, None]

    def beyond(self, points: list[Vector]) -> Matrix:
        """Return how far points lie outside the fitted range, on the unit axes; negative below."""
        pairs = zip(self.axes, points, strict=True)
        return np.array([axis.place(u, "linear") - axis.place(u) for axis, u in pairs])

    def unseen_slope(self, direction: int, upper: bool, extrapolate: str) -> Matrix:
        """Return Q, such that coef'Q coef is the mean square error of the slope beyond an end.

        The slope there is taken to be either that at the end, or like any within the range.
        """
        size = GRID_SIZES[len(self.axes)]
        mesh = np.meshgrid(*[np.linspace(0, 1, size)] * len(self.axes), indexing="ij")
        values = self.basis.at([x.ravel() for x in mesh]).reshape(*mesh[0].shape, -1)
        slopes = np.diff(np.moveaxis(values, direction, 0), axis=0) * (size - 1)
        at_end = np.broadcast_to(slopes[-1 if upper else 0], slopes.shape)
        errors = slopes - at_end if extrapolate == "linear" else np.array([slopes, at_end])
        errors = errors.reshape(-1, self.basis.size)
        return errors.T @ errors / len(errors)

    def beyond_variance(
        self, beyond: Matrix, multipliers: Matrix, moment: Matrix, extrapolate: str
    ) -> Vector:
        """Return what extrapolating some curves adds to the variance of their weighted sum.

        ``moment`` is the second moment of their coefficients, one curve after another.
        """
        variance = np.zeros(beyond.shape[1])
        by_curve = moment.reshape((len(multipliers), self.basis.size) * 2)
        for direction, upper in product(range(len(self.axes)), (False, True)):
            distance = np.maximum(beyond[direction] if upper else -beyond[direction], 0)
            if distance.any():
                errors = self.unseen_slope(direction, upper, extrapolate)
                products = np.einsum("jakb,ab->jk", by_curve, errors)
                variance += distance**2 * np.einsum("jn,jn->n", products @ multipliers, multipliers)
        return variance

    @cached_property
    def curvature(self) -> Matrix:
        """Per direction, the diagonal that makes deviance + lam * it twice the stated objective."""
        lengths = np.array([axis.length for axis in self.axes])
        return 2 * self.basis.roughness[:, 1:] * (lengths.prod() / lengths**4)[:, None]

    @cached_property
    def shrinking(self) -> Vector:
        """A penalty on all that varies: curvature, and a little on the trend."""
        total = (self.basis.roughness[:, 1:] if self.surface else self.curvature).sum(axis=0)
        trend = TREND_SHARE * total[total > 0].min() if total.any() else 1
        return np.where(total > 0, total, trend)
