"""The covariances behind pointwise intervals and simultaneous bands."""

from dataclasses import replace
from typing import Any

import numpy as np

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.inference.marginal_error import SPACING, marginal_inflation
from varcoef._engine.inference.significance import UNITS_PER_DIRECTION, typical_df
from varcoef._engine.inference.uncertainty import NO_INFORMATION_SHARE, Uncertainty
from varcoef._engine.smoothing.efficient_score import EfficientScore, efficient_score_at
from varcoef._engine.smoothing.mixture import mixture
from varcoef._engine.smoothing.prior import Prior, single_prior
from varcoef._engine.smoothing.working_model import residual_df
from varcoef._engine.solve.linear_algebra import positive_part
from varcoef.glm.fitting.fit import Fit
from varcoef.glm.fitting.penalizing import averaged_prior
from varcoef.glm.fitting.tasks import is_choosing
from varcoef.glm.record.covariance import Covariance
from varcoef.glm.terms.random_factor import RandomFactor

# Powers of a prior's edf in its weight, set by simulation on the development shapes. A band
# fails at a curve's one sharpest point, so it needs more.
POINTWISE_POWER, BAND_POWER = 1.15, 4.0
N_SMOOTHEST = 3  # functions of a curve, which set its degrees of freedom


def make_covariance(fit: Fit, uncertainty: Uncertainty) -> Covariance:
    solution, automatic = fit.solution, fit.options.penalty == "auto"
    dispersion, chosen = uncertainty.dispersion(fit.varying), _open_priors(fit, automatic)
    matrix, _ = uncertainty.unconditional(dispersion, chosen, POINTWISE_POWER if automatic else 0)
    band, shift = uncertainty.unconditional(dispersion, _open_priors(fit, True), BAND_POWER, True)
    n_coef = len(matrix)
    errors = np.zeros((n_coef + len(solution.strengths.level_rho), 0))
    if (found := marginal_inflation(solution)) is not None:
        wider, errors = found
        matrix, band = wider @ matrix @ wider.T, wider @ band @ wider.T
    dropped, design = _dropped_variance(fit), fit.layout.design
    plain_glm = not (is_choosing(fit.layout, fit.penalties) or fit.penalties.given)
    df, coef_df = float(uncertainty.df), _coef_df(fit, uncertainty)
    if plain_glm and fit.variance.as_statsmodels:
        # statsmodels refers to the normal, and fixest to t unless the scale is known.
        df = df if design.absorbs and not solution.task.family.known_scale else np.inf
        coef_df = np.where(np.isnan(coef_df), np.nan, df)
    rough = uncertainty.meat is not None and (coef_df < UNITS_PER_DIRECTION * n_coef).any()
    return Covariance(
        matrix=matrix + dropped,
        band_matrix=band + dropped,
        model_matrix=solution.minimum.inverse if rough else None,
        band_shift=shift,
        df=df,
        coef_df=coef_df,
        widens=True,
        level_regression=solution.levels.regression[: design.n_level_effects],
        corrected_edf=_corrected_edf(solution, dispersion, chosen),
        with_variances=errors[:n_coef],
        variance_errors=[_changes(f, solution, errors[n_coef:].T) for f in fit.layout.random],
    )


def _changes(factor: RandomFactor, solution: Solution, steps: Matrix) -> Array:
    """Return the slope of a factor's covariance along each step of the prior's point."""

    def at(step: Vector) -> Matrix:
        strengths = replace(solution.strengths, level_rho=solution.strengths.level_rho + step)
        return factor.covariance(replace(solution, strengths=strengths))

    slopes = [(at(SPACING * step) - at(-SPACING * step)) / (2 * SPACING) for step in steps]
    return np.reshape(slopes, (len(steps), *factor.transform.shape))


def _open_priors(fit: Fit, any_shape: bool) -> list[Prior]:
    """Return, for each curve whose smoothing the data chose, the priors that were open."""
    penalties, priors = fit.penalties, []
    for curve in fit.layout.curves:
        in_components = penalties.components[:, curve.varying].any(axis=0)
        penalized = curve.varying.start + np.flatnonzero(in_components)
        widened = penalized.size and any_shape and not curve.smooth.surface
        if curve.name in penalties.averaged:
            priors.append(penalties.averaged[curve.name])
        elif widened:
            priors.append(averaged_prior(curve, penalties.max_variance, fit.training.totals.nobs))
        elif penalized.size:
            diagonal = fit.solution.minimum.penalty.diagonal()[penalized]
            priors.append(single_prior(penalized, diagonal, penalties.max_variance[penalized[0]]))
    return priors


def _coef_df(fit: Fit, uncertainty: Uncertainty) -> Vector:
    """Give each constant its own degrees of freedom, and each curve one figure for its whole."""
    layout, result = fit.layout, np.full(fit.layout.design.n_coef, float(uncertainty.df))
    if uncertainty.unequal_df is None:
        return result
    smoothest = [
        curve.varying.start + np.argsort(curve.smooth.shrinking, kind="stable")[:N_SMOOTHEST]
        for curve in layout.curves
    ]
    positions = np.concatenate([list(layout.constants.values()), *smoothest]).astype(int)
    functionals = layout.reported(positions) * ~uncertainty.pinned
    free = functionals.any(axis=1)
    result[positions[free]] = uncertainty.df_along(
        uncertainty.minimum.factored.solve(functionals[free].T)
    )
    for curve, index in zip(layout.curves, smoothest, strict=True):
        result[curve.varying] = typical_df(result[np.r_[curve.constant, index]])
    return result


def _dropped_variance(fit: Fit) -> Any:
    """Return how far from zero each part that selection dropped may be, given those it kept."""
    if not len(fit.dropped):
        return 0.0
    solution, dropped, minimum = fit.solution, set(fit.dropped), fit.solution.minimum
    pinned = fit.penalties.pinned.copy()
    pinned[fit.dropped] = False
    model = replace(solution.model, penalties=replace(fit.penalties, pinned=pinned))
    whole = model.reduced(solution.strengths.level_rho).quadratic[0]
    scale = solution.pearson / residual_df(solution.task.totals.nobs, solution.total_edf)
    score, result = whole.score_at(minimum.coef), np.zeros(whole.information.shape)
    curves = {c.varying.start: c for c in fit.layout.curves if c.varying.start in dropped}
    for start in (*curves, *(dropped & set(fit.layout.constants.values()))):
        where = curves[start].varying if start in curves else slice(start, start + 1)
        cross = whole.information[where] * ~fit.penalties.pinned
        own = whole.information[where, where]
        information = own - cross @ minimum.inverse @ cross.T
        if information.trace() <= NO_INFORMATION_SHARE * own.trace():
            continue
        if start in curves:
            data = EfficientScore(information, score[where], cross, own.diagonal().mean())
            prior = averaged_prior(curves[start], fit.penalties.max_variance, model.nobs)
            posterior = mixture(data, scale, prior, POINTWISE_POWER)
            result[where, where] = scale * posterior.within() + posterior.spread(0 * score[where])
        else:
            result[where, where] = scale / information + (score[where] / information) ** 2
    return result


def _corrected_edf(solution: Solution, dispersion: Vector, priors: list[Prior]) -> float:
    """As Wood, Pya and Saefken (2016), who bound it by the edf of a bias-corrected smoother."""
    minimum, information = solution.minimum, solution.minimum.quadratic.compact_information
    extra = 0.0
    for prior in priors:
        index, scale = prior.where, dispersion[prior.where][0]
        data = efficient_score_at(minimum, index)
        posterior = mixture(data, scale, prior)
        wider = positive_part(posterior.within() - minimum.inverse[index][:, index])
        wider += posterior.spread(minimum.coef[index]) / scale
        extra += np.vdot(wider, data.regression.T @ (information @ data.regression))
    influence = information @ minimum.inverse
    bound = 2 * influence.trace() - np.vdot(influence, influence.T)
    return float(min(influence.trace() + extra, bound) + solution.level_edf)
