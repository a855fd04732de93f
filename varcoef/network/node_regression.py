"""The result of ``regress_nodes``."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from varcoef.network.adjacency import GraphLike
from varcoef.network.level1 import COMBINER_FOLDS
from varcoef.network.node_data import (
    FeaturesLike,
    LabelsLike,
)
from varcoef.network.regression_rows import (
    RegressionRows,
    as_values,
    in_units,
    standardised,
    values_of_all,
)
from varcoef.network.stack import Pool
from varcoef.network.stacked_result import StackedResult
from varcoef.stacking.combiners import LinearCombiner


@dataclass(frozen=True, eq=False, repr=False)
class NodeRegression(StackedResult):
    """The predictions of :func:`regress_nodes`, and the evidence behind them.

    Attributes
    ----------
    values : pandas.Series
        Of every node. Those that were given are kept.
    combiner : LinearCombiner or None
        The fitted weights. None if there were too few values to fit them.
    n_labelled : int
        The number of values given.
    notes : tuple of str
        How the features were read, and any approximations and fallbacks.

    Examples
    --------
    >>> import networkx as nx
    >>> from varcoef.network import regress_nodes
    >>> known = {node: node / 10 for node in range(0, 100, 2)}
    >>> result = regress_nodes(nx.path_graph(100), known, pool=["spreading"])
    >>> result.members.columns.tolist()
    ['rmse', 'weight']
    """

    values: pd.Series
    combiner: LinearCombiner | None
    n_labelled: int
    notes: tuple[str, ...]
    _training: RegressionRows
    _held_out: pd.Index
    _pool: Pool
    _units: tuple[float, float]

    @cached_property
    def members(self) -> pd.DataFrame:
        """Each member's out-of-fold ``rmse``, and its mean ``weight`` over the known nodes."""
        errors = self._training.outputs.sub(self._training.y, axis=0)
        return self._with_weights("rmse", np.sqrt((errors**2).mean()))

    @cached_property
    def out_of_fold(self) -> pd.Series:
        """Predictions of the known nodes, which neither the members nor the weights had seen."""
        data = self._training
        found = data.outputs.mean(axis=1).to_numpy(copy=True)
        folds = KFold(COMBINER_FOLDS, shuffle=True, random_state=self._pool.seed)
        for train, test in folds.split(data.y) if self.combiner is not None else ():
            found[test] = data.take(test).combined(data.take(train).fit())
        return pd.Series(found, self._held_out, name="value")

    def predict(
        self,
        G: GraphLike,
        features: FeaturesLike | None = None,
        values: LabelsLike | None = None,
        *,
        modifier: Any = None,
    ) -> pd.Series:
        """Predict the nodes of a grown graph, or of another, without refitting.

        Parameters
        ----------
        G, features
            As in the fit, with the same relations and columns.
        values : mapping, pandas.Series or str, optional
            What is known in ``G``. By default the values of the fit, at the nodes that it has.
        modifier
            As in :meth:`NodeClassification.predict`.

        Returns
        -------
        pandas.Series
            For every node.

        Examples
        --------
        >>> len(result.predict(nx.path_graph(102)))
        102
        """
        views, given = self._pool.read(G, features, values, "values")
        given = as_values(given)
        if len(given) == len(views.topology.nodes):
            return views.topology.series(given.sort_index().to_numpy(), "value")
        outputs, places = self._pool.run(
            G, views, standardised(given, views, self._units), modifier
        )
        rest = RegressionRows(in_units(outputs, self._units), places, np.zeros(0))
        return values_of_all(self.combiner, rest, given, views)

    def _headlines(self) -> list[str]:
        y = self._training.y
        error = np.mean((self.out_of_fold.to_numpy() - y) ** 2)
        explained = f"R² {1 - error / y.var():.3f}"
        return [f"Cross-validated RMSE: {error**0.5:.4g} ({explained}, {y.size:,} nodes)"]

    _title, _score = "Node regression", ("out-of-fold RMSE", "{:.4g}")

    def _sizes(self) -> str:
        return f"{len(self.values):,} nodes, {self.n_labelled:,} with a value"
