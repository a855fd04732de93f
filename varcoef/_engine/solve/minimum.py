"""The minimum of a quadratic plus a penalty, with or without linear constraints."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from varcoef._engine.arrays import TINY, Matrix, Vector
from varcoef._engine.solve.linear_algebra import cholesky, invert_factored, solve_factored
from varcoef._engine.solve.quadratic import Quadratic


@dataclass(frozen=True, eq=False)
class Minimum:
    """The minimum of a quadratic plus coef'penalty coef."""

    quadratic: Quadratic
    penalty: Matrix
    factor: Matrix
    coef: Vector

    @cached_property
    def inverse(self) -> Matrix:
        return invert_factored(self.factor)

    @cached_property
    def edf(self) -> Vector:
        return np.vecdot(self.inverse, self.quadratic.information)

    @property
    def log_det(self) -> float:
        return 2 * np.log(self.factor.diagonal()).sum()

    @cached_property
    def objective(self) -> float:
        return float(self.quadratic(self.coef) + self.coef @ self.penalty @ self.coef)

    def distance(self, coef: Vector, origin: Vector | None = None) -> float:
        """Return the weighted sum of squares by which eta differs from that at ``origin``."""
        step = coef - (self.coef if origin is None else origin)
        return max(float(step @ self.quadratic.information @ step), 0.0)


def solve(quadratic: Quadratic, penalty: Matrix) -> Minimum:
    factor = cholesky(quadratic.information + penalty)
    # Solving for the step, not the coefficients, lets each pass refine the last.
    step = solve_factored(factor, quadratic.score - penalty @ quadratic.origin)
    return Minimum(quadratic, penalty, factor, quadratic.origin + step)


def constrained(minimum: Minimum, matrix: Matrix, bound: Vector) -> Vector:
    """Return the minimum subject to matrix @ coef >= bound, through the dual problem."""
    slack = matrix @ minimum.coef - bound
    if slack.min(initial=0) >= 0:
        return minimum.coef
    from scipy.optimize import nnls

    # Lawson and Hanson's least-distance programming, in whitened coordinates.
    normals = solve_triangular(minimum.factor, matrix.T, trans="T")
    length = np.maximum(np.linalg.norm(normals, axis=0), TINY)
    unit = (-slack / length).max()
    system = np.vstack([normals / length, np.maximum(-slack / length / unit, -1e6)])
    target = np.r_[np.zeros(len(normals)), 1.0]
    residual = system @ nnls(system, target, maxiter=50 * system.shape[1])[0] - target
    return minimum.coef - unit * solve_triangular(minimum.factor, residual[:-1] / residual[-1])
