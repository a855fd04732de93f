"""A Gram with a process in time taken out. The coefficients then describe the marginal mean."""

from dataclasses import dataclass

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.design.gram import Gram
from varcoef._engine.rows.timeline import Timeline
from varcoef._engine.solve.level_effects import LevelEffects
from varcoef._engine.solve.level_system import LevelSystem
from varcoef._engine.solve.process import Process, process_at
from varcoef._engine.solve.quadratic import Quadratic


@dataclass(frozen=True, eq=False, kw_only=True)
class Whitening(LevelEffects):
    """The moments are eliminated as levels are, but their effects never join the coefficients."""

    process: Process
    weight: Vector  # of the rows at each moment
    variance: Vector  # of the process there, given the coefficients

    def appended(self, coef: Vector) -> Vector:
        return coef

    @property
    def prior_rows(self) -> Matrix:
        """None, since the residuals hold the process."""
        return self.regression[:0]

    def reduced(self, gram: Gram) -> Matrix:
        return super().reduced(gram) * self.factor**2


def whiten(
    gram: Gram, at: Vector, timeline: Timeline, point: Vector, nobs: float, pinned: Vector
) -> Whitening:
    weight, sums = gram.by_level.by_moment
    process = process_at(timeline, point, weight)
    products, solved, factor = process.whitened(gram.products, weight, sums, nobs)
    quadratic = Quadratic(products[:, :-1, :-1], products[:, :-1, -1], products[:, -1, -1], at)
    return Whitening(
        quadratic=quadratic.without(pinned),
        system=LevelSystem(gram.by_level, None),
        variance=process.posterior_variance(weight)[0],
        regression=solved[:, :-1] * ~pinned,
        at_origin=solved[:, -1] + solved[:, :-1] @ (at * pinned),
        factor=factor,
        process=process,
        weight=weight,
    )
