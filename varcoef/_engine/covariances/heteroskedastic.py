"""The score's variance when rows are independent, but their variances are unknown."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from varcoef._engine.arrays import TINY, Array, Matrix, Vector
from varcoef._engine.covariances.notable_rows import NOTABLE_LEVERAGE, NotableRows
from varcoef._engine.covariances.observed_information import observed_information
from varcoef._engine.covariances.row_scores import score_products
from varcoef._engine.covariances.score_variance import (
    ScoreVariance,
    prior_part,
    rows_df,
    small_sample_factor,
)
from varcoef._engine.design.design import Design
from varcoef._engine.design.gram import Gram
from varcoef._engine.design.kernels import linear_predictor
from varcoef._engine.design.level_kernels import adjusted_parts, adjusted_rows, level_rows
from varcoef._engine.design.local import quadratic_forms
from varcoef._engine.design.sparse_rows import to_monomials
from varcoef._engine.families.derivatives import Derivatives
from varcoef._engine.families.family import Family
from varcoef._engine.families.likelihood import Working
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.fitting.task import Task, chunk_gram
from varcoef._engine.inference.level_variances import satterthwaite
from varcoef._engine.inference.uncertainty import Uncertainty
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import Rows, in_full
from varcoef._engine.smoothing.working_model import residual_df
from varcoef._engine.solve.level_covariance import LevelCovariance

LEAST_RESIDUAL_SHARE = 1e-8  # of one minus the leverage, for a row that is fitted exactly


@dataclass(frozen=True, eq=False)
class Heteroskedastic(ScoreVariance):
    """Sums squared scores, each divided by a power of one minus its row's leverage."""

    n_calibrations = 1

    leverage_power: int = 0
    corrected: bool = False  # by n / (n - edf)

    def check(self, design: Design, family: Family) -> None:
        if self.leverage_power and (design.n_predictors > 1 or family.has_risk_sets):
            raise ValueError(
                f"A row of this {family.name} model has no single leverage. Use cov_type='HC1'."
            )

    def row_variance(self, squared: Vector, leverage: Vector, mean_squared: float) -> Vector:
        """Estimate each row's dispersion from its squared Pearson residual."""
        return squared / np.maximum(1 - leverage, LEAST_RESIDUAL_SHARE) ** self.leverage_power

    def uncertainty(self, solution: Solution) -> Uncertainty:
        meat, notable = self._rows_part(solution)
        if self.corrected:
            meat *= small_sample_factor(solution)
        meat += prior_part(solution)
        information = solution.minimum.quadratic.compact_information
        return self.sandwich(
            solution,
            meat,
            df=rows_df(solution),
            bread=observed_information(solution) if self.as_statsmodels else None,
            unequal_df=partial(_rows_df, notable, information, satterthwaite(solution)),
        )

    def _rows_part(self, solution: Solution) -> tuple[Matrix, NotableRows]:
        """Return the rows' part of the meat."""
        task, levels, design = solution.task, solution.levels, solution.task.design
        coupled = design.predictors.start or (design.n_predictors > 1 and design.factors)
        if coupled or task.family.has_risk_sets:
            return score_products(solution), NotableRows.none(design.n_coef)
        inverse, free = solution.minimum.inverse, ~task.penalties.pinned
        weigh: Callable[..., tuple[Gram, NotableRows]] = self._weigh_several
        if design.n_predictors == 1:
            mean_squared = solution.pearson / residual_df(task.totals.nobs, solution.total_edf)
            weigh = partial(self._weigh, levels.system.covariance(), mean_squared)
        weigh = partial(
            weigh,
            replace(task, source=None, totals=None),  # type: ignore[arg-type]
            solution.coef,
            levels.regression,
            inverse if free.all() else inverse * np.outer(free, free),
        )
        grams, notable = zip(*task.source.gather(weigh), strict=True)
        return levels.reduced(sum(grams[1:], grams[0])), NotableRows.stacked(notable)

    def _weigh(
        self,
        of_levels: LevelCovariance,
        mean_squared: float,
        task: Task,
        coef: Vector,
        regression: Matrix,
        inverse: Matrix,
        chunk: Chunk,
    ) -> tuple[Gram, NotableRows]:
        design, rows, coef = task.design, chunk.rows, task.with_center(coef)
        root, residual, _ = task.likelihood.working(rows, linear_predictor(design, coef, rows))
        root, count = in_full(root, rows.n), in_full(rows.frequency, rows.n)
        of_coef, of_effects = _variances_of_fit(design, regression, of_levels, inverse, chunk)
        leverage = (root**2 / count * (of_coef + of_effects)).clip(0, 1)
        variance = self.row_variance(residual**2 / count, leverage, mean_squared)
        weighed = replace(chunk, rows=rows._replace(y=root * np.sqrt(variance)))
        gram = chunk_gram(design, _given_root, coef, weighed)
        notable = np.flatnonzero(root**2 / count * of_coef > NOTABLE_LEVERAGE)
        if not notable.size:
            return gram, NotableRows.none(design.n_coef)
        rows, weight = rows.take(notable), root[notable] / np.sqrt(count[notable])
        if design.is_sparse and not design.level_factors:
            weighted = to_monomials(design, rows, weight) @ design.from_monomials
        else:
            weighted = adjusted_rows(design, regression, rows, weight).T
        size = np.sqrt(variance[notable] / (mean_squared + TINY))
        return gram, NotableRows(weighted, count[notable], np.copysign(size, residual[notable]))

    def _weigh_several(
        self, task: Task, coef: Vector, regression: Matrix, inverse: Matrix, chunk: Chunk
    ) -> tuple[Gram, NotableRows]:
        """Each predictor's score is shrunk by its own leverage."""
        design, coef = task.design, task.with_center(coef)
        rows, count = chunk.rows, in_full(chunk.rows.frequency, chunk.rows.n)
        found = task.likelihood.derivatives(rows, linear_predictor(design, coef, rows))
        information = np.maximum(found.own(), 0)
        leverage = (information / count * quadratic_forms(design, inverse, chunk)).clip(0, 1)
        squared = found.score**2 / count / (information + TINY)
        variance = self.row_variance(squared, leverage, 1.0)
        size = np.sqrt(variance * information)
        weighed = replace(chunk, rows=rows._replace(y=np.copysign(size, found.score)))
        predictor, row = np.nonzero(leverage > NOTABLE_LEVERAGE)
        weight = np.zeros((len(leverage), len(row)))
        weight[predictor, np.arange(len(row))] = np.sqrt(information / count)[predictor, row]
        notable = NotableRows.none(design.n_coef)
        if row.size:
            weighted = adjusted_rows(design, regression, rows.take(row), weight).T
            residual = np.copysign(np.sqrt(variance), found.score)[predictor, row]
            notable = NotableRows(weighted, count[row], residual)
        return chunk_gram(design, _given_root, coef, weighed), notable


def _given_root(rows: Rows, eta: Array) -> Working | Derivatives:
    if eta.ndim > 1:
        return Derivatives(0 * eta[0], 0 * eta, None, ((1, rows.y),))
    return rows.y, 0 * eta, 0 * eta


def _variances_of_fit(
    design: Design, regression: Matrix, of_levels: LevelCovariance, inverse: Matrix, chunk: Chunk
) -> tuple[Vector, Any]:
    """Return what the coefficients, and the level effects, add to the variance of each row."""
    if not design.factors:
        return quadratic_forms(design, inverse, chunk)[0], 0.0
    ones = np.ones(chunk.rows.n)
    parts = adjusted_parts(design, regression, chunk, ones)
    through = [np.vecdot(dense @ inverse, dense) for _, dense in parts]
    z = level_rows(design, chunk.rows, ones)
    return np.concatenate(through), of_levels.forms(z, z)


def _rows_df(rows: NotableRows, information: Matrix, of_levels: Any, directions: Matrix) -> Vector:
    df = rows.df(information, directions)
    return df if of_levels is None else np.minimum(df, of_levels(directions))
