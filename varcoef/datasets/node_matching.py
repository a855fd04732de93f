"""Find the same nodes in two copies of a network that are numbered differently."""

import numpy as np
import pandas as pd
from scipy import sparse

from varcoef.datasets.network_formats import Parts


def match_nodes(ours: Parts, theirs: Parts) -> np.ndarray:
    """Give each of our nodes its position in their copy, keeping edges, features and classes.

    The search is a heuristic, but its result is checked in full. Two matches that pass can differ
    only by a symmetry of the network; nodes that nothing tells apart are paired in order.
    """
    if ours.features.shape == theirs.features.shape:
        our_edges, their_edges = _adjacency(ours), _adjacency(theirs)
        features = sparse.vstack([ours.features, theirs.features], format="csr")
        colours = _refined_colours(sparse.block_diag([our_edges, their_edges], "csr"), features)
        our_order, their_order = np.argsort(colours.reshape(2, -1), kind="stable")
        match = their_order[np.argsort(our_order)]
        # The classes may have other names; numbered by first appearance, they must be equal.
        if (
            (ours.features != theirs.features[match]).nnz == 0
            and (our_edges != their_edges[match][:, match]).nnz == 0
            and np.array_equal(ours.labels.factorize()[0], theirs.labels.iloc[match].factorize()[0])
        ):
            return match
    raise ValueError("no match of nodes was found that keeps every edge, feature and class")


def _adjacency(parts: Parts) -> sparse.csr_array:
    nodes = parts.labels.index
    ends = [nodes.get_indexer(parts.edges[end]) for end in ("source", "target")]
    one_way = sparse.csr_array((np.ones(len(parts.edges)), ends), shape=(len(nodes), len(nodes)))
    return one_way + one_way.T


def _refined_colours(adjacency: sparse.csr_array, features: sparse.csr_array) -> np.ndarray:
    """Group nodes by features, then by their neighbours' groups until none splits (1-WL)."""
    rows = features.tolil()
    colours = _number([(*at, *values) for at, values in zip(rows.rows, rows.data, strict=True)])
    neighbours = adjacency.tolil().rows
    while True:
        finer = _number(
            [(own, *sorted(colours[at])) for own, at in zip(colours, neighbours, strict=True)]
        )
        if finer.max() == colours.max():
            return colours
        colours = finer


def _number(keys: list[tuple]) -> np.ndarray:
    return pd.Series(keys).factorize()[0]
