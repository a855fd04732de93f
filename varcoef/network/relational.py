"""The weighted vote of a node's neighbours, and other sums over neighbourhoods."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from varcoef.network.adjacency import GraphLike, as_small_csr, read_topology
from varcoef.network.node_data import Labels, LabelsLike, read_labels


def wvrn(
    G: GraphLike, labels: LabelsLike, *, weight: str | None = "weight", seed: int = 0
) -> pd.DataFrame:
    """Take one weighted vote among each node's labelled neighbours.

    This is the weighted-vote relational neighbour classifier, equation (2.1) of Han and Wilson.
    Labelled nodes get a vote too, in which their own label has no part.

    Parameters
    ----------
    G : graph, sparse matrix, edge-list frame, or a list of these
        Direction and self-loops are ignored. The relations in a list are merged.
    labels : mapping, pandas.Series or str
        Classes by node, or the name of a node attribute. Absent or missing means unlabelled.
    weight : str or None, default "weight"
        The edge attribute or column that holds the weights. None counts every edge as 1.
    seed : int, default 0
        Unused: the vote is not random. It lets the four relational classifiers be swapped.

    Returns
    -------
    pandas.DataFrame
        Probabilities, node by class. Without a labelled neighbour, the class frequencies.

    References
    ----------
    Macskassy and Provost (2007). Classification in networked data: a toolkit and a univariate case
    study. *Journal of Machine Learning Research* 8, 935-983.

    Han and Wilson (2016). Dynamic stacked generalization for node classification on networks.
    arXiv:1610.04804.

    Examples
    --------
    >>> import networkx as nx
    >>> from varcoef.network import wvrn
    >>> wvrn(nx.star_graph(4), {1: "a", 2: "a", 3: "a", 4: "b"}).loc[0].to_dict()
    {'a': 0.75, 'b': 0.25}
    """
    topology = read_topology(G, weight, labels)
    known = read_labels(G, topology, labels)
    return topology.frame(vote(topology.adjacency, known), known.classes)


def vote(adjacency: sparse.csr_array, labels: Labels, seed: int = 0) -> np.ndarray:
    """Each class's share of the weight of labelled neighbours, (n_nodes, n_classes)."""
    return labels.shares(adjacency @ labels.indicator())


def connected_to(adjacency: sparse.csr_array, nodes: np.ndarray) -> np.ndarray:
    """Whether each node has a path to one of ``nodes``, which are positions or a mask."""
    _, component = connected_components(adjacency, connection="strong")  # needs no transpose
    return np.isin(component, component[nodes])


def inferable_nodes(adjacency: sparse.csr_array, labels: Labels) -> np.ndarray:
    """The unlabelled nodes that have a path to a labelled one."""
    informed = connected_to(adjacency, labels.known)
    informed[labels.known] = False
    return np.flatnonzero(informed)


def row_normalised(adjacency: sparse.csr_array) -> sparse.csr_array:
    """D^-1 A, which averages over neighbours; an isolated node's row is empty."""
    strength = np.repeat(adjacency.sum(axis=1), np.diff(adjacency.indptr))
    return with_values(adjacency, adjacency.data / strength)


def symmetric_normalised(adjacency: sparse.csr_array) -> sparse.csr_array:
    """D^-1/2 A D^-1/2, whose eigenvalues lie in [-1, 1]."""
    root = np.sqrt(adjacency.sum(axis=1))
    scale = np.repeat(root, np.diff(adjacency.indptr)) * root[adjacency.indices]
    return with_values(adjacency, adjacency.data / scale)


def with_values(adjacency: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    """The same edges with other values; the index arrays are shared."""
    structure = (values, adjacency.indices, adjacency.indptr)
    return as_small_csr(sparse.csr_array(structure, shape=adjacency.shape))
