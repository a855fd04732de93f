"""A whole fit: a warm start, the loop, and the further rounds that some models need."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from varcoef._engine.arrays import Array, Vector
from varcoef._engine.design.kernels import tile_rows
from varcoef._engine.families.family import Family
from varcoef._engine.fitting.family_parameter import with_family_parameter
from varcoef._engine.fitting.irls import iterate
from varcoef._engine.fitting.marginal import integrated, needs_integration
from varcoef._engine.fitting.refitted_folds import needs_refitted_folds, with_refitted_folds
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.fitting.task import Task
from varcoef._engine.rows.chunk import Chunk, bucket
from varcoef._engine.rows.in_memory import InMemory
from varcoef._engine.rows.rows import Rows, joined
from varcoef._engine.smoothing.choice import hold

SEPARATION_SD = 5.0  # of the prior on a separating column's contribution to eta
WARM_START_VARIANCE = 10.0  # of the prior on each column's contribution, on the sample
SAMPLED_PER_EFFECT = 10  # rows that a warm start needs
ROUGH_TOLERANCE = 1e-5  # of a fit that only starts the marginal one
UNCALIBRATED_TOLERANCE = 1e-3  # of one whose residuals only serve to tune its loss
WARM_START_STEPS, WARM_START_TOLERANCE = 8, 1e-2


def run(task: Task, start: Solution | None = None) -> Solution:
    """Fit; and if terms separate the outcomes, give them a weak prior and fit again."""
    if start is None:
        solution, separated = _run_from(task, _warm_start(task)), np.zeros(task.design.n_coef)
    else:
        solution, separated = _run_from(task, start), start.separated
        solution = replace(solution, aliases=start.aliases | solution.aliases)
    while ((separated == 0) & (solution.separated > 0)).any():
        separated = np.where(separated > 0, separated, solution.separated)
        solution = _run_from(_with_ridge(task, separated > 0, SEPARATION_SD**2), None)
    return replace(solution, separated=separated)


def _with_ridge(task: Task, marked: Any, variance: float) -> Task:
    fixed = task.penalties.fixed + task.typical * task.largest / variance * marked
    return replace(task, penalties=replace(task.penalties, fixed=fixed))


def _run_from(task: Task, start: Vector | Solution | None) -> Solution:
    if needs_integration(task):
        return _run_integrated(task, start)
    if task.family.calibrates and not isinstance(start, Solution):
        start = iterate(replace(task, tol=max(task.tol, UNCALIBRATED_TOLERANCE)), start)
        sums = task.source.reduce(partial(_calibration_sums, task.family, start.predictor))
        task = replace(task, family=task.family.calibrated(sums))
    solution = _with_fine_cells(iterate(task, start))
    independent = task.design.timeline is None
    if task.family.estimates_parameter and solution.convergence.converged and independent:
        solution = with_family_parameter(solution, iterate)
    return with_refitted_folds(solution) if needs_refitted_folds(solution) else solution


def _calibration_sums(family: Family, predictor: Callable[[Rows], Array], chunk: Chunk) -> Array:
    return family.calibration_sums(chunk.rows, predictor(chunk.rows))


def _with_fine_cells(solution: Solution) -> Solution:
    """Cut follow-up more finely wherever the fitted hazards change too fast to interpolate."""
    while (follow_up := (task := solution.task).follow_up) is not None:
        finer = follow_up.refined(task.source, task.design, task.with_center(solution.coef))
        if finer is None or solution.separated.any():
            break
        solution = replace(
            iterate(replace(task, follow_up=finer), solution), aliases=solution.aliases
        )
    return solution


def _run_integrated(task: Task, start: Vector | Solution | None) -> Solution:
    if not (isinstance(start, Solution) and start.convergence.converged):
        rough = replace(task, integrates=False, posterior=None, tol=max(task.tol, ROUGH_TOLERANCE))
        start = _run_from(rough, start)
        if start.separated.any():
            return start
        task = replace(task, family=start.task.family, penalties=start.task.penalties)
    else:
        start = replace(start, convergence=replace(start.convergence, n_iter=0))
    solution = integrated(task, replace(start, separated=0 * start.separated))
    if task.family.estimates_parameter and solution.convergence.converged:
        return with_family_parameter(solution, integrated)
    return solution


def _warm_start(task: Task) -> Vector | None:
    """Take a few lightly penalized steps on a sample, to save passes over all rows."""
    design, n_sampled = task.design, sum(rows.n for rows in task.totals.samples)
    too_few = n_sampled <= SAMPLED_PER_EFFECT * design.n_level_effects
    if task.start is not None:
        return task.start
    if too_few or task.family.linear or design.absorbs:
        return None
    chunk = bucket(
        joined(task.totals.samples), design.blocks[0].basis.n_cells, tile_rows(design.n_local)
    )
    # The sample may lack or separate a rare level, so everything but the intercept has a ridge.
    trial = replace(
        _with_ridge(task, ~task.ones.any(axis=0), WARM_START_VARIANCE),
        source=InMemory([chunk]),
        curves=(),
        maxiter=WARM_START_STEPS,
        tol=WARM_START_TOLERANCE,
        selector=hold,
    )
    solution = iterate(trial, None)
    return solution.coef if solution.convergence.converged else None
