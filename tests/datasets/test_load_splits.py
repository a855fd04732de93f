import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from varcoef.datasets import load_network, load_splits, network_names, split_names


def test_every_stored_split_has_a_name(real_data):
    stored = real_data.glob("networks/*/splits.npz")
    assert split_names() == sorted(path.parent.name for path in stored)


@pytest.mark.parametrize(
    ("name", "shape", "sizes"),
    [
        ("cora", (1, 2708), [140, 500, 1000]),
        ("planetoid_citeseer", (1, 3327), [120, 500, 1000]),
        ("pubmed", (1, 19717), [60, 500, 1000]),
        ("amazon_photo", (1, 7650), [4590, 1530, 1530]),
        ("actor", (10, 7600), [3648, 2432, 1520]),
        ("tolokers", (10, 11758), [5879, 2939, 2940]),
        ("minesweeper", (10, 10000), [5000, 2500, 2500]),
    ],
)
def test_splits_have_their_published_size(real_data, name, shape, sizes):
    masks = np.array(load_splits(name))
    assert masks.shape == (3, *shape)
    assert masks.sum(axis=2).T.tolist() == [sizes] * shape[0]
    assert masks.sum(axis=0).max() == 1


@pytest.mark.parametrize("name", ["cora", "planetoid_citeseer", "pubmed"])
def test_planetoid_masks_pick_twenty_of_each_class(real_data, name):
    assert (load_network(name).labels[load_splits(name).train[0]].value_counts() == 20).all()


@pytest.mark.parametrize("name", sorted(set(network_names()) - set(split_names())))
def test_network_without_a_split_is_refused_before_any_download(publisher, name):
    publisher.use_empty_folder()
    with pytest.raises(ValueError, match=f"'{name}' has no official split"):
        load_splits(name)
    assert not publisher.requests


def test_unknown_name_is_refused():
    with pytest.raises(ValueError, match="Did you mean 'pubmed'"):
        load_splits("pub_med")


def test_cached_network_gains_its_split_from_one_small_file(real_data, publisher):
    expected = load_splits("pubmed")
    publisher.serve_gzipped(real_data / "upstream" / "pubmed")
    publisher.use_folder_without_splits(real_data / "networks" / "pubmed")
    assert_array_equal(load_splits("pubmed"), expected)
    assert_array_equal(load_splits("pubmed"), expected)
    assert publisher.requests == ["ind.pubmed.test.index"]


@pytest.mark.parametrize(
    "name",
    [
        "actor",
        "chameleon_filtered",
        "minesweeper",
        "squirrel_filtered",
        pytest.param("tolokers", marks=pytest.mark.slow),
    ],
)
def test_platonovs_file_gives_the_network_and_its_splits(real_data, publisher, name):
    (graph, labels, features), expected = load_network(name), load_splits(name)
    publisher.serve_arrays(
        f"{name}.npz",
        node_features=features.toarray(),
        node_labels=labels,
        edges=list(graph.edges),
        **{f"{part}_masks": mask.astype(np.uint8) for part, mask in expected._asdict().items()},
    )
    publisher.use_empty_folder()
    assert_array_equal(load_splits(name), expected, strict=True)
    actual = load_network(name)
    assert nx.utils.graphs_equal(actual.graph, graph)
    assert actual.labels.equals(labels)
    assert (actual.features != features).nnz == 0


@pytest.fixture
def photo(real_data, publisher):
    """The official masks, whose file is served, and a folder with the network alone."""
    expected = load_splits("amazon_photo")
    train, valid, test = (np.flatnonzero(mask)[::-1] for mask in expected)
    publisher.serve_arrays("amazon-photo_split.npz", train=train, valid=valid, test=test)
    folder = publisher.use_folder_without_splits(real_data / "networks" / "amazon_photo")
    return np.array(expected), folder


@pytest.mark.parametrize("step", [1, -1])
def test_masks_follow_the_order_in_which_the_nodes_were_saved(photo, step):
    expected, folder = photo
    pd.read_csv(folder / "nodes.csv.gz")[::step].to_csv(folder / "nodes.csv.gz", index=False)
    assert_array_equal(load_splits("amazon_photo"), expected[..., ::step])


def test_nodes_numbered_from_one_are_refused(photo):
    _, folder = photo
    nodes = pd.read_csv(folder / "nodes.csv.gz")
    nodes.assign(node=nodes["node"] + 1).to_csv(folder / "nodes.csv.gz", index=False)
    with pytest.raises(ValueError, match=r"nodes 0 to 7649, but .* from 1 to 7650"):
        load_splits("amazon_photo")


@pytest.mark.parametrize(
    "arrays",
    [
        dict.fromkeys(["train", "val", "test"], np.ones((1, 7650), int)),
        dict.fromkeys(["train", "val", "test"], np.ones(7650, bool)),
        dict.fromkeys(["train", "val", "test"], np.ones((1, 7487), bool)),
        dict.fromkeys(["train", "valid", "test"], np.ones((1, 7650), bool)),
    ],
)
def test_saved_masks_in_another_layout_are_refused(photo, arrays):
    np.savez(photo[1] / "splits.npz", **arrays)
    with pytest.raises(ValueError, match=r"boolean arrays .* \(n_splits, 7650\)"):
        load_splits("amazon_photo")


@pytest.mark.parametrize(
    ("content", "error", "message"),
    [(b"changed", ValueError, "SHA-256"), (None, OSError, "could not be downloaded")],
)
def test_failed_download_leaves_the_network_as_it_was(photo, publisher, content, error, message):
    before = set(photo[1].iterdir())
    publisher.files["amazon-photo_split.npz"] = content
    with pytest.raises(error, match=message):
        load_splits("amazon_photo")
    assert set(photo[1].iterdir()) == before


def test_split_of_an_unsaved_network_does_not_make_its_folder(publisher):
    publisher.use_empty_folder()
    with pytest.raises(FileNotFoundError, match="amazon_photo"):
        load_splits("amazon_photo")
    assert not publisher.folder.exists()


def serve_cora(publisher, network, splits):
    """Renumber Cora at random within Planetoid's blocks: train, validation, unused, test."""
    block = np.select([mask[0] for mask in splits], [0, 1, 3], 2)
    order = np.lexsort([np.random.default_rng(0).uniform(size=len(block)), block])
    publisher.serve_planetoid("cora", network, network.labels.index[order], splits.test[0])


def test_coras_split_is_carried_over_up_to_identical_papers(real_data, publisher):
    network, expected = load_network("cora"), load_splits("cora")
    serve_cora(publisher, network, expected)
    publisher.use_folder_without_splits(real_data / "networks" / "cora")
    actual = load_splits("cora")

    graph, labels, features = network
    papers = pd.Series(
        (labels[node], tuple(words), frozenset(graph[node]))
        for node, words in zip(graph, features.tolil().rows, strict=True)
    )
    kind = papers.factorize()[0]
    assert papers.duplicated(keep=False).sum() == 25
    assert_array_equal(actual.train, expected.train)
    for found, official in zip(actual, expected, strict=True):
        assert sorted(kind[found[0]]) == sorted(kind[official[0]])


@pytest.mark.parametrize("change", ["edge", "label", "feature", "size"])
def test_cora_that_differs_from_planetoids_says_where_to_save_a_split(real_data, publisher, change):
    network, splits = load_network("cora"), load_splits("cora")
    graph, labels, features = network
    if change == "edge":
        graph.remove_edge(*next(iter(graph.edges)))
    elif change == "label":
        labels.iloc[0] = labels[labels != labels.iloc[0]].iloc[0]
    elif change == "feature":
        features.data[0] = 2
    else:
        network = network._replace(features=features[:, 1:])
    serve_cora(publisher, network, splits)
    folder = publisher.use_folder_without_splits(real_data / "networks" / "cora")
    with pytest.raises(ValueError, match=r"no match of nodes .* save .*splits\.npz"):
        load_splits("cora")
    assert not (folder / "splits.npz").exists()
