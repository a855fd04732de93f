"""Public networks whose nodes have labels and features."""

from __future__ import annotations  # else the named tuple would read its own, and load networkx

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from scipy import sparse
lazy import networkx as nx

from varcoef.datasets.cache import check_name, data_folder, downloading, no_download
from varcoef.datasets.network_formats import Parts
from varcoef.datasets.network_sources import NETWORKS


class Network(NamedTuple):
    """A graph with its labels and features, in the order ``classify_nodes`` takes them.

    Attributes
    ----------
    graph : networkx.Graph
        Undirected and unweighted, without self-loops. ``graph.name`` is the data set's.
    labels : pandas.Series
        By node, in the graph's order. Only the 15 placeholder nodes of ``planetoid_citeseer``
        have none (``pandas.NA``).
    features : scipy.sparse.csr_array
        A row per node, in the graph's order.

    Examples
    --------
    >>> from varcoef.datasets import load_network
    >>> network = load_network("cora")  # doctest: +SKIP
    >>> len(network.graph), len(network.labels), network.features.shape  # doctest: +SKIP
    (2708, 2708, (2708, 1433))
    """

    graph: nx.Graph
    labels: pd.Series
    features: sparse.csr_array


def network_names() -> list[str]:
    """List the names that :func:`load_network` accepts.

    Returns
    -------
    list of str
        In alphabetical order.

    Examples
    --------
    >>> from varcoef.datasets import network_names
    >>> "pubmed" in network_names()
    True
    """
    return sorted(NETWORKS)


def load_network(name: str) -> Network:
    """Load a public network, downloading it on first use.

    Networks are kept in the folder named by the environment variable ``VARCOEF_DATA``, or else
    in the user's cache. A download is opened only if its SHA-256 sum is the expected one. The
    logger ``varcoef.datasets`` reports, at level INFO, the links that conversion drops.

    Parameters
    ----------
    name : str
        One of :func:`network_names`.

    Returns
    -------
    Network
        The named tuple ``(graph, labels, features)``.

    See Also
    --------
    load_splits : The official training, validation and test nodes.

    Examples
    --------
    >>> from varcoef.datasets import load_network
    >>> graph, labels, features = load_network("cora")  # doctest: +SKIP
    >>> graph.number_of_edges(), features.shape  # doctest: +SKIP
    (5278, (2708, 1433))
    """
    check_name(name, NETWORKS, "network")
    parts = stored_parts(name)
    graph = nx.Graph(name=name)
    graph.add_nodes_from(parts.labels.index.tolist())
    sources, targets = parts.edges["source"].tolist(), parts.edges["target"].tolist()
    graph.add_edges_from(zip(sources, targets, strict=True))
    return Network(graph, parts.labels, parts.features)


def network_folder(name: str) -> Path:
    """Return the folder for a network's files."""
    return data_folder() / "networks" / name


def stored_parts(name: str) -> Parts:
    """Read a known network from its folder, downloading it first if there is none."""
    source, folder = NETWORKS[name], network_folder(name)
    if not folder.exists():
        if source is None:
            raise no_download(folder)
        with downloading(source.remotes, folder) as (files, draft):
            _write(source.read(*files), draft)
    parts = _read(folder, source.node_type if source else int)
    if source and source.placeholders:
        # Their stored class is made up. Unlike NaN, pandas' NA is neither right nor wrong when
        # compared with a prediction, so a mean of hits leaves it out.
        absent = parts.features.count_nonzero(axis=1) == 0
        return replace(parts, labels=parts.labels.astype("Int64").mask(absent))
    return parts


def _write(parts: Parts, folder: Path) -> None:
    folder.mkdir()
    parts.labels.rename("label").rename_axis("node").to_csv(folder / "nodes.csv.gz")
    parts.edges.to_csv(folder / "edges.csv.gz", index=False)
    sparse.save_npz(folder / "features.npz", sparse.csr_array(parts.features, dtype="float32"))
    if parts.vocabulary is not None:
        terms = pd.Series(parts.vocabulary, name="term").rename_axis("column")
        terms.to_csv(folder / "vocabulary.csv.gz")


def _read(folder: Path, node_type: type) -> Parts:
    # With pandas' guesses, the text identifier "007" would become 7, and "NA" missing.
    nodes = pd.read_csv(folder / "nodes.csv.gz", dtype={"node": node_type}, na_filter=False)
    edges = pd.read_csv(folder / "edges.csv.gz", dtype=node_type, na_filter=False)
    features = sparse.csr_array(sparse.load_npz(folder / "features.npz"))
    # scikit-learn's trees refuse 64-bit indices.
    features.indices, features.indptr = sparse.safely_cast_index_arrays(features)
    return Parts(nodes.set_index("node")["label"], edges, features)
