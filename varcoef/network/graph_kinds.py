"""Read a networkx graph, a sparse matrix or an edge list as arcs between its nodes."""

from dataclasses import dataclass
from itertools import chain
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse

type OneGraph = nx.Graph | sparse.sparray | sparse.spmatrix | pd.DataFrame


@dataclass(frozen=True, eq=False)
class Arcs:
    """One relation as the user gave it: parallel edges, loops and zeros are still there."""

    source: np.ndarray  # positions in the list of nodes, (n_arcs,)
    target: np.ndarray
    value: np.ndarray  # weights or lengths
    mirrored: bool  # an undirected graph that lists each edge from both ends
    directed: bool
    one_way: bool = False  # said to be so; a matrix or an edge list may just hold one triangle


def node_index(nodes: Any) -> pd.Index:
    """Index any hashable names; tuples stay single names."""
    names = list(nodes)
    if len(set(map(type, names))) > 1:  # pandas would turn the 1 of [1, 2.5] into 1.0
        return pd.Index(names, dtype=object, tupleize_cols=False, name="node")
    return pd.Index(names, tupleize_cols=False, name="node")


def read_graph(graph: OneGraph, weight: str | None) -> tuple[pd.Index, Arcs]:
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
    # With weights, a stored zero is a length of zero, or a vote that counts for none.
    if weight is None:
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
