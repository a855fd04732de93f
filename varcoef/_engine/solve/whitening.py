"""A Gram with a process in time taken out. The coefficients then describe the marginal mean."""

from dataclasses import dataclass

import numpy as np

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.design.gram import Gram
from varcoef._engine.rows.timeline import Timeline
from varcoef._engine.solve.level_effects import LevelEffects
from varcoef._engine.solve.minimum import Minimum
from varcoef._engine.solve.process import Process, process_at
from varcoef._engine.solve.quadratic import Quadratic


@dataclass(frozen=True, eq=False, kw_only=True)
class Whitening(LevelEffects):
    """The moments are eliminated as levels are, but their effects never join the coefficients."""

    process: Process
    weight: Vector  # of the rows at each moment

    def appended(self, coef: Vector) -> Vector:
        return coef

    def penalty(self, effects: Vector) -> float:
        return 0.0

    def distance(self, step: Vector) -> float:
        return 0.0

    def edf(self, minimum: Minimum) -> Vector:
        return np.zeros(0)

    @property
    def prior_rows(self) -> Array:
        """None, since the residuals hold the process."""
        return np.zeros((0, 0, self.regression.shape[2]))

    def reduced(self, gram: Gram) -> Matrix:
        return super().reduced(gram) * self.factor**2


def whiten(
    gram: Gram, at: Vector, timeline: Timeline, point: Vector, nobs: float, pinned: Vector
) -> Whitening:
    weight, sums = gram.by_level[0, :, 0, 0], gram.by_level[0, :, 0, 1:]
    process = process_at(timeline, point, weight)
    solved, log_det = process.solved(weight, sums)
    factor = np.exp(
        log_det / nobs
    )  # with it, the determinant drops out and penalties keep their units
    products = factor * (gram.products - sums.T @ solved)
    quadratic = Quadratic(products[:, :-1, :-1], products[:, :-1, -1], products[:, -1, -1], at)
    return Whitening(
        quadratic=quadratic.without(pinned),
        precision=np.zeros(0),
        variance=process.posterior_variance(weight)[0][:, None, None],
        regression=solved[:, None, :-1] * ~pinned,
        at_origin=solved[:, -1:] + solved[:, :-1] @ (at * pinned)[:, None],
        factor=factor,
        process=process,
        weight=weight,
    )
