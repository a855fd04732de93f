"""A node's place in the graph as one number, for use as a modifier."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import cg

from varcoef._progress import Progress
from varcoef.network.adjacency import Topology
from varcoef.network.closeness import closeness
from varcoef.network.node_data import read_numbers
from varcoef.network.relational import symmetric_normalised, with_values

type ModifierLike = str | pd.Series | Mapping

CENTRALITIES = ("degree", "closeness", "pagerank", "clustering")

EXACT_CLOSENESS_LIMIT = 1e10  # nodes times arcs: a few seconds
SAMPLED_SOURCES = 1024
DAMPING = 0.85


@dataclass(frozen=True, eq=False)
class Modifier:
    """A named number for each node."""

    name: str
    values: np.ndarray
    note: str | None = None  # says so if the values are approximate


def read_modifier(
    topology: Topology, modifier: ModifierLike, seed: int, progress: Progress
) -> Modifier:
    """Compute a centrality of the graph of votes, or align the user's own numbers."""
    if isinstance(modifier, pd.Series | Mapping):
        name = getattr(modifier, "name", None)
        values = read_numbers(topology, modifier, "The modifier")
        return Modifier("u" if name is None else str(name), values)
    if not isinstance(modifier, str) or modifier not in CENTRALITIES:
        given = repr(modifier) if isinstance(modifier, str) else type(modifier).__name__
        raise ValueError(
            f"A modifier is one of {', '.join(map(repr, CENTRALITIES))}, or a Series by node, "
            f"not {given}."
        )
    adjacency = topology.adjacency
    if modifier == "degree":
        return Modifier(modifier, topology.degree.astype(float))
    if modifier == "pagerank":
        return Modifier(modifier, pagerank(adjacency))
    edges = with_values(adjacency, np.ones(adjacency.nnz))
    if modifier == "clustering":
        return Modifier(modifier, clustering(edges))
    if edges.shape[0] * edges.nnz <= EXACT_CLOSENESS_LIMIT:
        return Modifier(modifier, closeness(edges, None, seed, progress))
    note = f"Closeness is estimated from the distances to {SAMPLED_SOURCES} random nodes."
    return Modifier(modifier, closeness(edges, SAMPLED_SOURCES, seed, progress), note)


def pagerank(adjacency: sparse.csr_array) -> np.ndarray:
    """PageRank of an undirected graph."""
    # It is proportional to (I - a A D^-1)^-1 1, which D^1/2 turns into a symmetric system.
    strength = adjacency.sum(axis=1)
    root = np.sqrt(np.where(strength > 0, strength, 1))
    system = sparse.eye_array(root.size) - DAMPING * symmetric_normalised(adjacency)
    rank = root * cg(system, 1 / root, rtol=1e-12)[0]
    return rank / rank.sum()


def clustering(edges: sparse.csr_array) -> np.ndarray:
    """The share of a node's pairs of neighbours that are linked; ``edges`` holds ones."""
    degree = np.diff(edges.indptr).astype(float)
    # Pointing every edge at its end of higher degree keeps hubs from squaring the work.
    order = np.argsort(degree, kind="stable")
    upward = sparse.triu(edges[order][:, order], format="csr")
    by_ends = (upward @ upward) * upward  # triangles by their lowest and highest corner
    by_middle = (upward.T @ upward) * upward
    triangles = np.empty(degree.size)
    triangles[order] = by_ends.sum(axis=1) + by_ends.sum(axis=0) + by_middle.sum(axis=1)
    return 2 * triangles / np.maximum(degree * (degree - 1), 1)
