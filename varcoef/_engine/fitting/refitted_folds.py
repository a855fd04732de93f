"""Cross-validate with each training set linearised at its own fit, not at that of all rows."""

from dataclasses import replace

import numpy as np

from varcoef._engine.fitting.irls import iterate
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.fitting.task import Task
from varcoef._engine.smoothing.choice import hold, select
from varcoef._engine.smoothing.strengths import Strengths
from varcoef._engine.smoothing.working_model import WorkingModel
from varcoef._engine.solve.minimum import solve
from varcoef._engine.solve.quadratic import stack

ROWS_PER_EDF = 60  # with fewer, one step from the whole fit is too crude a refit of a fold
N_FOLD_STEPS = 4  # of Newton's method, each of which squares the error; fewer if the choice rests
RESTING = 0.1  # change of a log strength


def needs_refitted_folds(solution: Solution) -> bool:
    task = solution.task
    by_folds = task.penalties.method == "cv" and task.selector is select
    scarce = task.totals.nobs < ROWS_PER_EDF * solution.minimum.edf.sum()
    return by_folds and scarce and solution.convergence.converged and not task.family.linear


def with_refitted_folds(solution: Solution) -> Solution:
    task, model, strengths = solution.task, solution.model, solution.strengths
    folds = [
        replace(model, penalties=replace(task.penalties, train=train[None], test=test[None]))
        for train, test in zip(task.penalties.train, task.penalties.test, strict=True)
    ]
    for _ in range(N_FOLD_STEPS):
        folds = [_stepped(task, fold, strengths) for fold in folds]
        splits = zip(*(fold.splits(strengths.level_rho) for fold in folds), strict=True)
        train, test = (stack(list(quadratics)) for quadratics in splits)
        model, before = replace(model, refitted=(train, test)), strengths.rho
        strengths = select(model, strengths, 1e-4, np.inf, False).strengths
        if np.abs(strengths.rho - before).max() < RESTING:
            break
    final = iterate(replace(task, selector=hold), replace(solution, strengths=strengths))
    return replace(
        final,
        model=replace(final.model, refitted=model.refitted),
        convergence=replace(final.convergence, n_iter=solution.convergence.n_iter),
        aliases=solution.aliases,
    )


def _stepped(task: Task, fold: WorkingModel, strengths: Strengths) -> WorkingModel:
    """Take a step on the training rows, unless it leaves the family's domain."""
    train = fold.reduced(strengths.level_rho, fold.gram.combined(fold.penalties.train))
    coef = train.appended(solve(train.quadratic[0], fold.penalty(strengths)).coef)
    gram = task.gram(coef)
    return replace(fold, gram=gram, at=coef) if gram.finite else fold
