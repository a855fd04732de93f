"""Allow for errors that drift more slowly than the fitted process does.

The process has a flat spectrum at the slowest frequencies. With long memory the spectrum goes on
rising, as frequency ** -2d, and those are just the frequencies of a trend or a smooth curve.
"""

import numpy as np
from scipy import special
lazy from scipy import fft

from varcoef._engine.arrays import TINY, Matrix, Vector
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.solve.whitening import Whitening
from varcoef._engine.time.spectrum import fitted_spectrum, frequencies, residual_series
from varcoef._engine.time.whittle import LEAST_LENGTH, LONG, SHORT, in_bands, log_spectrum

N_DRIFTS = 64  # slow cosines that get the added variance


def drift_loadings(whitened: Solution, sums: Matrix) -> Matrix:
    """Return what independent drifts add to a score that has these sums by moment.

    There is a row for each drift, in standard deviations of the noise.
    """
    levels = whitened.levels
    assert isinstance(levels, Whitening)
    starts = np.flatnonzero(np.diff(levels.process.timeline.series)) + 1
    series = np.split(residual_series(whitened), starts)
    standard = np.split(sums / np.sqrt(levels.weight + TINY)[:, None], starts)
    long_enough = (each for each in series if len(each) >= LEAST_LENGTH)
    bands = [in_bands(fft.dct(each, norm="ortho") ** 2) for each in long_enough]
    if not bands:
        return sums[:0]
    at = np.concatenate([frequencies(len(each))[:N_DRIFTS] for each in series])
    added = fitted_spectrum(levels, at) * np.maximum(_growth(np.hstack(bands), at) - 1, 0)
    loadings = [fft.dct(each, norm="ortho", axis=0)[:N_DRIFTS] for each in standard]
    return np.vstack(loadings) * np.sqrt(added)[:, None]


def _growth(bands: Matrix, at: Vector) -> Vector:
    """Return the factor by which the chance of long memory raises the spectrum ``at``."""
    short, _, for_short = log_spectrum(SHORT, bands, at)
    long, _, for_long = log_spectrum(LONG, bands, at)
    return np.exp(special.expit(for_long - for_short) * (long - short))
