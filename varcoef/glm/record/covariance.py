"""The uncertainty of the coefficients."""

from dataclasses import dataclass

import numpy as np

from varcoef._engine.arrays import Array, Matrix, Vector


@dataclass(frozen=True, eq=False)
class Covariance:
    matrix: Matrix  # of the engine's coefficients
    band_matrix: Matrix  # a more cautious one, for simultaneous bands
    # The family's own, up to a factor, if ``matrix`` is too rough for a test of many constraints.
    model_matrix: Matrix | None
    band_shift: Vector  # from the coefficients to the centre of those bands
    df: float  # of Student's t; infinite for the normal
    coef_df: Vector  # the same for each reported coefficient; NaN where too few clusters bear on it
    widens: bool  # beyond the fitted range of a curve
    level_regression: Matrix  # how the level effects fall as the coefficients rise
    corrected_edf: float  # with what choosing the smoothing has cost
    # Independent standard errors of the random effects' variances: how the coefficients move with
    # each, (n_coef, k), and how each factor's covariance does, (k, r, r).
    with_variances: Matrix
    variance_errors: list[Array]

    @property
    def uses_t(self) -> bool:
        return bool(self.df < np.inf or np.isfinite(self.coef_df).any())
