"""How well the variances of the random effects are known, and what that costs the coefficients."""

from functools import partial
from typing import Any

import numpy as np

from varcoef._engine.arrays import TINY, Matrix, Vector
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.smoothing.level_slopes import LevelSlopes, level_slopes

# Information on the prior's point below which a direction is flat: its standard error is then 45.
FLAT = 1e-3
LEAST_DF = 1.0


def _slopes(solution: Solution) -> LevelSlopes:
    return level_slopes(solution.model, solution.strengths.level_rho, solution.minimum)


def at_bounds(solution: Solution) -> tuple[Vector, Vector]:
    """Mark the parts of the point that are at their lower bound, and at their upper."""
    point, (lower, upper) = solution.strengths.level_rho, solution.strengths.level_bounds
    return point <= lower, point >= upper


def _curvatures(solution: Solution, slopes: LevelSlopes) -> tuple[Vector, Matrix]:
    """Decompose the information, leaving out what is at a bound or is multiplied by that."""
    prior, (low, high) = solution.task.penalties.level_prior, at_bounds(solution)
    held = low | high
    held[prior.n_variances :] |= (low[: prior.n_variances] @ prior.scaled > 0)[prior.pairs[:, 1]]
    values, vectors = np.linalg.eigh(slopes.information[~held][:, ~held])
    return values, np.eye(len(held))[:, ~held] @ vectors


def open_directions(solution: Solution, slopes: LevelSlopes | None = None) -> Matrix:
    """Return directions of the point along which minus twice the log-likelihood has curvature 1."""
    values, vectors = _curvatures(solution, slopes or _slopes(solution))
    return vectors[:, values > FLAT] / np.sqrt(values[values > FLAT])


def unidentified(solution: Solution) -> Vector:
    """Mark the kinds of effect whose variance the rows cannot tell from something else."""
    prior, point = solution.task.penalties.level_prior, solution.strengths.level_rho
    values, vectors = _curvatures(solution, _slopes(solution))
    flat = (vectors[:, values < 1e-3 * FLAT] ** 2).sum(axis=1) > 0.05
    marked = (flat & (point > -3))[: prior.n_variances] @ prior.scaled > 0
    marked[prior.pairs[flat[prior.n_variances :]].ravel()] = True
    return marked


def satterthwaite(solution: Solution) -> Any:
    """Return a function from directions of the score to their degrees of freedom."""
    if not solution.task.design.has_random_effects:
        return None
    slopes = _slopes(solution)
    return partial(_df, solution, slopes, open_directions(solution, slopes))


def _df(solution: Solution, slopes: LevelSlopes, root: Matrix, directions: Matrix) -> Vector:
    minimum = solution.minimum
    whole = np.vecdot(
        directions.T @ (minimum.quadratic.information + minimum.penalty), directions.T
    )
    rises = slopes.along(solution.levels.prior_rows @ directions) / np.maximum(whole, TINY)
    changes = root.T @ (rises + slopes.of_log_scale[:, None])  # of each log variance
    return np.maximum(1 / np.maximum((changes**2).sum(axis=0) + 1 / slopes.dof, TINY), LEAST_DF)
