"""Weigh spectra of short and of long memory by Whittle's likelihood, on a cosine transform."""

from typing import NamedTuple

import numpy as np
from scipy import special

from varcoef._engine.arrays import TINY, Array, Matrix, Vector
from varcoef._engine.time.spectrum import frequencies, process_spectrum

FIRST_FREQUENCY = 5  # half-waves over the whole range; slower ones may be the mean's
LEAST_LENGTH = 4 * FIRST_FREQUENCY
BAND_RATIO = 1.3  # of the frequencies at the ends of a band
# A band counts as no more frequencies than this, lest detail among the fast ones decide.
MOST_IN_BAND = 60
LOG_RATIOS = np.arange(-5, 6.1, 0.5)  # of the process's variance to the noise's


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
EITHER = _Shapes(*map(np.concatenate, zip(SHORT, LONG, strict=True)))


def in_bands(squares: Vector, left: Vector | float = 1.0) -> Matrix:
    """Return the frequency, the mean power and the count of each band of a squared transform.

    ``left`` is the share of each frequency's power that the fit has not absorbed.
    """
    n = len(squares)
    n_bands = int(np.log(n / FIRST_FREQUENCY) / np.log(BAND_RATIO))
    starts = np.geomspace(FIRST_FREQUENCY, n, n_bands, endpoint=False).astype(int)
    each = [frequencies(n) * left, squares, np.broadcast_to(left, n)]
    *sums, count = np.add.reduceat(each, starts, axis=1)
    return np.vstack([sums / count, np.minimum(count, MOST_IN_BAND)])


def log_spectrum(shapes: _Shapes, bands: Matrix, at: Vector) -> tuple[Vector, Vector, float]:
    """Return its posterior mean and variance ``at`` some frequencies, and the log evidence."""
    frequency, power, count = bands
    spectra = shapes.spectra(frequency)
    log_scale = np.log((power + TINY) / spectra @ count / count.sum())
    posterior = np.log(shapes.weight) - 0.5 * (np.log(spectra) @ count + count.sum() * log_scale)
    evidence = float(special.logsumexp(posterior))
    weight, each = np.exp(posterior - evidence), np.log(shapes.spectra(at)) + log_scale[..., None]
    mean = np.tensordot(weight, each)
    return mean, np.tensordot(weight, (each - mean) ** 2) + 2 / count.sum(), evidence
