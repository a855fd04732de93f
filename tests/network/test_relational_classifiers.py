"""Each vectorised classifier against a plain loop written from its definition."""

from collections import Counter

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from varcoef.exceptions import ConvergenceWarning
from varcoef.network import gibbs_sampling, iterative_classification, relaxation_labeling, wvrn

CLASSIFIERS = [wvrn, iterative_classification, gibbs_sampling, relaxation_labeling]
KINDS = [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph]
CLASSES = "abc"
FREQUENCIES = np.array([4, 3, 2]) / 9


def neighbours(G):
    """Weights by node and neighbour: parallel edges add, and of two directions the larger wins."""
    arcs = Counter()
    for source, target, weight in G.edges(data="weight", default=1):
        arcs[(source, target) if G.is_directed() else tuple(sorted((source, target)))] += weight
    weights = {node: {} for node in G}
    for source, target in arcs:
        if source != target:
            weight = max(arcs[source, target], arcs[target, source])
            weights[source][target] = weights[target][source] = weight
    return weights


def tally(row, state):
    return np.array([sum(w for j, w in row.items() if state.get(j) == c) for c in CLASSES])


def shares(votes):
    return votes / votes.sum() if votes.sum() else FREQUENCIES


def one_hot(label):
    return np.array([label == c for c in CLASSES], dtype=float)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_wvrn_is_one_vote(messy_graph, kind, seed):
    G, labels = messy_graph(seed, kind)
    expected = [shares(tally(row, labels)) for row in neighbours(G).values()]
    assert_allclose(wvrn(G, labels), expected)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(15))
def test_ica_is_algorithm_1(messy_graph, kind, seed):
    G, labels = messy_graph(seed, kind)
    weights, state, rng = neighbours(G), dict(labels), np.random.default_rng(seed)
    before = None
    while state != before:
        before = dict(state)
        turn, lot = rng.random((2, len(G)))
        for node in sorted(set(G) - set(labels), key=turn.__getitem__):
            votes = tally(weights[node], state)
            winners = [c for c, v in zip(CLASSES, votes, strict=True) if v == votes.max()]
            if votes.any() and state.get(node) not in winners:
                state[node] = winners[int(lot[node] * len(winners))]
    expected = [one_hot(labels[i]) if i in labels else shares(tally(weights[i], state)) for i in G]
    assert_allclose(iterative_classification(G, labels, seed=seed), expected)


@pytest.mark.parametrize("kind", KINDS)
def test_relaxation_matches_loop(messy_graph, kind):
    G, labels = messy_graph(1, kind)
    weights = neighbours(G)
    belief = {node: one_hot(labels[node]) if node in labels else FREQUENCIES for node in G}
    for step in range(20):
        old, rate = dict(belief), 0.9**step
        for node, row in weights.items():
            if row and node not in labels:
                mean = sum(w * old[j] for j, w in row.items()) / sum(row.values())
                belief[node] = rate * mean + (1 - rate) * old[node]
    assert_allclose(relaxation_labeling(G, labels, n_steps=20, decay=0.9), list(belief.values()))


@pytest.mark.parametrize("weight", ["weight", None])
@pytest.mark.parametrize("seed", range(4))
def test_gibbs_matches_loop_draw_for_draw(messy_graph, weight, seed):
    G, labels = messy_graph(seed)
    weights = neighbours(G if weight else nx.Graph({node: list(G[node]) for node in G}))
    free = sorted({j for i in labels for j in nx.node_connected_component(G, i)} - set(labels))
    rng = np.random.default_rng(seed)
    order = np.argsort(rng.permutation(len(free)))
    start = rng.choice(3, len(free), p=FREQUENCIES)
    state = labels | {node: CLASSES[code] for node, code in zip(free, start, strict=True)}
    counts = np.zeros((len(G), 3))
    for sweep in range(25):
        lot = rng.random(len(free))
        for i in order:
            # One ticket per unit of weight: a class is drawn in proportion to its vote.
            tickets = [state[j] for j, w in sorted(weights[free[i]].items()) for _ in range(w)]
            state[free[i]] = tickets[int(lot[i] * len(tickets))]
            counts[free[i]] += one_hot(state[free[i]]) * (sweep >= 5)
    expected = [one_hot(labels[i]) if i in labels else shares(counts[i]) for i in G]
    actual = gibbs_sampling(G, labels, weight=weight, seed=seed, n_samples=20, burn_in=5)
    assert_allclose(actual, expected)


def test_gibbs_and_relaxation_approach_the_harmonic_function():
    G, labels = nx.karate_club_graph(), {0: "a", 33: "b", 5: "c"}
    free = [node for node in G if node not in labels]
    laplacian = nx.laplacian_matrix(G).toarray()
    boundary = laplacian[np.ix_(free, list(labels))]
    harmonic = np.linalg.solve(laplacian[np.ix_(free, free)], -boundary)
    assert_allclose(relaxation_labeling(G, labels, decay=1).loc[free], harmonic, atol=1e-6)
    # Three or four standard errors of 5,000 correlated draws.
    assert_allclose(gibbs_sampling(G, labels, n_samples=5000).loc[free], harmonic, atol=0.04)


@pytest.mark.parametrize("classify", CLASSIFIERS)
def test_uninformed_nodes_get_the_frequencies(classify):
    G = nx.Graph([(0, 1), (1, 2), (3, 4)])
    G.add_node(5)
    proba = classify(G, {0: "b", 1: "a", 2: "b"})
    assert proba.columns.tolist() == ["a", "b"]
    assert_allclose(proba.loc[[3, 4, 5]], [[1 / 3, 2 / 3]] * 3)
    assert_allclose(classify(nx.empty_graph(3), {0: "a", 1: "b"}).loc[2], 0.5)


@pytest.mark.parametrize("classify", CLASSIFIERS)
def test_insertion_order_does_not_matter(messy_graph, classify):
    G, labels = messy_graph(0)
    shuffled = nx.Graph()
    shuffled.add_nodes_from(np.random.default_rng(0).permutation(len(G)).tolist())
    shuffled.add_edges_from(list(G.edges(data=True))[::-1])
    proba = classify(shuffled, dict(reversed(labels.items())))
    assert proba.index.tolist() == list(shuffled)
    assert_frame_equal(proba.sort_index(), classify(G, labels))
    assert classify(nx.Graph([(2, 0), (0, 1)]), {0: "a", 2: "b"}).loc[1, "a"] == pytest.approx(1)


def test_a_loop_is_no_vote():
    assert wvrn(nx.Graph([(0, 1), (1, 1)]), {0: "a", 1: "b"}).loc[1].tolist() == [1, 0]


def test_ica_warns_if_it_is_cut_short():
    with pytest.warns(ConvergenceWarning, match="Raise maxiter"):
        iterative_classification(nx.path_graph(100), {0: "a", 99: "b"}, maxiter=3)


@pytest.mark.parametrize(
    ("classify", "option"),
    [
        (iterative_classification, {"maxiter": 0}),
        (iterative_classification, {"seed": None}),
        (gibbs_sampling, {"n_samples": 0}),
        (gibbs_sampling, {"burn_in": 1.5}),
        (relaxation_labeling, {"decay": 2}),
        (relaxation_labeling, {"n_steps": True}),
    ],
)
def test_bad_options_are_named(classify, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        classify(nx.path_graph(3), {0: "a"}, **option)
