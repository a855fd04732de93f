"""Effects that the formula lacks, and that could pass for a coefficient that varies."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from varcoef._engine.arrays import TINY, Matrix
from varcoef._engine.design.basis import Basis, monomials
from varcoef._engine.rows.rows import Rows
from varcoef.glm.fitting.fit import Fit
from varcoef.glm.terms.column import Column
from varcoef.glm.terms.curve import Curve

N_POWERS, ROWS_PER_POWER = 4, 30  # of a multiplier, beyond the first
N_BASELINE_FUNCTIONS = (3, 8)  # of a modifier: the cube root of the rows, within these bounds
LIKE_A_CONSTANT = 0.5  # share of the multipliers' mean squares that their means make up
ROWS_PER_FUNCTION, MOST_FUNCTIONS = 10, 40  # beside such multipliers


@dataclass(frozen=True, eq=False)
class Rival:
    kind: str  # "intercept" for an effect of a modifier; "nonlinear" for a multiplier's
    term: str  # that would fit it
    size: int
    columns: Callable[[Rows], Matrix]


def find_rivals(fit: Fit) -> list[Rival]:
    layout = fit.layout
    if not layout.main_ones.any() or any(block.shared for block in layout.encoder.blocks):
        return []
    return [*_baselines(fit), *_nonlinearities(fit)]


def _main_curves(fit: Fit) -> list[Curve]:
    return [curve for curve in fit.layout.curves if not curve.submodel]


def _baselines(fit: Fit) -> Iterator[Rival]:
    """Yield the smoothest functions of each modifier that has no curve of its own."""
    encoder = fit.layout.encoder
    curves = [c for c in _main_curves(fit) if not encoder.blocks[c.block].over_follow_up]
    own = (c for c in curves if encoder.is_baseline(c.column))
    covered = set(encoder.inputs(code for curve in own for code in curve.smooth.modifiers))
    first = {curve.smooth.modifiers: curve for curve in reversed(curves) if curve.n_varying}
    for codes, curve in reversed(first.items()):
        if covered.isdisjoint(encoder.inputs(codes)):
            smooth, order = curve.smooth, np.argsort(curve.smooth.shrinking, kind="stable")
            count = _n_functions(fit, curve.block) * len(codes)
            pieces = smooth.basis.pieces[..., 1 + order[:count]]
            columns = partial(_functions, replace(smooth.basis, pieces=pieces), curve.block)
            periods = [axis.length if axis.kind == "cyclic" else None for axis in smooth.axes]
            period = f", period={periods[0] if len(periods) == 1 else tuple(periods)}"
            term = f"vc(1, {', '.join(codes)}{period if any(periods) else ''})"
            yield Rival("intercept", term, pieces.shape[2], columns)


def _n_functions(fit: Fit, block: int) -> int:
    """Multipliers that resemble a constant would pass on even the finest effect to their curves."""
    totals = fit.training.totals
    count = int(np.clip(totals.nobs ** (1 / 3), *N_BASELINE_FUNCTIONS))
    moments = totals.columns[block]
    size = moments.root_mean_square(np.zeros_like(moments.mean))
    resemblance = (moments.mean / (size + TINY)) ** 2
    if resemblance.sum() < LIKE_A_CONSTANT:
        return count
    return int(np.clip(totals.nobs / ROWS_PER_FUNCTION, count, MOST_FUNCTIONS))


def _functions(basis: Basis, block: int, rows: Rows) -> Matrix:
    return basis.values(rows.blocks[block].cell, monomials(rows.blocks[block].t)).T


def _nonlinearities(fit: Fit) -> Iterator[Rival]:
    """Yield powers of each numeric multiplier that is not a modifier too."""
    encoder, curves, found = fit.layout.encoder, _main_curves(fit), fit.training.totals
    modifiers = set(encoder.inputs(code for curve in curves for code in curve.smooth.modifiers))
    numeric: dict[str, dict[Column, Curve]] = {}
    for curve in curves:
        codes = [part.code for part in curve.column.parts if part.code not in encoder.levels]
        simple = len(codes) == 1 and encoder.widths[codes[0]] == 1
        simple = simple and not encoder.is_contrast(curve.column)
        if simple and modifiers.isdisjoint(encoder.inputs(codes)):
            numeric.setdefault(codes[0], {}).setdefault(curve.column, curve)
    count = int(np.clip(found.nobs // (ROWS_PER_POWER * max(len(numeric), 1)), 1, N_POWERS))
    for code, by_column in numeric.items():
        # The levels' columns of a product z:g add up to z.
        first = next(iter(by_column.values()))
        same = [c for c in by_column.values() if (c.block, c.term) == (first.block, first.term)]
        own = [encoder.blocks[first.block].own.index(curve.column) for curve in same]
        moments = found.columns[first.block]
        mean = moments.mean[own].sum()
        variance = (moments.squares[own] / moments.count + moments.mean[own] ** 2).sum() - mean**2
        if len(own) == 1:
            variance = moments.squares[own[0]] / moments.count
        if variance > 0:
            columns = partial(_powers, first.block, own, mean, np.sqrt(variance), count)
            yield Rival("nonlinear", f"vc(1, {code})", count, columns)


def _powers(block: int, own: list[int], mean: float, sd: float, count: int, rows: Rows) -> Matrix:
    """The inverse sine keeps a skewed multiplier's far values from taking all the powers."""
    part = rows.blocks[block]
    x = (part.z[own] if part.slots is None else part.z * np.isin(part.slots, own)).sum(axis=0)
    x = (x - mean) / sd
    t = np.copysign(np.log(np.abs(x) + np.sqrt(x * x + 1)), x)  # np.arcsinh takes twice as long
    powers = np.empty((count, rows.n))
    for before, power in pairwise([t, *powers]):
        np.multiply(before, t, out=power)
    return powers
