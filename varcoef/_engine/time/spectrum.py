"""The residuals of a fit in time, and the process that was fitted to them, by frequency."""

from typing import Any

import numpy as np

from varcoef._engine.arrays import TINY, Array, Vector
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.solve.whitening import Whitening
from varcoef._engine.time.fitting import residual_sums


def residual_series(whitened: Solution) -> Vector:
    """Return a value for each moment, whose noise is that of a row of weight 1."""
    levels = whitened.levels
    assert isinstance(levels, Whitening)
    return residual_sums(whitened) / np.sqrt(levels.weight + TINY)


def frequencies(length: int) -> Vector:
    """Return those of a cosine transform. The first stands for all that are too slow to show."""
    return np.pi * (np.arange(length) + 0.25) / length


def process_spectrum(carried: Any, frequency: Vector) -> Array:
    """Return that of a process of variance 1, with this correlation between neighbours."""
    return (1 - carried**2) / (1 + carried**2 - 2 * carried * np.cos(frequency) + TINY)


def fitted_spectrum(levels: Whitening, frequency: Vector) -> Vector:
    """Return that of the residual series, as a multiple of the noise's."""
    shared = levels.process.ratio * levels.weight.mean()
    return 1 + shared * process_spectrum(levels.process.carried.mean(), frequency)
