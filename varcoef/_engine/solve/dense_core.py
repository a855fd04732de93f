"""The effects of crossed factors that are few enough for one matrix."""

from functools import cached_property

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.solve.factored import Factored
from varcoef._engine.solve.level_covariance import LevelCovariance
from varcoef._engine.solve.linear_algebra import cholesky


class DenseCore:
    missed = None  # its covariance leaves nothing out

    def __init__(self, information: Matrix) -> None:
        self.factored = Factored(cholesky(information))
        self.log_det = self.factored.log_det

    def solve(self, right: Matrix, _: Vector) -> tuple[Matrix, Matrix]:
        solved = self.factored.solve(right)
        return solved, right.T @ solved

    @cached_property
    def covariance(self) -> LevelCovariance:
        return LevelCovariance(core=self.factored.inverse)
