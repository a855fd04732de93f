"""What ``classify_nodes`` returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score
lazy from statsmodels.stats.proportion import proportion_confint

from varcoef.network import level1
from varcoef.network.adjacency import GraphLike
from varcoef.network.level1 import Level1
from varcoef.network.node_data import UNKNOWN, FeaturesLike, Labels, LabelsLike
from varcoef.network.stack import Pool
from varcoef.network.stacked_result import StackedResult
from varcoef.stacking.combiners import SoftmaxCombiner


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


@dataclass(frozen=True, eq=False, repr=False)
class NodeClassification(StackedResult):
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
        How the features were read, and any approximations and fallbacks.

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
    _held_out: pd.Index
    _pool: Pool
    _factors: dict[str, float | None]  # which turn scores into probabilities

    @cached_property
    def members(self) -> pd.DataFrame:
        """Each member's out-of-fold ``accuracy``, and its mean ``weight`` over labelled nodes."""
        data = self._training
        hits = pd.DataFrame({name: p.argmax(axis=1) == data.y for name, p in data.probas.items()})
        return self._with_weights("accuracy", hits.astype(float).mean())

    @cached_property
    def out_of_fold(self) -> pd.DataFrame:
        """Probabilities of labelled nodes that neither the members nor the weights had seen.

        Choose a threshold on these. They take five more fits of the combiner, on first use.
        """
        proba = level1.cross_validated_proba(self._training, self._pool.seed)
        return pd.DataFrame(proba, self._held_out, self.proba.columns)

    @cached_property
    def report(self) -> pd.DataFrame:
        """Each class's support, precision, recall, AUC and average precision, out of fold."""
        proba, rows = self.out_of_fold.to_numpy(), []
        for code, own in enumerate(proba.T):
            true, found = self._training.y == code, proba.argmax(axis=1) == code
            shares = [(true & found).sum() / n if n else np.nan for n in (found.sum(), true.sum())]
            both = 0 < true.sum() < true.size
            ranks = [
                f(true, own) if both else np.nan for f in (roc_auc_score, average_precision_score)
            ]
            rows.append([true.sum(), *shares, *ranks])
        columns = ["support", "precision", "recall", "auc", "average_precision"]
        return pd.DataFrame(rows, self.proba.columns, columns)

    @cached_property
    def accuracy(self) -> Accuracy:
        """The accuracy to expect on unlabelled nodes that are like the labelled ones."""
        y = self._training.y
        if not y.size:
            return Accuracy(np.nan, np.nan, np.nan)
        hits = self.out_of_fold.to_numpy().argmax(axis=1) == y
        lower, upper = proportion_confint(int(hits.sum()), y.size, method="wilson")
        estimate = float(hits.mean())
        # With no hits or no misses an end equals the estimate, and rounding can leave it short.
        return Accuracy(estimate, lower if estimate > 0 else 0.0, upper if estimate < 1 else 1.0)

    def predict(
        self,
        G: GraphLike,
        features: FeaturesLike | None = None,
        labels: LabelsLike | None = None,
        *,
        modifier: Any = None,
    ) -> pd.DataFrame:
        """Predict the nodes of a grown graph, or of another, without refitting.

        Parameters
        ----------
        G, features
            As in the fit, with the same relations and columns.
        labels : mapping, pandas.Series or str, optional
            What is known in ``G``. By default the labels of the fit, at the nodes that it has; so
            for another graph with the same ids give its own, or ``{}``.
        modifier : pandas.Series or a list of these, optional
            The numbers for ``G``'s nodes of any modifiers that the fit was given as a Series.

        Returns
        -------
        pandas.DataFrame
            Probabilities, node by class.

        Examples
        --------
        >>> grown = nx.karate_club_graph()
        >>> grown.add_edges_from([(34, 32), (34, 33)])
        >>> result.predict(grown).loc[34].idxmax()
        'Officer'
        """
        views, given = self._pool.read(G, features, labels, "labels")
        classes, codes = self.proba.columns, np.full(len(views.topology.nodes), UNKNOWN)
        codes[given.index] = classes.get_indexer(given)
        if new := given[codes[given.index] == UNKNOWN].tolist():
            raise ValueError(f"labels has the class {new[0]!r}, which the fit had not. Fit again.")
        prior = np.bincount(classes.get_indexer(self._pool.known)) / self.n_labelled
        known = Labels(classes, codes, prior=prior)
        if known.known.size == codes.size:
            return views.topology.frame(known.indicator(), classes)
        outputs, places = self._pool.run(G, views, known, modifier)
        probas = level1.as_probabilities(outputs, self._factors, known)
        unlabelled = Level1(probas, places, codes[codes == UNKNOWN], known.target_classes)
        reached = level1.informed(views, known)
        proba = level1.all_probabilities(self.combiner, unlabelled, known, reached)
        return views.topology.frame(proba, classes)

    _title, _score = "Node classification", ("out-of-fold accuracy", "{:.1%}")

    def _headlines(self) -> list[str]:
        n, (estimate, lower, upper) = self._training.y.size, self.accuracy
        if not n:
            return ["Cross-validated accuracy: unknown"]
        support, recall = self.report["support"], self.report["recall"].dropna()
        return [
            f"Cross-validated accuracy: {estimate:.1%} (95% interval {lower:.1%} to {upper:.1%}, "
            f"{n:,} nodes)",
            f"Always naming the commonest class: {support.max() / n:.1%}",
            f"Recall: {recall.mean():.1%} on average, and least {recall.min():.1%}, for class "
            f"{recall.idxmin()}",
        ]

    def _sizes(self) -> str:
        n_nodes, n_classes = self.proba.shape
        return f"{n_nodes:,} nodes, {self.n_labelled:,} labelled, {n_classes} classes"
