"""The default for independent rows: right whatever their variances."""

from dataclasses import dataclass, replace

import numpy as np

from varcoef._engine.arrays import Vector
from varcoef._engine.covariances.heteroskedastic import Heteroskedastic
from varcoef._engine.covariances.row_scores import score_products
from varcoef._engine.covariances.score_variance import (
    ScoreVariance,
    prior_part,
    rows_df,
)
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.fitting.task import Task
from varcoef._engine.inference.level_variances import satterthwaite
from varcoef._engine.inference.uncertainty import Uncertainty
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import or_one

# With more rows than either of these, leverage cannot matter to the dispersion of a whole curve.
FEW_ROWS, FEW_ROWS_PER_EDF = 20_000, 300
NOISY = 2.0  # times the mean variance; a lower bar would cost power where all rows are alike


@dataclass(frozen=True, eq=False)
class Robust(Heteroskedastic):
    cov_type: str = "robust"
    as_statsmodels: bool = False

    def is_the_models(self, task: Task) -> bool:
        certain = task.family.variance_is_certain(task.totals)
        return certain and task.totals.unweighted and task.family.known_scale

    def row_variance(self, squared: Vector, leverage: Vector, mean_squared: float) -> Vector:
        """Undo a residual's shrinkage; one that the fit reproduces gets the mean of all rows.

        What a noisy row has beyond the others is shrunk twice, since they do not make up for it.
        """
        growth = (1 + leverage) * (1 + leverage**2)  # (1 - h⁴) / (1 - h)
        own = squared * growth + leverage**4 * mean_squared
        return own + (growth - 1) * np.maximum(own - NOISY * mean_squared, 0)

    def uncertainty(self, solution: Solution) -> Uncertainty:
        task = solution.task
        if self.is_the_models(task):
            return ScoreVariance.uncertainty(self, solution)
        if not task.family.variance_is_certain(task.totals):
            return super().uncertainty(solution)
        gram = solution.gram_of(task.source.viewed(_weighted_twice))
        meat = solution.levels.reduced(gram) + prior_part(solution)
        return self.sandwich(solution, meat, unequal_df=satterthwaite(solution))

    def for_smoothing(self, solution: Solution) -> Uncertainty:
        task = solution.task
        few = min(FEW_ROWS, FEW_ROWS_PER_EDF * solution.total_edf)
        if task.totals.nobs <= few or task.family.variance_is_certain(task.totals):
            return self.uncertainty(solution)
        meat = score_products(solution) * task.totals.nobs / rows_df(solution)
        return self.sandwich(solution, meat + prior_part(solution))


def _weighted_twice(chunk: Chunk) -> Chunk:
    """A weight multiplies the score, and so its square the variance; a frequency adds rows."""
    weight = or_one(chunk.rows.weight) ** 2 / or_one(chunk.rows.frequency) * np.ones(chunk.rows.n)
    return replace(chunk, rows=chunk.rows._replace(weight=weight))
