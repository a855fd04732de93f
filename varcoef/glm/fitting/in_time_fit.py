"""Fit with errors that are correlated in time."""

from dataclasses import replace

import numpy as np

from varcoef._engine.covariances.calibration import calibrated
from varcoef._engine.covariances.clustered import Clustered
from varcoef._engine.covariances.clusters import LEAST_CLUSTERS
from varcoef._engine.covariances.score_variance import ScoreVariance
from varcoef._engine.rows.timeline import Timeline, on_timeline
from varcoef._engine.time.cross_section import CrossSection
from varcoef._engine.time.fitting import whitened_fit, whitening_is_biased
from varcoef._engine.time.in_time import InTime
from varcoef._engine.time.shared_shocks import SharedShocks
from varcoef._engine.time.whittle import LEAST_LENGTH
from varcoef.glm.fitting.fit import Fit
from varcoef.glm.limits import check_design

# From so many series their own spread gives the errors. Unlike the process, it also holds their
# differences in slope.
MANY_SERIES = 6
SHOCK_LEVEL = 0.05  # of the test that they move together; a false alarm costs little


def fit_in_time(independent: Fit, before: Fit | None = None) -> Fit:
    """``before`` is such a fit with smaller bases."""
    start = independent.solution
    point = None if before is None else before.whitened.strengths.level_rho
    timeline = on_timeline(start.task.source)
    _check_timeline(independent, timeline)
    whitened = whitened_fit(start, timeline, point)
    return replace(independent, solution=whitened, whitened=whitened, variance=InTime())


def settled_in_time(independent: Fit, fit: Fit) -> Fit:
    """Undo the whitening if it is biased, and smooth under the real variance of the score."""
    layout, whitened, ways = fit.layout, fit.whitened, fit.training.ways
    constants = [at for at in layout.constants.values() if not layout.ones[:, at].any()]
    biased = whitening_is_biased(whitened, np.array(constants, int))
    variance: ScoreVariance = InTime(whitened=whitened if biased else None)
    if isinstance(asked := fit.options.score_variance, Clustered):
        variance = asked
    elif ways and _has_many_series(fit):
        variance = Clustered(as_statsmodels=False, ways=ways)
    start = independent.solution if biased else whitened
    solution = calibrated(start, variance, fit.smoothed, start.task.family)
    return replace(
        fit, solution=solution, variance=variance, whitened=whitened if biased else solution
    )


def _has_many_series(fit: Fit) -> bool:
    """A stretch of a curve that only a few series cover would fit them, and show no spread."""
    count = fit.training.ways[0].count
    size = max((curve.n_varying for curve in fit.layout.curves), default=0)
    at_a_place = max(fit.whitened.model.timeline.n_side_by_side, count / (1 + size))
    return count >= MANY_SERIES and at_a_place > LEAST_CLUSTERS


def with_shared_shocks(fit: Fit) -> Fit:
    """Allow for them, if the series show any.

    The bases must have grown first, or a curve too fine for them would pass for shocks.
    """
    whitened, start = fit.whitened, fit.solution
    if whitened is None or not fit.training.ways or fit.variance is fit.options.score_variance:
        return fit
    across = CrossSection(whitened)
    if across.n_times < LEAST_LENGTH or across.p_independent() > SHOCK_LEVEL:
        return fit
    spectrum, doubt = across.shock_spectrum()
    variance = SharedShocks(
        cov_type=fit.variance.cov_type,
        as_statsmodels=False,
        apart=fit.variance,
        timeline=whitened.model.timeline,
        spectrum=spectrum,
        doubt=doubt,
    )
    solution = calibrated(replace(start, measured=None), variance, fit.smoothed, start.task.family)
    whitened = solution if whitened is start else whitened
    return replace(fit, solution=solution, variance=variance, whitened=whitened)


def _check_timeline(fit: Fit, timeline: Timeline) -> None:
    if not np.isfinite(timeline.gaps).any():
        raise ValueError(
            "time= has only one value in each series, so nothing can be correlated over it. "
            "For rows that are correlated within clusters, give groups= alone."
        )
    check_design(replace(fit.layout.design, timeline=timeline))
