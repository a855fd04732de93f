"""Every kind of graph and label means the same thing, and bad ones are refused by name."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import sparse

from varcoef.network import iterative_classification, level0_features, wvrn

PATH, ENDS = nx.path_graph(3), {0: "a", 2: "b"}


@pytest.mark.parametrize("weight", ["weight", None])
def test_graph_matrix_and_edge_list_agree(weight):
    G, labels = nx.karate_club_graph(), {0: "a", 33: "b", 5: "c"}
    matrix = nx.to_scipy_sparse_array(G)
    edges = nx.to_pandas_edgelist(G)
    both_ways = pd.concat([edges, edges.rename(columns={"source": "target", "target": "source"})])
    expected = iterative_classification(G, labels, weight=weight)
    for same in [matrix, sparse.triu(matrix), sparse.lil_matrix(matrix), edges, both_ways, [G]]:
        assert_allclose(
            iterative_classification(same, labels, weight=weight).sort_index(), expected
        )


def test_an_edge_list_keeps_the_order_of_first_appearance():
    edges = pd.DataFrame({"source": ["z", "b"], "target": ["y", "z"]})
    assert wvrn(edges, {"z": 0}).index.tolist() == ["z", "y", "b"]


def test_relations_are_merged_over_the_union_of_their_nodes():
    cites = nx.Graph([("p", "q"), ("p", "r")])
    authors = pd.DataFrame({"source": ["q", "s"], "target": ["p", "p"], "weight": [2, 4]})
    proba = wvrn([cites, authors], {"q": "a", "r": "b", "s": "c"})
    assert proba.index.tolist() == ["p", "q", "r", "s"]
    assert_allclose(proba.loc["p"], [3 / 8, 1 / 8, 4 / 8])


@pytest.mark.parametrize(
    "names",
    [
        [(0, 1), (0, 0), (1, 0)],
        ["7", 7, (7,)],
        [2, 1.5, 1],
        [frozenset("a"), frozenset("b"), frozenset("ab")],
        [object(), object(), object()],
        ["007", "NA", "7"],
        list(pd.date_range("2020", periods=3)),
    ],
)
def test_any_hashable_names_a_node(names):
    labels = {names[0]: "a", names[2]: "b"}
    for given in [labels, pd.Series(list(labels.values()), index=list(labels))]:
        proba = wvrn(nx.path_graph(names), given)
        assert proba.index.tolist() == names
        assert_allclose(proba.iloc[1], 0.5)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (pd.Series([2, np.nan, 1]), [1, 2]),
        (pd.Series([2, None, 1], dtype="Int64"), [1, 2]),
        (pd.Series(["y", None, "x"], dtype="string"), ["x", "y"]),
        (pd.Series(pd.Categorical(["y", None, "x"], ["z", "y", "x"])), ["x", "y"]),
        ({0: True, 1: None, 2: False}, [False, True]),
        ({0: "b", 2: 1}, [1, "b"]),
        ({0: (1, 2), 2: (0, 3)}, [(0, 3), (1, 2)]),
    ],
)
def test_classes_keep_their_type_and_are_sorted(labels, classes):
    proba = iterative_classification(PATH, labels)
    assert list(map(repr, proba.columns.tolist())) == list(map(repr, classes))
    assert_allclose(proba, [[0, 1], [0.5, 0.5], [1, 0]])


def test_labels_may_be_a_node_attribute():
    G = PATH.copy()
    nx.set_node_attributes(G, ENDS, "kind")
    assert_frame_equal(wvrn(G, "kind"), wvrn(G, ENDS))


def test_a_weight_of_zero_is_no_edge():
    G = nx.Graph([(0, 1, {"w": 0}), (1, 2, {"w": 3})])
    assert wvrn(G, ENDS, weight="w").loc[1].tolist() == [0, 1]


def test_a_matrix_is_not_changed():
    # Unsorted indices, a duplicate and a stored zero: SciPy tidies all three in place.
    matrix = sparse.csr_array(([1.0, 2, 3, 0], [2, 1, 1, 0], [0, 3, 4, 4]), shape=(3, 3))
    assert_allclose(wvrn(matrix, {1: "a", 2: "b"}).loc[0], [5 / 6, 1 / 6])
    assert_array_equal(matrix.data, [1, 2, 3, 0])
    assert_array_equal(matrix.indices, [2, 1, 1, 0])


@pytest.mark.parametrize(
    ("G", "message"),
    [
        (np.eye(3), "not ndarray"),
        ([(0, 1), (1, 2)], "not tuple"),
        ([], "empty list"),
        (nx.Graph(), "no nodes"),
        (sparse.csr_array((3, 4)), r"square.*\(3, 4\)"),
        (pd.DataFrame({"from": [0], "to": [2]}), "'source' and 'target'"),
        (pd.DataFrame({"source": [0, 1], "target": [2, None]}), "Row 1 .* missing"),
        (nx.Graph([(0, 2, {"weight": -1})]), "not negative, but -1"),
        (nx.Graph([(0, 2, {"weight": None})]), "finite"),
        (nx.Graph([(0, 2, {"weight": "high"})]), "'weight' must be numeric"),
    ],
)
def test_bad_graphs(G, message):
    with pytest.raises((TypeError, ValueError), match=message):
        wvrn(G, ENDS)


def test_a_misspelt_weight_is_refused():
    with pytest.raises(ValueError, match="No edge has the attribute 'wieght'"):
        wvrn(nx.karate_club_graph(), "club", weight="wieght")


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({}, "empty"),
        ({0: None}, "missing"),
        ({"0": "a"}, "not in G, such as '0'; G's nodes look like 0"),
        (["a", None, "b"], "mapping or a pandas Series"),
        ("kind", "attribute 'kind'"),
        (pd.Series(["a", "b"], index=[0, 0]), "node 0 more than once"),
        ({0: ["a", "b"]}, "one hashable class"),
    ],
)
def test_bad_labels(labels, message):
    with pytest.raises((TypeError, ValueError), match=message):
        wvrn(PATH, labels)


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (np.ones((2, 2)), r"shape \(3, n_features\)"),
        (np.ones(3), r"shape \(3, n_features\)"),
        (np.ones((3, 0)), "no columns"),
        (np.full((3, 1), np.inf), "infinite values"),
        (sparse.csr_array(np.full((3, 1), np.nan)), "sparse and has missing"),
        (pd.DataFrame({"x": [1, 2]}), "lacks 1 of the 3 nodes, such as 2"),
        ({0: [1]}, "not dict"),
    ],
)
def test_bad_features(features, message):
    with pytest.raises((TypeError, ValueError), match=message):
        level0_features(PATH, ENDS, features, cv=2)
