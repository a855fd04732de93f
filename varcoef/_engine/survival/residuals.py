"""What each row adds to the partial likelihood's score, and how many events it expects."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.survival.hazards import Hazards
from varcoef._engine.survival.risk_sets import RiskSets


def expected_events(hazards: Hazards, n_rows: int) -> Vector:
    """Return each row's cumulative hazard over its time at risk."""
    sets = hazards.sets
    whole = np.zeros((sets.n_strata, len(sets.cells), sets.n_nodes))
    expected = np.zeros(len(sets.row))
    for c, (cell, moments) in enumerate(zip(sets.cells, hazards.moments(), strict=True)):
        by_node, by_run = moments.exposure(cell)
        whole[cell.strata, c], expected[cell.entries] = by_run.T, by_node.sum(axis=0)
    by_stratum = whole.reshape(sets.n_strata, -1)
    for tile, relative in hazards.outlasting():
        hazard = by_stratum[sets.stratum[tile], : len(relative)]
        expected[tile] += hazards.steady[tile] * np.vecdot(hazard, relative.T)
    return np.maximum(np.bincount(sets.row, expected / np.abs(sets.weight), n_rows), 0)


def schoenfeld(hazards: Hazards) -> tuple[Vector, Matrix]:
    """Return the rows with events, and their columns less the means of their risk sets."""
    sets, rows, parts = hazards.sets, [], []
    for cell, moments in zip(sets.cells, hazards.moments(), strict=True):
        mean = (moments.event_means(cell) * cell.lagrange[:, None]).sum(axis=0)
        own = sets.columns[1:, cell.entries][:, cell.events]
        parts.append(own - mean[:, cell.moment_of_event])
        rows.append(sets.row[cell.entries][cell.events])
    return np.concatenate(rows), np.hstack(parts)


def score_sums(hazards: Hazards, key: Vector, n_keys: int) -> Matrix:
    """Sum the weighted score residuals of Lin and Wei (1989) by a key of the rows."""
    sets = hazards.sets
    sums = np.zeros((n_keys, len(sets.positions)))
    for entries, scores in _scores(hazards):
        found, codes = np.unique(key[sets.row[entries]], return_inverse=True)
        members = sparse.csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))
        sums[found] += members @ scores
    return sums[:, sets.positions.argsort()]


def _scores(hazards: Hazards) -> Iterator[tuple[slice, Matrix]]:
    """Yield entries with their scores from their own cell; then with those from earlier cells."""
    sets, width = hazards.sets, len(hazards.sets.columns) - 1
    whole = np.zeros((sets.n_strata, len(sets.cells), sets.n_nodes))
    whole_means = np.zeros((*whole.shape, width))  # of the risk sets, weighted by their hazards
    for c, (cell, moments) in enumerate(zip(sets.cells, hazards.moments(), strict=True)):
        (by_node, by_run), (_, cross, last) = moments.exposure(cell), moments.of_ties
        shares, counted = cell.lagrange / moments.total, cell.event_weights(sets.weight)
        means = moments.less_tied(cell, moments.second, cross) * shares[:, None]
        missed = moments.mean[..., cell.tied] * cross[:, None] - moments.tied_part * last[:, None]
        missed *= shares[:, None, cell.tied]
        flat = (each.reshape(sets.n_nodes * width, -1) for each in (means, missed))
        met, totals = cell.while_at_risk(*flat)
        local = met.reshape(sets.n_nodes, width, -1) * moments.relative[:, None]
        by_node[:, cell.events] -= counted
        local -= by_node[:, None] * sets.columns[1:, cell.entries]
        own = moments.event_means(cell)[..., cell.moment_of_event]
        local[..., cell.events] -= counted[:, None] * own
        whole[cell.strata, c] = by_run.T
        whole_means[cell.strata, c] = totals.T.reshape(-1, sets.n_nodes, width)
        yield cell.entries, _in_design(sets, c * sets.n_nodes, local)

    hazard, pulls = whole.reshape(len(whole), -1), whole_means.reshape(len(whole), -1, width)
    for tile, relative in hazards.outlasting():
        stratum, n_nodes = sets.stratum[tile], len(relative)
        present = stratum[:1] if stratum[0] == stratum[-1] else stratum
        local = hazard[present, :n_nodes].T[:, None] * -sets.columns[1:, tile]
        local += pulls[present, :n_nodes].transpose(1, 2, 0)
        local *= (relative * hazards.steady[tile])[:, None]
        yield tile, _in_design(sets, 0, local)


def _in_design(sets: RiskSets, first: int, local: Array) -> Matrix:
    """From entries' scores at the nodes from the ``first`` on, to rows of their scores."""
    p, size = sets.p, len(local) * sets.p
    at_nodes = np.concatenate(sets.at_nodes)[first : first + len(local)]
    of_curves = local[:, :p].reshape(size, local.shape[2]).T @ at_nodes.reshape(
        size, at_nodes.shape[2]
    )
    return np.hstack([of_curves, local[:, p:].sum(axis=0).T])
