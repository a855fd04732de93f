"""Tables as they come, edge lists, direction, rare classes, new nodes and numeric targets."""

import io

import joblib
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import classification_report

from varcoef.network import (
    classify_nodes,
    closeness_centrality,
    level0_features,
    regress_nodes,
    relaxation_labeling,
    wvrn,
)
from varcoef.network.adjacency import read_topology
from varcoef.network.level1 import Level1, fit_combiner
from varcoef.network.members import own_scores
from varcoef.network.node_data import read_labels
from varcoef.network.rounds import Round, Task
from varcoef.network.views import Views

N = 600
RNG = np.random.default_rng(0)
TRUTH = pd.Series(RNG.integers(0, 2, N))
KNOWN = TRUTH[::2]
NOISE = nx.gnm_random_graph(N, 1200, seed=0)
SIGNAL = TRUTH.to_numpy() + RNG.normal(0, 0.2, N)


def accuracy(result):
    return (result.labels == TRUTH.reindex(result.labels.index)).drop(KNOWN.index).mean()


def sentences():
    words = RNG.integers(0, 80, (N, 6))
    return [
        f"about{y} " + " ".join(f"word{w}" for w in own)
        for y, own in zip(TRUTH, words, strict=True)
    ]


@pytest.mark.parametrize(
    ("column", "kind"),
    [
        (TRUTH.map({0: "no", 1: "yes"}), "x as levels"),
        (pd.Timestamp("2020") + pd.to_timedelta(100 * SIGNAL, "D"), "x as dates"),
        (sentences(), "x as free text"),
        (np.where(TRUTH, np.nan, SIGNAL), "Missing numbers"),
    ],
)
def test_each_column_is_read_by_its_kind(column, kind):
    table = pd.DataFrame({"x": column, "id": [f"u{i}" for i in range(N)], "noise": RNG.random(N)})
    result = classify_nodes(NOISE, KNOWN, table[::-1], pool="light")
    assert accuracy(result) > 0.95
    assert kind in result.notes[0]
    assert "id as ids, and left out" in result.notes[0]
    assert_allclose(result.predict(NOISE, table.iloc[:, ::-1]), result.proba, atol=1e-4)


@pytest.mark.parametrize("n_levels", [47, 48, 200])
def test_measurements_are_not_lost_among_indicators(n_levels):
    indicators = np.eye(n_levels)[RNG.integers(0, n_levels, N)]
    features = np.column_stack([40 + 5 * SIGNAL, RNG.lognormal(10, 1, N), indicators])
    assert accuracy(classify_nodes(NOISE, KNOWN, features, pool="light")) > 0.95


def test_an_edge_list_keeps_isolated_nodes_and_reads_rows_as_ids():
    edges = nx.to_pandas_edgelist(NOISE).sample(frac=1, random_state=0)
    assert nx.number_of_isolates(NOISE) > 5
    expected = classify_nodes(NOISE, KNOWN, SIGNAL[:, None], pool=["ridge", wvrn]).proba
    for features in SIGNAL[:, None], pd.DataFrame(SIGNAL):
        found = classify_nodes(edges, KNOWN, features, pool=["ridge", wvrn]).proba
        assert_allclose(found.sort_index(), expected)
    assert KNOWN.index.isin(relaxation_labeling(edges, KNOWN).index).all()
    assert len(level0_features(edges, KNOWN, SIGNAL[:, None])) == N
    with pytest.raises(ValueError, match="which row of an array belongs to which node"):
        classify_nodes(edges + 1000, KNOWN.set_axis(KNOWN.index + 1000), SIGNAL[:, None])
    with pytest.raises(ValueError, match="not in G"):
        classify_nodes(edges, KNOWN.rename(str))


@pytest.mark.parametrize(
    ("labels", "message"),
    [(TRUTH.mask(TRUTH.index % 2 == 0, -1), "labels != -1"), (pd.Series(SIGNAL), "regress_nodes")],
)
def test_what_is_no_class_is_refused(labels, message):
    with pytest.raises(ValueError, match=message):
        classify_nodes(NOISE, labels)


def test_direction_is_used(small_forests):
    low, high = (RNG.choice(np.flatnonzero(c == TRUTH), (2, 1500)) for c in (0, 1))
    G = nx.empty_graph(N, nx.DiGraph)
    # Half the edges join like nodes and half unlike ones, so only their direction tells.
    G.add_edges_from([*zip(low[0], high[0], strict=True)])
    G.add_edges_from([*low.T[:750], *high.T[:750]])
    directed, plain = (classify_nodes(each, KNOWN) for each in (G, G.to_undirected()))
    assert accuracy(directed) > max(0.9, accuracy(plain) + 0.1)


def test_features_that_count_neighbours_are_reconciled(small_forests):
    G = nx.convert_node_labels_to_integers(nx.grid_2d_graph(40, 40))
    mines = pd.Series(RNG.random(1600) < 0.25)
    counts = nx.to_scipy_sparse_array(G) @ mines.to_numpy(float)
    result = classify_nodes(G, mines.sample(frac=0.5, random_state=0), counts[:, None])
    assert result.members["weight"].idxmax() == "witnesses"
    assert (result.labels == mines).mean() > 0.98
    assert "witnesses" not in classify_nodes(NOISE, KNOWN, SIGNAL[:, None]).members.index


def test_the_report_shows_a_class_that_is_never_found():
    rare = pd.Series(RNG.random(N) < 0.04)
    result = classify_nodes(NOISE, rare, pool=["spreading"])
    found = result.out_of_fold.idxmax(axis=1).astype(bool)
    expected = classification_report(rare[found.index], found, output_dict=True, zero_division=0)
    for label in (False, True):
        own = expected[str(label)]
        assert result.report.loc[label, ["support", "recall"]].tolist() == [
            own["support"],
            own["recall"],
        ]
    assert f"commonest class: {1 - rare.mean():.1%}" in result.summary()
    assert "least 0.0%, for class True" in result.summary()


@pytest.mark.parametrize("with_features", [True, False])
def test_a_kept_result_predicts_a_grown_graph(planted, small_forests, with_features):
    G, truth, known, X = planted(n_nodes=500)
    X = pd.DataFrame(X) if with_features else None
    old, known = G.subgraph(range(450)), known[known.index < 450]
    own = [LogisticRegression()] if with_features else []
    result = classify_nodes(old, known, X, pool=["auto", wvrn, *own])
    joblib.dump(result, file := io.BytesIO())
    kept = joblib.load(io.BytesIO(file.getvalue()))
    assert_allclose(kept.predict(old, X), result.proba, atol=1e-3)
    found = kept.predict(G, X).idxmax(axis=1)
    refitted = classify_nodes(G, known, X).labels
    assert (found == truth)[450:].mean() >= (refitted == truth)[450:].mean() - 0.06  # 3 nodes of 50
    assert_allclose(kept.predict(G, X, labels={}).sum(axis=1), 1)
    with pytest.raises(ValueError, match="which the fit had not"):
        kept.predict(G, X, {0: "other"})
    with pytest.raises(ValueError, match="The fit had"):
        kept.predict(G, None if with_features else np.ones((500, 1)))


def test_numbers_are_predicted_as_well_as_by_boosting_on_aggregates():
    G = nx.random_geometric_graph(N, 0.08, seed=0)
    place, X = np.array([G.nodes[i]["pos"] for i in G]), RNG.normal(size=(N, 3))
    mean = sparse.csr_array(nx.to_scipy_sparse_array(G, dtype=float))
    mean = sparse.diags_array(1 / np.maximum(mean.sum(axis=1), 1)) @ mean
    y = pd.Series(1e3 + np.sin(6 * place[:, 0]) + np.abs(X[:, 0]) + 2 * mean @ X[:, 1])
    y += RNG.normal(0, 0.3, N)
    seen = 1.0 * (np.arange(N) % 2 == 0)
    near = mean @ (seen * (y - 1e3)) / np.maximum(mean @ seen, 1e-9)
    table = np.column_stack([X, mean @ X, near])
    rival = HistGradientBoostingRegressor().fit(table[::2], y[::2]).predict(table[1::2])
    result = regress_nodes(G, y[::2], X, pool=["auto", Ridge()])
    error = np.sqrt(np.mean((result.values - y)[1::2] ** 2))
    assert error < np.sqrt(np.mean((rival - y[1::2]) ** 2))
    assert np.std(result.out_of_fold - y[::2]) == pytest.approx(error, rel=0.2)
    assert_allclose(result.values[::2], y[::2])
    assert_allclose(result.predict(G, X), result.values, atol=1e-3)
    assert "Cross-validated RMSE" in result.summary()
    with pytest.raises(ValueError, match="For classes use classify_nodes"):
        regress_nodes(G, {0: "a", 1: "b"})


def test_stored_zeros_are_lengths_of_zero():
    G = nx.path_graph(6)
    nx.set_edge_attributes(G, {edge: i % 2 for i, edge in enumerate(G.edges)}, "weight")
    expected = pd.Series(nx.closeness_centrality(G, distance="weight"))
    assert_allclose(closeness_centrality(nx.to_scipy_sparse_array(G), distance="weight"), expected)


def test_new_features_are_read_by_name_and_as_they_were():
    def fitted(features, **options):
        return classify_nodes(NOISE, KNOWN, features, pool=["ridge"], **options)

    table = pd.DataFrame({"x": SIGNAL, "z": RNG.random(N), "c": TRUTH.astype(str)})
    result = fitted(pl.DataFrame(table.to_dict("list")))
    for other in pl.DataFrame(table[[*"czx"]].to_dict("list")), table.assign(c=TRUTH):
        assert_allclose(result.predict(NOISE, other), result.proba, atol=1e-4)
    twice = table[[*"xzz"]]
    assert_allclose(
        fitted(twice).predict(NOISE, twice.iloc[:, ::-1]), fitted(twice).proba, atol=1e-4
    )
    with pytest.raises(ValueError, match="'x' held numbers in the fit"):
        result.predict(NOISE, table.assign(x="none"))
    with pytest.raises(ValueError, match="'x' holds numbers as text"):
        fitted(table.astype({"x": str}))
    result, grown = fitted(None, modifier=table["z"]), nx.compose(NOISE, nx.path_graph([0, N]))
    assert len(result.predict(grown, modifier=pd.Series(RNG.random(N + 1)))) == N + 1
    with pytest.raises(ValueError, match="none of the fit's known nodes"):
        result.predict(nx.relabel_nodes(NOISE, str))


def test_unlabelled_nodes_teach_where_labels_are_few(planted, small_forests):
    scores = []
    for seed in range(4):
        G, truth, _, X = planted(seed, n_nodes=900, signal=1.0)
        X = np.hstack([X, np.random.default_rng(seed).normal(size=(900, 24))])
        pools = ["student"], ["diffused_logistic"]
        found = (classify_nodes(G, truth[:15], X, pool=pool).labels for pool in pools)
        scores.append([(labels == truth).mean() for labels in found])
    student, plain = np.mean(scores, axis=0)
    assert student > plain + 0.02


def test_a_hopeless_student_is_dropped_unless_it_was_asked_for(small_forests):
    X = np.where(TRUTH, RNG.choice([-2, 2], N), 0)[:, None] + RNG.normal(0, 0.2, (N, 1))
    result = classify_nodes(NOISE, KNOWN, X)
    assert "student" not in result.members.index
    assert_allclose(result.predict(NOISE, X), result.proba, atol=1e-3)
    assert "student" in classify_nodes(NOISE, KNOWN, X, pool=["student", "forest"]).members.index


@pytest.mark.parametrize("n_classes", [2, 3])
def test_boosting_reads_neighbours_labels_and_not_a_nodes_own(planted, n_classes):
    G, truth, known, X = planted(n_nodes=900, n_classes=n_classes, purity=0.9, signal=0, share=0.7)
    result = classify_nodes(G, known, X, pool=["boosting"])
    reached = (result.labels == truth).drop(known.index).mean()
    assert reached > 0.9
    assert result.members["accuracy"].item() == pytest.approx(reached, abs=0.06)
    assert_allclose(result.predict(G, X), result.proba, atol=1e-3)
    shuffled = pd.Series(RNG.permutation(known.to_numpy()), known.index)
    chance = classify_nodes(G, shuffled, X, pool=["boosting"]).members["accuracy"].item()
    assert chance == pytest.approx(1 / n_classes, abs=0.08)  # four standard errors


def test_a_folds_ridge_is_that_of_its_own_rows(planted):
    G, _, known, X = planted()
    topology = read_topology(G, None, X, known)
    labels, views = read_labels(G, topology, known), Views.of(topology, X, 0, {})
    visible = labels.hide(labels.known[::3])
    found = own_scores(Round(Task(G, views, labels, [], 0), visible, labels.known))
    oracle = Ridge(1.0).fit(views.own[visible.known], visible.indicator()[visible.known])
    assert_allclose(found, oracle.predict(views.own), atol=1e-5)  # single precision


def test_the_student_is_known_by_what_it_is_and_its_prior_is_noted(planted, small_forests):
    G, truth, _, X = planted(signal=1.5)
    fit = lambda pool: classify_nodes(G, truth[:60], X, pool=pool)  # noqa: E731
    named, renamed = fit(["student", "ridge"]), fit([("mine", "student"), "ridge"])
    assert_allclose(named.proba, renamed.proba)
    assert "pulls the weights toward mine" in renamed.summary()
    assert "pulls" not in fit([("student", "diffused_logistic"), "ridge"]).summary()
    assert "student" in fit([("student", LogisticRegression()), "auto"]).members.index


def test_many_classes_with_few_labels(small_forests):
    labels = pd.Series([*range(25), *range(20)], dtype="category")
    assert "Classes with one label (5, such as 20)" in classify_nodes(NOISE, labels).summary()


def test_a_function_that_leaves_nodes_out_is_refused():
    values = pd.Series(np.sin(np.arange(100)))[::2]
    with pytest.raises(ValueError, match="for every node"):
        regress_nodes(nx.path_graph(100), values, pool=[lambda G, known: known])


def test_a_modifier_that_rises_with_the_ids_is_no_time():
    rng = np.random.default_rng(0)
    probas = {name: rng.dirichlet([1, 1], 200) for name in "ab"}
    rising = pd.DataFrame({"u": np.arange(200.0)})
    assert not fit_combiner(Level1(probas, rising, rng.integers(0, 2, 200), np.arange(2))).times_
