"""Integrate random effects on several classes out, by weighing points around their modes."""

from dataclasses import dataclass, replace

from varcoef._engine.arrays import Vector
from varcoef._engine.design.gram import Gram
from varcoef._engine.fitting.laplace import Laplace, by_laplace
from varcoef._engine.fitting.level_grid import mended
from varcoef._engine.fitting.mode_grid import mode_grids
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.fitting.task import Task
from varcoef._engine.solve.level_effects import LevelEffects
from varcoef._engine.solve.level_system import LevelSystem


@dataclass(frozen=True, eq=False)
class Reweighting(Laplace):
    def shortfall(self, solution: Solution) -> float:
        grids = mode_grids(solution.task, solution.coef, solution.levels.system, self)
        return sum(grid.log_gain(solution.task.source) for grid in grids)


def can_reweight(task: Task) -> bool:
    return len(task.design.predictors) > 1 and task.design.has_random_effects


def by_reweighting(
    task: Task, coef: Vector, levels: LevelEffects, scale: float
) -> tuple[Reweighting, Vector, Gram]:
    """Return the posterior, the coefficients with Laplace's means, and the Gram there."""
    laplace, coef, gram = by_laplace(task, coef, levels, scale)
    correction = laplace.correction
    if gram.finite:
        system = LevelSystem(gram.total().by_level, levels.system.root)
        gram, more = mended(task, coef, system, gram, mode_grids(task, coef, system, laplace))
        correction = correction + more
    return replace(Reweighting(**vars(laplace)), correction=correction), coef, gram
