"""The group lasso's solutions over a range of strengths."""

import warnings
from typing import NamedTuple

import numpy as np

from varcoef._engine.arrays import TINY, Array, Matrix, Vector
from varcoef.exceptions import ConvergenceWarning

MAX_PROXIMAL_STEPS = 5000
GRADIENT_TOLERANCE = 1e-3  # in standard errors of the score


class LassoPath(NamedTuple):
    groups: list[str]
    strength: Vector  # descending
    norms: Matrix  # (n_strengths, n_groups): each group's part in eta, as a root mean square
    loss: Vector  # held-out deviance per row
    loss_se: Vector  # of its difference from the least
    chosen: int


def group_norms(x: Array, starts: Vector) -> Array:
    return np.sqrt(np.add.reduceat(x * x, starts[:-1], axis=-1))


def solve_lasso(information: Matrix, score: Vector, starts: Vector, weights: Matrix) -> Matrix:
    """Minimise x'information x / 2 - score'x + sum_g weight_g |x_g| for each row of weights.

    All are solved at once, by accelerated proximal gradient with restarts.
    """
    step = 1 / max(np.linalg.eigvalsh(information)[-1], TINY)
    threshold, sizes = step * weights, np.diff(starts)
    x = ahead = np.zeros((len(weights), len(score)))
    age = np.zeros((len(weights), 1))
    for _ in range(MAX_PROXIMAL_STEPS):
        moved = ahead + step * (score - ahead @ information)
        keep = np.maximum(1 - threshold / np.maximum(group_norms(moved, starts), TINY), 0)
        new = moved * np.repeat(keep, sizes, axis=1)
        if np.abs(new - ahead).max() < GRADIENT_TOLERANCE * step:
            return new
        age = np.where(np.vecdot(ahead - new, new - x)[:, None] > 0, 0, age + 1)
        x, ahead = new, new + age / (age + 3) * (new - x)
    warnings.warn(
        f"The group lasso had not converged after {MAX_PROXIMAL_STEPS:,} steps, so it may have "
        "kept the wrong terms. Drop candidates that nearly repeat others.",
        ConvergenceWarning,
        stacklevel=2,
    )
    return x
