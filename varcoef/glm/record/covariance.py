"""The uncertainty of the coefficients."""

from dataclasses import dataclass

from varcoef._engine.arrays import Array, Matrix


@dataclass(frozen=True, eq=False)
class Covariance:
    matrix: Matrix  # of the engine's coefficients
    band_matrix: Matrix  # a more cautious one, for simultaneous bands
    df: float  # of Student's t; infinite for the normal
    level_variance: Array  # of each level's effects given the rest, (n_levels, r, r)
    level_regression: Array  # (n_levels, r, n_coef)
    corrected_edf: float  # with what choosing the smoothing has cost
