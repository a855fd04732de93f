"""A number for every node, by the same stack as for classes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from varcoef._progress import Progress
from varcoef.network.adjacency import GraphLike, read_topology
from varcoef.network.level1 import BASIS_SIZE, MIN_ROWS, N_FOLDS
from varcoef.network.node_data import (
    UNKNOWN,
    FeaturesLike,
    LabelsLike,
    Values,
    given_by_node,
    positions,
)
from varcoef.network.regression_members import read_pool
from varcoef.network.stack import Pool, check_options, run_pool
from varcoef.network.stacked_result import StackedResult
from varcoef.network.views import Views
from varcoef.stacking.combiners import LinearCombiner


def regress_nodes(
    G: GraphLike,
    values: LabelsLike,
    features: FeaturesLike | None = None,
    *,
    pool: str | list = "auto",
    modifier: Any = "auto",
    weight: str | None = "weight",
    seed: int = 0,
    n_jobs: int | None = None,
    progress: Progress = "auto",
) -> NodeRegression:
    """Predict a number for every node that has none.

    Parameters
    ----------
    G, features, modifier, weight, seed, n_jobs, progress
        As in :func:`classify_nodes`.
    values : mapping, pandas.Series or str
        Numbers by node, or the name of a node attribute. Absent or missing means unknown.
    pool : {"auto", "light"} or list, default "auto"
        A list holds members or ``(name, member)`` pairs: names of built-in members or pools,
        scikit-learn regressors, or functions from ``(G, values)`` to a Series by node.

    Returns
    -------
    NodeRegression
        With ``values``, ``summary()``, ``plot()`` and ``predict()``.

    Examples
    --------
    >>> import networkx as nx
    >>> from varcoef.network import regress_nodes
    >>> known = {node: node / 10 for node in range(0, 100, 2)}
    >>> result = regress_nodes(nx.path_graph(100), known, pool=["spreading"])
    >>> round(result.values[51])
    5
    """
    check_options(seed, n_jobs)
    topology = read_topology(G, weight, features, values)
    given = _numbers(given_by_node(G, values, "values"))
    if given.nunique() < 2:
        raise ValueError("values needs at least two different numbers. Give some more nodes one.")
    by_position = given.set_axis(positions(topology, given, "values")).sort_index()
    units = float(by_position.mean()), float(by_position.std())
    views = Views.of(topology, features, seed, {})
    known, members = _standardised(by_position, views, units), read_pool(pool, views, *units)
    found = run_pool(G, views, known, given, members, modifier, weight, n_jobs, progress)
    outputs, rows = _in_units(found.outputs, units), found.held_out
    training = _Rows(outputs.iloc[rows], found.places.iloc[rows], by_position[rows].to_numpy())
    combiner = training.fit()
    if combiner is None:
        found.notes.append(f"The members count equally: weights take {MIN_ROWS} known values.")
    unknown = known.codes == UNKNOWN
    rest = _Rows(outputs[unknown], found.places[unknown], np.zeros(0))
    return NodeRegression(
        values=_for_all(combiner, rest, by_position, views),
        combiner=combiner,
        n_labelled=len(given),
        notes=tuple(found.notes),
        _training=training,
        _held_out=topology.nodes[rows],
        _pool=found.pool,
        _units=units,
    )


@dataclass(frozen=True, eq=False)
class _Rows:
    """The members' predictions and the modifiers, for some nodes."""

    outputs: pd.DataFrame
    modifiers: pd.DataFrame
    y: np.ndarray

    def take(self, rows: np.ndarray) -> _Rows:
        return _Rows(self.outputs.iloc[rows], self.modifiers.iloc[rows], self.y[rows])

    def fit(self) -> LinearCombiner | None:
        if len(self.y) < MIN_ROWS or not np.ptp(self.y):
            return None
        # In the nodes' own order, a modifier that rises with their ids would be taken for time.
        own = self.take(np.random.default_rng(0).permutation(len(self.y)))
        varying = own.modifiers.loc[:, own.modifiers.nunique() > 1]
        return LinearCombiner(axis="rank", k=BASIS_SIZE).fit(own.outputs, own.y, varying)

    def combined(self, combiner: LinearCombiner | None) -> np.ndarray:
        if combiner is None or self.outputs.empty:
            return self.outputs.mean(axis=1).to_numpy()
        return combiner.predict(self.outputs, self.modifiers)


def _numbers(given: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(given.astype(object), errors="coerce").astype(float)
    for node, value in given[~np.isfinite(numbers)].items():
        raise ValueError(
            f"values must be finite numbers, but node {node!r} has {value!r}. For classes use "
            "classify_nodes."
        )
    return numbers


def _standardised(by_position: pd.Series, views: Views, units: tuple[float, float]) -> Values:
    numbers = (by_position.reindex(range(len(views.topology.nodes))).to_numpy() - units[0]) / units[
        1
    ]
    return Values(pd.Index([0]), np.where(np.isnan(numbers), UNKNOWN, 0), numbers)


def _in_units(outputs: dict[str, np.ndarray], units: tuple[float, float]) -> pd.DataFrame:
    frame = pd.DataFrame({name: own[:, 0] for name, own in outputs.items()}, dtype=float)
    return units[0] + units[1] * frame


def _for_all(combiner: Any, unknown: _Rows, by_position: pd.Series, views: Views) -> pd.Series:
    values = by_position.reindex(range(len(views.topology.nodes))).to_numpy(float, copy=True)
    values[np.isnan(values)] = unknown.combined(combiner)
    return views.topology.series(values, "value")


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
    _training: _Rows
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
        folds = KFold(N_FOLDS, shuffle=True, random_state=self._pool.seed)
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
        given = _numbers(given)
        if len(given) == len(views.topology.nodes):
            return views.topology.series(given.sort_index().to_numpy(), "value")
        outputs, places = self._pool.run(
            G, views, _standardised(given, views, self._units), modifier
        )
        rest = _Rows(_in_units(outputs, self._units), places, np.zeros(0))
        return _for_all(self.combiner, rest, given, views)

    def _headlines(self) -> list[str]:
        y = self._training.y
        error = np.mean((self.out_of_fold.to_numpy() - y) ** 2)
        explained = f"R² {1 - error / y.var():.3f}"
        return [f"Cross-validated RMSE: {error**0.5:.4g} ({explained}, {y.size:,} nodes)"]

    _title, _score = "Node regression", ("out-of-fold RMSE", "{:.4g}")

    def _sizes(self) -> str:
        return f"{len(self.values):,} nodes, {self.n_labelled:,} with a value"
