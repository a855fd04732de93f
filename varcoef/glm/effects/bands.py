"""Pointwise intervals and simultaneous bands around the values of a function."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.student import critical_value

COLUMNS = ["coef", "se", "ci_lower", "ci_upper", "band_lower", "band_upper"]
N_DRAWS = 4000
LEAST_DRAWS_BEYOND = 10  # a level with fewer is too far out to simulate


def banded(
    value: Vector,
    se: Vector,
    center: Vector,
    band_se: Vector,
    multiple: Callable[[], float],
    df: float,
    alpha: float,
) -> Matrix:
    """Return ``COLUMNS``. The band has a centre and errors of its own, and holds the intervals."""
    if np.isnan(df):
        return np.array([value, *[np.full(len(value), np.nan)] * 5])
    width, band_width = critical_value(alpha, df) * se, multiple() * np.maximum(se, band_se)
    lower, upper = value - width, value + width
    band = np.minimum(center - band_width, lower), np.maximum(center + band_width, upper)
    return np.array([value, se + 0 * value, lower, upper, *band])


def transformed(columns: Matrix, inverse: Callable[[Matrix], tuple[Matrix, Any]]) -> Matrix:
    """Take ``COLUMNS`` through a function that also gives its slope."""
    with np.errstate(all="ignore"):
        values, slope = inverse(columns)
    se = columns[1] * np.abs(np.broadcast_to(slope, columns.shape)[0])
    return np.vstack([values[0], se, np.sort(values[2:4], axis=0), np.sort(values[4:], axis=0)])


def critical_multiple(paths: Matrix, df: float, alpha: float) -> float:
    """Return the multiple of the errors that holds all points, whose covariance is paths paths'."""
    if alpha * N_DRAWS < LEAST_DRAWS_BEYOND:  # take Bonferroni's bound
        return critical_value(alpha / len(paths), df)
    paths = paths / np.maximum(np.linalg.norm(paths, axis=1, keepdims=True), 1e-300)
    largest = np.abs(paths.astype(np.float32) @ _draws(paths.shape[1], df)).max(axis=0)
    return max(float(np.quantile(largest, 1 - alpha)), critical_value(alpha, df))


def standard_draws(generator: np.random.Generator, size: int, count: int, df: float) -> Matrix:
    """Draw from the multivariate t, or with infinite degrees of freedom the normal."""
    draws = generator.standard_normal((size, count))
    return draws if np.isinf(df) else draws / np.sqrt(generator.chisquare(df, count) / df)


@lru_cache(maxsize=8)
def _draws(size: int, df: float) -> Matrix:
    return standard_draws(np.random.default_rng(0), size, N_DRAWS, df).astype(np.float32)
