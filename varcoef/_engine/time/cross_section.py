"""The residuals of several series side by side, at the times that they have in common."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse, special
lazy from scipy import fft

from varcoef._engine.arrays import TINY, Array, Matrix, Vector
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.time.fitting import moment_loadings, pooled_fit, residual_sums
from varcoef._engine.time.screen import LAG_GROWTH, TIED, polynomials
from varcoef._engine.time.spectrum import frequencies
from varcoef._engine.time.whittle import EITHER, FIRST_FREQUENCY, in_bands, log_spectrum

MOST_BUNDLES = 32  # into which the series are dealt; shocks within one go unseen
N_FREQUENCIES = 64  # between which a spectrum is interpolated
TIMES_PER_TREND = 5  # for each polynomial that is taken out of the residuals
NOTHING_LEFT = 1e-6  # of a frequency, as beside a dummy for each time


@dataclass(frozen=True, eq=False)
class CrossSection:
    solution: Solution
    timed: Solution  # the same, with sums by moment

    @cached_property
    def n_times(self) -> int:
        return int(self._time.max()) + 1

    def p_independent(self) -> float:
        """Test whether the bundles' residuals add up to more than they would with random signs.

        That is tried at all frequencies, at the slowest quarter of them, and so on.
        """
        on_own_clocks = len(self._time) < TIED * self.n_times
        if on_own_clocks or self.n_times <= FIRST_FREQUENCY:
            return 1.0
        parts, left = (own[..., FIRST_FREQUENCY:] for own in self._residuals)
        parts = parts / np.sqrt((parts**2).sum(axis=0) + TINY)
        gain, expected = parts.sum(axis=0) ** 2, left / (self._between + (1 - self._between) * left)
        variance = 2 * expected * (1 - (parts**4).sum(axis=0))
        found, count = [], len(gain)
        while not found or count >= FIRST_FREQUENCY:
            seen, mean, spread = (own[:count].sum() + TINY for own in (gain, expected, variance))
            found.append(special.chdtrc(2 * mean**2 / spread, 2 * seen * mean / spread))
            count //= LAG_GROWTH
        return min(found) * len(found) if left.sum() > 1 else 1.0

    def shock_spectrum(self) -> tuple[Vector, Vector]:
        """Return that of what the series share, and the standard deviation of its logarithm."""
        (parts, left), frequency = self._residuals, frequencies(self.n_times)
        at = np.geomspace(frequency[0], frequency[-1], N_FREQUENCIES)
        together, doubt, _ = log_spectrum(EITHER, in_bands(parts.sum(axis=0) ** 2, left), at)
        apart, _, _ = log_spectrum(EITHER, in_bands((parts**2).sum(axis=0)), at)
        if (reach := np.argmax(left > 0.5)) > FIRST_FREQUENCY:
            # Slower shocks are part of a curve that the data have shown, and must not flatten it.
            frequency = np.maximum(frequency, frequency[reach])
        together, apart, doubt = (np.interp(frequency, at, own) for own in (together, apart, doubt))
        return np.maximum(np.exp(together) - np.exp(apart), 0) / self._between, np.sqrt(doubt)

    def loadings(self) -> Iterator[Matrix]:
        """Yield for each bundle what a shock of each frequency adds to the score."""
        return self._by_bundle(moment_loadings(self.solution, self.timed))

    @cached_property
    def _time(self) -> Vector:
        """Of each moment, as its rank among the distinct times."""
        return np.unique_inverse(self.timed.model.timeline.times).inverse_indices

    @cached_property
    def _series(self) -> Vector:
        return np.unique_inverse(self.timed.model.timeline.series).inverse_indices

    @cached_property
    def _weight(self) -> Vector:
        return self.timed.model.gram.by_level.by_moment[0] + TINY

    @cached_property
    def _between(self) -> float:
        """The share of all pairs of rows that are in different bundles."""
        shares = np.bincount(self._series % MOST_BUNDLES, self._weight) / self._weight.sum()
        return max(1 - shares @ shares, TINY)

    @cached_property
    def _residuals(self) -> tuple[Matrix, Vector]:
        """Each bundle's part in the mean residual, and what is left of a shock, by frequency."""
        weight, series = self._weight, self._series
        total = np.bincount(self._time, weight)[self._time]
        columns = self.timed.model.gram.by_level.cross[0, :, :-1]
        # Curves in time that took the series as independent have absorbed much of the shocks.
        pooled = pooled_fit(self.timed)
        loadings = fft.dct(moment_loadings(pooled, pooled), norm="ortho", axis=0)
        means = self._transform(columns / total[:, None])
        left = 1 - np.vecdot(means @ pooled.minimum.inverse, loadings)
        sums = residual_sums(self.timed) - columns @ (pooled.coef - self.timed.coef)
        sums -= weight * (np.bincount(series, sums) / np.bincount(series, weight))[series]
        parts = np.array(list(self._by_bundle(sums / total)))
        if self.timed.task.curves:  # a slow curve may have passed for that fit's process
            trends = fft.dct(polynomials(self.n_times), norm="ortho", axis=0)
            trends = np.linalg.qr(trends[:, : 1 + self.n_times // TIMES_PER_TREND]).Q
            parts -= parts @ trends @ trends.T
            left = np.minimum(left, 1 - np.vecdot(trends, trends))
        return parts, left.clip(NOTHING_LEFT, 1)

    def _by_bundle(self, values: Array) -> Iterator[Array]:
        for bundle in range(min(self._series.max() + 1, MOST_BUNDLES)):
            yield self._transform(values, self._series % MOST_BUNDLES == bundle)

    def _transform(self, values: Array, moments: Vector | slice = slice(None)) -> Array:
        """Sum by time what these moments have, and take the cosine transform."""
        own, shape = np.arange(len(values))[moments], (self.n_times, len(values))
        by_time = sparse.coo_array((np.ones(len(own)), (self._time[own], own)), shape=shape)
        return fft.dct(by_time @ values, norm="ortho", axis=0)
