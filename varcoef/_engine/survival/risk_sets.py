"""Rows in the order in which sums over risk sets accumulate.

One thing is approximated: within a cell of follow-up, an event's log-likelihood is interpolated
from its values under the coefficients at four nodes. The risk sets stay exact, and no row is
copied for each time at which it is at risk.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.design.basis import monomials
from varcoef._engine.design.design import Design
from varcoef._engine.design.kernels import basis_values
from varcoef._engine.rows.chunk import stable_order
from varcoef._engine.rows.rows import Rows, baseline_strata, in_full
from varcoef._engine.survival.cell import N_NODES, Cell, make_cell
from varcoef._engine.survival.columns import block_order

DIGITS = 12  # to which times are rounded, since arithmetic on them can break a tie
LEAST_CELLS = 12  # since a basis with few knots bends more within each interval
ROUNDING = 1e-11  # share of a column's size: what is left of one that is constant within strata


@dataclass(frozen=True, eq=False)
class RiskSets:
    """Entries run by cell, then by stratum, then back in time, with events last within a tie.

    A row that enters late has a second entry, of negative weight, at its start.
    """

    columns: Matrix  # 1, the p multipliers of curves over follow-up, and the rest of the design
    means: Matrix  # by stratum, which have been taken from the columns
    weight: Vector
    offset: Vector | None
    stratum: Vector
    time: Vector
    row: Vector  # from which each entry comes
    cells: list[Cell]
    p: int
    at_nodes: Array  # from coefficients over follow-up to curves, (n_cells, n_nodes, p, n)
    positions: Vector  # in the design, of the coefficients over follow-up and then of the rest

    @property
    def n_nodes(self) -> int:
        return N_NODES if self.p else 1

    @property
    def n_strata(self) -> int:
        return self.means.shape[1]

    def split(self, coef: Vector) -> tuple[Array, Vector]:
        """Return the curves at the nodes, (n_cells, n_nodes, p), and the other coefficients."""
        own, n_varying = coef[self.positions], self.at_nodes.shape[3]
        return self.at_nodes @ own[:n_varying], own[n_varying:]


def risk_sets(design: Design, rows: Rows, cuts: Vector) -> RiskSets:
    """``cuts`` are times at which cells begin, besides those of the knots."""
    varying = [b for b, block in enumerate(design.blocks) if block.over_follow_up]
    stop, events = rounded(rows.stop, rows.stop), np.flatnonzero(rows.y)
    edges = _edges(rows, varying, stop, events, cuts)
    row, time, sign = _entries(rows, stop, edges[0])
    stratum = baseline_strata(rows)
    n_strata, event = int(stratum.max()) + 1, (rows.y[row] > 0) & (sign > 0)

    back = np.argsort(np.where(event, -time, np.nextafter(-time, -np.inf)))
    cell = len(edges) - 1 - np.searchsorted(-edges[::-1], -time[back])
    order, bounds = stable_order(cell * n_strata + stratum[row[back]], len(edges) * n_strata)
    order = back[order]
    row, time, sign, event = row[order], time[order], sign[order], event[order]
    weight = sign * (1.0 if rows.weight is None else rows.weight[row])
    count = in_full(rows.frequency, rows.n)[row]
    place = rows.blocks[varying[0]].t[0, row] if varying else None
    stratum = stratum[row]
    cells = [
        make_cell(slice(*ends), stratum, time, event, weight, count, place)
        for ends in pairwise(bounds[::n_strata].tolist())
    ]
    columns, means = _columns(design, rows, row, stratum, n_strata)
    p = sum(design.blocks[b].n_columns for b in varying)
    rest = [b for b in range(len(design.blocks)) if b not in varying]
    return RiskSets(
        columns=columns,
        means=means,
        weight=weight,
        offset=None if rows.offset is None else (rows.offset - rows.offset.mean())[row],
        stratum=stratum,
        time=time,
        row=row,
        cells=cells,
        p=p,
        at_nodes=np.array([_at_nodes(design, rows, varying, own, row) for own in cells]),
        positions=np.r_[tuple(design.slices[b] for b in varying + rest)],
    )


def rounded(time: Vector, among: Vector) -> Vector:
    largest = np.abs(among).max()
    return np.round(time, DIGITS - int(np.log10(largest))) if largest else time


def _edges(rows: Rows, varying: list[int], stop: Vector, events: Vector, cuts: Vector) -> Vector:
    """Return the time of each cell's first event."""
    times = stop[events]
    edges = [times.min(keepdims=True), cuts[np.isin(cuts, times)] if len(cuts) else cuts]
    for b in varying:
        cell = rows.blocks[b].cell[events].astype(np.intp)
        first = np.full(cell.max() + 1, np.inf)
        np.minimum.at(first, cell, times)
        edges.append(first[first < np.inf])
    found = np.unique(np.concatenate(edges))
    if not varying or len(found) >= LEAST_CELLS:
        return found
    distinct = np.unique(times)
    return np.union1d(found, distinct[np.arange(LEAST_CELLS) * len(distinct) // LEAST_CELLS])


def _entries(rows: Rows, stop: Vector, first: float) -> tuple[Vector, Vector, Vector]:
    """Return the row, time and sign of each that bears on some event."""
    ending = np.flatnonzero(stop >= first)
    if rows.start is None:
        return ending, stop[ending], np.ones(len(ending))
    start = rounded(rows.start, rows.stop)
    late = np.flatnonzero(start >= first)
    sign = np.repeat([1.0, -1.0], [len(ending), len(late)])
    return np.r_[ending, late], np.r_[stop[ending], start[late]], sign


def _columns(
    design: Design, rows: Rows, row: Vector, stratum: Vector, n_strata: int
) -> tuple[Matrix, Matrix]:
    """Centring within strata changes no ratio of hazards, and keeps them all near 1."""
    sizes = [1 if block.over_follow_up else block.basis.size for block in design.blocks]
    total = sum(size * block.n_columns for size, block in zip(sizes, design.blocks, strict=True))
    columns, top = np.ones((1 + total, len(row))), 1
    for b in block_order(design):
        block, part = design.blocks[b], rows.blocks[b]
        values = None if sizes[b] == 1 else basis_values(block, part).T.take(row, axis=0).T
        for z, center in zip(part.columns(block.n_columns), block.center, strict=True):
            own = z.take(row) - center
            columns[top : top + sizes[b]] = own if values is None else own * values
            top += sizes[b]
    means, count = np.zeros((total, n_strata)), np.maximum(np.bincount(stratum, None, n_strata), 1)
    for column, mean in zip(columns[1:], means, strict=True):
        size = column @ column
        mean[:] = column.mean() if n_strata == 1 else np.bincount(stratum, column, n_strata) / count
        column -= mean if n_strata == 1 else mean[stratum]
        if column @ column < ROUNDING**2 * size:
            column[:] = 0
    return columns, means


def _at_nodes(design: Design, rows: Rows, varying: list[int], cell: Cell, row: Vector) -> Matrix:
    """A basis at Gauss's nodes is its weighted mean under each of their Lagrange polynomials."""
    p = sum(design.blocks[b].n_columns for b in varying)
    size = sum(design.slices[b].stop - design.slices[b].start for b in varying)
    found, multiplier, start = np.zeros((len(cell.lagrange), p, size)), 0, 0
    shares, own = cell.lagrange * cell.weight, row[cell.entries][cell.last]
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-30 * cell.weight.sum())
    for b in varying:
        part, basis = rows.blocks[b], design.blocks[b].basis
        values = shares @ monomials(part.t[:, own]).T @ basis.pieces[part.cell[own[0]]]
        for _ in range(design.blocks[b].n_columns):
            found[:, multiplier, start : start + basis.size] = values
            multiplier, start = multiplier + 1, start + basis.size
    return found
