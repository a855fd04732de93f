"""Grow the default bases that prove too small."""

from dataclasses import replace

import numpy as np

from varcoef.exceptions import ModelTooLargeError, warn
from varcoef.glm.fitting.fit import Fit, fit_once
from varcoef.glm.fitting.training import Training
from varcoef.glm.terms.curve import Curve

MISSED_SIGNAL = 0.03  # the estimate is low by ten times or more once it matters
REVEALED_EDF = 5.0  # more than the smoothing of the same curves would differ by chance
PRESSING = {1: 0.7, 2: 0.6}  # share of a basis in use at which it grows


def with_larger_bases(fit: Fit) -> Training:
    """Enlarge each default basis of which some curve uses most, or needs finer knots."""
    training = fit.training
    for block in sorted({curve.block for curve in fit.layout.curves if _pressing(fit, curve)}):
        training = grown(training, block) or training
    return training


def with_hidden_signal(fit: Fit) -> Fit | None:
    """Return a fit with larger bases, if a signal too fine for these has passed for dependence."""
    if fit.pilot is None:
        return None
    training = with_larger_bases(replace(fit, solution=fit.pilot))
    if training is fit.training:
        return None
    finer = fit_once(training, training.layout(True), fit.options)
    gain = finer.solution.minimum.edf.sum() - fit.solution.minimum.edf.sum()
    return finer if gain > REVEALED_EDF else None


def grown(training: Training, block: int) -> Training | None:
    """Return the rows with the next default size of one basis, if there is one that they bear."""
    size = training.encoder.design.blocks[block].basis.size
    larger = training.modifiers[block].smooth(training.growth[block] + 1).basis.size
    if not size < larger <= training.totals.nobs / 2:
        return None
    try:
        return training.grown(block)
    except ModelTooLargeError as error:
        names = " and ".join(axis.name for axis in training.modifiers[block].axes)
        text = f"The curves in {names} may need a larger basis, but then: {error}"
        warn(text)
        return None


def _pressing(fit: Fit, curve: Curve) -> bool:
    share = fit.solution.minimum.edf[curve.varying].sum() / max(curve.n_varying, 1)
    return share > PRESSING[len(curve.smooth.axes)] or _between_knots(fit, curve) > MISSED_SIGNAL


def _between_knots(fit: Fit, curve: Curve) -> float:
    """Estimate the chi-square that lies between the knots, from the fourth derivative."""
    basis, solution = curve.smooth.basis, fit.solution
    if curve.smooth.surface or basis.n_cells < 2:
        return 0.0
    # If that is D, a spline errs by h^4 D / 1100 and its t^3 term jumps by h^4 D / 6.
    error = np.diff(basis.pieces[:, 3, 1:] @ solution.coef[curve.varying]) * 6 / 1100
    information = solution.minimum.quadratic.information.diagonal()[curve.varying].mean()
    scale = solution.model.scales(solution.minimum)[curve.varying.start]
    return float(np.mean(error**2) * information / scale)
