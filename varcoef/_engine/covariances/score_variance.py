"""The score's variance as the family states it, and what other estimates must give."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from varcoef._engine.arrays import Array, Matrix
from varcoef._engine.covariances.observed_information import observed_information
from varcoef._engine.design.design import Design
from varcoef._engine.families.family import Family
from varcoef._engine.families.likelihood import weighted_squares
from varcoef._engine.fitting.absorbing import count_alone
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.fitting.task import Task
from varcoef._engine.inference.level_variances import satterthwaite
from varcoef._engine.inference.uncertainty import Uncertainty
from varcoef._engine.rows.rows import Rows
from varcoef._engine.smoothing.working_model import residual_df


@dataclass(frozen=True, eq=False)
class ScoreVariance:
    """Takes the family's variance, and the independence of the rows, at their word."""

    keywords: ClassVar[tuple[str, ...]] = ()  # the fields that ``cov_kwds`` may set
    n_calibrations: ClassVar[int] = 0  # most times that the smoothing is chosen again under it

    cov_type: str = "nonrobust"
    as_statsmodels: bool = True  # whether a plain GLM is referred to the normal

    def check(self, design: Design, family: Family) -> None:
        """Refuse, before the fit, a model that this estimate cannot serve."""

    def what_runs(self, task: Task) -> ScoreVariance:
        """Return the estimate that serves in its place where it is too costly."""
        return self

    def is_the_models(self, task: Task) -> bool:
        """Whether it is just the information times the scale."""
        return not self.n_calibrations

    def uncertainty(self, solution: Solution) -> Uncertainty:
        family, penalties = solution.task.family, solution.task.penalties
        df = np.inf if family.known_scale and not family.has_risk_sets else rows_df(solution)
        found = Uncertainty(solution.minimum, solution.scale, penalties.pinned, self.cov_type, df)
        if family.submodels and not (penalties.averaged or penalties.chosen or penalties.given):
            found = replace(found, bread=observed_information(solution))  # as glmmTMB has it
        return replace(found, unequal_df=satterthwaite(solution))

    def for_smoothing(self, solution: Solution) -> Uncertainty:
        """Return an estimate that is good enough for the dispersion of whole curves.

        One that calibrates more than once must return its ``uncertainty``, which is then reused.
        """
        return self.uncertainty(solution)

    def sandwich(self, solution: Solution, meat: Matrix, **others: Any) -> Uncertainty:
        pinned = solution.task.penalties.pinned
        if solution.task.family.calibrates:
            meat = meat + calibration_part(solution)
        if pinned.any():
            meat = meat * np.outer(~pinned, ~pinned)
        others = {"cov_type": self.cov_type, "meat": meat} | others
        return Uncertainty(solution.minimum, solution.scale, pinned, **others)


def rows_df(solution: Solution) -> float:
    """A partial likelihood has as much information as it has events."""
    task = solution.task
    share = task.totals.mean_response if task.family.has_risk_sets else 1
    return max(task.totals.nobs * share - solution.total_edf, 1.0)


def small_sample_factor(solution: Solution, n_uncounted: int = 0) -> float:
    """Count the coefficients and the fixed effects, but for some.

    A row that has an effect to itself takes as much from the rows as from the effects.
    """
    task = solution.task
    count = solution.minimum.edf.sum() + task.penalties.n_absorbed - n_uncounted
    informative = task.totals.nobs - (0 if n_uncounted else count_alone(task))
    return informative / residual_df(task.totals.nobs, count)


def calibration_part(solution: Solution) -> Any:
    """Return what tuning a loss to the residuals adds to the score's variance."""
    task = solution.task
    if not task.family.calibrates:
        return 0.0
    shift = task.gram(solution.coef, partial(_calibration_error, task.family)).products[0, -1, :-1]
    return np.outer(shift, shift) * np.equal.outer(*[task.design.predictor_of_coef] * 2)


def _calibration_error(family: Family, rows: Rows, eta: Array) -> Any:
    return weighted_squares(np.ones(eta.shape), family.calibration_error(rows, eta))


def prior_part(solution: Solution, effects: Any = slice(None)) -> Any:
    """Return what some of the level effects add to the score's variance."""
    rows = solution.levels.prior_rows[effects]
    return solution.scale * rows.T @ rows if len(rows) else 0.0


def made_definite(meat: Matrix, solution: Solution, what: str) -> tuple[Matrix, tuple[str, ...]]:
    """Drop the directions of negative variance, and return a note if there were any."""
    minimum = solution.minimum
    root = minimum.inverse_root
    values, vectors = np.linalg.eigh(root.T @ meat @ root)
    if values[0] >= -1e-9 * values[-1]:  # rounding
        return meat, ()
    back = minimum.factor.T @ vectors
    # As little as the model itself would allow, where zero would claim certainty.
    stated = np.vecdot(vectors.T @ root.T @ minimum.quadratic.information, (root @ vectors).T)
    values = np.where(values < 0, solution.scale * stated, values)
    note = f"{what} gave negative variances in some directions; there the model's own are used."
    return (back * values) @ back.T, (note,)
