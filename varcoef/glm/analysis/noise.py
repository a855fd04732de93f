"""Learn how the noise of a linear model spreads, for the intervals of new observations."""

import numpy as np

from varcoef._engine.fitting.spread import Spread, fit_spread
from varcoef._engine.rows.rows import or_one, precision
from varcoef._engine.rows.sample import evenly_spaced
from varcoef.glm.fitting.fit import Fit
from varcoef.glm.record.estimate import Estimate


def make_spread(fit: Fit, estimate: Estimate) -> Spread:
    training = fit.training
    if not training.family.linear or fit.options.as_stated:
        return Spread()
    rows = evenly_spaced(training.source, training.totals).rows
    fitted = fit.solution.predictor(rows)
    if estimate.process is not None:
        fitted += estimate.process.at(rows)
    weight = precision(rows) * np.ones(rows.n)
    residual = (rows.y - fitted) * np.sqrt(weight)
    return fit_spread(fit.layout.design, rows, fitted, residual, or_one(rows.weight) / weight)
