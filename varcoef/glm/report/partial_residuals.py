"""What the rows say of a curve, bin by bin, when the rest of the fit is taken as given."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from varcoef._engine.arrays import TINY, Array, Matrix
from varcoef._engine.design.design import Design
from varcoef._engine.design.kernels import loadings
from varcoef._engine.families.likelihood import Likelihood
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import Rows, in_full, or_one
from varcoef._engine.survival.columns import column_of_coef
from varcoef._engine.survival.residuals import schoenfeld
from varcoef.glm.analysis.analysis import Analysis
from varcoef.glm.analysis.event_times import with_expected_events
from varcoef.glm.fitting.fit import Fit
from varcoef.glm.terms.curve import Curve

N_BINS = (6, 40)  # within these, half the root of the rows that inform the curve


def binned_residuals(analysis: Analysis, curve: Curve) -> pd.DataFrame:
    """Return by the modifier a ``step`` from the curve toward a bin's own rows, and its ``se``."""
    fit = analysis.fit_for("residuals=True")
    if fit.layout.design.blocks[curve.block].over_follow_up:
        x, score, information, squares = _of_events(fit, curve)
    else:
        source = (
            with_expected_events(fit) if fit.training.formula.survival else fit.solution.task.source
        )
        likelihood = fit.solution.task.likelihood
        one = partial(_of_rows, fit.layout.design, likelihood, fit.solution.predictor, curve)
        x, score, information, squares = np.hstack(source.gather(one))
    order = np.flatnonzero(information > 0)
    order = order[x[order].argsort()]
    n_bins = int(np.clip(len(order) ** 0.5 / 2, *N_BINS))
    cumulative = information[order].cumsum()
    edges = np.unique(
        x[order][cumulative.searchsorted(cumulative[-1] * np.arange(1, n_bins) / n_bins)]
    )
    bins = edges.searchsorted(x)
    total, *sums = (np.bincount(bins, w) for w in (information, information * x, score, squares))
    place, step, variance = (own[total > 0] / total[total > 0] for own in sums)
    index = curve.smooth.axes[0].labels(curve.smooth.axes[0].value_at(place))
    return pd.DataFrame({"step": step, "se": np.sqrt(variance / total[total > 0])}, index)


def _of_rows(
    design: Design,
    likelihood: Likelihood,
    predictor: Callable[[Rows], Array],
    curve: Curve,
    chunk: Chunk,
) -> Matrix:
    rows, eta = chunk.rows, predictor(chunk.rows)
    part, multiplied = rows.blocks[curve.block], partial(loadings, design, curve.block, rows)
    if rows.expected is None:
        score = multiplied(likelihood.score(rows, eta))[curve.channel]
        roots = likelihood.information_roots(rows, eta)
    else:
        score = multiplied((rows.y - rows.expected) * or_one(rows.weight))[curve.channel]
        roots = iter([(1, np.sqrt(rows.expected * or_one(rows.weight)))])
    information = sum(sign * multiplied(root)[curve.channel] ** 2 for sign, root in roots)
    (x,) = curve.smooth.basis.places(part.cell, part.t)
    return np.array([x, score, information, score**2 / or_one(rows.frequency)])


def _of_events(fit: Fit, curve: Curve) -> Matrix:
    """Schoenfeld's residuals, scaled by their mean square (Grambsch and Therneau, 1994)."""
    rows, hazards = fit.solution.hazards
    row, residuals = schoenfeld(hazards)
    own, part = (
        residuals[column_of_coef(fit.layout.design)[curve.varying.start]],
        rows.blocks[curve.block],
    )
    weight, count = (in_full(w, rows.n)[row] for w in (rows.weight, rows.frequency))
    (x,) = curve.smooth.basis.places(part.cell[row], part.t[:, row])
    information = weight * (np.average(own**2, weights=weight) + TINY)
    return np.array([x, weight * own, information, (weight * own) ** 2 / count])
