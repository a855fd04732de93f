"""Collective inference: the neighbour vote, repeated until unlabelled nodes inform each other."""

import warnings
from collections.abc import Callable
from numbers import Real

import numpy as np
import pandas as pd
from scipy import sparse

from varcoef.exceptions import ConvergenceWarning
from varcoef.glm.checks import check_whole
from varcoef.network.adjacency import GraphLike, read_topology
from varcoef.network.node_data import UNKNOWN, Labels, LabelsLike, check_seed, read_labels
from varcoef.network.relational import inferable_nodes, row_normalised, vote

MAX_SWEEPS = 1000
GIBBS_SAMPLES, GIBBS_BURN_IN = 1000, 200
RELAXATION_STEPS, RELAXATION_DECAY = 100, 0.99


def iterative_classification(
    G: GraphLike,
    labels: LabelsLike,
    *,
    weight: str | None = "weight",
    seed: int = 0,
    maxiter: int = MAX_SWEEPS,
) -> pd.DataFrame:
    """Classify nodes by the iterative classification algorithm (ICA).

    This is Algorithm 1 of Han and Wilson. Unlabelled nodes start as null. Each sweep visits
    them in a new random order, and gives each the class that wins the vote of its non-null
    neighbours. In a tie a node keeps its class if it can, and otherwise draws one of the winners.

    Parameters
    ----------
    G, labels, weight
        As in :func:`wvrn`.
    seed : int, default 0
        Fixes the orders and the draws.
    maxiter : int, default 1000
        The most sweeps. If classes still change in the last one, there is a warning.

    Returns
    -------
    pandas.DataFrame
        Probabilities, node by class: the shares of the last vote.

    References
    ----------
    Han and Wilson (2016). Dynamic stacked generalization for node classification on networks.
    arXiv:1610.04804.

    Macskassy and Provost (2007). Classification in networked data: a toolkit and a univariate case
    study. *Journal of Machine Learning Research* 8, 935-983.

    Examples
    --------
    >>> import networkx as nx
    >>> from varcoef.network import iterative_classification
    >>> proba = iterative_classification(nx.barbell_graph(4, 0), {0: "a", 1: "a", 6: "b", 7: "b"})
    >>> proba.idxmax(axis=1).tolist()
    ['a', 'a', 'a', 'a', 'b', 'b', 'b', 'b']
    """
    check_seed(seed)
    check_whole("maxiter", maxiter, 1)
    topology = read_topology(G, weight, labels)
    known = read_labels(G, topology, labels)
    return topology.frame(iterate(topology.adjacency, known, seed, maxiter), known.classes)


def gibbs_sampling(
    G: GraphLike,
    labels: LabelsLike,
    *,
    weight: str | None = "weight",
    seed: int = 0,
    n_samples: int = GIBBS_SAMPLES,
    burn_in: int = GIBBS_BURN_IN,
) -> pd.DataFrame:
    """Classify nodes by Gibbs sampling from the neighbour vote.

    Unlabelled nodes start with classes drawn from the class frequencies. Each sweep visits them
    in one fixed random order, and redraws each class from the vote of the node's neighbours.

    Parameters
    ----------
    G, labels, weight
        As in :func:`wvrn`.
    seed : int, default 0
        Fixes the order and the draws.
    n_samples : int, default 1000
        The sweeps that are counted.
    burn_in : int, default 200
        The sweeps before them. A node d steps from the nearest label needs some d ** 2.

    Returns
    -------
    pandas.DataFrame
        Probabilities, node by class: how often the node had each class.

    References
    ----------
    Macskassy and Provost (2007). Classification in networked data: a toolkit and a univariate case
    study. *Journal of Machine Learning Research* 8, 935-983.

    Examples
    --------
    >>> import networkx as nx
    >>> from varcoef.network import gibbs_sampling
    >>> gibbs_sampling(nx.path_graph(6), {0: "a", 5: "b"}).idxmax(axis=1).tolist()
    ['a', 'a', 'a', 'b', 'b', 'b']
    """
    check_seed(seed)
    check_whole("n_samples", n_samples, 1)
    check_whole("burn_in", burn_in, 0)
    topology = read_topology(G, weight, labels)
    known = read_labels(G, topology, labels)
    proba = sample(topology.adjacency, known, seed, n_samples, burn_in)
    return topology.frame(proba, known.classes)


def relaxation_labeling(
    G: GraphLike,
    labels: LabelsLike,
    *,
    weight: str | None = "weight",
    seed: int = 0,
    n_steps: int = RELAXATION_STEPS,
    decay: float = RELAXATION_DECAY,
) -> pd.DataFrame:
    """Classify nodes by relaxation labelling.

    Unlabelled nodes start at the class frequencies. In step t = 0, 1, ... all of them at once
    move a share ``decay ** t`` of the way to the weighted mean of their neighbours' probabilities.

    Parameters
    ----------
    G, labels, weight, seed
        As in :func:`wvrn`.
    n_steps : int, default 100
        The number of steps. A label reaches no further than this many edges.
    decay : float in (0, 1], default 0.99
        With 1, the limit of many steps is the harmonic function.

    Returns
    -------
    pandas.DataFrame
        Probabilities, node by class.

    References
    ----------
    Macskassy and Provost (2007). Classification in networked data: a toolkit and a univariate case
    study. *Journal of Machine Learning Research* 8, 935-983.

    Examples
    --------
    >>> import networkx as nx
    >>> from varcoef.network import relaxation_labeling
    >>> relaxation_labeling(nx.path_graph(5), {0: "a", 4: "b"})["b"].round(2).tolist()
    [0.0, 0.25, 0.5, 0.75, 1.0]
    """
    check_whole("n_steps", n_steps, 1)
    if not (isinstance(decay, Real) and 0 < decay <= 1):
        raise ValueError(f"decay must be a number in (0, 1], not {decay!r}.")
    topology = read_topology(G, weight, labels)
    known = read_labels(G, topology, labels)
    return topology.frame(relax(topology.adjacency, known, seed, n_steps, decay), known.classes)


def iterate(
    adjacency: sparse.csr_array, labels: Labels, seed: int, maxiter: int = MAX_SWEEPS
) -> np.ndarray:
    """ICA on arrays."""
    rng = np.random.default_rng(seed)
    state = labels.codes.copy()
    stale = _free_neighbours(adjacency[labels.known].indices, labels)
    for _ in range(maxiter):
        turn, lot = rng.random((2, state.size))
        before, state = state, _sweep(adjacency, labels, state, stale, turn, lot)
        changed = np.flatnonzero(state != before)
        if not changed.size:
            break
        stale = _free_neighbours(adjacency[changed].indices, labels)
    else:
        warnings.warn(
            f"Iterative classification still changed {changed.size} nodes in sweep {maxiter}. "
            "Raise maxiter: on long chains a label advances about two nodes a sweep.",
            ConvergenceWarning,
            stacklevel=3,
        )
    votes = adjacency @ Labels(labels.classes, state).indicator()
    return labels.clamp(labels.shares(votes))


def _sweep(
    adjacency: sparse.csr_array,
    labels: Labels,
    before: np.ndarray,
    stale: np.ndarray,
    turn: np.ndarray,
    lot: np.ndarray,
) -> np.ndarray:
    """The classes after visiting the nodes one by one in increasing order of ``turn``."""
    # A node sees the new classes of earlier neighbours and the old classes of later ones. That
    # system is triangular, so re-evaluating whichever nodes saw a change, all at once, ends at
    # exactly the sequential result. Nodes whose neighbours are unchanged cost nothing.
    after, width = before.copy(), len(labels.classes) + 1
    while stale.size:
        rows = adjacency[stale]
        row = np.repeat(np.arange(stale.size), np.diff(rows.indptr))
        neighbour = rows.indices.astype(np.intp)
        earlier = turn[neighbour] < turn[stale][row]
        seen = np.where(earlier, after[neighbour], before[neighbour])
        # Class by node, with the null votes (code -1) in the first row.
        votes = np.bincount((seen + 1) * stale.size + row, rows.data, width * stale.size)
        choice = _winners(votes.reshape(width, -1)[1:], before[stale], lot[stale])
        changed = choice != after[stale]
        after[stale] = choice
        stale = _free_neighbours(neighbour[changed[row] & ~earlier], labels)
    return after


def _winners(votes: np.ndarray, current: np.ndarray, lot: np.ndarray) -> np.ndarray:
    """The class with most votes in each column; ``lot`` in [0, 1) draws among new winners."""
    most = votes.max(axis=0)
    wins = votes == most
    drawn = (wins.cumsum(axis=0) <= lot * wins.sum(axis=0)).sum(axis=0)
    # Keeping a tied class makes every change raise the weight of agreeing edges, so ICA ends.
    stays = (most == 0) | ((current != UNKNOWN) & wins[current, np.arange(current.size)])
    return np.where(stays, current, drawn)


def _free_neighbours(neighbours: np.ndarray, labels: Labels) -> np.ndarray:
    """The distinct unlabelled nodes among ``neighbours``."""
    marked = np.zeros(labels.codes.size, dtype=bool)
    marked[neighbours[labels.codes[neighbours] == UNKNOWN]] = True
    return np.flatnonzero(marked)


def sample(
    adjacency: sparse.csr_array,
    labels: Labels,
    seed: int,
    n_samples: int = GIBBS_SAMPLES,
    burn_in: int = GIBBS_BURN_IN,
) -> np.ndarray:
    """Gibbs sampling on arrays."""
    rng = np.random.default_rng(seed)
    n_nodes, n_classes = labels.codes.size, len(labels.classes)
    free = inferable_nodes(adjacency, labels)
    rows = row_normalised(adjacency)[free]
    first, last, degree = rows.indptr[:-1], rows.indptr[1:] - 1, np.diff(rows.indptr)
    uniform = (rows.data == np.repeat(rows.data[first], degree)).all()
    ladder, rung = np.cumsum(rows.data), np.arange(free.size)  # row i covers (i, i + 1]

    # Drawing a class from the vote is copying a neighbour drawn by weight. An earlier neighbour
    # has just copied another node, and so on: follow each chain to a class from before the sweep.
    turn = np.full(n_nodes, n_nodes)
    turn[free] = rng.permutation(free.size)
    neighbour = rows.indices.astype(np.intp)
    is_earlier = turn[neighbour] < np.repeat(turn[free], degree)
    origin = np.arange(n_nodes)
    waits = np.zeros(n_nodes, dtype=bool)

    state = labels.codes.copy()
    state[free] = rng.choice(n_classes, free.size, p=labels.frequencies)
    counts = np.zeros(n_nodes * n_classes)
    for sweep in range(burn_in + n_samples):
        lot = rng.random(free.size)
        if uniform:
            edge = first + (lot * degree).astype(np.intp)
        else:
            edge = np.clip(np.searchsorted(ladder, rung + lot), first, last)
        origin[free], waits[free] = neighbour[edge], is_earlier[edge]
        waiting = np.flatnonzero(waits)
        while waiting.size:
            via = origin[waiting]
            origin[waiting], waits[waiting] = origin[via], waits[via]
            waiting = waiting[waits[waiting]]
        state = state[origin]
        if sweep >= burn_in:
            counts[free * n_classes + state[free]] += 1
    return labels.clamp(labels.shares(counts.reshape(n_nodes, n_classes)))


def relax(
    adjacency: sparse.csr_array,
    labels: Labels,
    seed: int,
    n_steps: int = RELAXATION_STEPS,
    decay: float = RELAXATION_DECAY,
) -> np.ndarray:
    """Relaxation labelling on arrays."""
    free = np.flatnonzero((labels.codes == UNKNOWN) & (np.diff(adjacency.indptr) > 0))
    rows = row_normalised(adjacency)[free]
    from_labelled, among_free = rows @ labels.indicator(), rows[:, free]
    proba = labels.clamp(np.tile(labels.frequencies, (labels.codes.size, 1)))
    belief = proba[free]
    for step in range(n_steps):
        belief += decay**step * (among_free @ belief + from_labelled - belief)
    proba[free] = belief
    return proba


RELATIONAL_CLASSIFIERS: dict[str, Callable[..., np.ndarray]] = {
    "wvrn": vote,
    "ica": iterate,
    "gibbs": sample,
    "relaxation": relax,
}
