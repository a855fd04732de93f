"""Accuracy as a function of a node's place in the graph."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
lazy import matplotlib.pyplot as plt
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure
lazy from statsmodels.stats.proportion import proportion_confint

from varcoef.glm.checks import check_whole
from varcoef.network.adjacency import GraphLike, Topology, read_topology
from varcoef.network.centrality import ModifierLike, read_modifier
from varcoef.network.node_data import UNKNOWN, check_seed, read_labels
lazy from varcoef.plotting import plain


@dataclass(frozen=True, eq=False)
class AccuracyProfile:
    """The result of :func:`accuracy_profile`.

    Attributes
    ----------
    table : pandas.DataFrame
        A row per group of nodes, indexed by their mean centrality: its range (``lower``,
        ``upper``), the number of distinct ``nodes``, their ``accuracy``, and its 95% Wilson
        interval (``ci_lower``, ``ci_upper``).
    note : str or None
        Says so if the centrality is approximate.

    Examples
    --------
    >>> import networkx as nx
    >>> from varcoef.network import accuracy_profile
    >>> truth, guess = dict(enumerate("aabb")), dict(enumerate("babb"))
    >>> profile = accuracy_profile(nx.path_graph(4), truth, guess)
    >>> profile.table["nodes"].tolist()
    [2, 2]
    """

    table: pd.DataFrame
    note: str | None

    def plot(self, ax: Axes | None = None, *, label: str | None = None) -> Figure | Axes:
        """Draw the accuracy and its interval against the centrality.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default in a new figure.
        label : str, optional
            The line's name, for ``ax.legend()``.

        Returns
        -------
        matplotlib.figure.Figure, or ``ax`` if that is given

        Examples
        --------
        >>> figure = profile.plot()
        """
        table = self.table
        figure, panel = plt.subplots(layout="constrained") if ax is None else (ax, ax)
        (line,) = panel.plot(table.index, table["accuracy"], "o-", label=label and plain(label))
        panel.vlines(table.index, table["ci_lower"], table["ci_upper"], color=line.get_color())
        panel.set(xlabel=plain(table.index.name), ylabel="accuracy")
        return figure

    def __repr__(self) -> str:
        return self.table.round(3).to_string() + (f"\n{self.note}" if self.note else "")


def accuracy_profile(
    G: GraphLike,
    test_labels: Any,
    predicted: Any,
    *,
    by: ModifierLike = "degree",
    bins: int = 10,
    weight: str | None = "weight",
    seed: int = 0,
) -> AccuracyProfile:
    """Tabulate a classifier's accuracy against degree, closeness or any number by node.

    Parameters
    ----------
    G, weight
        As in :func:`wvrn`.
    test_labels : mapping or pandas.Series, or a list of these
        The true classes of the nodes to score. Leave out those that the classifier was given.
    predicted : mapping, pandas.Series or frame of probabilities, or a list of these
        Predictions by node. With lists, one entry for each repetition of an experiment, every
        node's results are averaged first.
    by : {"degree", "closeness", "pagerank", "clustering"} or pandas.Series, default "degree"
        What to group the nodes by.
    bins : int, default 10
        The most groups. They are of about equal size, and never split equal values.
    seed : int, default 0
        Fixes the sample from which closeness is estimated on large graphs.

    Returns
    -------
    AccuracyProfile
        With ``table`` and ``plot()``.

    References
    ----------
    Han and Wilson (2016). Dynamic stacked generalization for node classification on networks.
    arXiv:1610.04804.

    Examples
    --------
    >>> import networkx as nx
    >>> from varcoef.network import accuracy_profile
    >>> truth, guess = dict(enumerate("aabb")), dict(enumerate("babb"))
    >>> accuracy_profile(nx.path_graph(4), truth, guess).table["accuracy"].to_dict()
    {1.0: 0.5, 2.0: 1.0}
    """
    check_whole("bins", bins, 1)
    check_seed(seed)
    truths, guesses = (x if isinstance(x, list) else [x] for x in (test_labels, predicted))
    if len(truths) != len(guesses) or not truths:
        raise ValueError(
            f"test_labels has {len(truths)} repetitions and predicted has {len(guesses)}. Give "
            "both for every repetition."
        )
    topology = read_topology(G, weight, *truths, *guesses)
    runs = [_hits(G, topology, *pair) for pair in zip(truths, guesses, strict=True)]
    accuracy = pd.concat(runs).groupby(level=0).mean()
    modifier = read_modifier(topology, by, seed, "auto")
    nodes = pd.DataFrame({"u": modifier.values[accuracy.index], "accuracy": accuracy})
    if nodes["u"].nunique() <= bins:
        group = nodes["u"]
    else:
        group = (nodes["u"].rank(method="min") - 1) * bins // len(nodes)
    table = nodes.groupby(group.to_numpy()).agg(
        centre=("u", "mean"),
        lower=("u", "min"),
        upper=("u", "max"),
        nodes=("u", "size"),
        accuracy=("accuracy", "mean"),
    )
    table["ci_lower"], table["ci_upper"] = proportion_confint(
        table["accuracy"] * table["nodes"], table["nodes"], method="wilson"
    )
    return AccuracyProfile(table.set_index("centre").rename_axis(modifier.name), modifier.note)


def _hits(G: GraphLike, topology: Topology, test_labels: Any, predicted: Any) -> pd.Series:
    """Whether each test node is right, by node number."""
    if isinstance(predicted, pd.DataFrame):
        complete = predicted.dropna()
        predicted = pd.Series(complete.columns[complete.to_numpy().argmax(axis=1)], complete.index)
    truth = read_labels(G, topology, test_labels, "test_labels")
    guess = read_labels(G, topology, predicted, "predicted")
    scored = truth.known
    if (absent := scored[guess.codes[scored] == UNKNOWN]).size:
        node = topology.nodes[absent].tolist()[0]
        raise ValueError(f"predicted lacks {absent.size} of the test nodes, such as {node!r}.")
    recoded = truth.classes.get_indexer(guess.classes)[guess.codes[scored]]
    return pd.Series(recoded == truth.codes[scored], index=scored, dtype=float)
