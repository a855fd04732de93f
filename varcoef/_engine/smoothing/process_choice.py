"""Estimate a process in time by REML, at the current penalty."""

from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
from scipy import linalg

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.smoothing.working_model import WorkingModel
from varcoef._engine.solve.linear_algebra import cholesky
from varcoef._engine.solve.minimum import Minimum
from varcoef._engine.solve.newton import minimize
from varcoef._engine.solve.process import process_at
from varcoef._engine.solve.taylor import Taylor, differenced

# A weak prior on the log length and the log ratio. Few rows cannot tell a long memory from a
# short one, and the long one is the safer.
PRIOR_MEAN, PRIOR_SD = np.array([4.0, 0.0]), np.array([2.0, 3.0])
PROCESS_BOUNDS = np.array([[-2.0, -12.0], [16.0, 12.0]])
# Of the process to the noise of a row of weight 1. Beyond it, the Gaussian likelihood of discrete
# rows would trade their own variance for a constant one.
MOST_DISCRETE_RATIO = 8.0
STARTS = np.array(list(product((0.0, 1.0, 2.5), (-2.0, 0.0, 3.0))))
PROCESS_SPACING, PROCESS_TOLERANCE = 0.05, 0.02
LEAST_EDF = 0.01  # directions in which the penalty leaves less are held as they are


def process_criterion(model: WorkingModel, minimum: Minimum) -> Callable[[Vector], Taylor]:
    """Return minus twice the log posterior, as a function of the process's point."""
    return partial(differenced, _values_at(model, minimum), PROCESS_SPACING)


def choose_process(model: WorkingModel, minimum: Minimum, start: Vector | None) -> Vector:
    values_at, bounds = _values_at(model, minimum), PROCESS_BOUNDS.copy()
    if model.nobs < 2 * len(model.timeline):  # only ties tell a shorter process from the noise
        bounds[0, 0] = 0
    if model.discrete:
        most = np.log(MOST_DISCRETE_RATIO * model.gram.by_level.by_moment[0].mean())
        bounds[1, 1] = most.clip(*bounds[:, 1])
    starts = (STARTS if start is None else start[None]).clip(*bounds)
    start = starts[values_at(starts).argmin() if start is None else 0]
    criterion = partial(differenced, values_at, PROCESS_SPACING)
    return minimize(criterion, start, bounds, PROCESS_TOLERANCE)[0]


def _values_at(model: WorkingModel, minimum: Minimum) -> Callable[[Matrix], Vector]:
    """Reduce the columns to the directions that are free to move, and the residual."""
    root = minimum.inverse_root
    edf, vectors = np.linalg.eigh(root.T @ minimum.quadratic.information @ root)
    free = root @ vectors[:, edf > LEAST_EDF]
    change = linalg.block_diag(free, 1.0)
    change[:-1, -1] = model.at - minimum.coef
    weight, sums = model.gram.by_level.by_moment
    products, sums = change.T @ model.gram.products[0] @ change, np.asfortranarray(sums @ change)
    moved = np.column_stack([free, -minimum.coef])
    penalty, dof = moved.T @ minimum.penalty @ moved, model.nobs - model.penalties.unpenalized.sum()
    penalty[-1, -1] += model.floor

    def value(point: Vector) -> float:
        process = process_at(model.timeline, point, weight)
        whitened = process.whitened(products, weight, sums, model.nobs).products
        log_pivots = 2 * np.log(cholesky(whitened + penalty).diagonal())
        prior = (((point - PRIOR_MEAN) / PRIOR_SD) ** 2).sum()
        return log_pivots[:-1].sum() + dof * log_pivots[-1] + prior

    return lambda points: np.array([value(point) for point in points])
