"""Estimate the covariance of the random effects, whatever criterion chooses the curves."""

import numpy as np

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.smoothing.level_slopes import level_slopes
from varcoef._engine.smoothing.strengths import Strengths
from varcoef._engine.smoothing.working_model import WorkingModel
from varcoef._engine.solve.minimum import solve
from varcoef._engine.solve.newton import minimize
from varcoef._engine.solve.taylor import Taylor

# Of a log d. One that is still falling below the first goes to its bound, and one that would rise
# from there starts again at the second, since the criterion is too flat to be climbed.
NEGLIGIBLE, RESTART = -6.0, -3.0
MOST_RISE = 2.0  # on a model that stands for a marginal likelihood only near its own point
TOLERANCE_PER_LEVEL = 3e-5  # a last step of about 1% in a variance, which leaves far less
RESTING_SHARE = 1e-2  # of the tolerance: a step that promises less is not worth another solve


class _Path:
    """The criterion, with values from its slopes: large crossed factors have no determinant."""

    def __init__(self, model: WorkingModel, penalty: Matrix) -> None:
        self.model, self.penalty = model, penalty
        self.point: Vector = np.zeros(0)
        self.lowest: Taylor | None = None

    def __call__(self, point: Vector) -> Taylor:
        if self.lowest is not None and np.array_equal(point, self.point):
            return self.lowest
        minimum = solve(self.model.reduced(point).quadratic[0], self.penalty)
        slopes, value = level_slopes(self.model, point, minimum), 0.0
        if self.lowest is not None:
            mean_slope = (self.lowest.gradient + slopes.gradient) / 2
            value = self.lowest.value + mean_slope @ (point - self.point)
        found = Taylor(value, slopes.gradient, slopes.hessian)
        if self.lowest is None or value < self.lowest.value:
            self.point, self.lowest = point, found
        return found


def choose_levels(model: WorkingModel, strengths: Strengths, tol: float) -> tuple[Vector, bool]:
    """Return the point, and whether it is a minimum."""
    point, (lower, upper) = strengths.level_rho, strengths.level_bounds
    is_variance = np.arange(len(point)) < model.penalties.level_prior.n_variances
    if model.level_correction is None:  # else small errors would add up over the iterations
        tol = max(tol, TOLERANCE_PER_LEVEL * model.penalties.level_prior.n_levels.min())
    path = _Path(model, model.penalty(strengths))
    _, gradient, hessian = path(point)
    free = np.where(gradient > 0, point > lower, point < upper)
    if (rising := is_variance & (point <= lower) & free).any():
        point, path = np.where(rising, RESTART, point), _Path(model, path.penalty)
    elif gradient[free] @ np.linalg.pinv(hessian[free][:, free]) @ gradient[free] < (
        RESTING_SHARE * tol
    ):
        return point, True
    if model.level_correction is not None:
        upper = np.where(is_variance, np.minimum(upper, point + MOST_RISE), upper)
    point, _, found = minimize(path, point, (lower, upper), tol)
    assert path.lowest is not None
    falling = path.lowest.gradient > 0.5 * path.lowest.hessian.diagonal()
    return np.where(is_variance & (point < NEGLIGIBLE) & falling, lower, point), found
