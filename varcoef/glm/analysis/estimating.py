"""Turn a fit into an estimate."""

import numpy as np

from varcoef._engine.arrays import Vector
from varcoef._engine.fitting.absorbing import unconnected
from varcoef._engine.fitting.conditioning import Conditioning
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.rows.moments import Moments
from varcoef._engine.smoothing.lasso_path import LassoPath
from varcoef._engine.time.process_path import estimate_path
from varcoef.glm.analysis.notes import make_notes
from varcoef.glm.data.roles import array_column
from varcoef.glm.fitting.fit import Fit
from varcoef.glm.formula.quoting import grouping_name, plain_name
from varcoef.glm.record.estimate import Estimate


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
    return Estimate(
        formula=training.formula.text,
        arrays=training.formula.arrays,
        response=training.response,
        layout=layout,
        family=family,
        coef=coef,
        edf=solution.minimum.edf,
        level_edf=solution.level_edf,
        n_level_parameters=_n_level_parameters(solution),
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
        notes=make_notes(fit, process, absorbed, selected=structure is not None),
        process=process,
        structure=structure,
        path=path,
    )


def _n_level_parameters(solution: Solution) -> float:
    design = solution.task.design
    if design.has_random_effects:
        return len(solution.strengths.level_rho)
    conditioned = isinstance(solution.task.posterior, Conditioning)
    return solution.level_edf - (design.factors[0].n_levels if conditioned else 0)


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
