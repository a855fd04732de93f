"""Notice that a term predicts some outcomes perfectly, so that its coefficient has no bound."""

from dataclasses import dataclass

import numpy as np

from varcoef._engine.arrays import Vector
from varcoef._engine.fitting.task import Task
from varcoef._engine.solve.minimum import Minimum

# A coefficient diverges if each step moves some row's eta this far, and nearly as far as the
# last did, although the deviance falls by less than a trace, so many times in a row.
DIVERGING_STEP, UNDIMINISHED, TRACE_OF_DEVIANCE, N_STRIKES = 0.05, 0.7, 1e-4, 3
SATURATED = 4.0  # variation on the logit or log scale that decides the outcome
NEARLY_CONVERGED = 0.3  # a step's chi-square; before that, a curve may just have overshot


@dataclass(eq=False)
class Separation:
    """Follows the steps of one run of the fitting loop."""

    task: Task
    reach: Vector | None = None  # how far each unpenalized coefficient last moved some row's eta
    strikes: int = 0

    @property
    def suspected(self) -> bool:
        return self.reach is not None and self.reach.max() > DIVERGING_STEP

    def shares(self, step: Vector, decrement: float, minimum: Minimum, warm: bool) -> Vector:
        """Return each coefficient's share in a separation: all zero if there is none."""
        task, none = self.task, np.zeros(len(step))
        # A fit in time starts from one to independent rows, which has dealt with any separation.
        if not task.family.separable or task.design.timeline is not None:
            return none
        previous = np.inf if self.reach is None else self.reach.max()
        self.reach = np.abs(step) * task.largest * task.penalties.unpenalized
        diverging = self.suspected and self.reach.max() > UNDIMINISHED * previous
        self.strikes = self.strikes + 1 if diverging and decrement < TRACE_OF_DEVIANCE else 0
        if self.strikes == N_STRIKES:
            return _diverging(task, self.reach)
        return _saturated(task, minimum) if warm and decrement < NEARLY_CONVERGED else none


def _diverging(task: Task, reach: Vector) -> Vector:
    """Give each coefficient's share in the step; the intercept counts only when alone."""
    share = np.where(reach > 0.01 * reach.max(), reach, 0)
    others = share * ~(task.ones.any(axis=0) & (task.ones.sum(axis=1).max() == 1))
    share = others if others.any() else share
    return share / share.max()


def _saturated(task: Task, minimum: Minimum) -> Vector:
    """Mark curves that run off where part of the range is separated, and have no ridge yet."""
    marked = np.zeros(task.design.n_coef)
    for index, mass in task.curves:
        if task.penalties.fixed[index].all():
            continue
        coef, squared = minimum.coef[index], task.typical[index.start] ** 2
        if coef @ mass @ coef * squared > SATURATED**2:
            marked[index] = np.vdot(minimum.inverse[index, index], mass) * squared > 1
    if task.family.submodels:  # there the prior on the intercept can stop a run half way
        free = task.design.in_submodel & task.penalties.unpenalized & ~task.ones.any(axis=0)
        marked[free] = (minimum.inverse.diagonal() * task.typical**2)[free] > SATURATED**2
    return marked
