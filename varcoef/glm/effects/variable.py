"""A column of the data, and the values to which it can be set."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from varcoef._engine.arrays import Vector
from varcoef.glm.data.columns import Values, as_labels, clean
from varcoef.glm.data.dates import as_days, days, zone_name
from varcoef.glm.data.labels import Labels, positions_among
from varcoef.glm.effects.population import Population
from varcoef.glm.terms.axis import Axis
from varcoef.glm.terms.smooth import GRID_SIZES

MOST_VALUES = 30  # of a column that is shown at each of them, and not on a grid
REACH = 0.05  # share of a modifier's range beyond it, over which a curve is taken to stay level
SPACING = 1e-4  # of a slope's differences, as a share of the column's standard deviation


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    population: Population

    @property
    def _given(self) -> Any:
        values = self.population.table.columns.get(self.name)
        return as_days(values) if isinstance(values, pd.TimedeltaIndex) else values

    @cached_property
    def _codes(self) -> list[str]:
        """The factors that read it."""
        expressions = self.population.estimate.layout.encoder.expressions
        return [code for code, each in expressions.items() if self.name in each.columns.values()]

    @property
    def has_range(self) -> bool:
        """Whether the model stops following it beyond the training rows, as a spline does."""
        encoder = self.population.estimate.layout.encoder
        modifiers = {code for b in encoder.blocks if b.smooth for code in b.smooth.modifiers}
        return any(c in modifiers or encoder.expressions[c].transforms for c in self._codes)

    @cached_property
    def _own_code(self) -> str | None:
        """The factor that has its very levels, if one does."""
        encoder = self.population.estimate.layout.encoder
        plain = (code for code in self._codes if encoder.expressions[code].bare)
        return next((code for code in plain if code in encoder.levels), None)

    @cached_property
    def levels(self) -> pd.Index | None:
        """Those of categories, booleans and columns of 0 and 1, with the reference first."""
        encoder, given = self.population.estimate.layout.encoder, self._given
        if (code := self._own_code) is not None:
            columns = (column for block in encoder.blocks for column in block.columns)
            first = encoder.reference(code, columns) or 0
            return encoder.levels[code].delete(first).insert(0, encoder.levels[code][first])
        if isinstance(given, Labels):
            return pd.Index([False, True]) if given.boolean else given.used()
        binary = isinstance(given, np.ndarray) and np.isin(given, (0, 1)).all()
        if given is None or (binary and not np.ptp(given) and self.name in self._numbers_of_fit):
            return None
        return pd.Index([0, 1]) if binary else None

    @property
    def _numbers_of_fit(self) -> set[str]:
        """The columns that were more than indicators in training, whatever these rows hold."""
        estimate, codes = self.population.estimate, []
        for block, typical in zip(estimate.layout.encoder.blocks, estimate.typical, strict=True):
            for column, value in zip(block.own, typical, strict=True):
                if value and len(column.parts) == 1:
                    codes.append(column.parts[0].code)
            if block.smooth:
                codes += block.smooth.modifiers
        return {*estimate.layout.encoder.inputs(codes)}

    @cached_property
    def _curve_axis(self) -> Axis | None:
        encoder = self.population.estimate.layout.encoder
        for smooth in (block.smooth for block in encoder.blocks if block.smooth):
            for code, axis in zip(smooth.modifiers, smooth.axes, strict=True):
                if code in self._codes and encoder.expressions[code].bare:
                    return replace(axis, name=self.name)
        return None

    @cached_property
    def axis(self) -> Axis:
        """That of its curves, or else its range among the rows."""
        if self._curve_axis is not None:
            return self._curve_axis
        if (given := self._given) is None:
            raise ValueError(f"data lacks {self.name!r}, whose range is needed. Add the column.")
        zone = zone_name(given) if isinstance(given, pd.DatetimeIndex) else None
        numbers = given if zone is None else days(given)
        return Axis(self.name, "linear", np.nanmin(numbers), np.nanmax(numbers), None, zone)

    def points(self, at: Any = None) -> pd.Index:
        """Read the values that a user gives; by default its levels, or a grid."""
        if self.levels is None:
            return self.axis.labels(self._grid() if at is None else self._within_reach(at))
        asked = self.levels if at is None else pd.Index(np.atleast_1d(at))
        if isinstance(self._given, np.ndarray) and self._own_code is None:
            return asked.rename(self.name)
        if (found := positions_among(self.levels, asked)).min(initial=0) < 0:
            unknown = asked[found < 0].tolist()[0]
            raise ValueError(f"{self.name} has no level {unknown!r}: {self.levels[:8].tolist()}.")
        return self.levels[found].rename(self.name)

    def _within_reach(self, at: Any) -> Vector:
        """An average's interval would not widen beyond the range, as a curve's does."""
        values, axis = self.axis.numbers(at), self._curve_axis
        if axis is not None and axis.kind != "cyclic":
            beyond = np.abs(values - values.clip(axis.lower, axis.upper))
            if (beyond > REACH * (axis.upper - axis.lower)).any():
                lower, upper = axis.labels(np.array([axis.lower, axis.upper]))
                raise ValueError(
                    f"The curves in {self.name} were fitted from {lower} to {upper}, so give at= "
                    "within that. get_prediction() can extrapolate."
                )
        return values

    @contextmanager
    def at_its_edge(self) -> Iterator[None]:
        """Explain the failure of a step below zero, which is no value of the user's."""
        try:
            yield
        except ValueError as error:
            if self.levels is not None or f"where {self.name} = -" not in str(error):
                raise
            raise ValueError(
                f"A term is undefined just below {self.name} = 0, so there is no slope there. "
                f"Compare values by marginal_mean({self.name!r}, at=[...])."
            ) from None

    def _grid(self) -> Vector:
        if isinstance(self._given, np.ndarray) and self.axis.kind != "cyclic":
            distinct = np.unique(self._given[~np.isnan(self._given)])
            spans = (distinct[0], distinct[-1]) == (self.axis.lower, self.axis.upper)
            if len(distinct) <= MOST_VALUES and spans and not (distinct % 1).any():
                return distinct.astype(float)
        return self.axis.value_at(np.linspace(0, 1, GRID_SIZES[1]))

    def setting(self, point: pd.Index) -> Values:
        """Return one value as the column would hold it."""
        values, given = clean(point, self.name), self._given
        if isinstance(given, Labels):
            labels = as_labels(values, self.name)
            return replace(labels, text=given.text, ordered=given.ordered)
        if isinstance(self.population.table.columns.get(self.name), pd.TimedeltaIndex):
            return pd.to_timedelta(values, "D")
        return values

    def around(self, values: Values | None) -> tuple[Values, Values, float]:
        """Return values a little below and above, by default its own; and the gap between them."""
        encoder = self.population.estimate.layout.encoder
        if steps := [code for code in self._codes if code in encoder.levels]:
            raise ValueError(
                f"{self.name} acts in steps, through {steps[0]}, so it has no slope. Compare its "
                f"values by marginal_mean({self.name!r}, at=[...])."
            )
        values = self.population.table.columns.get(self.name) if values is None else values
        if values is None:
            raise ValueError(f"data lacks {self.name!r}, at whose values its slope is taken.")
        step = SPACING * ((self.axis.upper - self.axis.lower) / 4 or abs(self.axis.lower) or 1.0)
        if isinstance(values, pd.Index):
            delta = pd.Timedelta(seconds=max(round(step * 86_400), 1))
            return values - delta, values + delta, 2 * delta / pd.Timedelta(days=1)
        assert isinstance(values, np.ndarray)
        if np.nanmin(np.abs(values)) > 0:  # stay on the same side of zero, for a logarithm
            step = min(step, 0.01 * np.nanmin(np.abs(values)))
        return values - step, values + step, 2 * step
