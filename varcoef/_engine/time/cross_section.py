"""Several series side by side on their common calendar, in cosine transforms."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
lazy from scipy import fft

from varcoef._engine.arrays import TINY, Array, Matrix, Vector
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.rows.timeline import TIED, on_calendar
from varcoef._engine.time.fitting import moment_loadings, pooled_fit, residual_sums
from varcoef._engine.time.leftover import Leftover
from varcoef._engine.time.screen import polynomials

MOST_BUNDLES = 32  # into which the series are dealt; shocks within one go unseen
TIMES_PER_TREND = 5  # for each polynomial that is taken out of the residuals
NOTHING_LEFT = 1e-6  # of a frequency, as beside a dummy for each time


@dataclass(frozen=True, eq=False)
class CrossSection:
    timed: Solution  # with sums by moment

    @property
    def n_times(self) -> int:
        return len(self.timed.model.timeline.calendar)

    def p_independent(self) -> float:
        if len(self._time) < TIED * self.n_times:  # the series hardly overlap
            return 1.0
        return (self._own if self._own.left.mean() > 0.5 else self._pooled).p_independent()

    def shock_spectrum(self) -> tuple[Vector, Vector]:
        """The pooled fit shows shocks better, unless it has taken a real curve for them."""
        spectrum, doubt = self._pooled.shock_spectrum()
        return self._own.shock_spectrum() if self._own.rules_out(spectrum) else (spectrum, doubt)

    def by_bundle(self, values: Array) -> Iterator[Array]:
        """Sum by time what each bundle's moments have, and take the cosine transform."""
        for bundle in range(min(self._series.max() + 1, MOST_BUNDLES)):
            yield self._transform(values, self._series % MOST_BUNDLES == bundle)

    @cached_property
    def _time(self) -> Vector:
        timeline = self.timed.model.timeline
        return on_calendar(timeline.calendar, timeline.times)

    @cached_property
    def _series(self) -> Vector:
        return np.unique_inverse(self.timed.model.timeline.series).inverse_indices

    @cached_property
    def _own(self) -> Leftover:
        return self._leftover(self.timed, self._transform(moment_loadings(self.timed, self.timed)))

    @cached_property
    def _pooled(self) -> Leftover:
        """Curves in time that take the series as independent absorb much of the shocks."""
        if not self.timed.task.curves:
            return self._own
        pooled = pooled_fit(self.timed)
        return self._leftover(pooled, _cosines(moment_loadings(pooled, pooled)))

    def _leftover(self, fitted: Solution, loadings: Matrix) -> Leftover:
        series, (weight, sums) = self._series, self.timed.model.gram.by_level.by_moment
        weight, columns = weight + TINY, sums[:, :-1]
        total = np.bincount(self._time, weight)[self._time]
        means = self._transform(columns / total[:, None])
        left = 1 - np.vecdot(means @ fitted.minimum.inverse, loadings)
        residual = residual_sums(self.timed) - columns @ (fitted.coef - self.timed.coef)
        # A short series' own mean would take the slow shocks with it.
        long = np.bincount(series) > self.n_times / 2
        own_mean = long * np.bincount(series, residual) / np.bincount(series, weight)
        parts = np.array(list(self.by_bundle((residual - weight * own_mean[series]) / total)))
        if fitted is not self.timed:  # a slow curve may have passed for its process
            trends = polynomials(self.n_times)[:, : 1 + self.n_times // TIMES_PER_TREND]
            trends = np.linalg.qr(_cosines(trends)).Q
            parts -= parts @ trends @ trends.T
            left = np.minimum(left, 1 - np.vecdot(trends, trends))
        shares = np.bincount(series % MOST_BUNDLES, weight) / weight.sum()
        return Leftover(parts, left.clip(NOTHING_LEFT, 1), max(1 - shares @ shares, TINY))

    def _transform(self, values: Array, moments: Vector | slice = slice(None)) -> Array:
        own, shape = np.arange(len(values))[moments], (self.n_times, len(values))
        by_time = sparse.coo_array((np.ones(len(own)), (self._time[own], own)), shape=shape)
        return _cosines(by_time @ values)


def _cosines(by_time: Array) -> Array:
    return fft.dct(by_time, norm="ortho", axis=0)
