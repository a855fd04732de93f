import fractions
import logging
import pickle

import networkx as nx
import numpy as np
import pytest
from pandas.testing import assert_series_equal
from scipy import sparse

from varcoef.datasets import load_network, load_splits, network_names
from varcoef.datasets.network_formats import unpickle
from varcoef.network import accuracy_profile


def assert_same_network(actual, expected):
    assert list(actual.graph) == list(expected.graph) == actual.labels.index.tolist()
    assert set(map(frozenset, actual.graph.edges)) == set(map(frozenset, expected.graph.edges))
    assert_series_equal(actual.labels, expected.labels)
    assert (actual.features != expected.features).nnz == 0


def test_every_stored_network_has_a_name(real_data):
    assert network_names() == sorted(path.name for path in (real_data / "networks").iterdir())


@pytest.mark.parametrize(
    ("name", "nodes", "edges", "classes", "columns"),
    [
        ("cora", 2708, 5278, 7, 1433),
        ("citeseer", 3312, 4536, 6, 3703),
        ("planetoid_citeseer", 3327, 4552, 6, 3703),
        ("minesweeper", 10000, 39402, 2, 7),
        ("squirrel_filtered", 2223, 46998, 5, 2089),
        ("tolokers", 11758, 519000, 2, 10),
    ],
)
def test_networks_have_their_published_size(real_data, name, nodes, edges, classes, columns):
    graph, labels, features = load_network(name)
    assert (len(graph), graph.number_of_edges(), labels.nunique()) == (nodes, edges, classes)
    assert features.shape == (nodes, columns)
    assert features.indices.dtype == np.int32


@pytest.mark.parametrize(
    "name",
    [
        "cora",
        "cora_titles",
        pytest.param("citeseer", marks=pytest.mark.slow),
        pytest.param("cora_large", marks=pytest.mark.slow),
    ],
)
def test_download_gives_the_stored_network(real_data, publisher, name):
    expected = load_network(name)
    for folder in (name, "cora_titles"):
        publisher.serve_gzipped(real_data / "upstream" / folder)
    publisher.use_empty_folder()
    assert_same_network(load_network(name), expected)


def test_pubmed_download_puts_the_test_rows_in_place(real_data, publisher):
    expected = load_network("pubmed")
    publisher.serve_gzipped(real_data / "upstream" / "pubmed")
    # The one file that is too large to keep.
    publisher.serve_pickle("ind.pubmed.allx", sparse.csr_matrix(expected.features[:-1000]))
    publisher.use_empty_folder()
    assert_same_network(load_network("pubmed"), expected)


def test_citeseer_download_leaves_the_gaps_in_its_index_open(real_data, publisher):
    expected, splits = load_network("planetoid_citeseer"), load_splits("planetoid_citeseer")
    publisher.serve_planetoid("citeseer", expected, list(expected.graph), splits.test[0])
    publisher.use_empty_folder()
    assert np.array_equal(load_splits("planetoid_citeseer"), splits)
    assert_same_network(load_network("planetoid_citeseer"), expected)


def test_placeholder_nodes_are_never_scored(real_data):
    graph, labels, _ = load_network("planetoid_citeseer")
    masks = np.array(load_splits("planetoid_citeseer"))
    test = np.flatnonzero(masks[2])
    gaps = np.setdiff1d(np.arange(test.min(), test.max()), test)
    assert len(gaps) == 15
    assert labels.index[labels.isna()].tolist() == gaps.tolist()
    assert not masks[..., gaps].any()
    assert (labels.fillna(3).astype(int) == labels).mean() == 1
    assert accuracy_profile(graph, labels, labels.fillna(3)).table["nodes"].sum() == 3312


def test_nodes_without_features_keep_their_labels_in_other_networks(real_data):
    assert load_network("cora_large").labels.notna().all()


def test_pickle_with_a_wrong_sum_is_never_opened(publisher, monkeypatch):
    opened = []
    monkeypatch.setattr("varcoef.datasets.network_formats.unpickle", opened.append)
    publisher.files["ind.pubmed.allx"] = pickle.dumps([1])
    publisher.use_empty_folder()
    with pytest.raises(ValueError, match="SHA-256"):
        load_network("pubmed")
    assert not opened
    assert not list((publisher.folder / "networks").iterdir())


@pytest.mark.parametrize("content", [fractions.Fraction(1, 2), np.load, print])
def test_pickle_may_hold_only_data_classes(tmp_path, content):
    (tmp_path / "file").write_bytes(pickle.dumps(content))
    with pytest.raises(ValueError, match="not a data class"):
        unpickle(tmp_path / "file")


def serve_linqs(publisher, name, ids, links):
    content = "".join(f"{paper}\t{i}\t1\tclass{i % 2}\n" for i, paper in enumerate(ids))
    publisher.serve_substitute(f"{name}.content", content.encode())
    publisher.serve_substitute(f"{name}.cites", "\n".join(links).replace(" ", "\t").encode())
    publisher.use_empty_folder()


def test_mutual_citations_make_one_edge_of_weight_one(publisher):
    serve_linqs(publisher, "citeseer", "pqr", ["p q", "q p", "p r"])
    adjacency = nx.to_numpy_array(load_network("citeseer").graph, nodelist="pqr")
    assert adjacency.tolist() == [[0, 1, 1], [1, 0, 0], [1, 0, 0]]


def test_text_ids_stay_apart_and_dropped_links_are_counted(publisher, caplog):
    serve_linqs(publisher, "citeseer", ["ab", "007", "7", "NA"], ["7 ab", "ab ghost", "ab ab"])
    with caplog.at_level(logging.INFO, logger="varcoef.datasets"):
        graph, labels, features = load_network("citeseer")
    assert list(graph) == labels.index.tolist() == ["007", "7", "NA", "ab"]
    assert list(graph.edges) == [("7", "ab")]
    assert features.toarray()[:, 0].tolist() == [1, 2, 3, 0]
    assert "dropped 1 to absent nodes, 1 self-loops" in caplog.text


def test_classes_and_ids_that_look_missing_are_kept(publisher):
    words = ["NA", "None", "nan", "null"]
    content = "".join(f"{word}\t1\t{word}\n" for word in words)
    publisher.serve_substitute("citeseer.content", content.encode())
    publisher.serve_substitute("citeseer.cites", b"NA\tNone\nnan\tnull\n")
    publisher.use_empty_folder()
    graph, labels, _ = load_network("citeseer")
    assert labels.tolist() == list(graph) == words
    assert list(graph.edges) == [("NA", "None"), ("nan", "null")]


def test_edge_arrays_are_converted(publisher):
    edges = [[0, 1], [1, 0], [2, 2]]
    publisher.serve_arrays("actor.npz", node_features=np.eye(3), node_labels=[4, 0, 4], edges=edges)
    publisher.use_empty_folder()
    graph, labels, features = load_network("actor")
    assert (list(graph), list(graph.edges), labels.tolist()) == ([0, 1, 2], [(0, 1)], [4, 0, 4])
    assert np.array_equal(features.toarray(), np.eye(3))


def test_network_without_a_download_says_where_to_save_it(publisher):
    publisher.use_empty_folder()
    with pytest.raises(FileNotFoundError, match="amazon_photo"):
        load_network("amazon_photo")
