"""A model that has been fitted, and still has its rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from varcoef._engine.arrays import Vector
from varcoef._engine.covariances.calibration import Curves, calibrated_run
from varcoef._engine.covariances.robust import Robust
from varcoef._engine.covariances.score_variance import ScoreVariance
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.smoothing.penalties import Penalties
from varcoef.glm.fitting.folds import with_folds
from varcoef.glm.fitting.options import Options
from varcoef.glm.fitting.penalizing import penalize
from varcoef.glm.fitting.tasks import is_choosing, magnitudes, make_task
from varcoef.glm.fitting.training import Training
from varcoef.glm.terms.layout import Layout


@dataclass(frozen=True, eq=False)
class Fit:
    training: Training
    options: Options
    layout: Layout
    solution: Solution
    variance: ScoreVariance  # the estimate that ran
    dropped: Any = ()  # positions that selection has set to zero
    pilot: Any = None  # the solution from before the smoothing allowed for dependent rows
    whitened: Any = None  # the solution that estimated a process in time, if there is one

    @property
    def penalties(self) -> Penalties:
        return self.solution.task.penalties

    @property
    def smoothed(self) -> Curves:
        """The curves whose smoothing the data choose."""
        return self.varying if is_choosing(self.layout, self.penalties) else []

    @property
    def varying(self) -> list[tuple[slice, Vector]]:
        return free_to_vary(self.layout, self.penalties)


def free_to_vary(layout: Layout, penalties: Penalties) -> list[tuple[slice, Vector]]:
    """Return the varying coefficients of each curve that has any, and their roughness."""
    curves = (curve for curve in layout.curves if not penalties.pinned[curve.varying].all())
    return [(curve.varying, curve.smooth.shrinking) for curve in curves]


def fit_once(
    training: Training, layout: Layout, options: Options, dropped: Any = (), before: Any = None
) -> Fit:
    """``before`` is a fit with smaller bases, whose dispersions this one starts from."""
    penalties = penalize(training, layout, options, magnitudes(training, layout)[0], dropped)
    task = make_task(training, layout, options, penalties)
    variance = options.score_variance.what_runs(task)
    if training.clock is not None:  # this fit is only where the one in time starts
        variance = ScoreVariance() if not training.formula.curves else Robust()
    source = task.source
    if penalties.method == "cv":
        task = with_folds(task, training, options.cv, options.seed)
    start = None
    if before is not None and before.penalties.dispersion is not None:
        start = np.full(layout.design.n_coef, np.nan)
        for curve, old in zip(layout.curves, before.layout.curves, strict=True):
            start[curve.varying] = before.penalties.dispersion[old.varying][:1]
    smoothed = free_to_vary(layout, penalties) if is_choosing(layout, penalties) else []
    pilot, solution = calibrated_run(task, variance, smoothed, start)
    # The folds served the choice alone, and may have split rows.
    solution = replace(solution, task=replace(solution.task, source=source))
    dependent = variance.n_calibrations > 1 and penalties.method != "cv"
    return Fit(training, options, layout, solution, variance, dropped, pilot if dependent else None)
