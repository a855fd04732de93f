"""Where the fitting loop ended."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

from varcoef._engine.arrays import Array, Vector
from varcoef._engine.design.gram import Gram
from varcoef._engine.design.kernels import linear_predictor
from varcoef._engine.design.one_predictor import Linearise
from varcoef._engine.fitting.convergence import Convergence
from varcoef._engine.fitting.task import Task
from varcoef._engine.rows.rows import Rows
from varcoef._engine.rows.source import Source
from varcoef._engine.smoothing.strengths import Strengths
from varcoef._engine.smoothing.working_model import WorkingModel, residual_df
from varcoef._engine.solve.level_effects import LevelEffects
from varcoef._engine.solve.minimum import Minimum


@dataclass(frozen=True, eq=False)
class Solution:
    task: Task
    coef: Vector  # relative to the penalties' centre, with level effects at the end
    model: WorkingModel
    strengths: Strengths
    minimum: Minimum
    levels: LevelEffects
    convergence: Convergence
    aliases: dict[int, list[int]]
    separated: Vector  # each coefficient's share in a separation

    @cached_property
    def level_edf(self) -> Vector:
        return self.levels.edf(self.minimum)

    @property
    def total_edf(self) -> float:
        return float(self.minimum.edf.sum() + self.level_edf.sum())

    @cached_property
    def scale(self) -> float:
        """Pearson's estimate, unless the family fixes it."""
        if self.task.family.known_scale:
            return 1.0
        return self.pearson / residual_df(self.model.nobs, self.total_edf)

    @property
    def pearson(self) -> float:
        least = 1e-18 * self.model.floor  # an exact fit keeps a scale that can divide
        return max(self._after_last_step(self.model.gram.pearson), least)

    @property
    def deviance(self) -> float:
        return self._after_last_step(self.model.gram.deviance.sum())

    def _after_last_step(self, before: float) -> float:
        """The last step is too short to need a pass of its own: the Gram predicts its effect."""
        return max(float(before + self.model.gram.change(self.coef - self.model.at)), 0.0)

    def gram_of(self, source: Source, linearise: Linearise | None = None) -> Gram:
        """Make a pass at the solution over these rows, which are its own in another form."""
        return replace(self.task, source=source).gram(self.coef, linearise)

    @property
    def predictor(self) -> Callable[[Rows], Array]:
        """A function from rows to their eta. It holds no rows, so it can travel to workers."""
        return partial(linear_predictor, self.task.design, self.task.with_center(self.coef))
