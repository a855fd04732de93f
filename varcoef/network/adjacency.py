"""One graph or several relations, as sparse matrices over one list of nodes."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from varcoef.network.graph_kinds import Arcs, OneGraph, node_index, read_graph

type GraphLike = OneGraph | list[OneGraph]


@dataclass(frozen=True, eq=False)
class Topology:
    """Nodes, and the arcs of each relation between them.

    All arrays are by sorted node, so that no random draw, fold or rounding depends on the order
    in which the user inserted nodes. ``series`` and ``frame`` restore that order.
    """

    nodes: pd.Index  # sorted, where the names can be compared
    given_order: np.ndarray  # nodes[given_order] is the order of G
    arcs: list[Arcs]
    from_edges: bool = False  # so that the user gave the nodes no order

    @cached_property
    def relations(self) -> list[sparse.csr_array]:
        """The weights of votes in each relation: symmetric, without loops or zeros."""
        return [_vote_matrix(arcs, len(self.nodes)) for arcs in self.arcs]

    @cached_property
    def adjacency(self) -> sparse.csr_array:
        """All relations merged, the weights of common edges summed."""
        return reduce(add, self.relations)

    @cached_property
    def degree(self) -> np.ndarray:
        """The number of distinct neighbours."""
        return np.diff(self.adjacency.indptr)

    @cached_property
    def outgoing(self) -> sparse.csr_array | None:
        """The arcs of those relations whose direction says something, if any does."""
        found = [_directed_matrix(arcs, len(self.nodes)) for arcs in self.arcs if not arcs.mirrored]
        matrices = [matrix for matrix in found if matrix is not None]
        return reduce(add, matrices) if matrices else None

    def series(self, values: Any, name: str) -> pd.Series:
        return pd.Series(values, index=self.nodes, name=name).take(self.given_order)

    def frame(self, values: Any, columns: pd.Index | None = None) -> pd.DataFrame:
        return pd.DataFrame(values, index=self.nodes, columns=columns).take(self.given_order)


def read_topology(G: GraphLike, weight: str | None, *by_node: Any) -> Topology:
    """Validate a graph or a list of relations; ``weight=None`` gives every edge the value 1.

    An edge list cannot hold a node without edges, so those come from the data ``by_node``.
    """
    if not isinstance(weight, Hashable) or isinstance(weight, bool):
        raise TypeError(f"An edge attribute is given by its name, or None, not {weight!r}.")
    graphs = list(G) if isinstance(G, list | tuple) else [G]
    if not graphs:
        raise ValueError("G is an empty list. Pass a graph, or a list with a graph per relation.")
    parts = [read_graph(graph, weight) for graph in graphs]
    given = parts[0][0]
    from_edges = all(isinstance(graph, pd.DataFrame) for graph in graphs)
    further = [_nodes_of(values, given) for values in by_node if from_edges]
    for own in [*(own for own, _ in parts[1:]), *further]:
        unseen = own[given.get_indexer(own) < 0]
        if len(unseen):
            given = node_index([*given, *unseen])
    if not len(given):
        raise ValueError("G has no nodes.")
    nodes = sort_names(given)
    relations = []
    for own, arcs in parts:
        moved = nodes.get_indexer(own).astype(np.int32)
        relations.append(replace(arcs, source=moved[arcs.source], target=moved[arcs.target]))
    return Topology(nodes, nodes.get_indexer(given), relations, from_edges)


def _nodes_of(values: Any, linked: pd.Index) -> pd.Index:
    """Ids of which none is linked are of another kind, and are refused later."""
    if isinstance(values, Mapping):
        own = node_index(values)
    elif isinstance(values, pd.Series | pd.DataFrame):
        own = values.index.to_flat_index().unique()
    elif hasattr(values, "shape") and linked.isin(range(values.shape[0])).all():
        own = pd.RangeIndex(values.shape[0])
    else:
        return linked[:0]
    return own if (linked.get_indexer(own) >= 0).any() else linked[:0]


def sort_names(names: pd.Index) -> pd.Index:
    """Sort nodes or classes, type by type; names that cannot be compared keep their order."""
    if names.dtype != object:
        return names.sort_values()
    for key in (lambda name: name, lambda name: (type(name).__name__, name)):
        with suppress(TypeError):
            return node_index(sorted(names, key=key))
    return names


def as_small_csr(matrix: sparse.sparray) -> sparse.csr_array:
    """Return CSR with 32-bit indices where they fit: faster, and all that some libraries take."""
    matrix = sparse.csr_array(matrix)
    if max(matrix.nnz, *matrix.shape) < 2**31:
        matrix.indices = matrix.indices.astype(np.int32, copy=False)
        matrix.indptr = matrix.indptr.astype(np.int32, copy=False)
    return matrix


def _arc_matrix(arcs: Arcs, n_nodes: int) -> sparse.csr_array:
    keep = (arcs.source != arcs.target) & (arcs.value > 0)
    ends = arcs.source[keep], arcs.target[keep]
    return as_small_csr(sparse.coo_array((arcs.value[keep], ends), shape=(n_nodes, n_nodes)))


def _directed_matrix(arcs: Arcs, n_nodes: int) -> sparse.csr_array | None:
    """Unless it is said to, direction counts if some pairs are linked both ways, and some not."""
    matrix = _arc_matrix(arcs, n_nodes)
    mutual = matrix.minimum(matrix.T).count_nonzero()
    return matrix if mutual < matrix.nnz and (mutual or arcs.one_way) else None


def _vote_matrix(arcs: Arcs, n_nodes: int) -> sparse.csr_array:
    matrix = _arc_matrix(arcs, n_nodes)
    # Parallel edges have been summed. The two directions of a pair are one edge, so a matrix
    # or an edge list means the same whether it holds one triangle or both.
    return matrix if arcs.mirrored else as_small_csr(matrix.maximum(matrix.T))
