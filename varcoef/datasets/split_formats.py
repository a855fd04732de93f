"""Readers of the publishers' splits, which put them in the order of the stored network's nodes."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from varcoef.datasets.network_formats import Parts, read_planetoid
from varcoef.datasets.node_matching import match_nodes

# Planetoid numbers its training nodes first and its validation nodes next (Yang et al. 2016).
PLANETOID_TRAIN_PER_CLASS = 20
PLANETOID_VALIDATION = 500


class Splits(NamedTuple):
    """Boolean masks with a row per split, and a column per node in the graph's order.

    Within a split the three never overlap, but a node may be in none.

    Attributes
    ----------
    train : numpy.ndarray of shape (n_splits, n_nodes)
        The nodes to learn from.
    val : numpy.ndarray of shape (n_splits, n_nodes)
        The nodes on which to choose settings.
    test : numpy.ndarray of shape (n_splits, n_nodes)
        The nodes to score.

    Examples
    --------
    >>> from varcoef.datasets import load_splits
    >>> splits = load_splits("cora")  # doctest: +SKIP
    >>> [int(mask[0].sum()) for mask in splits]  # doctest: +SKIP
    [140, 500, 1000]
    """

    train: np.ndarray
    val: np.ndarray
    test: np.ndarray


def read_mask_arrays(network: Parts, path: Path) -> Splits:
    """Read the masks of Platonov et al., each of shape (n_splits, n_nodes)."""
    with np.load(path) as arrays:
        masks = [arrays[f"{part}_masks"].astype(bool) for part in Splits._fields]
    numbers = _node_numbers(network, masks[0].shape[1])
    return Splits(*(mask[:, numbers] for mask in masks))


def read_node_numbers(network: Parts, path: Path) -> Splits:
    """Read Polynormer's three lists, which between them name every node."""
    with np.load(path) as arrays:
        lists = [arrays[part] for part in ("train", "valid", "test")]
    return _one_split(_node_numbers(network, sum(map(len, lists))), lists)


def read_test_index(network: Parts, index: Path) -> Splits:
    """Read Planetoid's split of a network that has Planetoid's numbering."""
    lists = _planetoid_lists(network, index)
    return _one_split(_node_numbers(network, lists[-1].max() + 1), lists)  # test nodes come last


def read_matched_planetoid(network: Parts, *files: Path) -> Splits:
    """Carry Planetoid's split over from its own copy of the network, whose index is last."""
    numbers = match_nodes(network, read_planetoid(*files))
    return _one_split(numbers, _planetoid_lists(network, files[-1]))


def _planetoid_lists(network: Parts, index: Path) -> list[np.ndarray]:
    n_train = PLANETOID_TRAIN_PER_CLASS * network.labels.nunique()
    validation = n_train + np.arange(PLANETOID_VALIDATION)
    return [np.arange(n_train), validation, np.loadtxt(index, dtype=np.int64)]


def _node_numbers(network: Parts, n_nodes: int) -> np.ndarray:
    """Return the nodes, which in whatever order must be the publisher's numbers."""
    numbers = network.labels.index.to_numpy()
    if not np.array_equal(np.sort(numbers), np.arange(n_nodes)):
        raise ValueError(
            f"they are for nodes 0 to {n_nodes - 1}, but it has {len(numbers)} nodes, from "
            f"{numbers.min()} to {numbers.max()}"
        )
    return numbers


def _one_split(numbers: np.ndarray, lists: list[np.ndarray]) -> Splits:
    return Splits(*(np.isin(numbers, members)[None] for members in lists))
