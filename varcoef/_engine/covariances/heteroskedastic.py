"""The score's variance when rows are independent, but their variances are unknown."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from varcoef._engine.arrays import Array, Matrix
from varcoef._engine.covariances.score_variance import (
    ScoreVariance,
    adjusted_rows,
    observed_information,
    rows_df,
    sandwich,
    small_sample_factor,
)
from varcoef._engine.design.design import Design
from varcoef._engine.design.kernels import tile_rows
from varcoef._engine.families.family import Family
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.inference.uncertainty import Uncertainty
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import Rows, or_one

LEAST_RESIDUAL_SHARE = 1e-8  # of one minus the leverage, for a row that is fitted exactly


@dataclass(frozen=True)
class Heteroskedastic(ScoreVariance):
    """Sums squared scores, each divided by a power of one minus its row's leverage."""

    leverage_power: int = 0
    corrected: bool = False  # by n / (n - edf)

    def check(self, design: Design) -> None:
        if self.leverage_power and design.n_predictors > 1:
            raise ValueError(
                "A row with several linear predictors has no single leverage. Use cov_type='HC1'."
            )

    def uncertainty(self, solution: Solution) -> Uncertainty:
        task = solution.task
        adjust = partial(adjusted_rows, task.design, solution.levels.regression)
        arguments = task.family, solution.predictor, adjust, solution.minimum.inverse
        meat = task.source.reduce(partial(self._squares, *arguments))
        return sandwich(
            solution,
            meat * small_sample_factor(solution) if self.corrected else meat,
            df=rows_df(solution),
            n_units=task.totals.nobs,
            bread=observed_information(solution),
        )

    def _squares(
        self,
        family: Family,
        predictor: Callable[[Rows], Array],
        adjust: Callable[[Rows, Array], Matrix],
        inverse: Matrix,
        chunk: Chunk,
    ) -> Matrix:
        meat = np.zeros(inverse.shape)
        for rows in chunk.rows.tiles(tile_rows(len(inverse))):
            eta, root_count = predictor(rows), np.sqrt(or_one(rows.frequency))
            score = family.score(rows, eta) / root_count
            if self.leverage_power:
                root = or_one(family.working(rows, eta)[0])
                weighted = adjust(rows, np.ones(rows.n) * root / root_count)
                leverage = np.einsum("pn,pn->n", inverse @ weighted, weighted)
                score /= np.maximum(1 - leverage, LEAST_RESIDUAL_SHARE) ** (self.leverage_power / 2)
            scores = adjust(rows, score)
            meat += scores @ scores.T
        return meat
