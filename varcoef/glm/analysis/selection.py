"""Let the group lasso find each coefficient's structure, then fit that structure."""

from dataclasses import replace

import numpy as np

from varcoef._engine.arrays import NO_INFORMATION, TINY
from varcoef._engine.covariances.calibration import with_free_scale
from varcoef._engine.fitting.run import run
from varcoef._engine.smoothing.group_lasso import GroupLasso
from varcoef._engine.smoothing.lasso_path import LassoPath
from varcoef._engine.student import two_sided
from varcoef.glm.analysis.testing import constancy
from varcoef.glm.fitting.fit import Fit, fit_once
from varcoef.glm.fitting.folds import with_folds
from varcoef.glm.fitting.options import Options
from varcoef.glm.fitting.penalizing import penalize
from varcoef.glm.fitting.tasks import magnitudes, make_task
from varcoef.glm.fitting.training import Training
from varcoef.glm.terms.layout import Layout

TEST_LEVEL = 0.01  # where a test decides what the lasso cannot see
CONSTANT_RIDGE = 1e-2  # of one row's information: it lets the constants outnumber the rows


def select_model(
    training: Training, options: Options, strength: float | None
) -> tuple[Fit, dict[str, str], LassoPath]:
    if training.clock is not None:
        raise ValueError(
            "fit_regularized() cannot be combined with time=, since its folds would cut the "
            "series. Give stretches of time as groups=."
        )
    # Centring keeps a multiplier from standing in for a varying intercept.
    layout = training.layout(center_curves=True)
    intercept = set(np.flatnonzero(layout.ones.any(axis=0)).tolist())
    named = {curve.constant for curve in layout.curves}.union(*layout.shrunk.values())
    constants = {name: at for name, at in layout.constants.items() if at in named - intercept}
    varying = {curve.name: curve.varying for curve in layout.curves if curve.n_varying}
    groups = {name: slice(at, at + 1) for name, at in constants.items()} | varying
    if not groups:
        raise ValueError("There is nothing to select: put the candidates in vc() or shrink().")
    path = _lasso_path(training, layout, options, groups, strength)
    kept = {name for name, norm in zip(groups, path.norms[path.chosen], strict=True) if norm > 0}
    # Held-out rows share their level's effects, which can stand in for a term and so hide it.
    if training.formula.random and strength is None and len(kept) < len(groups):
        whole = fit_once(training, layout, options)
        found = constancy(whole, varying) | _p_of_constants(whole, constants)
        kept |= {name for name, p in found.items() if p < TEST_LEVEL / len(groups)}

    def refit(layout: Layout, kept: set[str]) -> tuple[Fit, set[int]]:
        # A curve that varies keeps its constant, whatever its average.
        present = intercept | {at for name, at in constants.items() if name in kept}
        present |= {curve.constant for curve in layout.curves if curve.name in kept}
        dropped = [at for at in constants.values() if at not in present]
        dropped += [at for name in varying.keys() - kept for at in np.r_[varying[name]]]
        return fit_once(training, layout, options, dropped), present

    # The lasso saw the intercept at average multipliers, but it is reported at zero.
    own = np.eye(layout.design.n_coef)
    mixed = {name for name, at in varying.items() if (layout.reported(at) != own[at]).any()}
    fit, present = refit(layout, kept | mixed)
    if mixed:
        found = constancy(fit, mixed)
        kept = kept - mixed | {name for name, p in found.items() if p < TEST_LEVEL}
        if mixed - kept:
            fit, present = refit(training.layout(center_curves=False), kept)

    in_curves = {curve.constant for curve in layout.curves}
    places = {curve.name: curve.constant for curve in layout.curves}
    places |= {name: at for name, at in constants.items() if at not in in_curves}
    structure = {name: "constant" if at in present else "zero" for name, at in places.items()}
    return fit, structure | dict.fromkeys(kept & varying.keys(), "varying"), path


def _p_of_constants(fit: Fit, constants: dict[str, int]) -> dict[str, float]:
    uncertainty, at = fit.variance.uncertainty(fit.solution), list(constants.values())
    variance = uncertainty.conditional(uncertainty.dispersion(fit.varying)).diagonal()[at]
    df = uncertainty.df_along(uncertainty.minimum.inverse[:, at])
    p = two_sided(uncertainty.minimum.coef[at] / np.sqrt(variance + TINY), df)
    return dict(zip(constants, p.tolist(), strict=True))


def _lasso_path(
    training: Training,
    layout: Layout,
    options: Options,
    groups: dict[str, slice],
    strength: float | None,
) -> LassoPath:
    unshrunk = replace(training, formula=replace(training.formula, shrunk=()))
    typical = magnitudes(training, layout)[0]
    penalties = penalize(unshrunk, layout, replace(options, method="reml"), typical)
    fixed = penalties.fixed.copy()
    constants = [at for name, at in layout.constants.items() if name in groups]
    fixed[constants] += CONSTANT_RIDGE * typical[constants] ** 2 + NO_INFORMATION
    penalties = replace(penalties, fixed=fixed, constraints=penalties.constraints[:0], method="cv")
    task = make_task(training, layout, options, penalties)
    if not options.score_variance.is_the_models(task):
        task = with_free_scale(task)
    # Further rounds would only chase the noise of the folds, and the refit does the converging.
    lasso = GroupLasso(groups, typical, strength, rounds=1 if training.family.linear else 2)
    task = with_folds(task, training, options.cv, options.seed)
    run(replace(task, selector=lasso, curves=(), tol=np.inf, integrates=False))
    assert lasso.path is not None
    return lasso.path
