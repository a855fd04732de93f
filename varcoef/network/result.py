"""What ``classify_nodes`` returns."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from statsmodels.stats.proportion import proportion_confint

from varcoef.network.level1 import Level1, cross_validated_proba
from varcoef.stacking.combiners import SoftmaxCombiner

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WIDTH = 78


class Accuracy(NamedTuple):
    """A share of nodes classified correctly, with a 95% Wilson interval.

    Attributes
    ----------
    estimate : float
        The share. All three are NaN if no node could be held out.
    ci_lower, ci_upper : float
        The ends of the interval.

    Examples
    --------
    >>> import networkx as nx
    >>> from varcoef.network import classify_nodes
    >>> result = classify_nodes(nx.karate_club_graph(), "club", pool=["ica"])
    >>> estimate, lower, upper = result.accuracy
    >>> bool(lower <= estimate <= upper)
    True
    """

    estimate: float
    ci_lower: float
    ci_upper: float


class _Text(str):
    """A string that a console or notebook shows without quotes."""

    def __repr__(self) -> str:
        return str(self)


@dataclass(frozen=True, eq=False, repr=False)
class NodeClassification:
    """The predictions of :func:`classify_nodes`, and the evidence behind them.

    Attributes
    ----------
    labels : pandas.Series
        The most probable class of every node. Labelled nodes keep theirs.
    proba : pandas.DataFrame
        Probabilities, node by class.
    combiner : SoftmaxCombiner or None
        The fitted weights; its ``results_`` has their curves, bands and tests. None if there were
        too few labels to fit it.
    n_labelled : int
        The number of labelled nodes.
    notes : tuple of str
        Approximations and fallbacks that were used.

    Examples
    --------
    >>> import networkx as nx
    >>> from varcoef.network import classify_nodes
    >>> result = classify_nodes(nx.karate_club_graph(), "club", pool=["ica", "spreading"])
    >>> result.members.columns.tolist()
    ['accuracy', 'weight']
    >>> result.accuracy.estimate > 0.8
    True
    """

    labels: pd.Series
    proba: pd.DataFrame
    combiner: SoftmaxCombiner | None
    n_labelled: int
    notes: tuple[str, ...]
    _training: Level1
    _seed: int

    @cached_property
    def members(self) -> pd.DataFrame:
        """Each member's out-of-fold ``accuracy``, and its mean ``weight`` over labelled nodes."""
        data = self._training
        hits = pd.DataFrame({name: p.argmax(axis=1) == data.y for name, p in data.probas.items()})
        if self.combiner is None:
            weight = 1 / len(data.probas)
        else:
            weight = self.combiner.weights(data.modifiers).mean()
        table = pd.DataFrame({"accuracy": hits.astype(float).mean(), "weight": weight})
        return table.rename_axis("member")

    @cached_property
    def accuracy(self) -> Accuracy:
        """The accuracy to expect on unlabelled nodes that are like the labelled ones.

        Neither the members nor the weights have seen the nodes that are scored. That takes five
        more fits of the combiner, which are made on first use.
        """
        y = self._training.y
        if not y.size:
            return Accuracy(np.nan, np.nan, np.nan)
        hits = cross_validated_proba(self._training, self._seed).argmax(axis=1) == y
        lower, upper = proportion_confint(int(hits.sum()), y.size, method="wilson")
        estimate = float(hits.mean())
        # With no hits or no misses an end equals the estimate, and rounding can leave it short.
        return Accuracy(estimate, lower if estimate > 0 else 0.0, upper if estimate < 1 else 1.0)

    def summary(self) -> str:
        """Describe the members, their weights, and the accuracy to expect.

        Returns
        -------
        str
            A console or notebook shows it without quotes.

        Examples
        --------
        >>> result.summary().splitlines()[0]
        'Node classification: 34 nodes, 34 labelled, 2 classes'
        """
        n_held_out, (estimate, lower, upper) = self._training.y.size, self.accuracy
        expected = f"{estimate:.1%} (95% interval {lower:.1%} to {upper:.1%}, {n_held_out:,} nodes)"
        table = self.members.rename_axis(None).to_string(
            header=["out-of-fold accuracy", "mean weight"],
            formatters=["{:.1%}".format, "{:.2f}".format],
            na_rep="unknown",
        )
        lines = [
            f"Node classification: {self._sizes()}",
            "=" * WIDTH,
            f"Cross-validated accuracy: {expected if n_held_out else 'unknown'}",
            f"Weights vary with: {', '.join(self._modifiers) or 'nothing'}",
            "-" * WIDTH,
            table,
            "=" * WIDTH,
            *(textwrap.fill(note, WIDTH) for note in self.notes),
        ]
        return _Text("\n".join(lines))

    def plot(self) -> Figure:
        """Draw the members' mean weights as bars, and their curves in a panel per modifier.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> figure = result.plot()
        """
        import matplotlib.pyplot as plt

        from varcoef.plotting import draw_weight_bars, draw_weight_curves, draw_zero

        weights, modifiers = self.members["weight"], self._modifiers
        palette = plt.colormaps["tab10" if len(weights) <= 10 else "tab20"]
        colours = [palette(i % palette.N) for i in range(len(weights))]
        figure, panels = plt.subplots(
            ncols=1 + len(modifiers),
            figsize=(5 + 3.6 * len(modifiers), 4),
            layout="constrained",
            squeeze=False,
        )
        bars = panels[0, 0]  # its colours are the legend of the curves
        draw_weight_bars(bars, weights, colours, horizontal=True)
        draw_zero(bars, vertical=True)
        bars.set_xlabel("mean weight")
        for panel, modifier in zip(panels[0, 1:], modifiers, strict=True):
            curves = self.weight_curves(modifier)
            tables = [curves[name].to_frame("coef") for name in curves]
            draw_weight_curves(panel, tables, modifier, colours)
            draw_zero(panel)
            median = self._training.modifiers[modifier].median()
            if curves.index[0] >= 0 and curves.index[-1] > 5 * median > 0:  # skewed, as degree is
                panel.set_xscale("symlog", linthresh=curves.index[curves.index > 0][0])
                panel.xaxis.set_major_formatter("{x:g}")
            panel.margins(x=0)
            panel.set_ylabel("weight")
        return figure

    def weight_curves(self, modifier: str) -> pd.DataFrame:
        """Give the members' weights along one modifier, with any others at their medians.

        Parameters
        ----------
        modifier : str
            A name under "Weights vary with" in the summary.

        Returns
        -------
        pandas.DataFrame
            A column per member, at the 1st to 99th percentiles of the labelled nodes.

        Examples
        --------
        >>> import networkx as nx
        >>> from varcoef.network import classify_nodes
        >>> G = nx.karate_club_graph()
        >>> varying = classify_nodes(G, "club", pool=["ica", "spreading"], modifier="degree")
        >>> varying.weight_curves("degree").columns.tolist()
        ['ica', 'spreading']
        """
        if self.combiner is None or modifier not in self._modifiers:
            raise ValueError(f"The weights vary with {self._modifiers}, not with {modifier!r}.")
        values = self._training.modifiers
        grid = np.unique(np.percentile(values[modifier], np.arange(1, 100)))
        at = pd.DataFrame({**values.median(), modifier: grid})
        return self.combiner.weights(at).set_axis(pd.Index(grid, name=modifier))

    @property
    def _modifiers(self) -> list[str]:
        return [] if self.combiner is None else self.combiner.modifiers_

    def _sizes(self) -> str:
        n_nodes, n_classes = self.proba.shape
        return f"{n_nodes:,} nodes, {self.n_labelled:,} labelled, {n_classes} classes"

    def __repr__(self) -> str:
        return f"<NodeClassification: {self._sizes()}>"
