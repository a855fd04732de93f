"""Maps from a modifier's own units to the unit interval, on which knots are spaced."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.interpolate import PchipInterpolator

from varcoef._engine.arrays import TINY, Matrix, Vector
from varcoef._engine.rows.sketch import Sketch
from varcoef.glm.checks import check_within_range
from varcoef.glm.data.columns import Values, clean, single_column
from varcoef.glm.data.dates import as_days, days, in_zone

TAIL_SHARE = 0.25  # of an automatic rank axis that stays linear, so that sparse tails may bend
# These lie just off round numbers, on which evenly spaced data would sit at the mercy of rounding.
CROWDED_HALF, CROWDED_MIDDLE = 0.0997, 0.1997  # of the range, for half the rows and the middle 90%
RANK_SHARES = np.r_[0, 0.0101, 0.0251, np.linspace(0.0501, 0.9501, 13), 0.9751, 0.9901, 1]
# Follow-up is skewed, so its axis is half the events' ranks; few nodes keep that map smooth.
FOLLOW_UP = 0.5, np.r_[0, np.linspace(0.1668, 0.8334, 5), 1]
EXTRAPOLATIONS = ("constant", "linear", "raise")
WITHIN = "within"  # in place of one, for training rows, which need no clipping


@dataclass(frozen=True, eq=False)
class Axis:
    name: str
    kind: str  # "linear", "log", "rank" or "cyclic"
    lower: float
    upper: float  # of a cycle, one period above lower
    ranks: Matrix | None = None  # values of the modifier, and their places
    timezone: str | None = None  # "" for dates without one; None for numbers
    local_clock: bool = False  # a cycle follows it through the changes to summer time

    @property
    def length(self) -> float:
        """The range's length on the axis where roughness is measured."""
        if self.kind == "rank" or self.upper == self.lower:
            return 1.0
        return np.log(self.upper / self.lower) if self.kind == "log" else self.upper - self.lower

    @cached_property
    def _rank_map(self) -> Any:
        return PchipInterpolator(*self.ranks)  # type: ignore[misc]

    def place(self, u: Vector, extrapolate: str = "constant") -> Vector:
        """Return places in [0, 1]; with "linear", they go on along the tangent at each end."""
        if self.kind == "cyclic":
            turns = (u - self.lower) / self.length
            return turns - np.floor(turns)
        if extrapolate == "raise":
            check_within_range(u, self.lower, self.upper, term="The model", modifier=self.name)
        inside = u if extrapolate == WITHIN else np.clip(u, self.lower, self.upper, dtype=float)
        if self.kind == "linear":
            x = np.subtract(inside, self.lower, dtype=float)
            x *= 1 / self.length
        elif self.kind == "log":
            x = np.log(inside / self.lower) / self.length
        else:
            x = self._rank_map(inside)
        return x + self.slope(inside) * (u - inside) if extrapolate == "linear" else x

    def slope(self, u: Vector) -> Any:
        if self.kind == "rank":
            return self._rank_map(u, 1)
        return 1 / (self.length * u) if self.kind == "log" else np.full(len(u), 1 / self.length)

    def value_at(self, x: Vector) -> Vector:
        """Invert ``place``."""
        if self.kind == "log":
            return (self.lower * np.exp(x * self.length)).clip(self.lower, self.upper)
        if self.ranks is None:
            return np.interp(x, [0, 1], [self.lower, self.upper])
        return np.interp(x, self._rank_map(self._fine_nodes), self._fine_nodes)

    @property
    def _fine_nodes(self) -> Vector:
        assert self.ranks is not None
        nodes = self.ranks[0]
        return np.interp(np.arange(64 * len(nodes) - 63) / 64, np.arange(len(nodes)), nodes)

    def exact_value_at(self, x: Vector) -> Vector:
        """Invert the axis so closely that the gaps between rows come back too."""
        u = self.value_at(x)
        if self.ranks is None:
            return u
        fine = self._fine_nodes
        for _ in range(2):  # Newton's steps, within the interval that holds the answer
            step = (self._rank_map(u) - x) / np.maximum(self._rank_map(u, 1), TINY**0.5)
            above = fine.searchsorted(u).clip(1, len(fine) - 1)
            u = (u - step).clip(fine[above - 1], fine[above])
        return u

    def numbers(self, values: Any) -> Vector:
        """Read values that a user gives in the modifier's own units."""
        listed = values if np.ndim(values) else [values]
        try:
            if self.timezone is None:
                lasting = pd.api.types.infer_dtype(listed).startswith("timedelta")
                result = as_days(pd.TimedeltaIndex(listed)) if lasting else np.array(listed, float)
            else:
                if isinstance(clean(listed, self.name), np.ndarray):
                    raise TypeError
                result = self.in_days(pd.DatetimeIndex(listed))
            if result.ndim == 1 and np.isfinite(result).all() and not pd.isna(listed).any():
                return result
        except ValueError, TypeError:
            pass
        kind = "finite numbers" if self.timezone is None else "dates"
        raise ValueError(f"Values of {self.name} must be a flat list of {kind}, not {values!r}.")

    def read(self, values: Values) -> Vector:
        """Return a column of the modifier as numbers."""
        if self.timezone is None:
            return single_column(values, self.name, "a modifier")
        if not isinstance(values, pd.DatetimeIndex):
            raise ValueError(
                f"{self.name} held dates in the fit, but not here. Convert it with "
                "pandas.to_datetime."
            )
        return self.in_days(values)

    def in_days(self, dates: pd.DatetimeIndex) -> Vector:
        """Convert dates, reading those without a time zone in the fitted one."""
        dates = in_zone(dates, self.timezone or "")
        return days(dates.tz_localize(None) if self.local_clock else dates)

    def as_cycle(self, period: float) -> Axis:
        """Return one period from the start of this axis."""
        cycle, lower = replace(self, kind="cyclic", local_clock=bool(self.timezone)), self.lower
        if cycle.local_clock:
            (lower,) = cycle.in_days(self.labels(np.array([lower])))
        return replace(cycle, lower=lower, upper=lower + period)

    def labels(self, u: Vector) -> pd.Index:
        if self.timezone is None:
            return pd.Index(u, name=self.name)
        dates = pd.DatetimeIndex(np.round(u * 86_400e3).astype("datetime64[ms]"), name=self.name)
        return in_zone(dates if self.local_clock else dates.tz_localize("UTC"), self.timezone)


def heavily_skewed(sketch: Sketch) -> bool:
    """Whether even knots would leave most rows in a few intervals."""
    if len(sketch.weight) < 2:
        return False
    lowest, low, median, high, highest = sketch.quantiles(np.array([0, 0.05, 0.5, 0.95, 1]))
    span = highest - lowest
    near_an_end = min(median - lowest, highest - median) < CROWDED_HALF * span
    return near_an_end or high - low < CROWDED_MIDDLE * span


def rank_nodes(
    sketch: Sketch, lower: float, upper: float, linear_share: float, shares: Vector = RANK_SHARES
) -> Matrix:
    """Return quantiles and their mid-ranks, scaled to run from 0 to 1."""
    values = np.unique(sketch.quantiles(shares))
    ranks = np.interp(values, sketch.points[0], sketch.weight.cumsum() - sketch.weight / 2)
    values[[0, -1]] = lower, upper
    ranks = (ranks - ranks[0]) / (ranks[-1] - ranks[0])
    return np.array([values, ranks + linear_share * ((values - lower) / (upper - lower) - ranks)])
