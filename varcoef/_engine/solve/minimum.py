"""The minimum of a quadratic plus a penalty, with or without linear constraints."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
lazy from scipy.optimize import nnls

from varcoef._engine.arrays import TINY, Matrix, Vector
from varcoef._engine.solve.bordered import Bordered, bordered
from varcoef._engine.solve.factored import Factored
from varcoef._engine.solve.linear_algebra import cholesky, compact
from varcoef._engine.solve.quadratic import Quadratic


@dataclass(frozen=True, eq=False)
class Minimum:
    """The minimum of a quadratic plus coef'penalty coef."""

    quadratic: Quadratic
    penalty: Matrix
    compact_penalty: Any
    factored: Factored | Bordered  # the information plus the penalty
    coef: Vector
    memo: dict = field(default_factory=dict, init=False)  # for what others derive from it

    @property
    def factor(self) -> Matrix:
        return self.factored.upper

    @property
    def inverse(self) -> Matrix:
        return self.factored.inverse

    @property
    def inverse_root(self) -> Matrix:
        return solve_triangular(self.factor, np.eye(len(self.coef)))

    @cached_property
    def edf(self) -> Vector:
        return self.factored.diagonal_with(self.quadratic.compact_information)

    @property
    def log_det(self) -> float:
        return self.factored.log_det

    @cached_property
    def objective(self) -> float:
        return float(self.quadratic(self.coef) + self.coef @ self.compact_penalty @ self.coef)

    def distance(self, coef: Vector, origin: Vector | None = None) -> float:
        """Return the weighted sum of squares by which eta differs from that at ``origin``."""
        step = coef - (self.coef if origin is None else origin)
        return max(float(step @ self.quadratic.compact_information @ step), 0.0)


def solve(quadratic: Quadratic, penalty: Matrix) -> Minimum:
    information, own = quadratic.information, compact(penalty)
    factored: Factored | Bordered | None = None
    if quadratic.blocks is not None and own is not penalty:
        factored = bordered(quadratic.compact_information + own, quadratic.blocks)
    factored = factored or Factored(cholesky(information + penalty))
    # Solving for the step, not the coefficients, lets each pass refine the last.
    step = factored.solve(quadratic.score - own @ quadratic.origin)
    return Minimum(quadratic, penalty, own, factored, quadratic.origin + step)


def constrained(minimum: Minimum, matrix: Matrix, bound: Vector) -> Vector:
    """Return the minimum subject to matrix @ coef >= bound, through the dual problem."""
    slack = matrix @ minimum.coef - bound
    if slack.min(initial=0) >= 0:
        return minimum.coef
    # Lawson and Hanson's least-distance programming, in whitened coordinates.
    normals = solve_triangular(minimum.factor, matrix.T, trans="T")
    length = np.maximum(np.linalg.norm(normals, axis=0), TINY)
    unit = (-slack / length).max()
    system = np.vstack([normals / length, np.maximum(-slack / length / unit, -1e6)])
    target = np.r_[np.zeros(len(normals)), 1.0]
    residual = system @ nnls(system, target, maxiter=50 * system.shape[1])[0] - target
    return minimum.coef - unit * solve_triangular(minimum.factor, residual[:-1] / residual[-1])
