"""Look for correlation among the residuals of rows that are near in a modifier."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from varcoef._engine.arrays import TINY, Array, Matrix, Vector
from varcoef._engine.design.basis import Basis
from varcoef._engine.design.kernels import TILE_ROWS
from varcoef._engine.families.family import Family
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import or_one
from varcoef._engine.rows.timeline import TIED

LEAST_MOMENTS = 40
# Values that share a bin count as tied. So many bins show a correlation that adds 3% to a variance.
N_BINS = 2**14
N_TRENDS = 8  # polynomials that are taken out, since a smooth effect the model lacks is no process
LAG_GROWTH = 4


def scores_along(solution: Solution, edf: Mapping[int, float]) -> dict[int, float]:
    """Return a z-score of correlation along the modifier of each block.

    ``edf`` is that of the block's curve for the intercept, which has absorbed some of it.
    """
    task = solution.task
    bases = [(b, task.design.blocks[b].basis) for b in edf]
    sums = task.source.reduce(partial(_by_place, task.family, solution.predictor, bases))
    return {
        b: _largest_score(own[:, own[-1] > 0], edf[b]) for b, own in zip(edf, sums, strict=True)
    }


def _by_place(
    family: Family, predictor: Any, bases: list[tuple[int, Basis]], chunk: Chunk
) -> Array:
    """Sum the score, its square, the weight and the count in each bin of each modifier."""
    result = np.zeros((len(bases), 4, N_BINS + 1))
    for rows in chunk.rows.tiles(TILE_ROWS[1]):
        root, residual, _ = family.working(rows, predictor(rows))
        # The copies that a frequency weight counts are independent by the user's word.
        score = or_one(root) * residual
        each = score, score**2, None if root is None else root**2, None
        for own, (b, basis) in zip(result, bases, strict=True):
            (x,) = basis.places(rows.blocks[b].cell, rows.blocks[b].t)
            bins = (x * N_BINS + 0.5).astype(np.intp)
            for total, values in zip(own, each, strict=True):
                total += np.bincount(bins, values, N_BINS + 1)
    return result


def _largest_score(sums: Matrix, edf: float) -> float:
    """Multiply each moment's score with the 1, 4, 16, ... before it, and tied rows together."""
    score, squares, weight, count = sums
    n = len(score)
    if n < LEAST_MOMENTS:
        return 0.0
    if edf < N_TRENDS:
        score = _less_trends(score, weight)
    absorbed = max(edf, N_TRENDS) / n  # of each product, by the curve or the polynomials
    found, cumulative, lags = [], np.r_[0, score.cumsum()], 1
    while lags == 1 or LAG_GROWTH * lags * absorbed < 1:
        earlier = cumulative[:-1] - np.r_[np.zeros(lags), cumulative[: -1 - lags]]
        found.append(_z_score(score * earlier, lags * absorbed * score @ score))
        lags *= LAG_GROWTH
    if count.sum() >= TIED * n:
        found.append(_z_score(score**2 - squares, absorbed * squares.sum()))
    return max(found)


def polynomials(n_moments: int) -> Matrix:
    return np.polynomial.legendre.legvander(np.linspace(-1, 1, n_moments), N_TRENDS - 1)


def _less_trends(score: Vector, weight: Vector) -> Vector:
    """Project polynomials in the moments' order out of the mean residuals."""
    trends = polynomials(len(score))
    weighted = trends.T * weight
    return score - np.linalg.lstsq(weighted @ trends, score @ trends)[0] @ weighted


def _z_score(products: Vector, absorbed: float) -> float:
    return float((products.sum() + absorbed) / np.sqrt(products @ products + TINY))
