"""What a fit leaves of the shocks that series share, by frequency."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from varcoef._engine.arrays import TINY, Matrix, Vector
from varcoef._engine.time.screen import LAG_GROWTH
from varcoef._engine.time.spectrum import frequencies
from varcoef._engine.time.whittle import (
    EITHER,
    FIRST_FREQUENCY,
    LEAST_LENGTH,
    in_bands,
    log_spectrum,
)

N_FREQUENCIES = 64  # between which a spectrum is interpolated
FAR_TOO_WEAK = 0.1  # share of the expected power; a quarter of the frequencies would be below it


@dataclass(frozen=True, eq=False)
class Leftover:
    parts: Matrix  # of each bundle of series, in the transform of the mean residual
    left: Vector  # the share of a shock's power that the fit has not absorbed
    between: float  # the share of all pairs of rows that are in different bundles

    def p_independent(self) -> float:
        """Test whether the parts add up to more than they would with random signs.

        That is tried at all frequencies, at the slowest quarter of them, and so on.
        """
        first = FIRST_FREQUENCY * min(len(self.left), LEAST_LENGTH) // LEAST_LENGTH
        parts, left = self.parts[:, first:], self.left[first:]
        parts = parts / np.sqrt((parts**2).sum(axis=0) + TINY)
        gain, expected = parts.sum(axis=0) ** 2, left / (self.between + (1 - self.between) * left)
        variance = 2 * expected * (1 - (parts**4).sum(axis=0))
        found: list[float] = []
        count = len(gain)
        while not found or count >= FIRST_FREQUENCY:
            seen, mean, spread = (own[:count].sum() + TINY for own in (gain, expected, variance))
            found.append(special.chdtrc(2 * mean**2 / spread, 2 * seen * mean / spread))
            count //= LAG_GROWTH
        return min(found) * len(found) if left.sum() > 1 else 1.0

    def shock_spectrum(self) -> tuple[Vector, Vector]:
        """Return that of what the series share, and the standard deviation of its logarithm."""
        parts, frequency = self.parts, frequencies(len(self.left))
        at = np.geomspace(frequency[0], frequency[-1], N_FREQUENCIES)
        together, doubt, _ = log_spectrum(EITHER, in_bands(parts.sum(axis=0) ** 2, self.left), at)
        apart, _, _ = log_spectrum(EITHER, in_bands((parts**2).sum(axis=0)), at)
        if (reach := np.argmax(self.left > 0.5)) > FIRST_FREQUENCY:
            # Slower shocks are part of a curve that the data have shown, and must not flatten it.
            frequency = np.maximum(frequency, frequency[reach])
        together, apart, doubt = (np.interp(frequency, at, own) for own in (together, apart, doubt))
        return np.maximum(np.exp(together) - np.exp(apart), 0) / self.between, np.sqrt(doubt)

    def rules_out(self, spectrum: Vector) -> bool:
        """Whether most frequencies that the fit leaves are far too weak for such shocks."""
        open_ = self.left > 0.5
        weak = self.parts.sum(axis=0) ** 2 < FAR_TOO_WEAK * spectrum * self.left**2
        return bool(open_.sum() > FIRST_FREQUENCY and weak[open_].mean() > 0.5)
