"""Labels, features and other values of nodes, aligned with the graph and validated."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse

from varcoef.glm.checks import check_whole
from varcoef.network.adjacency import GraphLike, Topology, sort_names
from varcoef.network.graph_kinds import node_index

type LabelsLike = Mapping[Any, Hashable] | pd.Series | str
type FeaturesLike = pd.DataFrame | np.ndarray | sparse.sparray | sparse.spmatrix
type Features = np.ndarray | sparse.csr_array

UNKNOWN = -1
FEW_CLASSES = 20  # more numbers than this, with under three nodes each, are measurements


@dataclass(frozen=True, eq=False)
class Labels:
    """The labels that a classifier may see."""

    classes: pd.Index  # sorted
    codes: np.ndarray  # position in classes, or UNKNOWN, (n_nodes,)
    prior: np.ndarray | None = field(default=None, kw_only=True)  # frequencies in another graph

    @property
    def known(self) -> np.ndarray:
        return np.flatnonzero(self.codes != UNKNOWN)

    @property
    def frequencies(self) -> np.ndarray:
        if self.prior is not None:
            return self.prior
        counts = np.bincount(self.codes[self.known], minlength=len(self.classes))
        return counts / counts.sum()

    def indicator(self, dtype: type = float) -> np.ndarray:
        """One-hot rows, zero where the label is unknown: (n_nodes, n_classes)."""
        return (self.codes[:, None] == np.arange(len(self.classes))).astype(dtype)

    @property
    def target_classes(self) -> np.ndarray:
        """The classes as scikit-learn should see them: themselves if it can sort them."""
        if self.classes.inferred_type in ("string", "integer", "boolean"):
            return np.array(self.classes.tolist())
        return np.arange(len(self.classes))

    def as_target(self) -> np.ndarray:
        """``target_classes`` by node; meaningless where the label is unknown."""
        return self.target_classes[self.codes]

    def hide(self, nodes: np.ndarray) -> Labels:
        codes = self.codes.copy()
        codes[nodes] = UNKNOWN
        return replace(self, codes=codes)

    def clamp(self, proba: np.ndarray) -> np.ndarray:
        """Give labelled nodes their own label with probability 1."""
        return np.where((self.codes != UNKNOWN)[:, None], self.indicator(proba.dtype.type), proba)

    def shares(self, votes: np.ndarray) -> np.ndarray:
        """Scale rows to sum to 1; a row without votes gets the class frequencies."""
        total = votes.sum(axis=1, keepdims=True)
        uninformed = np.tile(self.frequencies.astype(votes.dtype), (len(votes), 1))
        return np.divide(votes, total, out=uninformed, where=total > 0)


@dataclass(frozen=True, eq=False)
class Values(Labels):
    """A numeric target, as one class whose indicator is the standardised value."""

    numbers: np.ndarray

    def indicator(self, dtype: type = float) -> np.ndarray:
        return np.where(self.codes == UNKNOWN, 0, self.numbers)[:, None].astype(dtype)


def given_by_node(G: GraphLike, values: LabelsLike, what: str) -> pd.Series:
    """Read a mapping, a Series or the name of a node attribute, without what is missing."""
    return _by_node(
        _node_attribute(G, values) if isinstance(values, str) else values, what
    ).dropna()


def positions(topology: Topology, given: pd.Series, what: str) -> np.ndarray:
    position = topology.nodes.get_indexer(given.index)
    if (position < 0).any():
        strangers = given.index[position < 0].tolist()
        raise ValueError(
            f"{what} names {len(strangers)} nodes that are not in G, such as {strangers[0]!r}; "
            f"G's nodes look like {topology.nodes[:1].tolist()[0]!r}. Drop them, or add them to G."
        )
    return position


def read_labels(
    G: GraphLike, topology: Topology, labels: LabelsLike, what: str = "labels"
) -> Labels:
    """Encode labels given by node, or by the name of a node attribute."""
    given = given_by_node(G, labels, what)
    if given.empty:
        raise ValueError(f"{what} is empty, or all its values are missing. Label some nodes.")
    position = positions(topology, given, what)
    try:
        found, names = pd.factorize(given)
    except TypeError:
        raise TypeError(f"{what} must hold one hashable class per node, not lists.") from None
    distinct = node_index(names.tolist())
    if distinct.dtype.kind == "f" and ((distinct % 1 == 0) & (abs(distinct) < 2**53)).all():
        distinct = distinct.astype(int)  # pandas makes floats of integers beside a NaN
    classes = sort_names(distinct).rename("class")
    if what == "labels" and not isinstance(given.dtype, pd.CategoricalDtype):
        _check_classes(classes, len(given))
    codes = np.full(len(topology.nodes), UNKNOWN)
    codes[position] = classes.get_indexer(distinct)[found]
    return Labels(classes, codes)


def _check_classes(classes: pd.Index, n_labelled: int) -> None:
    if classes.dtype.kind == "i" and classes[:2].tolist() == [-1, 0]:
        raise ValueError(
            "labels has -1 beside classes that count from 0. If it means unlabelled, pass "
            "labels[labels != -1]; if it is a class, give the classes as text."
        )
    if classes.dtype.kind in "if" and len(classes) > max(FEW_CLASSES, n_labelled / 3):
        raise ValueError(
            f"labels holds {len(classes):,} different numbers for {n_labelled:,} nodes. To predict "
            "a number use regress_nodes; if they are classes, give them as text."
        )


def read_numbers(topology: Topology, values: Mapping | pd.Series, what: str) -> np.ndarray:
    """Return one finite number per node."""
    given = _by_node(values, what)
    rows = rows_of(topology, given.index, what)
    numbers = pd.to_numeric(given, errors="coerce").to_numpy(dtype=float, na_value=np.nan)[rows]
    if not np.isfinite(numbers).all():
        node, value = next(given.iloc[rows[~np.isfinite(numbers)]].items())
        raise ValueError(f"{what} must be a finite number, but is {value!r} at node {node!r}.")
    return numbers


def check_several_classes(labels: Labels) -> None:
    if len(labels.classes) < 2:
        raise ValueError(
            f"Every labelled node has the class {labels.classes.tolist()[0]!r}. Label nodes of at "
            "least two classes."
        )


def check_seed(seed: Any) -> None:
    check_whole("seed", seed, 0)
    if seed >= 2**32:
        raise ValueError(f"seed must be below 2 ** 32, not {seed}.")


def _by_node(values: Any, what: str) -> pd.Series:
    if isinstance(values, Mapping):
        return pd.Series(list(values.values()), index=node_index(values), dtype=object)
    if not isinstance(values, pd.Series):
        raise TypeError(
            f"{what} must be a mapping or a pandas Series by node, not {type(values).__name__}. "
            "For values in the order of the nodes, pass dict(zip(nodes, values))."
        )
    _check_unique(values.index, what)
    return values.set_axis(values.index.to_flat_index())


def _check_unique(index: pd.Index, what: str) -> None:
    if not index.is_unique:
        node = index[index.duplicated()].tolist()[0]
        raise ValueError(f"{what} has node {node!r} more than once. Keep one row for each node.")


def rows_of(topology: Topology, index: pd.Index, what: str) -> np.ndarray:
    _check_unique(index, what)
    rows = index.to_flat_index().get_indexer(topology.nodes)
    if (rows < 0).any():
        absent = topology.nodes[rows < 0].tolist()
        raise ValueError(
            f"{what} lacks {len(absent)} of the {rows.size} nodes, such as {absent[0]!r}. "
            "Index it by node, with an entry for every node."
        )
    return rows


def _node_attribute(G: GraphLike, name: str) -> dict:
    graphs = G if isinstance(G, list | tuple) else [G]
    found: dict = {}
    for graph in graphs:
        if isinstance(graph, nx.Graph):
            found |= nx.get_node_attributes(graph, name)
    if not found:
        raise ValueError(
            f"No node of G has the attribute {name!r}. Name an attribute of a networkx graph's "
            "nodes, or pass the labels as a mapping by node."
        )
    return found
