"""What a fit decided for the user, and what went wrong in it, in words."""

import numpy as np

from varcoef._engine.time.process_path import ProcessPath
from varcoef._engine.time.shared_shocks import SharedShocks
from varcoef.exceptions import ConvergenceWarning, SeparationWarning, VarcoefWarning
from varcoef.glm.analysis.level_findings import level_notes
from varcoef.glm.fitting.fit import Fit
from varcoef.glm.formula.quoting import plain_name

SEPARATING_SHARE = 0.25  # of the largest, from which a coefficient is named in the warning


def make_notes(
    fit: Fit, process: ProcessPath | None, absorbed: list[int], selected: bool
) -> list[str]:
    notes = [*_decisions(fit), *level_notes(fit), *(_of_process(fit, process) if process else [])]
    if selected:
        notes.append(
            "The group lasso chose the terms. P-values are left out, since selection makes them "
            "invalid; the intervals of the terms that were kept take the selection as given."
        )
    return [*notes, *_overlaps(fit, absorbed), *(text for _, text in troubles(fit))]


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
    if isinstance(fit.variance, SharedShocks):
        notes.append(
            f"The series' residuals move together along {name}. Smoothing, tests and bands allow "
            "for shared shocks; if the pattern is a lasting one, such as a season, put it in the "
            "formula."
        )
    if fit.whitened is not fit.solution:
        # Shared shocks alone can fail the test of whitening.
        how = "may also" if isinstance(fit.variance, SharedShocks) else "also"
        notes.append(
            f"Errors {how} correlate with the predictors at other times, which would bias an "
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
    may_be_absorbed = layout.design.absorbs and fit.options.lam is None
    for curve in (c for c in layout.curves if may_be_absorbed and c.n_varying):
        if fit.penalties.pinned[curve.varying].all() and curve.varying.start not in fit.dropped:
            notes.append(f"{curve.name} overlaps the fixed effects, so it is held flat.")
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
