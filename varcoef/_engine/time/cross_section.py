"""Several series side by side, at the times that they have in common."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse, special
lazy from scipy import fft

from varcoef._engine.arrays import TINY, Array, Matrix, Vector
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.rows.timeline import Timeline
from varcoef._engine.time.fitting import residual_sums
from varcoef._engine.time.screen import LAG_GROWTH, TIED
from varcoef._engine.time.spectrum import frequencies
from varcoef._engine.time.whittle import EITHER, FIRST_FREQUENCY, in_bands, log_spectrum

MOST_BUNDLES = 32  # into which the series are dealt; shocks within one go unseen
N_FREQUENCIES = 64  # between which a spectrum is interpolated


@dataclass(frozen=True, eq=False)
class CrossSection:
    timeline: Timeline

    @cached_property
    def _time(self) -> Vector:
        """Of each moment, as its rank among the distinct times."""
        return np.unique_inverse(self.timeline.times).inverse_indices

    @cached_property
    def _series(self) -> Vector:
        return np.unique_inverse(self.timeline.series).inverse_indices

    @cached_property
    def n_times(self) -> int:
        return int(self._time.max()) + 1

    def transforms(self, values: Array) -> Iterator[Array]:
        """Sum what each moment has by time, and yield each bundle's cosine transform."""
        for bundle in range(min(self._series.max() + 1, MOST_BUNDLES)):
            own = np.flatnonzero(self._series % MOST_BUNDLES == bundle)
            shape = self.n_times, len(values)
            by_time = sparse.coo_array((np.ones(len(own)), (self._time[own], own)), shape=shape)
            yield fft.dct(by_time @ values, norm="ortho", axis=0)

    def p_independent(self, timed: Solution) -> float:
        """Test whether the bundles' residuals add up to more than they would with random signs.

        That is tried at all frequencies, at the slowest quarter of them, and so on.
        """
        on_own_clocks = len(self.timeline) < TIED * self.n_times
        if on_own_clocks or self.n_times <= FIRST_FREQUENCY:
            return 1.0
        parts = self._residuals(timed)[:, self._first(timed) :]
        parts = parts / np.sqrt((parts**2).sum(axis=0) + TINY)
        gain, variance = parts.sum(axis=0) ** 2, 2 * (1 - (parts**4).sum(axis=0))
        found, count = [], len(gain)
        while not found or count >= FIRST_FREQUENCY:
            df = 2 * count**2 / (variance[:count].sum() + TINY)
            found.append(special.chdtrc(df, df * gain[:count].mean()))
            count //= LAG_GROWTH
        return min(found) * len(found)

    def shock_spectrum(self, timed: Solution) -> tuple[Vector, Vector]:
        """Return that of what the series share, and the standard deviation of its logarithm."""
        parts, frequency = self._residuals(timed), frequencies(self.n_times)
        at = np.geomspace(frequency[0], frequency[-1], N_FREQUENCIES)
        first = self._first(timed)
        together, doubt, _ = log_spectrum(EITHER, in_bands(parts.sum(axis=0) ** 2, first), at)
        apart, _, _ = log_spectrum(EITHER, in_bands((parts**2).sum(axis=0), first), at)
        together, apart, doubt = (np.interp(frequency, at, own) for own in (together, apart, doubt))
        weight = timed.model.gram.by_level.by_moment[0]
        shares = np.bincount(self._series % MOST_BUNDLES, weight) / weight.sum()
        between = max(1 - shares @ shares, TINY)
        return np.maximum(np.exp(together) - np.exp(apart), 0) / between, np.sqrt(doubt)

    def _first(self, timed: Solution) -> int:
        """Return the slowest frequency that curves in time cannot have absorbed."""
        edf = max((timed.minimum.edf[where].sum() for where, _ in timed.task.curves), default=0)
        return max(FIRST_FREQUENCY, min(round(edf), self.n_times // 2))

    def _residuals(self, timed: Solution) -> Matrix:
        """Return each bundle's part in the transform of the mean residual at each time."""
        weight, sums = timed.model.gram.by_level.by_moment[0] + TINY, residual_sums(timed)
        own_mean = np.bincount(self._series, sums) / np.bincount(self._series, weight)
        part = (sums - weight * own_mean[self._series]) / np.bincount(self._time, weight)[
            self._time
        ]
        return np.array(list(self.transforms(part)))
