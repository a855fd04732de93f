"""The score's variance when rows that are near in the table are correlated."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.covariances.score_variance import (
    ScoreVariance,
    adjusted_rows,
    observed_information,
    rows_df,
    sandwich,
    small_sample_factor,
)
from varcoef._engine.design.kernels import tile_rows
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.inference.uncertainty import Uncertainty
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import Rows


@dataclass(frozen=True)
class Serial(ScoreVariance):
    """Newey and West's sum of the products of nearby rows' scores."""

    keywords = ("maxlags", "kernel", "use_correction")

    maxlags: Any = None
    kernel: Any = "bartlett"  # or "uniform", or a function from maxlags to the weights
    use_correction: bool = False

    @property
    def lag_weights(self) -> Vector:
        if callable(self.kernel):
            return np.asarray(self.kernel(self.maxlags), dtype=float)
        if self.kernel == "uniform":
            return np.ones(self.maxlags + 1)
        return 1 - np.arange(self.maxlags + 1) / (self.maxlags + 1)

    def uncertainty(self, solution: Solution) -> Uncertainty:
        meat = self._products(solution)
        return sandwich(
            solution,
            meat * small_sample_factor(solution) if self.use_correction else meat,
            df=rows_df(solution),
            n_units=solution.task.totals.nobs / (1 + self.maxlags),
            bread=observed_information(solution),
        )

    def _products(self, solution: Solution) -> Matrix:
        from scipy.ndimage import convolve1d

        task, predictor, weights = solution.task, solution.predictor, self.lag_weights
        n_coef, lags = task.design.n_coef, len(weights) - 1
        kernel = np.r_[np.zeros(lags), weights[0] / 2, weights[1:]]  # the past, half the present
        half, history = np.zeros((n_coef, n_coef)), np.zeros((n_coef, lags))
        for partition in task.source.stream(_in_original_order):
            for rows in partition.tiles(max(tile_rows(n_coef), lags)):
                score = task.family.score(rows, predictor(rows))
                scores = adjusted_rows(task.design, solution.levels.regression, rows, score)
                history = np.hstack([history[:, history.shape[1] - lags :], scores])
                half += scores @ convolve1d(history, kernel, mode="constant")[:, lags:].T
        return half + half.T


def _in_original_order(chunk: Chunk) -> Rows:
    return chunk.rows.apply(chunk.unsorted)
