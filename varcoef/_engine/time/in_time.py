"""The score's variance when the errors follow a process in time."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from varcoef._engine.arrays import TINY, Matrix, Vector
from varcoef._engine.covariances.heteroskedastic import LEAST_RESIDUAL_SHARE
from varcoef._engine.covariances.notable_rows import LEAST_DF
from varcoef._engine.covariances.score_variance import ScoreVariance, rows_df, small_sample_factor
from varcoef._engine.families.family import Family
from varcoef._engine.families.likelihood import Working
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.inference.uncertainty import Uncertainty
from varcoef._engine.rows.rows import Rows, or_one
from varcoef._engine.smoothing.process_choice import PRIOR_SD, process_criterion
from varcoef._engine.solve.process import process_at
from varcoef._engine.solve.whitening import Whitening
from varcoef._engine.time.fitting import by_moment, moment_loadings
from varcoef._engine.time.long_memory import drift_loadings


@dataclass(frozen=True, eq=False)
class InTime(ScoreVariance):
    """The rows are whitened, unless ``whitened`` holds the fit in which that proved biased."""

    n_calibrations = 1

    cov_type: str = "time"
    as_statsmodels: bool = False
    whitened: Any = None

    def uncertainty(self, solution: Solution) -> Uncertainty:
        fitted = self.whitened or solution
        timed = solution if self.whitened is None else by_moment(solution, fitted.model.timeline)
        if self.whitened is None:
            scale, meat = solution.model.scale(solution.minimum), _whitened_meat(solution)
        else:
            scale, meat = solution.scale, self._plain_meat(timed, fitted.strengths.level_rho)
        drifts = drift_loadings(fitted, moment_loadings(solution, timed))
        noise = fitted.model.scale(fitted.minimum) / fitted.levels.factor
        unequal = partial(self._df, fitted, timed, _deviations(fitted))
        meat = meat + noise * drifts.T @ drifts
        found = self.sandwich(solution, meat, df=rows_df(solution), unequal_df=unequal)
        return replace(found, scale=scale)

    def _df(
        self, fitted: Solution, timed: Solution, deviations: Matrix, directions: Matrix
    ) -> Vector:
        """Carry the doubt about the process over to the variance along each direction."""
        point = fitted.strengths.level_rho
        changes = [
            self._log_variance(timed, point + step, directions)
            - self._log_variance(timed, point - step, directions)
            for step in deviations.T
        ]
        variance = np.sum(np.square(changes), axis=0) / 4 + 2 / rows_df(fitted)
        return np.maximum(2 / variance, LEAST_DF)

    def _log_variance(self, timed: Solution, point: Vector, directions: Matrix) -> Vector:
        if self.whitened is not None:
            meat = self._plain_meat(timed, point)
            return np.log(np.vecdot(directions.T @ meat, directions.T) + TINY)
        quadratic = timed.model.reduced(point).quadratic[0]
        information = np.vecdot(directions.T @ quadratic.information, directions.T)
        return np.log(max(quadratic(timed.minimum.coef), TINY) / np.maximum(information, TINY**0.5))

    def _plain_meat(self, timed: Solution, point: Vector) -> Matrix:
        """Return the variance of the unwhitened score.

        Its size comes from the whitened fit, whose curves have not absorbed the process.
        """
        gram, fitted = timed.model.gram, self.whitened
        weight, sums = gram.by_level.by_moment[0], gram.by_level.cross[0, :, :-1]
        levels = fitted.model.reduced(point)
        noise = (
            max(levels.quadratic[0](fitted.minimum.coef), TINY) / levels.factor / rows_df(fitted)
        )
        process = process_at(timed.model.timeline, point, weight)
        return noise * (gram.information + sums.T @ process.solved(0.0, sums)[0])


def _deviations(fitted: Solution) -> Matrix:
    """Return independent standard errors of the process's point, as columns."""
    criterion = process_criterion(fitted.model, fitted.minimum)
    values, vectors = np.linalg.eigh(criterion(fitted.strengths.level_rho).hessian)
    least = 2 / PRIOR_SD.max() ** 2  # the prior's own curvature
    return vectors * np.sqrt(2 / np.maximum(values, least))


def _whitened_meat(solution: Solution) -> Matrix:
    """The model's own, with each row and each innovation scaled by its squared residual."""
    levels, minimum, task = solution.levels, solution.minimum, solution.task
    assert isinstance(levels, Whitening)
    scale = solution.model.scale(minimum)

    path, variance = levels.given(minimum.coef), levels.variance
    noise = scale / levels.factor
    standardized = partial(_standardized, task.family, path, variance)
    rows = levels.reduced(task.gram(solution.coef, standardized))
    # An innovation is known only through the rows, so its square is judged by its expectation.
    process, (_, with_next) = levels.process, levels.process.posterior_variance(levels.weight)
    carried = np.r_[0, process.carried]
    unknown = variance + carried**2 * np.r_[0, variance[:-1]] - 2 * carried * np.r_[0, with_next]
    squares = process.innovations(path[:, None])[:, 0] ** 2 + noise * unknown / process.innovation
    innovations = process.innovations(levels.regression) * levels.factor
    meat = rows + (innovations.T * squares) @ innovations
    return meat * small_sample_factor(solution)


def _standardized(
    family: Family, path: Vector, variance: Vector, rows: Rows, eta: Vector
) -> Working:
    root, residual, _ = family.working(rows, eta)
    root, count = or_one(root), or_one(rows.frequency)
    left = np.maximum(1 - root**2 / count * variance[rows.level[0]], LEAST_RESIDUAL_SHARE)
    return root * (residual - root * path[rows.level[0]]) / np.sqrt(count * left), 0 * eta, 0 * eta
