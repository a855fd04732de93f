"""Centralities against networkx."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose

from varcoef.network import centrality, closeness, closeness_centrality
from varcoef.network.adjacency import read_topology

KINDS = [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph]


def assert_matches(actual, expected):
    assert actual.index.tolist() == list(expected)
    assert_allclose(actual, list(expected.values()), rtol=1e-12)


def test_direction_and_small_components():
    assert_allclose(closeness_centrality(nx.DiGraph([(0, 1), (1, 2)])), [0, 1 / 2, 2 / 3])
    G = nx.Graph([(0, 1), (1, 2), (3, 4)])
    G.add_node(5)
    expected = [4 / 15, 0.4, 4 / 15, 0.2, 0.2, 0]
    assert_allclose(closeness_centrality(G), expected)
    nx.set_edge_attributes(G, 1.0, "length")
    assert_allclose(closeness_centrality(G, distance="length"), expected)


@pytest.mark.parametrize("search", ["_bit_search", "_queue_search", "_dijkstra_search"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("seed", "n_nodes"), [(0, 12), (1, 40), (2, 90), (3, 300)])
def test_every_search_equals_networkx(messy_graph, monkeypatch, search, kind, seed, n_nodes):
    G, _ = messy_graph(seed, kind, n_nodes)
    chosen = getattr(closeness, search)
    monkeypatch.setattr(closeness, "_choose_search", lambda lengths, exact: chosen(lengths))
    assert_matches(closeness_centrality(G), nx.closeness_centrality(G))


@pytest.mark.parametrize(
    "G",
    [
        nx.barabasi_albert_graph(520, 2, seed=0),
        nx.grid_2d_graph(5, 205),
        nx.path_graph(300),
        nx.star_graph(100),
        nx.complete_graph(70),
        nx.empty_graph(1),
        nx.empty_graph(5),
    ],
    ids=str,
)
def test_shapes_of_graph(G):
    assert_matches(closeness_centrality(G), nx.closeness_centrality(G))


@pytest.mark.parametrize("kind", KINDS)
def test_lengths(messy_graph, kind):
    G, _ = messy_graph(4, kind)
    G.add_edge(0, 1, weight=0)
    expected = nx.closeness_centrality(G, distance="weight")
    assert_matches(closeness_centrality(G, distance="weight"), expected)


def test_a_matrix_is_directed_and_an_edge_list_is_not():
    G = nx.gnm_random_graph(20, 60, seed=0, directed=True)
    assert_matches(closeness_centrality(nx.to_scipy_sparse_array(G)), nx.closeness_centrality(G))
    undirected = nx.closeness_centrality(G.to_undirected())
    assert_matches(closeness_centrality(nx.to_pandas_edgelist(G)).sort_index(), undirected)


@pytest.mark.parametrize("G", [nx.watts_strogatz_graph(2000, 6, 0.1, seed=0), nx.path_graph(1000)])
def test_sampled_closeness_is_close(G):
    exact = closeness_centrality(G)
    error = closeness_centrality(G, n_sources=400) / exact - 1
    assert 0 < error.abs().mean() < 0.03
    assert_allclose(closeness_centrality(G, n_sources=10**6), exact)


@pytest.mark.parametrize("seed", range(3))
def test_other_modifiers(messy_graph, seed):
    G, _ = messy_graph(seed)
    topology = read_topology(G, "weight")
    G.remove_edges_from(list(nx.selfloop_edges(G)))
    oracles = {
        "degree": dict(G.degree),
        "pagerank": nx.pagerank(G, tol=1e-13, max_iter=1000),
        "clustering": nx.clustering(G),
        "closeness": nx.closeness_centrality(G),
    }
    for name, expected in oracles.items():
        modifier = centrality.read_modifier(topology, name, 0, False)
        assert_allclose(modifier.values, np.array(list(expected.values())), atol=1e-10)
        assert modifier.note is None
