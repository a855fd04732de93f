"""The distinct times of the rows, in order within each series."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from varcoef._engine.arrays import Vector
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import Rows
from varcoef._engine.rows.source import Source

TIED = 1.2  # values for each distinct one, from which ties count


@dataclass(frozen=True, eq=False)
class Timeline:
    series: Vector  # of each moment, in order
    times: Vector

    def __len__(self) -> int:
        return len(self.times)

    @cached_property
    def spacing(self) -> float:
        """The median gap between neighbours, in the units of the times."""
        gaps = np.diff(self.times)[np.diff(self.series) == 0]
        return float(np.median(gaps)) if gaps.size else 1.0

    @cached_property
    def gaps(self) -> Vector:
        """From each moment to the next, in median gaps; infinite between series."""
        return np.where(np.diff(self.series) == 0, np.diff(self.times) / self.spacing, np.inf)

    @cached_property
    def calendar(self) -> Vector:
        """The times of all series; unless they are in common, the first in each median gap."""
        times = np.unique(self.times)
        if len(self) >= TIED * len(times):
            return times
        return times[np.diff(np.rint((times - times[0]) / self.spacing), prepend=-1) > 0]

    @property
    def n_side_by_side(self) -> float:
        """How many series run at once, on average."""
        return float(self.gaps[np.isfinite(self.gaps)].sum() * self.spacing / np.ptp(self.times))

    @cached_property
    def _keys(self) -> Vector:
        return self.series + 1j * self.times  # complex numbers sort by one part, then the other

    def following(self, series: Any, times: Vector) -> Vector:
        """Return the first moment that is not before each of these."""
        return self._keys.searchsorted(series + 1j * times)


def on_timeline(source: Source) -> Timeline:
    keys = np.unique(np.concatenate(source.gather(_distinct)))
    return Timeline(keys.real.astype(int), keys.imag.copy())


def series_of(rows: Rows) -> Any:
    return 0 if rows.cluster is None else rows.cluster


def _distinct(chunk: Chunk) -> Vector:
    if chunk.rows.cluster is None:
        return 1j * np.unique(chunk.rows.time)
    return np.unique(chunk.rows.cluster + 1j * chunk.rows.time)


def with_moment_levels(timeline: Timeline, chunk: Chunk) -> Chunk:
    rows = chunk.rows
    moment = timeline.following(series_of(rows), rows.time)
    return replace(
        chunk, rows=rows._replace(level=moment[None], level_z=np.broadcast_to(1.0, (1, rows.n)))
    )


def on_calendar(calendar: Vector, times: Vector) -> Vector:
    return calendar.searchsorted(times, "right") - 1


def as_one_series(calendar: Vector, chunk: Chunk) -> Chunk:
    time = calendar[on_calendar(calendar, chunk.rows.time)]
    return replace(chunk, rows=chunk.rows._replace(cluster=None, time=time))
