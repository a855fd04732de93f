"""A few hundred numbers that give the likelihood of many rows at any value of its parameter.

In an exponential family, what the mean adds to a row's deviance is linear in the response. So the
responses and the means can each be gathered on a lattice of their own.
"""

from dataclasses import dataclass

import numpy as np

from varcoef._engine.arrays import TINY, Matrix, Vector
from varcoef._engine.families.family import Family
from varcoef._engine.rows.block_rows import BlockRows
from varcoef._engine.rows.rows import Rows, in_full, or_one, precision

STEP = 0.02  # in the logarithm, at which cubics interpolate powers to 4e-9
MOST_COUNTED = 2000  # whole responses up to this are tallied exactly
_LAGRANGE = np.linalg.inv(np.vander([-1, 0, 1, 2], increasing=True))


@dataclass(frozen=True, eq=False)
class Condensed:
    responses: Rows  # with signed frequencies
    reference: float  # the mean at which they are judged
    means: Vector
    weights: Matrix  # at each of those: the rows' weight, weighted response and frequency

    def restricted_deviance(self, family: Family, scale: float, leverage: float) -> float:
        """Return -2 log-likelihood, with REML's allowance for so much leverage in each row."""
        weight, response, count = self.weights
        ends = np.array([[0.0], [self.reference]])
        added = family.unit_deviance(ends, self.means) - family.unit_deviance(ends, ends[1])
        share = response / self.reference
        deviance = ((weight - share) @ added[0] + share @ added[1]) / scale
        absorbed = count @ np.log(scale * family.variance(self.means))
        return deviance - leverage * absorbed - 2 * family.loglike(self.responses, ends[1], scale)


def condensed(family: Family, rows: Rows, mean: Vector) -> Condensed:
    weight, count = (in_full(each, rows.n) for each in (rows.weight, rows.frequency))
    shared = [weight * rows.y, weight] + [count] * (rows.weight is not None)
    means, weights = _on_lattice(np.maximum(mean, TINY**0.25), shared)
    if family.discrete or not np.ptp(precision(rows) * or_one(rows.sampling)):
        y, tally = _tallied(rows.y, weight)
        rows = Rows((BlockRows(y[None]),), y, weight=tally, frequency=tally * count[0] / weight[0])
    return Condensed(rows, float(np.average(mean, weights=weight)), means, weights[[1, 0, -1]])


def _tallied(y: Vector, weight: Vector) -> tuple[Vector, Vector]:
    if y.max() <= MOST_COUNTED and (y == (whole := y.astype(np.intp))).all():
        tally = np.bincount(whole, weight)
        values = np.arange(len(tally), dtype=float)
    else:
        values, (tally,) = _on_lattice(y[y > 0], [weight[y > 0]])
        values *= (weight @ y) / (tally @ values)  # so that the reference mean cancels exactly
        values, tally = np.r_[0, values], np.r_[weight[y == 0].sum(), tally]
    return values[tally != 0], tally[tally != 0]


def _on_lattice(values: Vector, weights: list[Vector]) -> tuple[Vector, Matrix]:
    """Share each weight among four nodes, so that sums of smooth functions stay as they were."""
    x = np.log(values) / STEP
    first = np.floor(x.min())
    cell = (x - first).astype(np.intp)
    t, n_cells = x - first - cell, cell.max() + 1
    powers = 1, t, t * t, t * t * t
    shares = np.zeros((len(weights), n_cells + 3))
    for own, weight in zip(shares, weights, strict=True):
        moments = [np.bincount(cell, weight * power) for power in powers]
        for node, part in enumerate(_LAGRANGE.T @ moments):
            own[node : node + n_cells] += part
    used = np.flatnonzero(shares.any(axis=0))
    return np.exp(STEP * (first - 1 + used)), shares[:, used]
