"""Test that some coefficients are zero, without reference to their own smoothing.

The score is projected on the 1, 2, 3, 5, ... directions in which a smooth signal would show
best. Each projection has a chi-square or F test, and Cauchy's rule combines them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special
from scipy.linalg import solve_triangular

from varcoef._engine.arrays import TINY, Matrix, Vector
from varcoef._engine.inference.uncertainty import N_LEADING, Uncertainty, likely_directions
from varcoef._engine.smoothing.efficient_score import efficient_score_at
from varcoef._engine.solve.linear_algebra import cholesky
from varcoef._engine.solve.minimum import Minimum

DIMENSIONS = np.array([1, 2, 3, 5, 8, 13, 21, 34])
WEIGHTS = np.array([0.2, 0.25, 0.25, 0.15, 0.08, 0.04, 0.02, 0.01])
UNITS_PER_DIRECTION = 3  # that an estimated variance needs
# Added to an estimated variance before it whitens the score, as a share of its mean, so that a
# direction whose variance is small by chance does not decide the test.
WHITENING_RIDGE = 0.5


@dataclass(frozen=True, eq=False)
class Significance:
    """A score along some directions, under the hypothesis."""

    directions: Matrix  # in all coefficients, (n_coef, d)
    score: Vector
    variance: Matrix
    estimated: bool  # whether more than the variance's scale is
    copies: int  # of each dimension

    def p_value(self, df: float) -> float:
        """``df`` is that of the variance in the leading directions."""
        most, copies = len(self.score), self.copies
        if not most or np.isnan(df):
            return np.nan
        typical = max(self.variance.diagonal()[: N_LEADING * copies].mean(), TINY)
        ridge = WHITENING_RIDGE if self.estimated else 1e-10
        root = cholesky(self.variance / typical + ridge * np.eye(most)).T
        whitening = solve_triangular(root, np.eye(most), lower=True) / np.sqrt(typical)
        left = whitening @ self.variance @ whitening.T

        n_tests = min(int(np.searchsorted(copies * DIMENSIONS, most)) + 1, len(DIMENSIONS))
        sizes, weights = np.minimum(copies * DIMENSIONS[:n_tests], most), WEIGHTS[:n_tests]
        # Satterthwaite's approximation to each sum of unequally weighted squares.
        mean = np.maximum(left.diagonal().cumsum()[sizes - 1], TINY)
        rank = mean**2 / np.maximum((left**2).cumsum(0).cumsum(1).diagonal()[sizes - 1], TINY)
        ratio = ((whitening @ self.score) ** 2).cumsum()[sizes - 1] / mean
        if df == np.inf:
            each = special.chdtrc(rank, rank * ratio)
        else:
            each = special.fdtrc(rank, df, ratio)
        combined = weights @ (1 / np.tan(np.pi * each.clip(TINY, 0.99))) / weights.sum()
        return float(each[0] if n_tests == 1 else np.arctan2(1, combined) / np.pi)


def significance(
    uncertainty: Uncertainty,
    minimum: Minimum,
    dispersion: Vector,
    change: Matrix | None,
    index: Vector,
    prior_root: Matrix,
    center: Vector,
    copies: int = 1,
) -> Significance:
    """Prepare the test that the coefficients at ``index``, relative to ``center``, are zero.

    ``minimum`` is in the coefficients that are tested, and has the penalty of the others. With
    ``change``, the engine's coefficients are change @ those.
    """
    estimated = uncertainty.meat is not None
    if not len(index):
        return Significance(np.zeros((len(center), 0)), np.zeros(0), np.eye(0), estimated, copies)

    data = efficient_score_at(minimum, index)
    most = uncertainty.df / UNITS_PER_DIRECTION if estimated else uncertainty.df
    own = likely_directions(data, prior_root)[:, : int(min(max(most, copies), len(index)))]
    directions = data.regression @ own
    others = directions.copy()
    others[index] = 0
    variance = uncertainty.bias(dispersion, minimum, others)
    if change is not None:
        directions = change @ directions
    if uncertainty.meat is None:
        variance = uncertainty.scale * np.eye(own.shape[1])
    else:
        variance += directions.T @ (uncertainty.compact_meat @ directions)
    score = (data.score + data.information @ center[index]) @ own
    return Significance(directions, score, variance, estimated, copies)


def p_values(uncertainty: Uncertainty, tests: Mapping[Any, Significance]) -> dict[Any, float]:
    """Finish several tests, with one look at the units for all of their degrees of freedom."""
    leading = [test.directions[:, : N_LEADING * test.copies] for test in tests.values()]
    if not leading:
        return {}
    ends = np.cumsum([directions.shape[1] for directions in leading])
    each = np.split(uncertainty.df_along(np.hstack(leading)), ends[:-1])
    found = map(typical_df, each)
    return {key: test.p_value(df) for (key, test), df in zip(tests.items(), found, strict=True)}


def typical_df(df: Vector) -> float:
    """The harmonic mean, among the directions that enough units inform."""
    known = df[~np.isnan(df)]
    if 2 * len(known) <= len(df):
        return np.nan
    return np.inf if np.isinf(known).all() else float(1 / np.mean(1 / known))
