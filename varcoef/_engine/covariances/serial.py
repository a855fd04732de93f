"""The score's variance when rows that are near in the table are correlated."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy.ndimage import convolve1d

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.covariances.observed_information import observed_information
from varcoef._engine.covariances.score_variance import (
    ScoreVariance,
    made_definite,
    prior_part,
    rows_df,
    small_sample_factor,
)
from varcoef._engine.design.design import Design
from varcoef._engine.design.kernels import tile_rows
from varcoef._engine.design.level_kernels import adjusted_rows
from varcoef._engine.families.family import Family
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.inference.uncertainty import Uncertainty
from varcoef._engine.rows.chunk import in_original_order
from varcoef._engine.rows.rows import in_full


@dataclass(frozen=True, eq=False)
class Serial(ScoreVariance):
    """Newey and West's sum of the products of nearby rows' scores."""

    keywords = ("maxlags", "kernel", "use_correction")
    n_calibrations = 4

    cov_type: str = "HAC"
    maxlags: Any = None
    kernel: Any = "bartlett"  # or "uniform", or a function from maxlags to the weights
    use_correction: bool = False

    def check(self, design: Design, family: Family) -> None:
        if family.has_risk_sets:
            raise ValueError(
                f"cov_type='HAC' cannot be combined with the {family.name} family. Give related "
                "rows as groups=."
            )

    @property
    def lag_weights(self) -> Vector:
        if callable(self.kernel):
            return np.asarray(self.kernel(self.maxlags), dtype=float)
        if self.kernel == "uniform":
            return np.ones(self.maxlags + 1)
        return 1 - np.arange(self.maxlags + 1) / (self.maxlags + 1)

    def uncertainty(self, solution: Solution) -> Uncertainty:
        meat, weights = self._products(solution), self.lag_weights
        if self.use_correction:
            meat *= small_sample_factor(solution)
        meat, notes = made_definite(meat + prior_part(solution), solution, "The HAC kernel")
        return self.sandwich(
            solution,
            meat,
            df=max(rows_df(solution) / (2 * weights @ weights - weights[0] ** 2), 1.0),
            bread=observed_information(solution),
            notes=notes,
        )

    def _products(self, solution: Solution) -> Matrix:
        weights = self.lag_weights
        n_coef, lags = solution.task.design.n_coef, len(weights) - 1
        kernel = np.r_[np.zeros(lags), weights[0] / 2, weights[1:]]  # the past, half the present
        half, history = np.zeros((n_coef, n_coef)), np.zeros((n_coef, lags))
        for scores, copies in _listed_scores(solution, max(lags, 1)):
            history = np.hstack([history[:, history.shape[1] - lags :], scores])
            half += scores @ convolve1d(history, kernel, mode="constant")[:, lags:].T
            if copies.any():
                half += kernel.sum() * (scores * copies) @ scores.T
        return half + half.T


def _listed_scores(solution: Solution, most: int) -> Iterator[tuple[Matrix, Vector]]:
    """Yield scores in the table's order, a row that has a frequency so many times.

    Copies beyond the ``most`` have only copies for neighbours, so they are just counted.
    """
    task, predictor = solution.task, solution.predictor
    for rows in task.source.stream(in_original_order):
        count = in_full(rows.frequency, rows.n)
        if (count % 1).any():
            raise ValueError("cov_type='HAC' needs freq_weights that are whole numbers of rows.")
        score = task.likelihood.score(rows, predictor(rows)) / count
        repeats = np.minimum(count, most).astype(np.intp)
        listed, size = np.arange(rows.n).repeat(repeats), max(tile_rows(task.design.n_coef), most)
        for index in np.split(listed, range(size, len(listed), size)):
            arguments = solution.levels.regression, rows.take(index), score[..., index]
            yield adjusted_rows(task.design, *arguments), (count / repeats - 1)[index]
