"""The one-call classifier: what it learns, what it must not learn, and what it reports."""

import copy
import pickle
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier

from varcoef.datasets import load_network
from varcoef.network import centrality, classify_nodes, forests, pool, stack, views, wvrn
from varcoef.network.adjacency import read_topology
from varcoef.network.modifiers import DERIVED_MODIFIERS
from varcoef.network.node_data import Labels, read_labels
from varcoef.network.rounds import Task, cross_fit, node_folds

TWO = ["ridge", "spreading"]


def accuracy_on_rest(result, truth, known):
    return (result.labels == truth).drop(known.index).mean()


def test_beats_either_kind_of_evidence_alone(planted):
    G, truth, known, X = planted(n_nodes=600, purity=0.55, signal=1.4)
    result = classify_nodes(G, known, X)
    alone = [classify_nodes(G, known, X, pool=[name], modifier=None) for name in TWO]
    achieved = accuracy_on_rest(result, truth, known)
    assert achieved > max(accuracy_on_rest(one, truth, known) for one in alone) + 0.03
    assert abs(result.accuracy.estimate - achieved) < 0.06
    assert_allclose(result.proba.sum(axis=1), 1)
    assert_array_equal(result.proba.loc[known.index], pd.get_dummies(known))
    assert result.labels.tolist() == result.proba.idxmax(axis=1).tolist()


@pytest.mark.parametrize("with_features", [True, False])
def test_unlike_neighbours_inform(planted, small_forests, with_features):
    G, truth, known, X = planted(n_classes=2, shift=1, signal=0.3)
    result = classify_nodes(G, known, X if with_features else None)
    assert (wvrn(G, known).idxmax(axis=1) == truth).mean() < 0.3
    assert accuracy_on_rest(result, truth, known) > 0.9


@pytest.mark.parametrize("features", ["words", None])
def test_random_labels_stay_unpredictable(planted, small_forests, features):
    """The features would let a member memorise every node."""
    G, truth, _, _ = planted(n_nodes=500, n_classes=2)
    rng = np.random.default_rng(1)
    known = pd.Series(rng.permutation(truth))[:400]
    X = None if features is None else rng.random((500, 200)) < 0.05
    result = classify_nodes(G, known, X)
    # Three standard errors of a share of 400 are 0.075.
    assert result.members["accuracy"].between(0.42, 0.58).all()
    assert 0.42 < result.accuracy.estimate < 0.58
    assert result.proba[400:].max(axis=1).mean() < 0.62


def test_a_folds_labels_are_hidden_from_every_member_and_modifier(planted, small_forests):
    G, _, known, _ = planted(n_nodes=120)
    topology = read_topology(G, "weight")
    labels = read_labels(G, topology, known)
    seen = views.Views.of(topology, np.random.default_rng(0).poisson(0.1, (120, 300)) * 1.0, 0, {})
    names = [*pool.BUILT_IN, "local", "ica", "wvrn", "gibbs", "relaxation", wvrn]
    members = pool.read_pool(names, seen, labels, 0) | DERIVED_MODIFIERS
    folds = node_folds(5, labels, labels.known, 0)
    hidden, codes = folds[0][1], labels.codes.copy()
    codes[hidden] = (codes[hidden] + 1) % 3
    task = Task(G, seen, labels, folds, 0)
    altered = replace(task, labels=Labels(labels.classes, codes), memo={}, models={})
    first, second = (cross_fit(one, members, folds[:1], 1, False) for one in (task, altered))
    for name in members:
        assert_array_equal(first[name][hidden], second[name][hidden], err_msg=name)
        assert np.isfinite(first[name][hidden]).all()
    assert not np.allclose(first["forest"][codes < 0], second["forest"][codes < 0])


def test_trust_follows_the_modifier(planted):
    G, truth, known, X = planted(n_nodes=900, n_classes=2, purity=0.5, signal=3, share=0.6)
    age = pd.Series(np.random.default_rng(0).uniform(size=900), name=r"$\age{$")
    X[age > 0.5] = X[age > 0.5][::-1][np.random.default_rng(1).permutation((age > 0.5).sum())]
    members = [("_own $", "ridge"), "spreading"]
    result = classify_nodes(G, known, X, pool=members, modifier=age)
    curves = result.weight_curves(age.name)
    assert curves["_own $"].iloc[10] > curves["_own $"].iloc[-10] + 1
    constant = classify_nodes(G, known, X, pool=members, modifier=None)
    assert accuracy_on_rest(result, truth, known) > accuracy_on_rest(constant, truth, known)

    figure = result.plot()
    figure.canvas.draw()
    assert_allclose(figure.axes[1].lines[0].get_ydata(), curves["_own $"])
    widths = [bar.get_width() for bar in constant.plot().axes[0].patches]
    assert_allclose(widths, constant.members["weight"])
    with pytest.raises(ValueError, match="not with 'degree'"):
        result.weight_curves("degree")


@pytest.mark.parametrize(
    ("n_labelled", "expected"), [(149, []), (150, ["degree"]), (300, ["degree", "similarity"])]
)
def test_curves_come_with_enough_labels(planted, n_labelled, expected):
    G, truth, _, X = planted(n_nodes=360)
    assert classify_nodes(G, truth[:n_labelled], X, pool=TWO).combiner.modifiers_ == expected


def test_order_units_storage_and_threads_do_not_matter(planted, small_forests):
    G, _, known, X = planted(n_nodes=150)
    expected = classify_nodes(G, known, X, modifier=None).proba
    order = np.random.default_rng(0).permutation(150)
    shuffled = nx.empty_graph(order.tolist())
    shuffled.add_edges_from(G.edges, weight=2.0**-30)
    scaled = sparse.csr_array(X[order] * 2.0 ** np.array([40, 0, -40, 3, 0, 0]))
    proba = classify_nodes(shuffled, known[::-1], scaled, modifier=None, n_jobs=2).proba
    assert proba.index.tolist() == order.tolist()
    assert_frame_equal(proba.sort_index(), expected, atol=1e-4)


def test_arguments_are_not_changed_and_the_result_pickles(planted):
    G, _, known, X = planted(n_nodes=120)
    X, tree = X.astype(np.float32), DecisionTreeClassifier()
    before = copy.deepcopy((G, known, X))
    result = classify_nodes(G, known, X, pool=[*TWO, tree, wvrn, ("mine", lambda G, y: wvrn(G, y))])
    assert nx.utils.graphs_equal(G, before[0])
    assert known.equals(before[1])
    assert_array_equal(X, before[2])
    assert tree.random_state is None
    assert result.members.index.tolist() == [*TWO, "DecisionTreeClassifier", "wvrn", "mine"]
    assert pickle.loads(pickle.dumps(result)).summary() == result.summary()


def test_summary_reports_members_accuracy_and_approximations(planted, monkeypatch):
    G, _, known, X = planted()
    monkeypatch.setattr(centrality, "EXACT_CLOSENESS_LIMIT", 0)
    monkeypatch.setattr(centrality, "SAMPLED_SOURCES", 100)
    result = classify_nodes(G, known, X, pool="paper", modifier=["closeness", "pagerank"])
    text = result.summary()
    assert f"{result.accuracy.estimate:.1%} (95% interval" in text
    assert "closeness, pagerank" in text
    assert "100 random nodes" in text
    accuracy, weight = result.members.loc["ica"]
    assert ["ica", f"{accuracy:.1%}", f"{weight:.2f}"] in map(str.split, text.splitlines())


def test_the_informative_relation_gets_the_weight(planted):
    G, _, known, _ = planted()
    noise = nx.gnm_random_graph(300, 3000, seed=0)
    weight = classify_nodes([noise, G], known, pool="light", modifier=None).members["weight"]
    assert weight.idxmax() == "relation_1"


def test_two_labels_are_enough():
    G = nx.karate_club_graph()
    result = classify_nodes(G, {0: "Mr. Hi", 33: "Officer"})
    assert (result.labels == pd.Series(dict(G.nodes(data="club")))).sum() >= 32
    assert "count equally" in result.summary()
    assert np.isnan(result.accuracy.estimate)
    assert len(result.plot().axes) == 1


def test_lone_nodes_and_a_class_with_one_node(planted):
    G, truth, known, _ = planted()
    G.add_edges_from([(300, 301), (302, 303)])
    G.add_node(304)
    labels = {**known, 300: "rare"}
    result = classify_nodes(G, labels, pool="light")
    frequencies = pd.Series(labels).value_counts(normalize=True).sort_index()
    assert_allclose(result.proba.loc[302:], [frequencies] * 3)
    assert result.labels[301] == "rare"
    assert (result.labels[:300] == truth).mean() > 0.9
    assert "3 nodes have no path" in result.summary()


@pytest.mark.parametrize("n_labelled", [2, 5, 40])
@pytest.mark.parametrize("features", [None, np.ones((45, 2)), np.zeros((45, 80))], ids=np.shape)
@pytest.mark.parametrize("G", [nx.empty_graph(45), nx.complete_graph(45)], ids=str)
def test_degenerate_input_gives_probabilities(small_forests, G, features, n_labelled):
    labels = {node: (node % 2, "x") for node in range(n_labelled)}
    result = classify_nodes(G, labels, features)
    assert_allclose(result.proba.sum(axis=1), 1)
    assert result.proba[n_labelled:].to_numpy().max() < 0.8


def test_the_shortcuts_for_large_graphs(planted, small_forests, monkeypatch):
    G, truth, known, _ = planted(n_nodes=600)
    monkeypatch.setattr(stack, "ENOUGH_ROWS", 40)
    monkeypatch.setattr(views, "MAX_CELLS", 1000)
    monkeypatch.setattr(forests, "MAX_TRAINING_NODES", 100)
    X = sparse.random_array((600, 90), density=0.1, rng=0) - sparse.eye_array(600, 90)
    result = classify_nodes(G, known, X)
    assert accuracy_on_rest(result, truth, known) > 0.85
    assert "48 nodes)" in result.summary()


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"pool": "best"}, "pool must be"),
        ({"pool": []}, "pool must be"),
        ({"pool": ["gcn"]}, "No member is called 'gcn'"),
        ({"pool": "paper"}, "needs features"),
        ({"pool": [DecisionTreeClassifier()]}, "'DecisionTreeClassifier' needs features"),
        ({"pool": [DecisionTreeClassifier]}, "an instance"),
        ({"pool": [LinearRegression()]}, "must be a classifier"),
        ({"pool": [lambda G, labels: labels]}, "a column for each class"),
        ({"pool": [lambda G, labels: wvrn(G, labels)[:3]]}, "for every node"),
        ({"pool": ["self_trained"], "features": np.ones((34, 2))}, "counts of words"),
        ({"modifier": "age"}, "not 'age'"),
        ({"modifier": pd.Series([1.0])}, "lacks 33"),
        ({"seed": -1}, "seed"),
        ({"seed": 2**32}, "seed"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"weight": ["weight"]}, "by its name"),
        ({"progress": "yes"}, "progress"),
        ({"labels": {0: "a", 1: "a"}}, "two classes"),
    ],
)
def test_bad_arguments(option, message):
    with pytest.raises((TypeError, ValueError), match=message):
        classify_nodes(nx.karate_club_graph(), **{"labels": "club", **option})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "gcn"), [("pubmed", 0.873), ("cora", 0.856), ("amazon_photo", 0.938), ("actor", 0.295)]
)
def test_real_graphs(real_data, name, gcn):
    """Two splits against the mean accuracy of a two-layer GCN, and against our own estimate."""
    G, truth, X = load_network(name)
    achieved, estimated = [], []
    for seed in range(2):
        known = truth.sample(frac=0.2, random_state=seed)
        result = classify_nodes(G, known, X, progress=False)
        achieved.append(accuracy_on_rest(result, truth, known))
        estimated.append(result.accuracy)
    assert np.mean(achieved) > gcn
    _, lower, upper = np.mean(estimated, axis=0)
    assert lower < np.mean(achieved) < upper
