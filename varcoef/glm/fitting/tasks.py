"""Put a laid-out model and its options into the engine's terms."""

import numpy as np

from varcoef._engine.arrays import Vector
from varcoef._engine.fitting.pilot import piloted
from varcoef._engine.fitting.task import Task
from varcoef._engine.smoothing.penalties import Penalties
from varcoef._engine.survival.follow_up import FollowUp
from varcoef.glm.fitting.options import Options
from varcoef.glm.fitting.training import Training
from varcoef.glm.terms.layout import Layout

TOLERANCE = 3e-7  # on the mean weighted square change of eta; the last step squares the error
EXACT_TOLERANCE = 1e-18  # where no smoothing is chosen, so that the answer is unique
LOOSE_TOLERANCE = 1e-12  # the same where fixed effects may be on their way to infinity


def make_task(training: Training, layout: Layout, options: Options, penalties: Penalties) -> Task:
    _check_rows(training, int(penalties.unpenalized.sum()) // len(layout.design.predictors))
    options.score_variance.check(layout.design, training.family)
    watched = [curve for curve in layout.curves if curve.n_varying and options.lam is None]
    typical, largest = magnitudes(training, layout)
    exact = (
        LOOSE_TOLERANCE if layout.design.absorbs or _converges_slowly(training) else EXACT_TOLERANCE
    )
    task = Task(
        source=training.source,
        design=layout.design,
        family=training.family,
        penalties=penalties,
        totals=training.totals,
        ones=layout.ones,
        alias_order=_alias_order(layout, penalties.unpenalized),
        typical=typical,
        largest=largest,
        curves=tuple((curve.varying, curve.smooth.mass) for curve in watched),
        maxiter=options.maxiter,
        tol=options.tol or (TOLERANCE if is_choosing(layout, penalties) else exact),
        nodes=options.nodes,
        follow_up=FollowUp() if training.family.has_risk_sets else None,
    )
    return piloted(task)


def _converges_slowly(training: Training) -> bool:
    """Whether the information is not the curvature, so that no step squares the error."""
    return bool(training.family.submodels) or training.family.calibrates


def is_choosing(layout: Layout, penalties: Penalties) -> bool:
    """Whether the data choose the strength of any penalty."""
    return bool(penalties.chosen or penalties.averaged or layout.random)


def _check_rows(training: Training, n_free: int) -> None:
    nobs, n_rows = training.totals.nobs, training.totals.n_rows
    if nobs < n_rows and nobs <= max(n_free, 0.5 * n_rows):
        raise ValueError(
            f"freq_weights sum to {nobs:g} over {n_rows} rows, so they are not "
            "counts of observations. For relative weights use var_weights."
        )
    if nobs < (n_free if training.family.known_scale else n_free + 1):
        raise ValueError(
            f"{nobs:g} rows are too few for {n_free} unpenalized coefficients. Drop terms, or "
            "put them in shrink()."
        )


def _alias_order(layout: Layout, unpenalized: Vector) -> Vector:
    """Rank by the right to stay: the intercept, curves' constants, their trends, other terms."""
    order = [*np.flatnonzero(layout.ones.any(axis=0))]
    order = [*layout.auxiliary.values(), *order]
    # Levels come before a curve for them all, so that they keep their means.
    by_depth = sorted(layout.curves, key=lambda curve: -max(len(curve.column.parts), 1))
    order += [curve.constant for curve in by_depth if unpenalized[curve.constant]]
    for curve in layout.curves:
        straight = ~curve.smooth.basis.roughness[:, 1:].any(axis=0)
        order += [*curve.varying.start + np.flatnonzero(straight | unpenalized[curve.varying])]
    return np.array(list(dict.fromkeys([*order, *np.flatnonzero(unpenalized)])), dtype=int)


def magnitudes(training: Training, layout: Layout) -> tuple[Vector, Vector]:
    """Return the root mean square of each coefficient's column, and its largest magnitude."""
    design, found = layout.design, training.totals
    sizes = []
    parts = zip(design.blocks, design.entered, found.columns, found.shared, strict=True)
    for block, entered, own, shared in parts:
        zero = np.zeros(block.n_shared)
        columns = np.array([own.root_mean_square(block.center), own.largest(block.center)])
        rest = np.array([shared.root_mean_square(zero), shared.largest(zero)])
        by_channel = np.hstack([*[columns] * len(entered), rest])
        sizes.append(by_channel.repeat(block.basis.size, axis=1))
    typical, largest = np.hstack(sizes)
    return typical, largest
