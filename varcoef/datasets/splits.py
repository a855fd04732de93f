"""The official training, validation and test nodes of public networks."""

from pathlib import Path

import numpy as np

from varcoef.datasets.cache import check_name, downloading
from varcoef.datasets.network_sources import NETWORKS, SPLITS
from varcoef.datasets.networks import network_folder, stored_parts
from varcoef.datasets.split_formats import Splits


def split_names() -> list[str]:
    """List the networks that :func:`load_splits` accepts.

    Returns
    -------
    list of str
        In alphabetical order.

    Examples
    --------
    >>> from varcoef.datasets import split_names
    >>> "pubmed" in split_names(), "cora_large" in split_names()
    (True, False)
    """
    return sorted(SPLITS)


def load_splits(name: str) -> Splits:
    """Load a network's official splits, downloading them on first use.

    They are kept with the network, which is also downloaded if it is absent: its nodes give the
    masks their order. A download is opened only if its SHA-256 sum is the expected one.

    Parameters
    ----------
    name : str
        One of :func:`split_names`.

    Returns
    -------
    Splits
        The named tuple ``(train, val, test)`` of boolean arrays. Each has a row per split, even if
        there is only one, and a column per node, in the order of :func:`load_network`.

    Raises
    ------
    ValueError
        If the network has no official split, or the splits do not fit the stored network.

    Examples
    --------
    >>> from varcoef.datasets import load_network, load_splits
    >>> graph, labels, features = load_network("cora")  # doctest: +SKIP
    >>> train, val, test = load_splits("cora")  # doctest: +SKIP
    >>> train.shape, len(labels[train[0]]), len(labels[test[0]])  # doctest: +SKIP
    ((1, 2708), 140, 1000)
    """
    check_name(name, NETWORKS, "network")
    if name not in SPLITS:
        raise ValueError(
            f"The network {name!r} has no official split. Draw your own, or choose from: "
            f"{', '.join(split_names())}."
        )
    network = stored_parts(name)
    source, path = SPLITS[name], network_folder(name) / "splits.npz"
    if not path.exists():
        with downloading(source.remotes, path) as (files, draft):
            try:
                splits = source.read(network, *files)
            except ValueError as error:
                raise ValueError(
                    f"The official splits of {name!r} do not fit the network in {path.parent}: "
                    f"{error}. Restore the network as published, or save your own masks as {path}."
                ) from error
            np.savez_compressed(draft, **splits._asdict())
    return _read(path, len(network.labels))


def _read(path: Path, n_nodes: int) -> Splits:
    with np.load(path) as file:
        arrays = dict(file)
    # Masks of 0 and 1 would be taken for node numbers when used as an index.
    masks = [arrays[part] for part in Splits._fields if part in arrays]
    if len(masks) < len(Splits._fields) or any(
        mask.dtype != bool or mask.shape != (*masks[0].shape[:1], n_nodes) for mask in masks
    ):
        found = ", ".join(f"{key} ({array.dtype}, {array.shape})" for key, array in arrays.items())
        raise ValueError(
            f"{path} must hold the boolean arrays train, val and test, each of shape (n_splits, "
            f"{n_nodes}), but it holds: {found}. Delete it to download the official splits."
        )
    return Splits(*masks)
