"""The sums over risk sets at some coefficients, cell by cell."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np
from scipy import sparse

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.survival.cell import Cell
from varcoef._engine.survival.risk_sets import RiskSets

TILE_VALUES = 200_000  # of the hazards at nodes, which should stay in the cache
LONG_RUN = 100  # entries of one stratum, which repay a product of their own


class _Moments(NamedTuple):
    """A cell's risk sets. Every array has a first axis over the nodes."""

    relative: Matrix  # the weighted hazards of its entries
    total: Matrix  # of those over each moment's risk set
    mean: Array  # of the columns there
    tied_part: Array  # of that mean, from the events of each tie
    # With g the share of the total that a term of Efron's keeps and f its fraction, the sums of:
    log_kept: Matrix  # log g, by tie
    first: Matrix  # 1 / g, by moment
    second: Matrix  # 1 / g²
    of_ties: Array  # f / g, f / g² and f² / g², by tie, along an axis before the nodes'

    def less_tied(self, cell: Cell, of_mean: Matrix, of_tied: Matrix) -> Array:
        found = self.mean * of_mean[:, None]
        found[..., cell.tied] -= self.tied_part * of_tied[:, None]
        return found

    def event_means(self, cell: Cell) -> Array:
        """Return what each moment's events are compared with: a mean over Efron's terms."""
        return self.less_tied(cell, self.first, self.of_ties[0]) / cell.weight

    def exposure(self, cell: Cell) -> tuple[Matrix, Matrix]:
        """Return the events that the entries expect within the cell, and each run's hazard."""
        shares = cell.lagrange / self.total
        met, by_run = cell.while_at_risk(
            shares * self.first, shares[:, cell.tied] * self.of_ties[0]
        )
        return met * self.relative, by_run


@dataclass(frozen=True, eq=False)
class Hazards:
    sets: RiskSets
    coef: Vector

    @cached_property
    def curves(self) -> Array:
        return self.sets.split(self.coef)[0]

    @cached_property
    def steady(self) -> Vector:
        """Each entry's weight, times the part of its hazard that does not change."""
        sets = self.sets
        eta = sets.split(self.coef)[1] @ sets.columns[1 + sets.p :]
        return sets.weight * np.exp(eta if sets.offset is None else eta + sets.offset)

    def outlasting(self) -> Iterator[tuple[slice, Matrix]]:
        """Yield entries, and their unweighted hazards at the nodes of all cells before theirs."""
        sets = self.sets
        for c, cell in enumerate(sets.cells[1:], 1):
            exponents = self.curves[:c].reshape(-1, sets.p)
            size = TILE_VALUES // max(len(exponents), (1 + sets.p) * len(sets.columns) // 2) + 64
            for start in range(cell.entries.start, cell.entries.stop, size):
                tile = slice(start, min(start + size, cell.entries.stop))
                found = exponents @ sets.columns[1 : 1 + sets.p, tile]
                yield tile, np.exp(found, out=found)

    def moments(self) -> Iterator[_Moments]:
        sets = self.sets
        later = self._later_sums().reshape(sets.n_strata, *self.curves.shape[:2], -1)
        for c, (cell, curves) in enumerate(zip(sets.cells, self.curves, strict=True)):
            columns = sets.columns[:, cell.entries]
            relative = np.exp(curves @ columns[1 : 1 + sets.p]) * self.steady[cell.entries]
            sums = relative[:, None] * columns
            tied = cell.among_tied(sums) if cell.tied.size else sums[..., :0]
            cell.accumulate(sums, later[cell.strata, c].transpose(1, 2, 0))
            at_risk = sums.take(cell.last, axis=2)
            total = at_risk[:, 0].copy()
            at_risk *= 1 / total[:, None]
            tied = tied / total[:, None, cell.tied]
            yield _Moments(relative, total, at_risk[:, 1:], tied[:, 1:], *_efron(cell, tied[:, 0]))

    def _later_sums(self) -> Array:
        """Sum weighted columns over the entries that outlast each node, by stratum."""
        sets = self.sets
        sums = np.zeros((sets.n_strata, len(sets.cells) * sets.n_nodes, len(sets.columns)))
        for tile, relative in self.outlasting():
            columns, stratum = sets.columns[:, tile] * self.steady[tile], sets.stratum[tile]
            out, n = sums[:, : len(relative)], len(stratum)
            runs = np.flatnonzero(np.diff(stratum, prepend=-1))
            if (len(runs) - 1) * LONG_RUN <= n:
                for run in starmap(slice, pairwise([*runs, n])):
                    out[stratum[run.start]] += relative[:, run] @ columns[:, run].T
                continue
            ends = np.r_[(n * np.arange(len(columns))[:, None] + runs).ravel(), columns.size]
            members = sparse.csr_array((columns.ravel(), np.tile(np.arange(n), len(columns)), ends))
            found = (members @ relative.T).reshape(len(columns), len(runs), -1)
            out[stratum[runs]] += found.transpose(1, 2, 0)
        return sums


def _efron(cell: Cell, tied_share: Matrix) -> tuple[Matrix, Matrix, Matrix, Array]:
    plain = np.broadcast_to(cell.weight, cell.lagrange.shape)
    if not cell.tied.size:
        return tied_share, plain, plain, np.zeros((3, *tied_share.shape))
    fraction, n_terms = cell.fraction, np.bincount(cell.tie_of_term)
    inverse = 1 / (1 - fraction * tied_share[:, cell.tie_of_term])
    own = fraction * inverse
    parts = np.array([-np.log(inverse), inverse, inverse**2, own, own * inverse, own**2])
    sums = np.add.reduceat(parts, n_terms.cumsum() - n_terms, axis=2)
    sums *= cell.weight[cell.tied] / n_terms
    first, second = plain.copy(), plain.copy()
    first[:, cell.tied], second[:, cell.tied] = sums[1:3]
    return sums[0], first, second, sums[3:]
