"""Test that some coefficients are zero, without reference to their own smoothing.

The score is projected on the 1, 2, 3, 5, ... directions in which a smooth signal would show
best. Each projection has a chi-square or F test, and Cauchy's rule combines them.
"""

from dataclasses import replace
from itertools import compress

import numpy as np
from scipy import special

from varcoef._engine.arrays import NO_INFORMATION, TINY, Matrix, Vector
from varcoef._engine.inference.uncertainty import Uncertainty
from varcoef._engine.smoothing.efficient_score import efficient_score_at
from varcoef._engine.solve.linear_algebra import cholesky
from varcoef._engine.solve.minimum import solve

DIMENSIONS = np.array([1, 2, 3, 5, 8, 13, 21, 34])
WEIGHTS = np.array([0.2, 0.25, 0.25, 0.15, 0.08, 0.04, 0.02, 0.01])
CORRELATED, LOOSENING = 0.3, 30.0


def p_value(
    uncertainty: Uncertainty,
    index: Vector,
    prior_root: Matrix,
    center: Vector,
    copies: int = 1,
) -> float:
    """Test that the coefficients at ``index``, which are relative to ``center``, are truly zero.

    Each dimension comes in so many ``copies``.
    """
    if not len(index):
        return np.nan
    data, df = efficient_score_at(uncertainty.minimum, index), uncertainty.df
    score = data.score + data.information @ center[index]
    _, vectors = np.linalg.eigh(prior_root.T @ data.information @ prior_root)
    directions = prior_root @ vectors[:, ::-1]
    # Directions that other terms explain wholly, or that no row informs, cannot be tested.
    kept = np.vecdot(directions.T @ data.information, directions.T)
    directions = directions[:, kept > 1e-10 * data.typical * (directions**2).sum(axis=0)]
    robust = uncertainty.meat is not None
    most = int(min(directions.shape[1], max(df / 3 if robust else df, copies)))
    if not most:
        return np.nan
    directions = directions[:, :most]
    departure = uncertainty.minimum.coef[index] + center[index]
    variance = directions.T @ uncertainty.score_variance(data, index, departure) @ directions
    spread = np.sqrt(np.maximum(variance.diagonal(), TINY))
    root = cholesky(variance / np.outer(spread, spread) + 1e-10 * np.eye(most)).T
    squares = (np.linalg.solve(root, score @ directions / spread) ** 2).cumsum()

    n_tests = min(int(np.searchsorted(copies * DIMENSIONS, most)) + 1, len(DIMENSIONS))
    sizes, weights = np.minimum(copies * DIMENSIONS[:n_tests], most), WEIGHTS[:n_tests]
    statistic = squares[sizes - 1]
    if df == np.inf:
        each = special.chdtrc(sizes, statistic)
    else:
        left = np.maximum(df - (sizes - 1) * robust, 0.5)  # Hotelling's, if the matrix is estimated
        each = special.fdtrc(sizes, left, statistic / sizes * left / df)
    combined = weights @ (1 / np.tan(np.pi * each.clip(TINY, 0.99))) / weights.sum()
    return float(each[0] if n_tests == 1 else np.arctan2(1, combined) / np.pi)


def substituted(uncertainty: Uncertainty, old_from_new: Matrix) -> Uncertainty:
    """Change coordinates but not the penalty: the test removes it where they differ."""
    minimum, change = uncertainty.minimum, old_from_new
    meat, clusters = uncertainty.meat, uncertainty.clusters
    return replace(
        uncertainty,
        minimum=solve(minimum.quadratic.substituted(change), minimum.penalty),
        meat=None if meat is None else change.T @ meat @ change,
        bread=None,
        clusters=None if clusters is None else clusters.substituted(change),
    )


def undersmoothed(uncertainty: Uncertainty, curves: list[slice]) -> Uncertainty:
    """Loosen the curves that resemble others, whose smoothing bias a test would take for signal."""
    minimum = uncertainty.minimum
    trends = [curve.start for curve in curves]
    products = minimum.quadratic.information[trends][:, trends]
    spread = np.sqrt(np.maximum(products.diagonal(), NO_INFORMATION))
    alike = (np.abs(products) > CORRELATED * np.outer(spread, spread)).sum(axis=1) > 1
    if not alike.any():
        return uncertainty
    penalty, slack = minimum.penalty.copy(), np.zeros(minimum.penalty.shape)
    for curve in compress(curves, alike):
        penalty[curve, curve] /= LOOSENING
        slack[curve, curve] = penalty[curve, curve] * (1 - 1 / LOOSENING)
    return replace(uncertainty, minimum=solve(minimum.quadratic, penalty), slack=slack)
