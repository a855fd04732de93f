"""Test that residuals look like the process that was fitted to them.

A process spreads its power evenly over time, and smoothly over frequency. A curve that merely
wiggles does not: a step or a spike gathers it in time, a wave in frequency, a chirp in both.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np
from scipy import special
lazy from scipy import fft

from varcoef._engine.arrays import TINY, Matrix, Vector
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.solve.whitening import Whitening
from varcoef._engine.time.spectrum import fitted_spectrum, frequencies, residual_series

TILINGS = {1: 1.3, 4: 2.0}  # stretches of time, and the ratio of the ends of a band of frequencies
LEAST_EXCESS = 1.15  # bands in which the process adds less to the noise say nothing of it
SLOWEST = 10  # half-waves over the whole range; the curves may have absorbed slower ones
# As shares of the range: the width of a spike, and that over which the noise's level may drift.
SPIKE_WIDTH, LEVEL_WIDTH = 0.01, 0.08


def stationarity(whitened: Solution) -> float:
    """Return the least p-value of the searches for waves, chirps, steps and spikes."""
    levels = whitened.levels
    assert isinstance(levels, Whitening)
    forward, back = partial(fft.dct, norm="ortho"), partial(fft.idct, norm="ortho")
    series = residual_series(whitened)
    n = len(series)
    spectra = {count: fitted_spectrum(levels, frequencies(n // count)) for count in TILINGS}
    white = back(forward(series) / np.sqrt(spectra[1]))
    # A process may well be noisier at some times than at others.
    level = back(forward(np.gradient(white) ** 2) * _smoothing(n, LEVEL_WIDTH * n))
    white /= np.sqrt(np.maximum(level, 1e-6 * level.max() + TINY))

    found = []
    for count, ratio in TILINGS.items():
        stretches = white[: n - n % count].reshape(count, -1)
        found.append(_evenness(forward(stretches) ** 2, spectra[count], ratio))
    largest = partial(_largest_match, forward(white / (white.std() + TINY)), spectra[1])
    width = max(SPIKE_WIDTH * n, 2)
    found.append(largest(_smoothing(n, width), back, width))
    # A step's cosine coefficients are sines of its place, from the first frequency on.
    steps = 1 / np.sin(frequencies(n) / 2)
    found.append(largest(steps, lambda x: fft.idst(np.roll(x, -1), norm="ortho"), 1))
    return min(found)


def _smoothing(length: int, width: float) -> Vector:
    return np.exp(-0.5 * (width * frequencies(length)) ** 2)


def _evenness(power: Matrix, spectrum: Vector, ratio: float) -> float:
    """Compare the power in the stretches and bands, each relative to the fastest frequencies'."""
    count, length = power.shape
    fast, scores = power[:, length // 2 :], []
    edges = np.unique((length / 2 / ratio ** np.arange(60)).astype(int))
    for low, high in pairwise(edges[edges >= max(1, SLOWEST / count)]):
        if spectrum[low:high].mean() >= LEAST_EXCESS * spectrum[length // 2 :].mean():
            relative = power[:, low:high].mean(axis=1) / (fast.mean() + TINY)
            tails = special.fdtrc(high - low, fast.size, relative)
            scores += list(special.ndtri(tails.clip(TINY, 1 - 1e-16)))
    if len(scores) < 2:
        return 1.0
    return float(special.chdtrc(len(scores) - 1, len(scores) * np.var(scores)))


def _largest_match(
    white: Vector, spectrum: Vector, shape: Vector, back: Callable[[Vector], Vector], width: float
) -> float:
    """Slide a shape along the whitened series, both given by frequency; Bonferroni's p-value."""
    response = shape / np.sqrt(spectrum)
    response[: SLOWEST // 2] = 0
    edge = int(3 * width)
    scores = back(white * response / np.sqrt(np.mean(response**2)))[edge:-edge]
    return float(2 * len(scores) / width * special.ndtr(-np.abs(scores).max()))
