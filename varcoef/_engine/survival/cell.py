"""A stretch of follow-up, with the entries that end in it."""

from dataclasses import dataclass

import numpy as np

from varcoef._engine.arrays import Array, Matrix, Vector

N_NODES = 4
MOST_TERMS = 200  # of Efron's sum, where frequencies make a tie larger than its rows
EXHAUSTED = 1e-7  # size of an orthogonal polynomial, once the times have no more distinct values


@dataclass(frozen=True, eq=False)
class Cell:
    """A *moment* is a time at which a stratum has events. Positions count the cell's entries."""

    entries: slice
    runs: Vector  # where each stratum's entries begin
    strata: Vector  # of those runs
    events: Vector
    moment_of_event: Vector
    last: Vector  # each moment's last event, up to which all of its run is at risk
    weight: Vector  # of each moment's events
    lagrange: Matrix  # what each node counts for at each moment
    tied: Vector  # the moments that have several events
    tie_of_term: Vector  # in Efron's sum,
    fraction: Vector  # which takes this share of the tied events from their risk set

    def accumulate(self, values: Array, initial: Array) -> None:
        """Replace values by their running sums within each run, which begin at ``initial``."""
        values[..., self.runs] += initial
        if len(self.runs) > 1:  # taking off each run's total keeps the rounding small
            values[..., self.runs[1:]] -= np.add.reduceat(values, self.runs, axis=-1)[..., :-1]
        np.cumsum(values, axis=-1, out=values)

    def while_at_risk(self, by_moment: Matrix, if_tied: Matrix) -> tuple[Matrix, Matrix]:
        """Sum over the moments that each entry lives to see, and over all those of each run.

        A tied event misses ``if_tied`` of its own moment.
        """
        sums = np.zeros((len(by_moment), self.entries.stop - self.entries.start))
        sums[:, self.last] = by_moment
        totals = np.add.reduceat(sums, self.runs, axis=1)
        sums[:, self.runs[1:] - 1] -= totals[:, 1:]
        np.cumsum(sums[:, ::-1], axis=1, out=sums[:, ::-1])
        if self.tied.size:
            missed = np.zeros(by_moment.shape)
            missed[:, self.tied] = if_tied
            sums[:, self.events] -= missed[:, self.moment_of_event]
        return sums, totals

    def event_weights(self, weight: Vector) -> Matrix:
        """Return what each event counts for at each node, given the weights of all entries."""
        return weight[self.entries][self.events] * self.lagrange[:, self.moment_of_event]

    def among_tied(self, values: Array) -> Array:
        """Sum over the events of each tie."""
        first = self.events[np.searchsorted(self.moment_of_event, self.tied)]
        edges = np.column_stack([first, self.last[self.tied] + 1]).ravel()
        return np.add.reduceat(values, edges[edges < values.shape[-1]], axis=-1)[..., ::2]


def make_cell(
    entries: slice,
    stratum: Vector,
    time: Vector,
    event: Vector,
    weight: Vector,
    count: Vector,
    place: Vector | None,
) -> Cell:
    """``place`` is where on its knot interval each entry ends, if any curve follows time."""
    stratum, events = stratum[entries], np.flatnonzero(event[entries])
    runs = np.flatnonzero(np.diff(stratum, prepend=-1))
    ends = np.r_[(np.diff(time[entries][events]) != 0) | (np.diff(stratum[events]) != 0), True]
    moment, last = np.cumsum(ends) - ends, events[ends]
    total, size = (np.bincount(moment, each[entries][events]) for each in (weight, count))
    tied = np.flatnonzero(size > 1)
    n_terms = np.minimum(np.ceil(size), np.maximum(np.bincount(moment), MOST_TERMS))[tied]
    tie = np.arange(len(tied)).repeat(n_terms.astype(int))
    number = np.arange(len(tie)) - (np.cumsum(n_terms) - n_terms)[tie]
    fraction = (number + 0.5) / n_terms[tie] - 0.5 / size[tied][tie]
    lagrange = np.ones((1, len(last))) if place is None else _lagrange(place[entries][last], total)
    return Cell(
        entries, runs, stratum[runs], events, moment, last, total, lagrange, tied, tie, fraction
    )


def _lagrange(place: Vector, weight: Vector) -> Matrix:
    """Interpolate between the nodes of Gauss's rule for these very places (Golub and Welsch).

    With four distinct places or fewer, those are the nodes.
    """
    share = weight / weight.sum()
    x = (place - share @ place) / (np.ptp(place) or np.inf)
    polynomials = np.ones((1, len(x)))
    while len(polynomials) < N_NODES:
        added = x * polynomials[-1]
        for _ in range(2):  # once more, for what rounding has left
            added -= polynomials @ (share * added) @ polynomials
        if (size := np.sqrt(share @ added**2)) < EXHAUSTED:
            break
        polynomials = np.vstack([polynomials, added / size])
    vectors = np.linalg.eigh((polynomials * (share * x)) @ polynomials.T)[1]
    found = np.zeros((N_NODES, len(x)))
    found[: len(vectors)] = (vectors * vectors[0]).T @ polynomials
    return found
