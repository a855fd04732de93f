"""Errors from the curvature of a marginal likelihood, which its working model only approaches.

Unlike a Gaussian model's, these coefficients also move with the variance of the random effects.
"""

import numpy as np
from scipy import linalg

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.fitting.conditioning import Conditioning
from varcoef._engine.fitting.marginal import linearised
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.inference.level_variances import open_directions
from varcoef._engine.smoothing.level_slopes import LevelSlopes
from varcoef._engine.solve.linear_algebra import symmetric_root

N_DIRECTIONS = 6  # of the coefficients: those from which the levels take the most information
SPACING = 0.01  # of the differences, in standard errors
LEAST_CURVATURE = 0.02  # share of the working model's; less is no maximum, or is rounding


def marginal_inflation(solution: Solution) -> tuple[Matrix, Matrix] | None:
    """Return K, such that K V K' is the marginal likelihood's covariance if V is the model's.

    Also return independent standard errors of the prior's point, with the coefficients' share.
    """
    posterior, absorbs = solution.task.posterior, solution.task.design.absorbs
    if posterior is None or (absorbs and not isinstance(posterior, Conditioning)):
        return None
    minimum, n_coef = solution.minimum, len(solution.minimum.coef)
    root = minimum.inverse_root
    rows = solution.levels.regression @ root
    taken = rows.T @ solution.levels.system.sums.times(rows)
    own = np.linalg.eigh(taken)[1][:, -N_DIRECTIONS:]
    # In these coordinates the working model's information is the identity.
    of_prior = np.zeros((0, 0)) if absorbs else open_directions(solution)
    basis = linalg.block_diag(root, np.sqrt(2 / solution.scale) * of_prior)
    probed = linalg.block_diag(own, np.eye(basis.shape[1] - n_coef))
    spacing, at = SPACING * np.sqrt(solution.scale), _score(solution, np.zeros(len(basis)))
    falls = np.column_stack([at - _score(solution, spacing * x) for x in (basis @ probed).T])
    excess = basis.T @ falls / spacing - probed
    within = probed.T @ excess
    half = (excess - probed @ (within + within.T) / 4) @ probed.T
    values, vectors = np.linalg.eigh(np.eye(len(probed)) + half + half.T)
    values = np.where(values > LEAST_CURVATURE, values, 1.0)
    covariance = vectors / values @ vectors.T
    errors = covariance[:, n_coef:] @ np.linalg.inv(symmetric_root(covariance[n_coef:, n_coef:]))
    wider = root @ symmetric_root(covariance[:n_coef, :n_coef]) @ minimum.factor
    return wider, np.sqrt(solution.scale) * basis @ errors


def _score(solution: Solution, step: Vector) -> Vector:
    """Return the slope in the coefficients and in the prior's point, a step away."""
    task, n_coef = solution.task, solution.task.design.n_coef
    coef, point = solution.coef[:n_coef] + step[:n_coef], solution.strengths.level_rho
    point, scale = point + step[n_coef:], task.posterior.scale
    levels = solution.model.reduced(point)
    _, model = linearised(task, solution.model, levels.appended(coef), levels, scale)
    of_coef = model.reduced(point).quadratic[0].score_at(coef) - solution.minimum.penalty @ coef
    if task.design.absorbs:
        return of_coef
    slopes = LevelSlopes(model, point, coef, np.zeros((n_coef, n_coef)), scale, np.inf)
    return np.r_[of_coef, -scale / 2 * slopes.gradient]
