"""Follow the criterion along each smoothing parameter."""

import numpy as np

from varcoef._engine.fitting.solution import Solution
from varcoef._engine.smoothing.efficient_score import efficient_score_at
from varcoef._engine.smoothing.mixture import mixture
from varcoef._engine.smoothing.prior import Prior, single_prior
from varcoef.glm.fitting.fit import Fit
from varcoef.glm.record.trace import Trace

N_POINTS = 80


def make_traces(fit: Fit) -> dict[str, Trace]:
    empty = np.zeros(0)
    traces = {name: Trace(lam, np.nan, empty, empty) for name, lam in fit.penalties.given.items()}
    if fit.penalties.chosen:
        traces |= _of_components(fit.solution)
    traces |= {name: _of_average(fit.solution, p) for name, p in fit.penalties.averaged.items()}
    as_written = [name for curve in fit.layout.curves for name in curve.penalty_names]
    return {name: traces[name] for name in (*as_written, *traces) if name in traces}


def _of_components(solution: Solution) -> dict[str, Trace]:
    strengths, penalties = solution.strengths, solution.task.penalties
    traces: dict[str, Trace] = {}
    criterion = solution.model.criterion(strengths, solution.levels.quadratic, penalties.method)
    lower, upper = strengths.bounds
    grids = np.linspace(lower, upper, N_POINTS, axis=1)
    value = criterion(strengths.rho).value
    if criterion.method == "cv" and not criterion.known_scale:
        value = float(np.exp(value / criterion.nobs))  # undo the profiling of the scale
    for i, names in enumerate(penalties.chosen):
        # Updates from the middle of the range stay accurate to both of its ends.
        middle = np.where(np.arange(len(grids)) == i, grids[i].mean(), strengths.rho)
        (values,) = criterion.scan(middle, {i: grids[i]})
        trace = Trace(float(np.exp(strengths.rho[i])), value, np.exp(grids[i]), values)
        traces |= dict.fromkeys(names, trace)
    return traces


def _of_average(solution: Solution, prior: Prior) -> Trace:
    """An average has no one strength, so report that of the nearest single penalty."""
    single = single_prior(prior.where, prior.roughness, prior.max_variance)
    posterior = mixture(efficient_score_at(solution.minimum, prior.where), solution.scale, single)
    grid, weight = (1 / prior.roughness).sum() / posterior.strength, posterior.weight[0]
    return Trace(float(np.exp(weight @ np.log(grid))), np.nan, grid, -2 * np.log(weight))
