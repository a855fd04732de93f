"""The score's variance when rows are independent, but their variances are unknown."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from varcoef._engine.arrays import TINY, Array, Matrix, Vector
from varcoef._engine.covariances.score_variance import (
    ScoreVariance,
    observed_information,
    prior_part,
    rows_df,
    small_sample_factor,
)
from varcoef._engine.design.design import Design
from varcoef._engine.design.gram import Gram
from varcoef._engine.design.kernels import linear_predictor, tile_rows
from varcoef._engine.design.level_kernels import adjusted_parts, adjusted_rows, level_rows
from varcoef._engine.design.local import quadratic_forms
from varcoef._engine.design.one_predictor import one_predictor_gram
from varcoef._engine.families.likelihood import Likelihood, Working
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.fitting.task import Task
from varcoef._engine.inference.level_variances import satterthwaite
from varcoef._engine.inference.uncertainty import Uncertainty
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import Rows, or_one
from varcoef._engine.smoothing.working_model import residual_df
from varcoef._engine.solve.level_covariance import LevelCovariance

LEAST_RESIDUAL_SHARE = 1e-8  # of one minus the leverage, for a row that is fitted exactly
NOTABLE_LEVERAGE = 0.005  # rows with less leave at least 200 degrees of freedom
LEAST_DF = 2.0


@dataclass(frozen=True, eq=False)
class Heteroskedastic(ScoreVariance):
    """Sums squared scores, each divided by a power of one minus its row's leverage."""

    n_calibrations = 1

    leverage_power: int = 0
    corrected: bool = False  # by n / (n - edf)

    def check(self, design: Design) -> None:
        if self.leverage_power and design.n_predictors > 1:
            raise ValueError(
                "A row with several linear predictors has no single leverage. Use cov_type='HC1'."
            )

    def row_variance(self, squared: Vector, leverage: Vector, mean_squared: float) -> Vector:
        """Estimate each row's dispersion from its squared Pearson residual."""
        return squared / np.maximum(1 - leverage, LEAST_RESIDUAL_SHARE) ** self.leverage_power

    def uncertainty(self, solution: Solution) -> Uncertainty:
        meat, notable = self.rows_part(solution, with_leverage=True)
        if self.corrected:
            meat *= small_sample_factor(solution)
        information = solution.minimum.quadratic.information
        return self.sandwich(
            solution,
            meat + prior_part(solution),
            df=rows_df(solution),
            bread=observed_information(solution) if self.as_statsmodels else None,
            unequal_df=partial(_rows_df, notable, information, satterthwaite(solution)),
        )

    def rows_part(self, solution: Solution, with_leverage: bool) -> tuple[Matrix, Matrix]:
        """Return the rows' part of the meat, and the weighted rows of notable leverage."""
        task, levels = solution.task, solution.levels
        none = np.zeros((0, task.design.n_coef))
        if task.design.n_predictors > 1:
            arguments = task.design, task.likelihood, solution.predictor, levels.regression
            return task.source.reduce(partial(_outer_products, *arguments)), none
        if not with_leverage:
            sized = partial(_score_size, task.likelihood)
            return levels.reduced(task.gram(solution.coef, sized)), none
        free = ~task.penalties.pinned
        weigh = partial(
            self._weigh,
            replace(task, source=None, totals=None),  # type: ignore[arg-type]
            solution.coef,
            levels.regression,
            levels.system.covariance(),
            solution.minimum.inverse * np.outer(free, free),
            solution.pearson / residual_df(task.totals.nobs, solution.total_edf),
        )
        grams, notable = zip(*task.source.gather(weigh), strict=True)
        return levels.reduced(sum(grams[1:], grams[0])), np.vstack(notable)

    def _weigh(
        self,
        task: Task,
        coef: Vector,
        regression: Matrix,
        of_levels: LevelCovariance,
        inverse: Matrix,
        mean_squared: float,
        chunk: Chunk,
    ) -> tuple[Gram, Matrix]:
        design, rows, coef = task.design, chunk.rows, task.with_center(coef)
        root, residual, _ = task.likelihood.working(rows, linear_predictor(design, coef, rows))
        root, count = np.broadcast_to(or_one(root), rows.n), or_one(rows.frequency)
        of_coef, of_effects = _variances_of_fit(design, regression, of_levels, inverse, chunk)
        leverage = (root**2 / count * (of_coef + of_effects)).clip(0, 1)
        variance = self.row_variance(residual**2 / count, leverage, mean_squared)
        weighed = replace(chunk, rows=rows._replace(y=root * np.sqrt(variance)))
        gram = one_predictor_gram(design, _given_root, coef, weighed)
        # A row that stands for f has f parts of t each, whose squares add up to (f^(1/2) t)².
        notable = np.flatnonzero(root**2 / count * of_coef > NOTABLE_LEVERAGE)
        if not notable.size:
            return gram, np.zeros((0, design.n_coef))
        weight = (root * count**-0.25)[notable]
        return gram, adjusted_rows(design, regression, rows.take(notable), weight).T


def _given_root(rows: Rows, eta: Vector) -> Working:
    return rows.y, 0 * eta, 0 * eta


def _score_size(family: Likelihood, rows: Rows, eta: Vector) -> Working:
    score = family.score(rows, eta)
    return score if rows.frequency is None else score / np.sqrt(rows.frequency), score, score


def _variances_of_fit(
    design: Design, regression: Matrix, of_levels: LevelCovariance, inverse: Matrix, chunk: Chunk
) -> tuple[Vector, Any]:
    """Return the parts of each row's that come from the coefficients, and from level effects."""
    if not design.factors:
        return quadratic_forms(design, inverse, chunk), 0.0
    ones = np.ones(chunk.rows.n)
    parts = adjusted_parts(design, regression, chunk, ones)
    through = [np.vecdot(dense @ inverse, dense) for _, dense in parts]
    z = level_rows(design, chunk.rows, ones)
    return np.concatenate(through), of_levels.forms(z, z)


def _outer_products(
    design: Design,
    family: Likelihood,
    predictor: Callable[[Rows], Array],
    regression: Matrix,
    chunk: Chunk,
) -> Matrix:
    meat = np.zeros((design.n_coef, design.n_coef))
    for rows in chunk.rows.tiles(tile_rows(design.n_coef)):
        score = family.score(rows, predictor(rows)) / np.sqrt(or_one(rows.frequency))
        scores = adjusted_rows(design, regression, rows, score)
        meat += scores @ scores.T
    return meat


def _rows_df(units: Matrix, information: Matrix, of_levels: Any, directions: Matrix) -> Vector:
    """Satterthwaite's degrees of freedom, from each row's share in a direction's information."""
    total = np.maximum(np.vecdot(directions.T @ information, directions.T), TINY)
    concentration = (((units @ directions) ** 2 / total) ** 2).sum(axis=0)
    df = np.maximum(1 / np.maximum(concentration, TINY) - 1, LEAST_DF)
    return df if of_levels is None else np.minimum(df, of_levels(directions))
