"""Keep the penalty and the working weights from chasing each other."""

from dataclasses import dataclass, replace

import numpy as np

from varcoef._engine.arrays import Vector
from varcoef._engine.fitting.task import Task
from varcoef._engine.smoothing.choice import Choice, hold
from varcoef._engine.smoothing.strengths import Strengths
from varcoef._engine.smoothing.working_model import WorkingModel

FAR_CHOICES = 2  # so many first choices look for other valleys, and may rightly jump
SWING = -0.4  # a move that undoes more of the last than this is not dying away
ROUNDING = 1e-6  # of the degrees of freedom, whose smaller moves have no direction
LOOSEST_TOLERANCE = 1e-3  # a chi-square


@dataclass(eq=False)
class Damping:
    """Runs a task's selector, and halves the share of its changes taken after each swing."""

    task: Task
    count: int = 0
    share: float = 1.0
    edf: Vector | float = 0.0
    move: Vector | float = 0.0

    def choose(self, model: WorkingModel, old: Strengths) -> Choice:
        self.count += 1
        tol, far = self.task.tol * model.nobs, self.count <= FAR_CHOICES
        provisional = np.inf if self.task.family.linear else tol
        choice = self.task.selector(model, old, min(tol, LOOSEST_TOLERANCE), provisional, far)
        if self.share < 1:
            damped = old.toward(choice.strengths, self.share)
            if model.level_correction is not None:  # short steps would pass for a maximum
                damped = replace(damped, level_rho=choice.strengths.level_rho)
            choice = hold(model, damped)
        if not far:
            move = choice.minimum.edf - self.edf
            onward = np.sum(move * self.move) / (np.sum(np.square(self.move)) + ROUNDING**2)
            if self.count > FAR_CHOICES + 2 and onward < SWING:  # it takes two moves to swing
                self.share /= 2
            self.edf, self.move = choice.minimum.edf, move
        return choice
