"""Allow for errors that drift more slowly than the fitted process does.

The process has a flat spectrum at the slowest frequencies. With long memory the spectrum goes on
rising, as frequency ** -2d, and those are just the frequencies of a trend or a smooth curve.
"""

from typing import NamedTuple

import numpy as np
from scipy import special
lazy from scipy import fft

from varcoef._engine.arrays import TINY, Array, Matrix, Vector
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.solve.whitening import Whitening
from varcoef._engine.time.spectrum import (
    fitted_spectrum,
    frequencies,
    process_spectrum,
    residual_series,
)

FIRST_FREQUENCY = 5  # half-waves over the whole range; slower ones may be the mean's
BAND_RATIO = 1.3  # of the frequencies at the ends of a band
# A band counts as no more frequencies than this, lest detail among the fast ones decide.
MOST_IN_BAND = 60
LOG_RATIOS = np.arange(-5, 6.1, 0.5)  # of the process's variance to the noise's
N_DRIFTS = 64  # slow cosines that get the added variance


class _Shapes(NamedTuple):
    """Spectra, each of which is tried at all of ``LOG_RATIOS``."""

    carried: Vector
    memory: Vector  # d
    weight: Vector

    def spectra(self, frequency: Vector) -> Array:
        rising = (2 * np.sin(frequency / 2)) ** (-2 * self.memory[:, None])
        shape = process_spectrum(self.carried[:, None], frequency) * rising
        return 1 + np.exp(LOG_RATIOS)[:, None, None] * shape


_CARRIED = np.exp(-1 / np.exp(np.arange(-1, 7, 0.5)))
SHORT = _Shapes(_CARRIED, 0 * _CARRIED, np.full(len(_CARRIED), 0.8 / len(_CARRIED)))
# A few hundred rows can hardly tell these from the short ones, so more weight here costs power.
LONG = _Shapes(
    carried=np.repeat([0, 0.3, 0.6], 3),
    memory=np.tile([0.15, 0.3, 0.45], 3),
    weight=np.repeat([0.18, 0.01, 0.01], 3) / 3,
)


def drift_loadings(whitened: Solution, sums: Matrix) -> Matrix:
    """Return what independent drifts add to a score that has these sums by moment.

    There is a row for each drift, in standard deviations of the noise.
    """
    levels = whitened.levels
    assert isinstance(levels, Whitening)
    starts = np.flatnonzero(np.diff(levels.process.timeline.series)) + 1
    series = np.split(residual_series(whitened), starts)
    standard = np.split(sums / np.sqrt(levels.weight + TINY)[:, None], starts)
    bands = [_bands(each) for each in series if len(each) >= 4 * FIRST_FREQUENCY]
    if not bands:
        return sums[:0]
    frequency, power, count = np.hstack(bands)
    slow = [frequencies(len(each))[:N_DRIFTS] for each in series]
    at = np.concatenate(slow)
    added = fitted_spectrum(levels, at) * np.maximum(_growth(frequency, power, count, at) - 1, 0)
    loadings = [fft.dct(each, norm="ortho", axis=0)[:N_DRIFTS] for each in standard]
    return np.vstack(loadings) * np.sqrt(added)[:, None]


def _bands(series: Vector) -> Matrix:
    """Return the frequency, the mean power and the count of each band."""
    n = len(series)
    n_bands = int(np.log(n / FIRST_FREQUENCY) / np.log(BAND_RATIO))
    starts = np.geomspace(FIRST_FREQUENCY, n, n_bands, endpoint=False).astype(int)
    count = np.diff(starts, append=n)
    each = np.add.reduceat([frequencies(n), fft.dct(series, norm="ortho") ** 2], starts, axis=1)
    return np.vstack([each / count, np.minimum(count, MOST_IN_BAND)])


def _growth(frequency: Vector, power: Vector, count: Vector, at: Vector) -> Vector:
    """Return the factor by which the chance of long memory raises the spectrum ``at``."""
    evidence, log_spectra = [], []
    for shapes in (SHORT, LONG):
        spectra = shapes.spectra(frequency)
        log_scale = np.log((power + TINY) / spectra @ count / count.sum())
        whittle = -0.5 * (np.log(spectra) @ count + count.sum() * log_scale)
        posterior = whittle + np.log(shapes.weight)
        evidence.append(special.logsumexp(posterior))
        weight = np.exp(posterior - evidence[-1])
        log_spectra.append(np.tensordot(weight, np.log(shapes.spectra(at)) + log_scale[..., None]))
    chance = special.expit(evidence[1] - evidence[0])
    return np.exp(chance * (log_spectra[1] - log_spectra[0]))
