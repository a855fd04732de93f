"""Harrell's C: how often the row that has an event had the higher hazard of a pair at risk."""

import numpy as np

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.survival.risk_sets import RiskSets

DIGITS = 9  # of a log hazard, beyond which two rows are tied


def concordance(sets: RiskSets, coef: Vector) -> float:
    """A coefficient that changes over follow-up is taken at the node nearest each event."""
    curves, steady = sets.split(coef)
    z, eta = sets.columns[1 : 1 + sets.p], steady @ sets.columns[1 + sets.p :]
    eta = eta if sets.offset is None else eta + sets.offset
    agreeing = pairs = 0.0
    for cell, at_nodes in zip(sets.cells, curves, strict=True):
        # Back in time within each stratum, the rows at risk at a moment come before its events.
        start = cell.entries.start
        order = start + np.lexsort(
            [np.arange(start, len(eta)) < cell.entries.stop, sets.stratum[start:]]
        )
        position = np.empty(len(order), int)
        position[order - start] = np.arange(len(order))
        weight = sets.weight[order]
        first = cell.events[np.searchsorted(cell.moment_of_event, cell.moment_of_event)]
        lower = sets.stratum[order].searchsorted(sets.stratum[start + cell.events])
        ranges, nearest = np.array([lower, position[first]]), cell.lagrange.argmax(axis=0)
        for node in np.unique(nearest):
            own = nearest[cell.moment_of_event] == node
            hazard = (eta[order] + at_nodes[node] @ z[:, order]).round(DIGITS)
            rank, events = np.unique(hazard, return_inverse=True)[1], position[cell.events[own]]
            agreeing += weight[events] @ _weight_below(rank, weight, ranges[:, own], rank[events])
        total = np.r_[0, weight.cumsum()]
        pairs += weight[position[cell.events]] @ np.diff(total[ranges], axis=0)[0]
    return float(agreeing / pairs) if pairs > 0 else np.nan


def _weight_below(rank: Vector, weight: Vector, ranges: Matrix, limit: Vector) -> Vector:
    """Weigh the entries of each range that rank below its limit, and half of those at it.

    Bit by bit, entries are split in two, and each range follows the half that its limit is in.
    """
    below = np.zeros(len(limit))
    for bit in reversed(range(int(rank.max()).bit_length())):
        low, rises = (rank >> bit) & 1 == 0, (limit >> bit) & 1 == 1
        count, total = np.r_[0, low.cumsum()], np.r_[0, (weight * low).cumsum()]
        below += rises * np.diff(total[ranges], axis=0)[0]
        ranges = np.where(rises, count[-1] + ranges - count[ranges], count[ranges])
        order = np.r_[np.flatnonzero(low), np.flatnonzero(~low)]
        rank, weight = rank[order], weight[order]
    return below + np.diff(np.r_[0, weight.cumsum()][ranges], axis=0)[0] / 2
