"""The covariances behind pointwise intervals and simultaneous bands."""

from dataclasses import replace

import numpy as np

from varcoef._engine.arrays import Matrix
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.inference.uncertainty import Uncertainty
from varcoef._engine.smoothing.prior import Prior, single_prior
from varcoef.glm.fitting.fit import Fit
from varcoef.glm.fitting.penalizing import averaged_prior
from varcoef.glm.fitting.tasks import is_choosing
from varcoef.glm.record.covariance import Covariance

# Powers of a prior's edf in its weight, set by simulation on the development shapes. A band
# fails at a curve's one sharpest point, and a sandwich is widened by its own noise already.
POINTWISE_POWER, SANDWICH_POWER, BAND_POWER = 1.0, 0.5, 3.0


def make_covariance(fit: Fit, uncertainty: Uncertainty) -> Covariance:
    solution, automatic = fit.solution, fit.options.penalty == "auto"
    penalized = [curve.varying for curve in fit.layout.curves if curve.n_varying]
    chosen = _open_priors(fit, automatic)
    power = POINTWISE_POWER if uncertainty.meat is None else SANDWICH_POWER
    trusted = replace(uncertainty, meat=None).covariance(penalized, chosen, 0)
    plain_glm = not (is_choosing(fit.layout, fit.penalties) or fit.penalties.given)
    normal = plain_glm and fit.options.score_variance.in_statsmodels
    return Covariance(
        matrix=uncertainty.covariance(penalized, chosen, power if automatic else 0),
        band_matrix=uncertainty.covariance(penalized, _open_priors(fit, True), BAND_POWER),
        df=np.inf if normal else float(uncertainty.df),
        level_variance=solution.scale * solution.levels.variance,
        level_regression=solution.levels.regression,
        corrected_edf=_corrected_edf(solution, trusted),
    )


def _open_priors(fit: Fit, any_shape: bool) -> list[Prior]:
    """Return, for each curve whose smoothing the data chose, the priors that were open."""
    penalties, priors = fit.penalties, []
    for curve in fit.layout.curves:
        in_components = penalties.components[:, curve.varying].any(axis=0)
        penalized = curve.varying.start + np.flatnonzero(in_components)
        widened = penalized.size and any_shape and not curve.smooth.surface
        if curve.name in penalties.averaged or widened:
            priors.append(averaged_prior(curve, penalties.max_variance))
        elif penalized.size:
            diagonal = fit.solution.minimum.penalty.diagonal()[penalized]
            priors.append(single_prior(penalized, diagonal, penalties.max_variance[penalized[0]]))
    return priors


def _corrected_edf(solution: Solution, covariance: Matrix) -> float:
    """As Wood, Pya and Saefken (2016), who bound it by the edf of a bias-corrected smoother."""
    information = solution.minimum.quadratic.information
    influence = solution.minimum.inverse @ information
    bound = 2 * influence.trace() - np.vdot(influence, influence.T)
    corrected = min(np.vdot(covariance, information) / solution.scale, bound)
    return float(corrected + solution.level_edf.sum())
