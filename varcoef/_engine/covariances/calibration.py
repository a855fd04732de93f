"""Choose the smoothing under the score's real variance, not the one that the family states."""

from dataclasses import replace
from typing import Any

import numpy as np

from varcoef._engine.arrays import Vector
from varcoef._engine.covariances.score_variance import ScoreVariance
from varcoef._engine.families.family import Family
from varcoef._engine.fitting.run import run
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.fitting.task import Task
from varcoef._engine.inference.uncertainty import Uncertainty

SETTLED_CHANGE = np.log(1.25)  # a dispersion that changes by less would hardly change a curve
ROWS_PER_EFFECT = 3  # that it takes to tell overdispersion from the levels' own variance
UNMOVED = 1e-3  # a chi-square for each degree of freedom of the variance

Curves = list[tuple[slice, Vector]]  # the varying coefficients of each, and their roughness


def calibrated_run(
    task: Task, variance: ScoreVariance, curves: Curves, start: Any
) -> tuple[Solution, Solution]:
    """Return the pilot and the solution. Without ``start``, dispersions start at Pearson's."""
    family = task.family
    if not curves or variance.is_the_models(task) or task.penalties.method == "cv":
        solution = run(task)
        return solution, solution
    rough = replace(with_free_scale(_with_dispersion(task, start)), integrates=False)
    pilot = run(rough)
    pilot = replace(pilot, task=replace(pilot.task, integrates=task.integrates))
    family = replace(pilot.task.family, quasi=family.quasi)
    return pilot, calibrated(pilot, variance, curves, family)


def calibrated(
    solution: Solution, variance: ScoreVariance, curves: Curves, family: Family
) -> Solution:
    """Measure the dispersion of each curve's score, and fit again with it."""
    used, n_iter = None, solution.convergence.n_iter
    for _ in range(variance.n_calibrations if curves else 0):
        uncertainty = variance.for_smoothing(solution)
        dispersion = uncertainty.dispersion(curves)
        if used is not None and np.nanmax(np.abs(np.log(dispersion / used))) < SETTLED_CHANGE:
            solution = replace(solution, measured=uncertainty)
            break
        task, used = replace(_with_dispersion(solution.task, dispersion), family=family), dispersion
        if variance.n_calibrations == 1:
            del uncertainty  # which is as large as the information, and of no further use
        solution = run(task, solution)
        n_iter += solution.convergence.n_iter
        if variance.n_calibrations > 1 and _still_holds(uncertainty, solution):
            measured = replace(uncertainty, minimum=solution.minimum, scale=solution.scale)
            solution = replace(solution, measured=measured)
            break
    return replace(solution, convergence=replace(solution.convergence, n_iter=n_iter))


def _still_holds(uncertainty: Uncertainty, solution: Solution) -> bool:
    """Whether the fit has moved too little to change the residuals' variance."""
    if solution.task.design.has_random_effects or solution.task.posterior is not None:
        return False  # the variance also holds the effects' prior
    moved = solution.minimum.distance(uncertainty.minimum.coef) / solution.scale
    return moved < UNMOVED * uncertainty.df and solution.task.design.timeline is None


def with_free_scale(task: Task) -> Task:
    """Let a discrete family estimate its scale.

    Not with several predictors, whose pass has no Pearson's sum; nor beside many random effects,
    which would take all of it and fit each row exactly.
    """
    family, design = task.family, task.design
    crowded = ROWS_PER_EFFECT * design.n_level_effects > task.totals.n_rows
    if family.estimates_parameter or family.n_predictors > 1:
        return task
    if crowded and design.has_random_effects:
        return task
    return replace(task, family=replace(family, quasi=family.discrete))


def _with_dispersion(task: Task, dispersion: Vector | None) -> Task:
    return replace(task, penalties=replace(task.penalties, dispersion=dispersion))
