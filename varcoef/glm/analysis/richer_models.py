"""Find what a model lacks by fitting a richer one to a sample of the rows."""

from collections.abc import Iterator
from dataclasses import replace

from varcoef.glm.analysis.hypotheses import constancy
from varcoef.glm.fitting.fit import Fit
from varcoef.glm.fitting.growth import fit_model
from varcoef.glm.fitting.prepare import prepare
from varcoef.glm.formula.curve_term import CurveTerm
from varcoef.glm.formula.margin import MAX_BASIS_SIZE, Margin
from varcoef.glm.record.finding import Finding
from varcoef.glm.terms.encoder import Encoder

LEVEL = 0.005  # of each test, so that a sound model rarely raises any alarm
MOST_COEFFICIENTS = 1000  # larger models are not refitted


def _refit(fit: Fit, curves: tuple[CurveTerm, ...]) -> Fit | None:
    """Fit other curves to the sample; None where it cannot bear them."""
    if fit.layout.design.n_coef > MOST_COEFFICIENTS:
        return None
    training = fit.training
    method = "cv" if training.n_clusters else "reml"
    options = replace(fit.options, method=method, penalty="auto", shared=False, lam=None, cv=10)
    family = fit.solution.task.family.tolerant("trials" in training.totals.present)
    formula = replace(training.formula, curves=curves)
    try:
        return fit_model(prepare(formula, training.sample, family), options)
    except ValueError:
        return None


def _added_intercepts(fit: Fit, margins: list[tuple[Margin, ...]]) -> Iterator[tuple[str, float]]:
    """Yield the modifiers in which an added vc(1, ...) is clearly not constant."""
    added = tuple(CurveTerm((), each) for each in margins)
    richer = _refit(fit, fit.training.formula.curves + added) if added else None
    if richer is None:
        return
    new = {curve.name for curve in richer.layout.curves} - {c.name for c in fit.layout.curves}
    yield from ((name, p) for name, p in constancy(richer, new).items() if p < LEVEL / len(new))


def varying_intercepts(fit: Fit) -> Iterator[Finding]:
    formula, encoder = fit.training.formula, fit.training.encoder
    if not fit.layout.ones.any() or any(block.shared for block in encoder.blocks):
        return
    # A modifier whose main effect is modelled in any way is left to the user.
    covered = {term[0] for term in formula.fixed if len(term) == 1}
    for curve in formula.curves:
        if all(code in encoder.levels for code in curve.multiplier):
            covered |= {margin.modifier for margin in curve.margins}
    columns = _columns(encoder, covered)
    open_margins = {
        tuple(m.modifier for m in curve.margins): curve.margins
        for curve in formula.curves
        if not _columns(encoder, {m.modifier for m in curve.margins}) & columns
    }
    for name, p in _added_intercepts(fit, list(open_margins.values())):
        yield Finding(
            "intercept",
            name,
            f"The intercept varies (p = {p:.1g}), and the curves may be standing in for it. "
            f"Add {name} to the formula.",
        )


def nonlinear_multipliers(fit: Fit) -> Iterator[Finding]:
    formula, encoder = fit.training.formula, fit.training.encoder
    if not fit.layout.ones.any():
        return
    codes = dict.fromkeys(c.multiplier[0] for c in formula.curves if len(c.multiplier) == 1)
    # A multiplier that is also a modifier, or is transformed in a term, is left to the user.
    others = {term[0] for term in formula.fixed if len(term) == 1} - set(codes)
    modelled = _columns(encoder, others | set(formula.modifiers))
    margins: list[tuple[Margin, ...]] = [
        (Margin(code, k=6),)
        for code in codes
        if encoder.widths.get(code) == 1 and not _columns(encoder, {code}) & modelled
    ]
    for name, p in _added_intercepts(fit, margins):
        yield Finding(
            "nonlinear",
            name,
            f"A multiplier's effect is not linear (p = {p:.1g}), which can pass for a coefficient "
            f"that varies. Add {name} to the formula, or transform it.",
        )


def _columns(encoder: Encoder, codes: set[str]) -> set[str]:
    return set(encoder.inputs(codes))


def small_bases(fit: Fit) -> Iterator[Finding]:
    """Refit with finer bases, and see whether a curve then needs more than it had."""
    training = fit.training
    blocks = zip(training.modifiers, fit.layout.design.blocks, strict=False)
    knots = {located.margins: block.basis.knots for located, block in blocks}

    def finer(term: CurveTerm) -> CurveTerm:
        factor, most = (3, MAX_BASIS_SIZE) if len(term.margins) == 1 else (1.5, 24)
        margins = (
            replace(margin, k=min(int(factor * (len(own) + 2)), most), knots=None)
            for margin, own in zip(term.margins, knots[term.margins], strict=True)
        )
        return replace(term, margins=tuple(margins))

    richer = _refit(fit, tuple(map(finer, training.formula.curves))) if knots else None
    if richer is None:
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
