"""Every accepted kind of graph, read once into sparse matrices over one list of nodes."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import chain
from operator import add
from typing import Any, TypeAlias

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse

OneGraph: TypeAlias = nx.Graph | sparse.sparray | sparse.spmatrix | pd.DataFrame
GraphLike: TypeAlias = OneGraph | list[OneGraph]


@dataclass(frozen=True, eq=False)
class Arcs:
    """One relation as the user gave it: parallel edges, loops and zeros are still there."""

    source: np.ndarray  # positions in the list of nodes, (n_arcs,)
    target: np.ndarray
    value: np.ndarray  # weights or lengths
    mirrored: bool  # an undirected graph that lists each edge from both ends
    directed: bool
    one_way: bool = False  # said to be so; a matrix or an edge list may just hold one triangle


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
    parts = [_read_graph(graph, weight) for graph in graphs]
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


def node_index(nodes: Any) -> pd.Index:
    """Index any hashable names; tuples stay single names."""
    names = list(nodes)
    if len(set(map(type, names))) > 1:  # pandas would turn the 1 of [1, 2.5] into 1.0
        return pd.Index(names, dtype=object, tupleize_cols=False, name="node")
    return pd.Index(names, tupleize_cols=False, name="node")


def compact(matrix: sparse.sparray) -> sparse.csr_array:
    """Return CSR with 32-bit indices where they fit: faster, and all that some libraries take."""
    matrix = sparse.csr_array(matrix)
    if max(matrix.nnz, *matrix.shape) < 2**31:
        matrix.indices = matrix.indices.astype(np.int32, copy=False)
        matrix.indptr = matrix.indptr.astype(np.int32, copy=False)
    return matrix


def _read_graph(graph: OneGraph, weight: str | None) -> tuple[pd.Index, Arcs]:
    if isinstance(graph, nx.Graph):
        return _read_networkx(graph, weight)
    if sparse.issparse(graph):
        return _read_matrix(graph, weight)
    if isinstance(graph, pd.DataFrame):
        return _read_edge_list(graph, weight)
    raise TypeError(
        "G must be a networkx graph, a SciPy sparse adjacency matrix, a pandas frame with columns "
        f"'source' and 'target', or a list of these, not {type(graph).__name__}. Wrap a dense "
        "matrix in scipy.sparse.csr_array, and pairs of nodes in networkx.Graph; convert another "
        "library's frame with to_pandas()."
    )


def _read_networkx(graph: nx.Graph, weight: str | None) -> tuple[pd.Index, Arcs]:
    # Chained iterators over the adjacency dicts: several times faster than G.edges.
    position = {node: i for i, node in enumerate(graph)}
    rows = dict(graph.adjacency())
    neighbours = [rows[node] for node in position]
    source = np.repeat(np.arange(len(position)), list(map(len, neighbours)))
    target = np.fromiter(
        map(position.__getitem__, chain.from_iterable(neighbours)), np.intp, source.size
    )
    attributes = list(chain.from_iterable(row.values() for row in neighbours))
    if graph.is_multigraph():
        copies = list(map(len, attributes))
        source, target = np.repeat(source, copies), np.repeat(target, copies)
        attributes = [edge for parallel in attributes for edge in parallel.values()]
    if weight is not None and any(weight in edge for edge in filter(None, attributes)):
        value = _edge_values([edge.get(weight, 1) for edge in attributes], weight)
    else:
        value = _unit_values(source.size, weight)
    directed = graph.is_directed()
    return node_index(position), Arcs(source, target, value, not directed, directed, directed)


def _read_matrix(matrix: Any, weight: str | None) -> tuple[pd.Index, Arcs]:
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"An adjacency matrix must be square, but G has shape {matrix.shape}.")
    rows = sparse.csr_array(matrix, copy=True)
    rows.sum_duplicates()
    if (
        weight is None
    ):  # otherwise a stored zero is a length of zero, or a vote that counts for none
        rows.eliminate_zeros()
    value = _edge_values(rows.data, "weight") if weight is not None else np.ones(rows.nnz)
    entries = rows.tocoo()
    nodes = pd.RangeIndex(rows.shape[0], name="node")
    return nodes, Arcs(entries.row, entries.col, value, mirrored=False, directed=True)


def _read_edge_list(edges: pd.DataFrame, weight: str | None) -> tuple[pd.Index, Arcs]:
    if not {"source", "target"} <= set(edges.columns):
        raise ValueError(
            "An edge list needs columns 'source' and 'target', but G has "
            f"{list(edges.columns[:8])}. Rename them."
        )
    ends = pd.concat([edges["source"], edges["target"]], ignore_index=True)
    # Row by row, so that nodes come in the order in which networkx would meet them.
    codes, names = pd.factorize(ends.take(np.arange(len(ends)).reshape(2, -1).T.ravel()))
    if (codes < 0).any():
        row = edges.index[np.argmax(codes < 0) // 2]
        raise ValueError(f"Row {row} of the edge list has a missing source or target. Drop it.")
    if weight in edges.columns:
        value = _edge_values(edges[weight], weight)
    else:
        value = _unit_values(len(edges), weight)
    arcs = Arcs(codes[0::2], codes[1::2], value, mirrored=False, directed=False)
    return node_index(names.tolist()), arcs


def _unit_values(count: int, name: str | None) -> np.ndarray:
    """Values for edges without the attribute; only the default name may be absent."""
    if count and name not in (None, "weight"):
        raise ValueError(f"No edge has the attribute {name!r}. Check its spelling, or pass None.")
    return np.ones(count)


def _edge_values(values: Any, name: str | None) -> np.ndarray:
    try:
        numbers = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The edge attribute {name!r} must be numeric: {error}.") from None
    bad = numbers[~(np.isfinite(numbers) & (numbers >= 0))]
    if bad.size:
        raise ValueError(
            f"The edge attribute {name!r} must be finite and not negative, but {bad[0]:g} occurs. "
            "Correct or drop such edges, or pass None to ignore the attribute."
        )
    return numbers


def _arc_matrix(arcs: Arcs, n_nodes: int) -> sparse.csr_array:
    keep = (arcs.source != arcs.target) & (arcs.value > 0)
    ends = arcs.source[keep], arcs.target[keep]
    return compact(sparse.coo_array((arcs.value[keep], ends), shape=(n_nodes, n_nodes)))


def _directed_matrix(arcs: Arcs, n_nodes: int) -> sparse.csr_array | None:
    """Unless it is said to, direction counts if some pairs are linked both ways, and some not."""
    matrix = _arc_matrix(arcs, n_nodes)
    mutual = matrix.minimum(matrix.T).count_nonzero()
    return matrix if mutual < matrix.nnz and (mutual or arcs.one_way) else None


def _vote_matrix(arcs: Arcs, n_nodes: int) -> sparse.csr_array:
    matrix = _arc_matrix(arcs, n_nodes)
    # Parallel edges have been summed. The two directions of a pair are one edge, so a matrix
    # or an edge list means the same whether it holds one triangle or both.
    return matrix if arcs.mirrored else compact(matrix.maximum(matrix.T))
