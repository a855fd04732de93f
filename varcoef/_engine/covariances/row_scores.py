"""Products of each row's own score."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from varcoef._engine.arrays import Array, Matrix
from varcoef._engine.families.derivatives import Derivatives
from varcoef._engine.families.likelihood import Likelihood, Working
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.rows.rows import Rows, or_one
from varcoef._engine.survival.residuals import score_sums


def _per_observation(rows: Rows) -> Any:
    return 1 / or_one(rows.frequency)


def score_products(solution: Solution, factor: Callable[[Rows], Any] = _per_observation) -> Matrix:
    """Sum them, each times a factor."""
    task = solution.task
    if task.family.has_risk_sets:
        rows, hazards = solution.hazards
        scores = score_sums(hazards, np.arange(rows.n), rows.n).T * np.sqrt(factor(rows))
        return scores @ scores.T
    sized = partial(_score_size, task.likelihood, factor)
    return solution.levels.reduced(task.gram(solution.coef, sized))


def _score_size(
    family: Likelihood, factor: Callable[[Rows], Any], rows: Rows, eta: Array
) -> Working | Derivatives:
    size = family.score(rows, eta) * np.sqrt(factor(rows))
    return Derivatives(size[0], size, None, ((1, size),)) if eta.ndim > 1 else (size, size, size)
