"""Turn a fit into an estimate, with notes on what was decided for the user."""

import numpy as np

from varcoef._engine.arrays import Vector
from varcoef._engine.fitting.absorbing import unconnected
from varcoef._engine.rows.moments import Moments
from varcoef._engine.smoothing.lasso_path import LassoPath
from varcoef._engine.time.process_path import ProcessPath, estimate_path
from varcoef.exceptions import ConvergenceWarning, SeparationWarning, VarcoefWarning
from varcoef.glm.analysis.level_findings import level_notes
from varcoef.glm.data.roles import array_column
from varcoef.glm.fitting.fit import Fit
from varcoef.glm.formula.quoting import grouping_name, plain_name
from varcoef.glm.record.estimate import Estimate

SEPARATING_SHARE = 0.25  # of the largest, from which a coefficient is named in the warning


def make_estimate(
    fit: Fit, structure: dict[str, str] | None = None, path: LassoPath | None = None
) -> Estimate:
    training, solution, layout = fit.training, fit.solution, fit.layout
    in_curves = layout.in_curves
    aliased = [at for at in solution.aliases if fit.penalties.pinned[at]]
    absorbed = [at for at in aliased if at not in in_curves and in_curves & {*solution.aliases[at]}]
    if layout.design.absorbs and layout.ones.sum() == 1:  # the fixed effects hold the intercept
        absorbed += {*np.flatnonzero(layout.ones).tolist()} - {*absorbed} - in_curves
    aliased += layout.held
    absorbed += [at for at in layout.held if at not in in_curves]
    coef = solution.task.with_center(solution.reported_coef)
    family = solution.task.family.with_constants(coef[list(layout.auxiliary.values())])
    priors = [factor.covariance(solution) for factor in layout.random]
    pairs = zip(layout.random, priors, strict=True)
    method = "fixed" if fit.penalties.given else "none"
    if fit.penalties.chosen or fit.penalties.averaged:
        method = fit.options.method
    process = fit.whitened and estimate_path(fit.whitened, solution)
    notes = [*_decisions(fit), *level_notes(fit), *(_of_process(fit, process) if process else [])]
    marginal = layout.design.has_random_effects
    if structure is not None:
        notes.append(
            "The group lasso chose the terms. P-values are left out, since selection makes them "
            "invalid; the intervals of the terms that were kept take the selection as given."
        )
    return Estimate(
        formula=training.formula.text,
        arrays=training.formula.arrays,
        response=training.response,
        layout=layout,
        family=family,
        coef=coef,
        edf=solution.minimum.edf,
        level_edf=solution.level_edf,
        n_level_parameters=len(solution.strengths.level_rho) if marginal else solution.level_edf,
        variances=dict(item for f, prior in pairs for item in f.variances(prior).items()),
        level_priors=priors,
        aliased=aliased,
        absorbed=absorbed,
        inestimable=_inestimable(fit, [at for at in aliased if at not in absorbed + layout.held]),
        weights_column=_weights_column(fit),
        roles=_roles(fit),
        typical=[_typical(found) for found in training.totals.columns],
        checksums=training.checksums,
        scale=solution.scale,
        deviance=solution.deviance,
        n_rows=training.totals.n_rows,
        nobs=training.totals.nobs,
        n_clusters=training.n_clusters,
        method=method,
        penalty=fit.options.penalty,
        cov_type=fit.variance.cov_type,
        convergence=solution.convergence,
        notes=[*notes, *_overlaps(fit, absorbed), *(text for _, text in troubles(fit))],
        process=process,
        structure=structure,
        path=path,
    )


def _inestimable(fit: Fit, aliased: list[int]) -> Vector | None:
    """Mix the ways in which constants and fixed effects can change while no fitted value does."""
    solution, layout, design = fit.solution, fit.layout, fit.layout.design
    constants, result = {*layout.constants.values()}, np.zeros(design.n_coef)
    gram, generator = solution.model.gram.total(), np.random.default_rng(0)
    information, effects = gram.information, np.zeros(0)
    if design.absorbs:
        aliased = [at for at in aliased if not layout.ones[0, at]]
    if design.absorbs and aliased:
        regression, explained = solution.levels.system.solve(gram.by_level.cross[0, :, :-1])
        information = information - explained
    for at in aliased:
        others = solution.aliases[at]
        # A baseline hazard holds such a column, where a prediction would hold zero.
        if constants.issuperset([at, *others]) and (others or not fit.training.formula.survival):
            weights = np.linalg.solve(information[others][:, others], information[others, at])
            typical = solution.task.typical[at] if gram.information[at, at] else 1
            result[[at, *others]] += generator.uniform(1, 2) / typical * np.r_[1, -weights]
    if design.absorbs:
        effects = unconnected(gram.by_level, generator) - (regression @ result if aliased else 0)
    return np.r_[result, effects] if result.any() or effects.any() else None


def _roles(fit: Fit) -> dict[str, str]:
    filled = fit.training.sample.roles.filled().items()
    names = {role: plain_name(grouping_name(code)) for role, code in filled}
    return {role: "" if name == array_column(role) else name for role, name in names.items()}


def _typical(found: Moments) -> Vector:
    """Zero is usual for an indicator, and within a standard deviation of the mean."""
    variance = found.squares / found.count
    indicator = (found.lowest == 0) & np.isclose(variance, found.mean * (1 - found.mean))
    return np.where(indicator | (found.mean**2 < variance), 0.0, found.mean)


def _weights_column(fit: Fit) -> str | None:
    code, family = fit.training.sample.roles.var_weights, fit.training.family
    # The weight of a response of 0 or 1 is no number of trials.
    return (
        None
        if code is None or family.variance_is_certain(fit.training.totals)
        else plain_name(code)
    )


def _decisions(fit: Fit) -> list[str]:
    training, curves = fit.training, fit.layout.curves
    notes = [f"{name}_formula: {own.text}" for name, own in training.formula.submodels.items()]
    if levels := training.family.settings:
        notes.append(f"Quantiles: {', '.join(map(str, levels))}.")
    if (labels := training.response.levels) is not None:
        first, second = labels[:2].tolist()
        if training.family.takes_order:
            order = " < ".join(map(str, labels))
            notes.append(f"A positive coefficient favours higher levels: {order}.")
        elif fit.layout.design.n_predictors > 1:
            notes.append(f"Coefficients marked with a class compare it with {first!r}.")
        else:
            notes.append(f"Success is {training.response.name} = {second!r}.")
    if outside := training.sample.outside:
        notes.append(f"Taken from your variables, not from the data: {', '.join(outside)}.")
    for code in dict.fromkeys(code for term in training.formula.fixed for code in term):
        if len(found := training.encoder.levels.get(code, np.zeros(0))) == 1:
            notes.append(
                f"{plain_name(code)} is {found.tolist()[0]!r} in every row, so it has no effect."
            )
    unweighted = "no weight" if training.sample.roles.subset is None else "no place in the subset"
    dropped = {"missing values": training.n_missing, unweighted: training.n_weightless}
    for reason, count in dropped.items():
        if count:
            notes.append(f"{count} {'row' if count == 1 else 'rows'} with {reason} dropped.")
    axes = (axis for located in training.modifiers for axis in located.axes)
    for name, kind in dict.fromkeys((axis.name, axis.kind) for axis in axes):
        if kind in ("rank", "log"):
            notes.append(f"Curves in {name} are smoothed on the {kind} axis.")
    encoder = training.encoder
    if any(encoder.has_factor(c.column) and not encoder.is_contrast(c.column) for c in curves):
        notes.append("A factor has a whole curve per level, mean included; these are no contrasts.")
    for curve in (curve for curve in curves if curve.constant in fit.layout.held):
        notes.append(f"This model has no intercept, so the mean of {curve.name} is held at zero.")
    owners: dict[int, list[str]] = {}
    for curve in curves:
        owners.setdefault(curve.constant, []).append(curve.name)
    if overlapping := [names for names in owners.values() if len(names) > 1]:
        notes.append(
            f"Curves of one multiplier, such as {' and '.join(overlapping[0])}, overlap in their "
            "mean: each is the whole coefficient, with the others averaged over the data."
        )
    return notes


def _of_process(fit: Fit, process: ProcessPath) -> list[str]:
    assert fit.training.clock is not None
    name, found = fit.training.clock[1].name, fit.training.sample.roles.time is None
    notes = [
        f"Errors are correlated along {name}, by {process.autocorrelation:.2f} between neighbours. "
        "Smoothing, tests and bands allow for that, and predict() adds the estimated process."
        + (" If the rows are independent, give time=None." if found else "")
    ]
    if fit.whitened is not fit.solution:
        notes.append(
            "Errors also correlate with the predictors at other times, which would bias an "
            "estimate on whitened rows. The coefficients are those of the rows as they are, and "
            "the log-likelihood that of the whitened fit."
        )
    return notes


def _overlaps(fit: Fit, absorbed: list[int]) -> list[str]:
    layout, in_curves, notes = fit.layout, fit.layout.in_curves, []
    names = {at: name for name, at in layout.constants.items()}
    held = {*layout.held, *np.flatnonzero(layout.ones[0] * layout.design.absorbs)}
    in_a_curve = (at for at in absorbed if at not in held)
    if merged := [*fit.training.merged, *(names[at] for at in in_a_curve)]:
        notes.append(f"These terms overlap a curve, which includes them: {', '.join(merged)}.")
    for at, others in fit.solution.aliases.items():
        if at in absorbed or not (others or at in names):
            continue
        term = layout.terms[at]
        part = names.get(at, term)
        if at in in_curves:
            part = f"the {'mean' if at in names else 'trend'} of {term}"
        partners = " and ".join(dict.fromkeys(layout.terms[other] for other in others))
        cause = f"overlaps {partners}" if partners else "has a column that does not vary"
        if fit.training.formula.survival and not partners:
            cause = "never varies among the rows at risk in a stratum"
        if layout.design.absorbs and fit.solution.model.gram.information[at, at] > 0:
            cause = f"overlaps {partners + ' and ' * bool(partners)}the fixed effects"
        pinned = fit.penalties.pinned[at]
        remedy = "constrained to zero" if pinned else "left to the penalty, which draws it to zero"
        notes.append(f"{term} {cause}, so {part} is {remedy}.")
    return list(dict.fromkeys(notes))


def troubles(fit: Fit) -> list[tuple[type[VarcoefWarning], str]]:
    """Return what is both warned of and noted."""
    solution, layout = fit.solution, fit.layout
    found: list[tuple[type[VarcoefWarning], str]] = []
    for axis in (axis for located in fit.training.modifiers for axis in located.axes):
        if axis.lower == axis.upper:
            text = f"{axis.name} has a single value, so no coefficient can vary with it. "
            found.append((VarcoefWarning, text + "Use an ordinary term."))
    separating = [layout.terms[at] for at in np.flatnonzero(solution.separated > SEPARATING_SHARE)]
    prefixes = tuple(f"{name}:" for name in layout.encoder.submodels)
    if separating and all(term.startswith(prefixes) for term in separating):
        text = (
            f"The data set no bound on {' and '.join(dict.fromkeys(separating))}, since some or "
            "all rows have no need of that part of the model. A weak prior keeps the fit finite."
        )
        found.append((SeparationWarning, text))
    elif separating:
        text = (
            f"Separation: some outcomes are predicted perfectly by "
            f"{' and '.join(dict.fromkeys(separating))}. A weak prior keeps the fit finite; trust "
            "the sign of that effect, not its size."
        )
        found.append((SeparationWarning, text))
    if not (ending := solution.convergence).converged:
        text = f"The fit had not converged after {ending.n_iter} iterations. {ending.message}"
        found.append((ConvergenceWarning, text))
    return found
