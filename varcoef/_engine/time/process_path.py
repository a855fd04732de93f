"""The estimated process at each moment, from which it is interpolated and forecast."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.families.family import Family
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import Rows, in_full, sums_by_level
from varcoef._engine.rows.timeline import Timeline, series_of, with_moment_levels
from varcoef._engine.solve.process import LEAST_INNOVATION, Process
from varcoef._engine.solve.whitening import Whitening

MAX_PATH_STEPS, LONGEST_STEP, SHORT_STEP = 30, 1.0, 1e-4  # on the scale of the link


@dataclass(frozen=True, eq=False)
class ProcessPath:
    timeline: Timeline
    length: float  # over which the correlation falls to 1 / e, in the units of the times
    variance: float  # of the process
    noise: float  # the scale of the rows about it
    autocorrelation: float
    mean: Vector  # at each moment, given the rows
    conditional_variance: Vector  # given the coefficients too
    with_next: Vector  # its covariance with the next moment's
    regression: Matrix  # how the mean falls as the coefficients rise, (n_moments, n_coef)

    def _weights(self, rows: Rows) -> tuple[Vector, Vector, Vector, Vector, Vector]:
        """Return the moments on each side, their weights, and the variance that they leave."""
        timeline, series = self.timeline, series_of(rows)
        following = timeline.following(series, rows.time)
        before, after = np.maximum(following - 1, 0), np.minimum(following, len(timeline) - 1)

        def correlation(moment: Vector, exists: Vector) -> Vector:
            apart = np.abs(rows.time - timeline.times[moment])
            return np.exp(-apart / self.length) * (exists & (timeline.series[moment] == series))

        a, b = correlation(before, following > 0), correlation(after, following < len(timeline))
        both = np.maximum(1 - (a * b) ** 2, LEAST_INNOVATION)
        weight_after = b * (1 - a * a) / both
        left = (1 - a * a) * (1 - b * b) / both
        return before, after, a * (1 - b * weight_after), weight_after, self.variance * left

    def at(self, rows: Rows) -> Vector:
        before, after, a, b, _ = self._weights(rows)
        return a * self.mean[before] + b * self.mean[after]

    def uncertainty(self, rows: Rows) -> tuple[Vector, Matrix]:
        """Return its variance given the coefficients, and how it falls as they rise."""
        before, after, a, b, left = self._weights(rows)
        variance = (
            a * a * self.conditional_variance[before] + b * b * self.conditional_variance[after]
        )
        variance += 2 * a * b * np.r_[self.with_next, 0][before]
        return left + variance, a * self.regression[before].T + b * self.regression[after].T


def estimate_path(whitened: Solution, solution: Solution) -> ProcessPath:
    """``solution`` is the fit that is reported: the whitened one, unless that proved biased."""
    levels, family = whitened.levels, solution.task.family
    assert isinstance(levels, Whitening)
    process, noise = levels.process, whitened.model.scale(whitened.minimum) / levels.factor
    variance, weight = noise * process.ratio, levels.weight
    autocorrelation = process.autocorrelation(weight, whitened.model.nobs)
    if family.discrete:  # whose noise cannot be less than the family's own
        noise = max(noise, 1.0)
        process = replace(process, ratio=variance / noise)
    # Newton's method for the posterior mode, since a working residual overshoots under a link.
    mean, source = np.zeros(len(weight)), whitened.task.source
    for _ in range(MAX_PATH_STEPS):
        weight, score = source.reduce(partial(_sums, family, solution.predictor, mean))
        step = process.solved(weight, (score + weight * mean)[:, None])[0][:, 0] - mean
        # Under these links eta has the response's units, and a full step is about right.
        if family.link.in_units_of_response:
            mean += step
            break
        mean += step.clip(-LONGEST_STEP, LONGEST_STEP)
        if np.abs(step).max() < SHORT_STEP:
            break
    if not np.abs(step).max() < SHORT_STEP and not family.link.in_units_of_response:
        # There is no mode within the range of the mean, so take the linear estimate.
        mean, weight = levels.given(solution.coef), levels.weight
    conditional, with_next = process.posterior_variance(weight)
    return ProcessPath(
        timeline=process.timeline,
        length=process.length * process.timeline.spacing,
        variance=variance,
        noise=noise,
        autocorrelation=autocorrelation,
        mean=mean,
        conditional_variance=noise * conditional,
        with_next=noise * with_next,
        regression=levels.regression,
    )


def marginal_llf(path: ProcessPath, solution: Solution) -> float:
    """Integrate the process out of the likelihood, by Laplace's method; exactly, if Gaussian."""
    family, timeline = solution.task.family, path.timeline
    noise = 1.0 if family.discrete else path.noise
    source = solution.task.source.map(partial(with_moment_levels, timeline))
    weight, _ = source.reduce(partial(_sums, family, solution.predictor, path.mean))
    given = source.reduce(partial(_llf, family, solution.predictor, path.mean, noise))
    process = Process(timeline, path.length / timeline.spacing, path.variance)
    _, log_det = process.solved(weight / noise, path.mean[:, None])
    return float(given - (log_det + (process.innovations(path.mean[:, None]) ** 2).sum()) / 2)


def _llf(family: Family, predictor: Any, path: Vector, noise: float, chunk: Chunk) -> float:
    rows = chunk.rows
    return family.loglike(rows, family.mean(predictor(rows) + path[rows.level[0]]), noise)


def _sums(family: Family, predictor: Any, path: Vector, chunk: Chunk) -> Matrix:
    rows = chunk.rows
    with np.errstate(all="ignore"):
        root, residual, _ = family.working(rows, predictor(rows) + path[rows.level[0]])
    root = in_full(root, rows.n)
    return sums_by_level(rows, 0, len(path), (root * root, root * residual))
