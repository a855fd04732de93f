"""What the results for classes and for numbers share: the weights, and their report."""

import textwrap
from typing import Any, ClassVar

import numpy as np
import pandas as pd
lazy import matplotlib.pyplot as plt
lazy from matplotlib.figure import Figure

lazy from varcoef.plotting import draw_weight_bars, draw_weight_curves, draw_zero

WIDTH = 78


class _Text(str):
    """A string that a console or notebook shows without quotes."""

    def __repr__(self) -> str:
        return str(self)


class StackedResult:
    """The members' weights."""

    combiner: Any
    members: Any
    notes: tuple[str, ...]
    _training: Any
    _title: ClassVar[str]
    _score: ClassVar[tuple[str, str]]  # the header and the format of a member's

    def summary(self) -> str:
        """Describe the members, their weights, and how well they predict.

        Returns
        -------
        str
            A console or notebook shows it without quotes.

        Examples
        --------
        >>> result.summary().startswith("Node")
        True
        """
        table = self.members.rename_axis(None).to_string(
            header=[self._score[0], "mean weight"],
            formatters=[self._score[1].format, "{:.2f}".format],
            na_rep="unknown",
        )
        lines = [
            f"{self._title}: {self._sizes()}",
            "=" * WIDTH,
            *self._headlines(),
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

    def _with_weights(self, name: str, scores: pd.Series) -> pd.DataFrame:
        if self.combiner is None:
            weight = 1 / len(scores)
        else:
            weight = self.combiner.weights(self._training.modifiers).mean()
        return pd.DataFrame({name: scores, "weight": weight}).rename_axis("member")

    def _headlines(self) -> list[str]:
        raise NotImplementedError

    def _sizes(self) -> str:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._sizes()}>"
