"""Find where the rows vary in ways that the fit did not allow for, or could not measure."""

from collections.abc import Iterator

import numpy as np

from varcoef._engine.covariances.serial import Serial
from varcoef._engine.inference.goodness import Goodness
from varcoef._engine.inference.neighbours import neighbours_in_table
from varcoef._engine.inference.uncertainty import Uncertainty
from varcoef._engine.time.cross_section import CrossSection
from varcoef._engine.time.shared_shocks import SharedShocks
from varcoef.glm.fitting.fit import Fit
from varcoef.glm.record.covariance import Covariance
from varcoef.glm.record.finding import Finding

# Pearson's sum must exceed its degrees of freedom by this share, and so many standard deviations.
NOTABLE_EXCESS, SIGNIFICANT_EXCESS = 0.15, 3.5
NOTABLE_CORRELATION = 0.1
CLEAR_SHOCKS = 0.001  # a p-value
MOST_NAMES = 4


def of_variance(
    fit: Fit, goodness: Goodness, uncertainty: Uncertainty, covariance: Covariance
) -> Iterator[Finding]:
    name = fit.training.response.name
    yield from (Finding("covariance", name, note) for note in uncertainty.notes)
    yield from _few_clusters(fit, covariance)
    yield from _undeclared_dependence(fit)
    yield from _shocks_left_out(fit)
    if _lacks_trials(fit):
        errors = "errors come from the data's own spread, and every row counts the same"
        if not fit.variance.n_calibrations:
            errors = "each is taken for one trial, which can make errors many times too large"
        yield Finding(
            "trials",
            name,
            f"{name} holds proportions without their trials, so {errors}. If they are counts, give "
            "the trials as var_weights=; if not, use family='quasibinomial'.",
        )
    elif not fit.variance.n_calibrations and (excess := _overdispersion(fit, goodness)):
        remedy = "Fit with cov_type='robust'"
        if fit.training.sample.roles.var_weights is not None:
            remedy += "; if the weights come from a survey, give them as sampling_weights="
        yield Finding("overdispersion", name, f"{excess}, so errors are too small. {remedy}.")


def of_prediction_intervals(fit: Fit, goodness: Goodness) -> Iterator[Finding]:
    family = fit.solution.task.family
    weighted = fit.training.sample.roles.var_weights or fit.training.survey
    if fit.variance.n_calibrations and not weighted and (excess := _overdispersion(fit, goodness)):
        yield Finding(
            "overdispersion",
            fit.training.response.name,
            f"{excess}. Errors and tests allow for that, but AIC and intervals for a new "
            f"observation do not. For those use family={family.if_overdispersed!r}.",
        )


def _undeclared_dependence(fit: Fit) -> Iterator[Finding]:
    if fit.training.ways or isinstance(fit.variance, Serial) or fit.training.formula.survival:
        return
    in_time = fit.whitened is not None
    solution = fit.whitened if in_time else fit.solution
    correlation, score, sorted_by_response = neighbours_in_table(solution, in_time)
    if correlation > NOTABLE_CORRELATION and score > SIGNIFICANT_EXCESS and not sorted_by_response:
        remedy = "time=" if solution.task.family.can_be_whitened else "stretches of time as groups="
        yield Finding(
            "dependence",
            fit.training.response.name,
            f"Neighbouring rows of the table have correlated residuals ({correlation:.2f}), so "
            "errors may be too small. If subjects or sites repeat, give their column as groups="
            + ("." if in_time else f"; if the rows follow one another, give {remedy}."),
        )


def _shocks_left_out(fit: Fit) -> Iterator[Finding]:
    """A few times cannot tell shared shocks from a mean that the formula misses."""
    if fit.whitened is None or not fit.training.ways or isinstance(fit.variance, SharedShocks):
        return
    if CrossSection(fit.whitened).p_independent() < CLEAR_SHOCKS:
        yield Finding(
            "dependence",
            fit.training.response.name,
            "The series leave the fitted mean together, and the errors take them as independent. "
            "If each time has a mean of its own, which a curve cannot follow, add C(time). If the "
            "series share chance shocks, give groups=[series, time] in place of time=.",
        )


def _lacks_trials(fit: Fit) -> bool:
    family, found = fit.solution.task.family, fit.training.totals
    given = "trials" in found.present or fit.training.sample.roles.var_weights is not None
    return family.takes_trials and family.known_scale and not found.binary and not given


def _overdispersion(fit: Fit, goodness: Goodness) -> str | None:
    family, found = fit.solution.task.family, fit.training.totals
    fixed = family.known_scale and not family.estimates_parameter
    # Rows of 0 or 1, such as intervals of survival, have no dispersion of their own to estimate.
    if not (fixed and family.if_overdispersed) or (found.binary and found.unweighted):
        return None
    # Fitting shrinks the Pearson residuals of counts, but not those of 0 or 1.
    df = found.nobs - (0 if found.binary else fit.solution.total_edf)
    chance = SIGNIFICANT_EXCESS * np.sqrt(max(goodness.pearson_variance, 0))
    if df < 1 or goodness.pearson - df <= max(NOTABLE_EXCESS * df, chance):
        return None
    return (
        f"Overdispersion: {fit.training.response.name} varies {goodness.pearson / df:.1f} times as "
        f"much as a {family.name} response should"
    )


def _few_clusters(fit: Fit, covariance: Covariance) -> Iterator[Finding]:
    positions = np.flatnonzero(np.isnan(covariance.coef_df))
    if terms := list(dict.fromkeys(fit.layout.terms[at] for at in positions)):
        listed = ", ".join(terms[:MOST_NAMES]) + (" and others" if len(terms) > MOST_NAMES else "")
        yield Finding(
            "few_clusters",
            terms[0],
            f"In effect three clusters or fewer bear on some or all of {listed}. That is too few "
            "to tell an effect from those clusters' own, so there is no error or p-value.",
        )
