"""Newton's method within bounds, for a few parameters on a log scale."""

from collections.abc import Callable
from typing import Any

import numpy as np

from varcoef._engine.arrays import Vector
from varcoef._engine.solve.taylor import Taylor

MAX_STEP = 4.0
SAFE_STEP = 0.3  # so short a step needs no check
MAX_STEPS, MAX_SHORTENINGS = 100, 12


def minimize(
    function: Callable[[Vector], Taylor], start: Vector, bounds: Any, tol: float
) -> tuple[Vector, float, bool]:
    """Descend until a step promises less than ``tol``.

    Return the point, its value, and whether that is a minimum rather than the last step allowed.
    """
    lower, upper = bounds
    x = start.clip(lower, upper)
    current = function(x)
    for _ in range(MAX_STEPS):
        gradient = current.gradient
        blocked = ((x <= lower) & (gradient > 0)) | ((x >= upper) & (gradient < 0))
        moving = ~blocked & (np.abs(gradient) > 1e-2 * min(tol, 1e-4))
        if not moving.any():
            return x, current.value, True
        # Absolute eigenvalues turn saddles and ridges into ways down.
        values, vectors = np.linalg.eigh(current.hessian[moving][:, moving])
        along = gradient[moving] @ vectors
        lengths = (along / np.maximum(np.abs(values), 1e-12)).clip(-MAX_STEP, MAX_STEP)
        step = np.zeros(len(x))
        step[moving] = -vectors @ lengths
        if along @ lengths < tol:
            # Long steps that gain so little are on a plateau.
            x = (x + np.where(np.abs(step) < SAFE_STEP, step, 0)).clip(lower, upper)
            return x, current.value, True
        for _ in range(MAX_SHORTENINGS):
            trial = (x + step).clip(lower, upper)
            candidate = function(trial)
            if candidate.value < current.value:
                break
            step /= 3
        else:  # what is left to gain is below the function's rounding
            return x, current.value, True
        x, current = trial, candidate
    return x, current.value, False
