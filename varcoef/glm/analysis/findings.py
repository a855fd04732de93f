"""Find what is wrong with a fit, from what it has at hand."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from varcoef._engine.arrays import TINY, Vector
from varcoef._engine.rows.rows import joined
from varcoef._engine.smoothing.efficient_score import efficient_score_at
from varcoef.glm.fitting.fit import Fit
from varcoef.glm.record.finding import Finding
from varcoef.glm.terms.axis import WITHIN

LEAST_OWN_SHARE = 0.02  # of a function's information, once other terms have taken theirs
N_BINS, LEAST_SPREAD = 10, 0.02  # a multiplier is constant in a bin at this share of its spread


def concurvity(fit: Fit) -> Iterator[Finding]:
    minimum, pinned, typical = fit.solution.minimum, fit.penalties.pinned, fit.solution.task.typical
    terms, reported = np.array(fit.layout.terms), set()
    for curve in fit.layout.curves:
        if pinned[curve.varying].all():
            continue
        # With the constant, look at the smoothest few functions, each given all other terms.
        index = curve.positions[~pinned[curve.positions]]
        data = efficient_score_at(minimum, index)
        own = minimum.quadratic.information.diagonal()[index]
        share = (data.information.diagonal() / np.maximum(own, TINY))[:3]
        if fit.layout.design.is_sparse and fit.layout.ones[0, index[0]]:
            share[0] = 1  # beside indicators that are not centred, it is one level's mean
        weakest = int(share.argmin())
        weight = np.abs(data.regression[:, weakest]) * typical * (terms != curve.name)
        weight *= ~fit.layout.ones.any(axis=0)
        other = terms[weight.argmax()]
        mimicked = weight.max() > 0.1 * typical[index[0]]
        if share[weakest] < LEAST_OWN_SHARE and mimicked and (other, curve.name) not in reported:
            reported.add((curve.name, other))
            yield Finding(
                "concurvity",
                curve.name,
                f"Concurvity: other terms, above all {other}, can mimic {1 - share[weakest]:.0%} "
                f"of {curve.name}, so their effects are hard to tell apart. Drop or combine them.",
            )


def no_variation(fit: Fit) -> Iterator[Finding]:
    sample, encoder = fit.training.sample.source, fit.training.encoder
    rows = joined(sample.gather(lambda table: encoder.rows(table.columns, len(table), WITHIN)))
    for curve in fit.layout.curves:
        block = rows.blocks[curve.block]
        over_follow_up = encoder.blocks[curve.block].over_follow_up
        if (
            curve.smooth.surface
            or curve.channel >= len(encoder.blocks[curve.block].own)
            or over_follow_up
        ):
            continue
        (axis,), (x,) = curve.smooth.axes, curve.smooth.basis.places(block.cell, block.t)
        z = block.column(curve.channel)
        flat = _flat_bins(x, z)
        if encoder.is_factor(curve.column):  # a level's curve is informed wherever it has rows
            flat &= np.bincount((x * N_BINS).astype(int).clip(0, N_BINS - 1), z, N_BINS) == 0
        runs = [list(run) for is_flat, run in groupby(range(N_BINS), flat.__getitem__) if is_flat]
        ends = [axis.labels(axis.value_at(np.array([r[0], r[-1] + 1]) / N_BINS)) for r in runs]
        if ends:
            absent = "has no rows" if encoder.is_factor(curve.column) else "does not vary"
            ranges = " and ".join(f"from {_short(low)} to {_short(high)}" for low, high in ends)
            yield Finding(
                "no_variation",
                curve.name,
                f"{curve.multiplier} {absent} where {axis.name} runs {ranges}, so there "
                f"{curve.name} is not its effect. Read the curve only outside that range.",
            )


def _flat_bins(x: Vector, z: Vector) -> Vector:
    bins = (x * N_BINS).astype(int).clip(0, N_BINS - 1)
    count = np.bincount(bins, minlength=N_BINS)
    mean = np.bincount(bins, z, N_BINS) / np.maximum(count, 1)
    spread = np.sqrt(np.bincount(bins, (z - mean[bins]) ** 2, N_BINS) / np.maximum(count, 1))
    # Enough rows that a common value would not fill the bin by chance.
    commonest = np.unique(z, return_counts=True)[1].max() / len(z)
    return (spread < LEAST_SPREAD * z.std()) & (count >= 5) & (commonest**count < 1e-3)


def _short(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)[:10]
