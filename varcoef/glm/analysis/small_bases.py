"""Find bases that are too small, by fitting larger ones to a sample of the rows."""

from collections.abc import Iterator
from dataclasses import replace

from scipy.special import ndtri

from varcoef._engine.inference.missed_signal import missed_signal
from varcoef.glm.fitting.fit import Fit
from varcoef.glm.fitting.options import DEFAULT_FOLDS, make_options
from varcoef.glm.fitting.prepare import prepare
from varcoef.glm.fitting.procedure import fit_model
from varcoef.glm.formula.curve_term import CurveTerm
from varcoef.glm.limits import MAX_BASIS_SIZE
from varcoef.glm.record.finding import Finding

MOST_COEFFICIENTS = 1000  # larger models are not refitted
# A refit takes several fits' time, so the residuals or the degrees of freedom must call for it.
FALSE_ALARMS, ROOMY_SHARE = 0.02, 0.55


def small_bases(fit: Fit) -> Iterator[Finding]:
    if not (blocks := _in_doubt(fit)):
        return
    if fit.layout.design.n_coef > MOST_COEFFICIENTS:
        yield _skipped(f"the model has over {MOST_COEFFICIENTS:,} coefficients.")
        return
    try:
        richer = _with_finer_bases(fit, blocks)
    except ValueError as error:
        yield _skipped(f"larger ones could not be fitted. {error}")
        return
    sizes = {curve.name: curve.n_varying for curve in fit.layout.curves}
    for curve in richer.layout.curves:
        had, needed = sizes[curve.name], richer.solution.minimum.edf[curve.varying].sum()
        if curve.n_varying > had and needed > had + 0.5:
            k = len(curve.smooth.basis.knots[0]) + 2
            yield Finding(
                "basis",
                curve.name,
                f"The basis of {curve.name} is too small: it has {had + 1} functions, and given "
                f"more the curve uses {needed + 1:.0f} degrees of freedom. Set k={k}.",
            )


def _in_doubt(fit: Fit) -> set[int]:
    """Return the blocks in which a curve uses much of the basis, or leaves signal behind."""
    curves, edf = fit.layout.curves, fit.solution.minimum.edf
    if not curves or fit.training.family.has_risk_sets:
        return {curve.block for curve in curves}
    scores = missed_signal(fit.solution, [(curve.block, curve.channel) for curve in curves])
    clean = scores < -ndtri(FALSE_ALARMS / len(curves))
    roomy = [edf[curve.varying].sum() <= ROOMY_SHARE * curve.n_varying for curve in curves]
    return {curve.block for curve, sound in zip(curves, clean & roomy, strict=True) if not sound}


def _skipped(reason: str) -> Finding:
    return Finding("skipped", "", f"Whether the bases are large enough was not checked: {reason}")


def _with_finer_bases(fit: Fit, blocks: set[int]) -> Fit:
    training = fit.training
    knots = {training.modifiers[b].margins: fit.layout.design.blocks[b].basis.knots for b in blocks}

    def finer(term: CurveTerm) -> CurveTerm:
        if term.margins not in knots:
            return term
        factor, most = (3, MAX_BASIS_SIZE) if len(term.margins) == 1 else (1.5, 24)
        margins = (
            replace(margin, k=min(int(factor * (len(own) + 2)), most), knots=None)
            for margin, own in zip(term.margins, knots[term.margins], strict=True)
        )
        return replace(term, margins=tuple(margins))

    parts = training.formula.parts.items()
    finer_parts = {name: replace(own, curves=tuple(map(finer, own.curves))) for name, own in parts}
    formula = replace(finer_parts.pop(""), submodels=finer_parts)
    family = replace(fit.solution.task.family, estimates_parameter=False)
    rows = training.sample
    if training.clock is not None:  # larger bases could hide a process that was found
        rows = replace(rows, roles=rows.roles._replace(time=training.clock[0]))
    sample = prepare(formula, rows, family, may_have_time=True)
    # With the default options, whatever the fit's: noise that is correlated, or larger in some
    # rows, must not pass for signal.
    options = make_options(
        sample, cv=DEFAULT_FOLDS, cov_type=None, cov_kwds=None, seed=0, maxiter=100, tol=None
    )
    return fit_model(sample, options)
