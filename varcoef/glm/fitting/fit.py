"""A model that has been fitted, and still has its rows."""

from dataclasses import dataclass
from typing import Any

from varcoef._engine.fitting.run import run
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.smoothing.penalties import Penalties
from varcoef.glm.fitting.folds import with_folds
from varcoef.glm.fitting.penalizing import penalize
from varcoef.glm.fitting.tasks import magnitudes, make_task
from varcoef.glm.fitting.training import Training
from varcoef.glm.options import Options
from varcoef.glm.terms.layout import Layout


@dataclass(frozen=True, eq=False)
class Fit:
    training: Training
    options: Options
    layout: Layout
    solution: Solution

    @property
    def penalties(self) -> Penalties:
        return self.solution.task.penalties


def fit_once(training: Training, layout: Layout, options: Options, dropped: Any = ()) -> Fit:
    penalties = penalize(training, layout, options, magnitudes(training, layout)[0], dropped)
    task = make_task(training, layout, options, penalties)
    if penalties.method == "cv":
        task = with_folds(task, training, options.cv, options.seed)
    return Fit(training, options, layout, run(task))
