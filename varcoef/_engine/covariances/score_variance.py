"""The score's variance as the family states it, and what other estimates must give."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.design.design import Design
from varcoef._engine.design.kernels import design_rows
from varcoef._engine.families.family import Family, Working
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.inference.uncertainty import Uncertainty
from varcoef._engine.rows.rows import Rows
from varcoef._engine.smoothing.working_model import residual_df
from varcoef._engine.solve.level_effects import less_level_effects


@dataclass(frozen=True)
class ScoreVariance:
    """Takes the family's variance, and the independence of the rows, at their word."""

    keywords: ClassVar[tuple[str, ...]] = ()  # the fields that ``cov_kwds`` may set
    needs_clusters: ClassVar[bool] = False
    in_statsmodels: ClassVar[bool] = True  # which refers a plain GLM to the normal

    def check(self, design: Design) -> None:
        """Refuse, before the fit, a model that this estimate cannot serve."""

    def uncertainty(self, solution: Solution) -> Uncertainty:
        df = np.inf if solution.task.family.known_scale else rows_df(solution)
        return Uncertainty(solution.minimum, solution.scale, solution.task.penalties.pinned, df)


def rows_df(solution: Solution) -> float:
    return max(solution.task.totals.nobs - solution.total_edf, 1.0)


def small_sample_factor(solution: Solution) -> float:
    nobs = solution.task.totals.nobs
    return nobs / residual_df(nobs, solution.minimum.edf.sum())


def sandwich(solution: Solution, meat: Matrix, **others: Any) -> Uncertainty:
    """``meat`` is in the coordinates that are left once level effects are eliminated."""
    pinned = solution.task.penalties.pinned
    free = np.outer(~pinned, ~pinned)
    return Uncertainty(solution.minimum, solution.scale, pinned, meat=meat * free, **others)


def observed_information(solution: Solution) -> Matrix:
    """Return minus the Hessian, which differs from its expectation for non-canonical links."""
    task, family = solution.task, solution.task.family
    if family.link.name == family.canonical_link:
        return solution.minimum.quadratic.information
    # The kernel needs real root weights, so rows that curve the wrong way are a second pass.
    up, down = (task.gram(solution.coef, partial(_curvature, family, s)) for s in (1, -1))
    gram = replace(up, products=up.products - down.products, by_level=up.by_level - down.by_level)
    model = replace(solution.model, gram=gram, at=solution.coef)
    return model.reduced(solution.strengths.level_rho).quadratic.information[0]


def _curvature(family: Family, sign: int, rows: Rows, eta: Vector) -> Working:
    step = 1e-5 * (np.abs(eta) if family.link.in_units_of_response else 1)
    fall = family.score(rows, eta - step) - family.score(rows, eta + step)
    return np.sqrt(np.maximum(sign * fall / (2 * step), 0)), 0 * eta, 0 * eta


def adjusted_rows(design: Design, regression: Array, rows: Rows, weight: Array) -> Matrix:
    """Return weighted rows of the design, less what their levels' effects absorb."""
    dense = design_rows(design, rows, weight)
    if rows.level is None:
        return dense
    return less_level_effects(dense, regression, rows.level, rows.level_z * weight)
