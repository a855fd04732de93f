"""Errors that are correlated in time: an AR(1) process on the timeline, plus independent noise.

Working errors have covariance scale * (W^-1 + ratio * Z K Z'), where Z maps rows to moments and
K = exp(-|t - s| / length). K's inverse is tridiagonal, so all of this is linear in the moments.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.rows.timeline import Timeline

LEAST_INNOVATION = 1e-10  # share of the process's variance, between moments that nearly coincide


class _Whitened(NamedTuple):
    products: Array
    path: Matrix  # the process's mean at each moment, were each column its observations
    factor: float  # with which the determinant drops out, so that penalties keep their units


@dataclass(frozen=True, eq=False)
class Process:
    timeline: Timeline
    length: float  # in median gaps
    ratio: float

    @cached_property
    def carried(self) -> Vector:
        """The correlation of each moment with the next."""
        return np.exp(-self.timeline.gaps / self.length)

    @cached_property
    def innovation(self) -> Vector:
        """The variance that each moment adds, at scale 1."""
        return self.ratio * np.r_[1, np.maximum(1 - self.carried**2, LEAST_INNOVATION)]

    def precision(self, weight: Any = 0.0) -> tuple[Vector, Vector]:
        """Return the diagonal and off-diagonal, given rows with this weight at each moment."""
        off = -self.carried / self.innovation[1:]
        return weight + 1 / self.innovation - np.r_[off * self.carried, 0], off

    def solved(self, weight: Any, right: Matrix) -> tuple[Matrix, float]:
        """Apply the inverse of that precision; also return log|I + ratio K diag(weight)|."""
        pivots, multipliers, _ = lapack.dpttrf(*self.precision(weight))
        log_det = float(np.log(pivots * self.innovation).sum())
        return lapack.dpttrs(pivots, multipliers, right)[0], log_det

    def posterior_variance(self, weight: Vector) -> tuple[Vector, Vector]:
        """Return the variance at each moment given the rows, and its covariance with the next."""
        diagonal, off = self.precision(weight)
        forward, multipliers, _ = lapack.dpttrf(diagonal, off)
        backward = lapack.dpttrf(diagonal[::-1], off[::-1])[0][::-1]
        variance = 1 / (forward + backward - diagonal)
        return variance, -multipliers * variance[1:]

    def innovations(self, values: Matrix) -> Matrix:
        """Standardise what is new at each moment in paths of the process, (n_moments, k)."""
        new = values.copy()
        new[1:] -= self.carried[:, None] * values[:-1]
        return new / np.sqrt(self.innovation)[:, None]

    def whitened(self, products: Array, weight: Vector, sums: Matrix, nobs: float) -> _Whitened:
        """Turn cross-products into those of whitened rows, given their sums by moment."""
        solved, log_det = self.solved(weight, sums)
        factor = float(np.exp(log_det / nobs))
        return _Whitened(factor * (products - sums.T @ solved), solved, factor)

    def autocorrelation(self, weight: Vector, nobs: float) -> float:
        """Return the correlation of typical rows one median gap apart."""
        shared = self.ratio * weight.sum() / nobs
        return float(shared / (1 + shared) * np.exp(-1 / self.length))


def process_at(timeline: Timeline, point: Vector, weight: Vector) -> Process:
    """A point is the log length, and the log of the process's variance over a moment's noise."""
    return Process(timeline, float(np.exp(point[0])), float(np.exp(point[1]) / weight.mean()))
