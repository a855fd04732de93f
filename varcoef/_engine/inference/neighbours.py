"""Look for correlation between the residuals of rows that are neighbours in the table."""

from functools import partial
from typing import Any

import numpy as np

from varcoef._engine.arrays import TINY, Vector
from varcoef._engine.families.family import Family
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import or_one

TRIMMED = 0.01  # share of the residuals at each end that neighbours' products do not feel in full


def neighbours_in_table(solution: Solution, in_time: bool) -> tuple[float, float, bool]:
    """Return the correlation of neighbouring rows' residuals, its z-score, and whether the table
    is sorted by the response, which would explain it. ``in_time`` takes the process out first."""
    task = solution.task
    path = solution.levels.given(solution.minimum.coef) if in_time else None
    sums = task.source.reduce(partial(_neighbours, task.family, solution.predictor, path))
    products, squared_products, squares, rises, falls = sums
    few_changes = rises + falls < min(20, task.totals.n_rows / 20)
    in_order = few_changes or abs(rises - falls) > 0.9 * (rises + falls)  # growth has less
    return products / (squares + TINY), products / np.sqrt(squared_products + TINY), in_order


def _neighbours(family: Family, predictor: Any, path: Vector | None, chunk: Chunk) -> Vector:
    rows = chunk.rows
    if family.calibrates:  # the side of a far quantile on which a row lies says little
        residual = rows.y - np.atleast_2d(predictor(rows)).mean(axis=0)
        residual /= rows.spread
    elif path is None:
        residual = family.residuals(rows, predictor(rows), "pearson").reshape(-1, rows.n)[-1]
    else:
        root, residual, _ = family.working(rows, predictor(rows))
        residual = residual - or_one(root) * path[rows.level[0]]
    sample = residual[:: 1 + rows.n // 5000]
    residual = chunk.unsorted(residual.clip(*np.quantile(sample, [TRIMMED, 1 - TRIMMED])))
    residual -= residual.mean()
    products, change = residual[1:] * residual[:-1], np.diff(chunk.unsorted(rows.y))
    counts = np.count_nonzero(change > 0), np.count_nonzero(change < 0)
    return np.array([products.sum(), products @ products, residual @ residual, *counts])
