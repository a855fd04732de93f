"""The level-1 data of Han and Wilson: what it holds, and what it must not know."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.naive_bayes import MultinomialNB

from varcoef import GLMVaryingCoef, network
from varcoef.exceptions import VarcoefWarning
from varcoef.network import centrality, level0_features

FORMULA = "y ~ vc(z_local, u) + vc(z_rel, u)"
FOLDS = KFold(3, shuffle=True, random_state=0)


@pytest.mark.parametrize(
    ("name", "classify"),
    [
        ("ica", network.iterative_classification),
        ("wvrn", network.wvrn),
        ("gibbs", network.gibbs_sampling),
        ("relaxation", network.relaxation_labeling),
    ],
)
def test_rows_equal_refits_with_the_fold_hidden(planted, name, classify):
    G, _, known, X = planted(n_nodes=60, n_classes=2)
    known, X = known.sort_index(), np.abs(X)
    frame = level0_features(G, known, X, relational=name, cv=FOLDS)
    parts = [(known.iloc[train], known.index[test]) for train, test in FOLDS.split(known)]
    for visible, nodes in [*parts, (known, frame.index.difference(known.index))]:
        local = MultinomialNB().fit(X[visible.index], visible).predict_proba(X[nodes])[:, 1]
        assert_allclose(frame.loc[nodes, "z_local"], local)
        assert_allclose(frame.loc[nodes, "z_rel"], classify(G, visible).loc[nodes, "b"])
    assert frame["y"].dropna().tolist() == known.tolist()
    assert frame["u"].tolist() == [len(set(G[node]) - {node}) for node in G]


def test_a_modifier_made_from_labels_is_out_of_fold(planted):
    G, _, known, _ = planted()
    known = known.sort_index()
    train, test = next(FOLDS.split(known))
    with_fold = level0_features(G, known, None, modifier="label_mass", cv=FOLDS)
    without = level0_features(G, known.iloc[train], None, modifier="label_mass", cv=FOLDS)
    assert_allclose(with_fold.loc[known.index[test], "u"], without.loc[known.index[test], "u"])


@pytest.mark.parametrize("classes", [("a", "b"), (0, 1), (False, True), (1, 2), (-1.0, 1.0)])
def test_the_headline_formula_runs_on_the_frame(planted, classes):
    G, truth, known, X = planted(n_classes=2, purity=0.5)
    frame = level0_features(G, known.map(dict(zip("ab", classes, strict=True))), X, cv=3)
    results = GLMVaryingCoef.from_formula(FORMULA, frame, family="binomial").fit()
    assert results.nobs == len(known)
    assert ((results.predict(frame) > 0.5) == (truth == "b")).mean() > 0.8


def test_columns_for_several_classes_and_relations(planted):
    G, _, known, X = planted(n_nodes=90)
    other = nx.path_graph(90)
    frame = level0_features([G, other], known, X, merge=False, cv=3)
    stems = ["z_local", "z_rel0", "z_rel1"]
    assert frame.columns.tolist() == ["y", *(f"{z}_{c}" for z in stems for c in "abc"), "u"]
    alone = level0_features(other, known, None, cv=3)
    assert_allclose(frame.filter(like="z_rel1"), alone.filter(like="z_rel"))


def test_features_follow_the_graph_or_their_index(planted):
    G, _, known, X = planted(n_nodes=90)
    X = np.abs(X)
    expected = level0_features(G, known, X, cv=3)
    order = np.random.default_rng(0).permutation(90)
    shuffled = nx.empty_graph(order.tolist())
    shuffled.add_edges_from(G.edges)
    for features in [X[order], sparse.coo_matrix(X[order]), pd.DataFrame(X)[::-1]]:
        frame = level0_features(shuffled, known, features, cv=3)
        assert frame.index.tolist() == order.tolist()
        assert_frame_equal(frame.sort_index(), expected)


def test_the_local_classifier_sees_the_original_labels():
    labels = {node: 1 + node % 2 for node in range(20)}
    local = LogisticRegression(class_weight={1: 9})
    frame = level0_features(nx.path_graph(21), labels, np.zeros((21, 1)), local=local)
    assert_allclose(frame["z_local"], 0.1, atol=1e-3)


def test_a_fold_may_lack_a_class():
    labels = dict(enumerate("aaaaaabbbbbc"))
    with pytest.warns(VarcoefWarning, match="lack a class"):
        frame = level0_features(nx.path_graph(12), labels, np.eye(12), cv=3)
    assert_allclose(frame.filter(like="z_local").sum(axis=1), 1)


def test_nodes_never_held_out_have_no_predictions(planted):
    G, _, known, X = planted(n_classes=2)
    frame = level0_features(G, known, X, cv=TimeSeriesSplit(2))
    assert frame.index[frame["z_rel"].isna()].tolist() == sorted(known.index)[:40]


def test_sampled_closeness_is_reported(planted, monkeypatch):
    G, _, known, _ = planted()
    monkeypatch.setattr(centrality, "EXACT_CLOSENESS_LIMIT", 0)
    monkeypatch.setattr(centrality, "SAMPLED_SOURCES", 100)
    with pytest.warns(VarcoefWarning, match="100 random nodes"):
        level0_features(G, known, None, modifier="closeness", cv=2)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"relational": "harmonic"}, "relational must be"),
        ({"local": "bayes"}, "local must be"),
        ({"modifier": "betweenness"}, "not 'betweenness'"),
        ({"modifier": np.ones(34)}, "not ndarray"),
        ({"modifier": pd.Series(np.nan, range(34))}, "nan at node 0"),
        ({"cv": 1}, "cv must be"),
        ({"cv": 50}, "cv=50"),
    ],
)
def test_bad_options(option, message):
    with pytest.raises((TypeError, ValueError), match=message):
        level0_features(nx.karate_club_graph(), "club", np.eye(34), **option)
