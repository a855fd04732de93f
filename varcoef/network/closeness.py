"""Closeness centrality, by whichever kind of search suits the graph."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import csgraph

from varcoef._progress import Progress, progress_bar
from varcoef.glm.checks import check_whole
from varcoef.network.adjacency import GraphLike, Topology, as_small_csr, read_topology
from varcoef.network.node_data import check_seed

SOURCES_PER_BATCH = 256  # 32 bytes a node, a size for which np.take has a fast path

# Above this depth a pass over all edges per level costs more than a search per source.
MAX_DEPTH_FOR_BITS = 200
# With fewer nodes per level than this, Dijkstra's heap is cheaper than counting levels.
MIN_LEVEL_WIDTH = 4

# From sources to (nodes reached, their total distance): what those searches add, by node.
Search = Callable[[np.ndarray], np.ndarray]


def closeness_centrality(
    G: GraphLike,
    *,
    distance: str | None = None,
    n_sources: int | None = None,
    seed: int = 0,
    progress: Progress = "auto",
) -> pd.Series:
    """Compute each node's closeness, as ``networkx.closeness_centrality`` defines it.

    If r of the other n - 1 nodes can reach a node, at a total distance s, its closeness is
    ``(r / s) * r / (n - 1)``. Directed graphs and asymmetric matrices use incoming distances.

    Parameters
    ----------
    G : graph, sparse matrix, edge-list frame, or a list of these
        Paths may use the edges of any relation in a list.
    distance : str, optional
        The edge attribute or column that holds lengths; ``"weight"`` for a matrix's entries.
        By default every edge has length 1.
    n_sources : int, optional
        Estimate r and s from this many randomly drawn nodes. The time is then proportional to
        the number of edges, not to nodes times edges. By default the result is exact.
    seed : int, default 0
        Fixes that draw.
    progress : bool or "auto", default "auto"
        Show a progress bar; ``"auto"`` does so once the work has taken a few seconds.

    Returns
    -------
    pandas.Series
        By node.

    References
    ----------
    Wasserman and Faust (1994). *Social Network Analysis: Methods and Applications*. Cambridge
    University Press.

    Examples
    --------
    >>> import networkx as nx
    >>> from varcoef.network import closeness_centrality
    >>> closeness_centrality(nx.path_graph(3)).round(2).tolist()
    [0.67, 1.0, 0.67]
    """
    check_seed(seed)
    if n_sources is not None:
        check_whole("n_sources", n_sources, 2)
    topology = read_topology(G, distance)
    return topology.series(closeness(_lengths(topology), n_sources, seed, progress), "closeness")


def closeness(
    lengths: sparse.csr_array, n_sources: int | None, seed: int, progress: Progress
) -> np.ndarray:
    """Closeness on arrays; ``lengths[i, j]`` is the length of the arc from i to j."""
    n_nodes = lengths.shape[0]
    sources = np.arange(n_nodes)
    if n_sources is not None and n_sources < n_nodes:
        sources = np.random.default_rng(seed).choice(n_nodes, n_sources, replace=False)
    search = _choose_search(lengths, exact=sources.size == n_nodes)
    starts = range(0, sources.size, SOURCES_PER_BATCH)
    sums = np.zeros((2, n_nodes))
    with progress_bar(progress, "Closeness", len(starts), "batch") as advance:
        for start in starts:
            sums += search(sources[start : start + SOURCES_PER_BATCH])
            advance()
    is_source = np.bincount(sources, minlength=n_nodes)
    reached, others, total = sums[0] - is_source, sources.size - is_source, sums[1]
    return np.divide(reached**2, total * others, out=np.zeros(n_nodes), where=total > 0)


def _lengths(topology: Topology) -> sparse.csr_array:
    """The shortest of any parallel arcs, in any relation; a length of zero stays stored."""
    triples = [(arcs.source, arcs.target, arcs.value) for arcs in topology.arcs]
    undirected = [arcs for arcs in topology.arcs if not (arcs.directed or arcs.mirrored)]
    triples += [(arcs.target, arcs.source, arcs.value) for arcs in undirected]
    source, target, length = map(np.concatenate, zip(*triples, strict=True))
    shape = (len(topology.nodes),) * 2
    if (length == 1).all():
        return as_small_csr(
            sparse.csr_array((length > 0, (source, target)), shape=shape).astype(float)
        )
    by_length = np.argsort(length)
    pair = np.ravel_multi_index((source, target), shape)
    keep = by_length[np.unique(pair[by_length], return_index=True)[1]]
    return as_small_csr(sparse.coo_array((length[keep], (source[keep], target[keep])), shape=shape))


def _choose_search(lengths: sparse.csr_array, exact: bool) -> Search:
    if (lengths.data != 1).any():
        return _dijkstra_search(lengths)
    depth, size = _probe(lengths)
    if depth <= MAX_DEPTH_FOR_BITS:
        return _bit_search(lengths)
    if exact and size >= MIN_LEVEL_WIDTH * depth:
        return _queue_search(lengths)
    return _dijkstra_search(lengths)


def _probe(lengths: sparse.csr_array) -> tuple[float, int]:
    """The depth of the deepest component, to within a factor of 2, and that component's size."""
    _, component = csgraph.connected_components(lengths, directed=False)
    roots = np.unique(component, return_index=True)[1]
    depth = csgraph.dijkstra(lengths, directed=False, indices=roots, min_only=True)
    return depth.max(), np.bincount(component)[component[depth.argmax()]]


def _bit_search(lengths: sparse.csr_array) -> Search:
    """Breadth-first search from a whole batch of sources at once, one bit for each."""
    # With nodes in falling order of in-degree, those that have a j-th predecessor are a prefix,
    # so a level takes one contiguous gather and OR per j. The few hubs left use reduceat.
    incoming = sparse.csr_array(lengths.T)
    order = np.argsort(-np.diff(incoming.indptr), kind="stable")
    position = np.argsort(order)
    incoming = incoming[order]
    predecessor, start = position[incoming.indices], incoming.indptr[:-1]
    degree = np.diff(incoming.indptr)
    n_nodes, n_words = order.size, SOURCES_PER_BATCH // 64
    n_slots = degree[min(64, n_nodes - 1)]
    slots = [predecessor[start[degree > j] + j] for j in range(n_slots)]
    n_hubs = np.count_nonzero(degree > n_slots)
    hub_predecessors = predecessor[: incoming.indptr[n_hubs]]

    def expand(frontier: np.ndarray) -> np.ndarray:
        found = np.zeros_like(frontier)
        for slot in slots:
            found[: slot.size] |= frontier.take(slot, axis=0)
        if n_hubs:
            gathered = frontier.take(hub_predecessors, axis=0)
            found[:n_hubs] = np.bitwise_or.reduceat(gathered, start[:n_hubs])
        return found

    def search(sources: np.ndarray) -> np.ndarray:
        word, bit = np.divmod(np.arange(sources.size, dtype=np.uint64), np.uint64(64))
        frontier = np.zeros((n_nodes, n_words), dtype=np.uint64)
        frontier[position[sources], word] = np.uint64(1) << bit
        unseen, waited, n_levels = ~frontier, np.zeros(frontier.shape, dtype=np.uint32), 0
        while frontier.any():
            waited += np.bitwise_count(unseen)  # a source at distance d is unseen d times
            n_levels += 1
            frontier = expand(frontier)
            frontier &= unseen
            unseen ^= frontier
        ones = np.ones(n_words)
        never = np.bitwise_count(unseen) @ ones
        return np.stack([SOURCES_PER_BATCH - never, waited @ ones - n_levels * never])[:, position]

    return search


def _queue_search(lengths: sparse.csr_array) -> Search:
    """One breadth-first search against the arcs from each node, which settles that node's sums."""
    incoming = as_small_csr(lengths.T)

    def search(targets: np.ndarray) -> np.ndarray:
        sums = np.zeros((2, lengths.shape[0]))
        for target in targets:
            queue, parent = csgraph.breadth_first_order(incoming, target)
            children = np.bincount(parent.take(queue[1:]), minlength=parent.size)
            # If a level ends at place i of the queue, the next ends at last_child[i].
            last_child = children.take(queue).cumsum().data
            end, final, total = 0, queue.size - 1, 0
            while end < final:
                total += final - end
                end = last_child[end]
            sums[:, target] = queue.size, total
        return sums

    return search


def _dijkstra_search(lengths: sparse.csr_array) -> Search:
    def search(sources: np.ndarray) -> np.ndarray:
        sums = np.zeros((2, lengths.shape[0]))
        step = max(1, 2**18 // lengths.shape[0])  # keep the block of distances in the cache
        for start in range(0, sources.size, step):
            distance = csgraph.dijkstra(lengths, indices=sources[start : start + step])
            finite = np.isfinite(distance)
            sums[0] += finite.sum(axis=0)
            sums[1] += distance.sum(axis=0, where=finite)
        return sums

    return search
