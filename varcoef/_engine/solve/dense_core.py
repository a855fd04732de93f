"""The effects of crossed factors that are few enough for one matrix."""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.solve.level_covariance import LevelCovariance
from varcoef._engine.solve.linear_algebra import cholesky, solve_factored


class DenseCore:
    missed = None  # its covariance leaves nothing out

    def __init__(self, information: Matrix) -> None:
        self.factor = cholesky(information)
        self.log_det = 2 * np.log(self.factor.diagonal()).sum()

    def solve(self, right: Matrix, _: Vector) -> tuple[Matrix, Matrix]:
        solved = solve_factored(self.factor, right)
        return solved, right.T @ solved

    @cached_property
    def covariance(self) -> LevelCovariance:
        upper = lapack.dpotri(self.factor)[0]
        return LevelCovariance(core=upper + np.triu(upper, 1).T)
