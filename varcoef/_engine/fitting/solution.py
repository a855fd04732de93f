"""Where the fitting loop ended."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from varcoef._engine.arrays import Array, Vector
from varcoef._engine.design.gram import Gram
from varcoef._engine.families.family import Family
from varcoef._engine.fitting.convergence import Convergence
from varcoef._engine.fitting.task import Task
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import Rows
from varcoef._engine.rows.source import Source
from varcoef._engine.smoothing.strengths import Strengths
from varcoef._engine.smoothing.working_model import WorkingModel, residual_df
from varcoef._engine.solve.level_effects import LevelEffects
from varcoef._engine.solve.minimum import Minimum
from varcoef._engine.survival.hazards import Hazards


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
    measured: Any = None  # its uncertainty, where choosing the smoothing has already found that

    @cached_property
    def level_edf(self) -> float:
        return self.levels.random_edf(self.minimum) + self.task.penalties.n_absorbed

    @property
    def total_edf(self) -> float:
        return float(self.minimum.edf.sum() + self.level_edf)

    @cached_property
    def scale(self) -> float:
        """Pearson's estimate, unless the family fixes it."""
        if self.task.family.known_scale:
            return 1.0
        return self.pearson / residual_df(self.task.totals.nobs, self.total_edf)

    @property
    def pearson(self) -> float:
        least = 1e-18 * self.model.floor  # an exact fit keeps a scale that can divide
        return max(self._after_last_step(self.model.gram.pearson), least)

    @property
    def deviance(self) -> float:
        task, before = self.task, float(self.model.gram.deviance.sum())
        if task.family.calibrates:  # its working loss is in units of its own
            return task.source.reduce(partial(_deviance, task.family, self.predictor))
        # A marginal likelihood's score is not the slope of the rows' own deviance.
        after = self._after_last_step(before) if task.posterior is None else before
        return max(after, 0.0) if task.family.has_saturated else after

    def _after_last_step(self, before: float) -> float:
        """The last step is too short to need a pass of its own: the Gram predicts its effect."""
        return float(before + self.model.gram.change(self.coef - self.model.at))

    def gram_of(self, source: Source) -> Gram:
        """Make a pass at the solution over these rows, which are its own in another form."""
        return replace(self.task, source=source).gram(self.coef)

    @property
    def predictor(self) -> Callable[[Rows], Array]:
        return self.task.predictor(self.coef)

    @property
    def hazards(self) -> tuple[Rows, Hazards]:
        """Under a partial likelihood, all rows and the sums over their risk sets."""
        task = self.task
        assert task.follow_up is not None
        rows, (sets, *_) = task.follow_up.arranged(task.source, task.design)
        return rows, Hazards(sets, task.with_center(self.coef))

    @property
    def reported_coef(self) -> Vector:
        """With the effects that predictions use: their modes, under Laplace's method."""
        if self.task.posterior is None:
            return self.coef
        return self.coef - np.r_[np.zeros(self.task.design.n_coef), self.task.posterior.skew]


def _deviance(family: Family, predictor: Callable[[Rows], Array], chunk: Chunk) -> float:
    return family.deviance(chunk.rows, family.fitted(predictor(chunk.rows)))
