"""Accuracy by centrality, against direct counts."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose
from scipy.stats import binomtest

from varcoef.network import accuracy_profile, wvrn


@pytest.mark.parametrize("by", ["degree", "closeness"])
def test_groups_partition_the_test_nodes(planted, by):
    G, truth, known, _ = planted()
    G.remove_edges_from(list(nx.selfloop_edges(G)))
    test, proba = truth.drop(known.index), wvrn(G, known)
    table = accuracy_profile(G, test, proba, by=by, bins=5).table
    u = pd.Series(dict(G.degree) if by == "degree" else nx.closeness_centrality(G))[test.index]
    hits = proba.idxmax(axis=1)[test.index] == test
    assert 3 <= len(table) <= 5
    assert table["nodes"].sum() == len(test)
    for centre, row in table.iterrows():
        inside = u.between(row["lower"] - 1e-12, row["upper"] + 1e-12)
        interval = binomtest(hits[inside].sum(), inside.sum()).proportion_ci(method="wilson")
        assert_allclose([centre, row["accuracy"]], [u[inside].mean(), hits[inside].mean()])
        assert_allclose(row[["ci_lower", "ci_upper"]], interval)


def test_repetitions_do_not_count_as_more_nodes():
    truth = dict(enumerate("aabb"))
    guesses = [truth, dict(enumerate("ccbb"))]
    table = accuracy_profile(nx.cycle_graph(4), [truth, truth], guesses).table
    assert table[["nodes", "accuracy"]].to_numpy().tolist() == [[4, 0.75]]


def test_the_plot_shows_the_table_and_keeps_text_as_text():
    by = pd.Series(np.arange(4.0), name=r"$\bad{$")
    profile = accuracy_profile(nx.path_graph(4), {0: "a", 3: "b"}, {0: "a", 3: "a"}, by=by)
    figure = profile.plot()
    figure.canvas.draw()
    assert_allclose(figure.axes[0].lines[0].get_xydata(), [[0, 1], [3, 0]])
    _, ax = plt.subplots()
    assert profile.plot(ax) is ax


def test_missing_predictions_are_refused():
    with pytest.raises(ValueError, match="predicted lacks 1 of the test nodes, such as 1"):
        accuracy_profile(nx.path_graph(3), {0: "a", 1: "b"}, {0: "a"})
    with pytest.raises(ValueError, match="2 repetitions"):
        accuracy_profile(nx.path_graph(3), [{0: "a"}] * 2, {0: "a"})


@pytest.mark.parametrize("repeated", [False, True])
def test_an_edge_list_lacks_isolated_nodes(repeated):
    edges = pd.DataFrame({"source": [0, 1], "target": [1, 2]})
    truth, guess = pd.Series({1: "a", 2: "b", 3: "a"}), pd.Series(list("aaaab"))
    profile = accuracy_profile(edges, *([each] if repeated else each for each in (truth, guess)))
    assert profile.table["accuracy"].to_dict() == {0: 1, 1: 0, 2: 1}
