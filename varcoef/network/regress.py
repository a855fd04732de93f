"""A number for every node, by the same stack as for classes."""

from typing import Any

import numpy as np

from varcoef._progress import Progress
from varcoef.network.adjacency import GraphLike, read_topology
from varcoef.network.level1 import MIN_ROWS
from varcoef.network.node_data import (
    UNKNOWN,
    FeaturesLike,
    LabelsLike,
    given_by_node,
    positions,
)
from varcoef.network.node_regression import NodeRegression
from varcoef.network.regression_members import read_pool
from varcoef.network.regression_rows import (
    RegressionRows,
    as_values,
    in_units,
    standardised,
    values_of_all,
)
from varcoef.network.stack import check_options, run_pool
from varcoef.network.views import Views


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
    given = as_values(given_by_node(G, values, "values"))
    if given.nunique() < 2:
        raise ValueError("values needs at least two different numbers. Give some more nodes one.")
    by_position = given.set_axis(positions(topology, given, "values")).sort_index()
    units = float(by_position.mean()), float(by_position.std())
    views = Views.of(topology, features, seed, {})
    known, members = standardised(by_position, views, units), read_pool(pool, views, *units)
    found = run_pool(G, views, known, given, members, modifier, weight, n_jobs, progress)
    outputs, rows = in_units(found.outputs, units), found.held_out
    training = RegressionRows(
        outputs.iloc[rows], found.places.iloc[rows], by_position[rows].to_numpy()
    )
    combiner = training.fit()
    if combiner is None:
        found.notes.append(f"The members count equally: weights take {MIN_ROWS} known values.")
    unknown = known.codes == UNKNOWN
    rest = RegressionRows(outputs[unknown], found.places[unknown], np.zeros(0))
    return NodeRegression(
        values=values_of_all(combiner, rest, by_position, views),
        combiner=combiner,
        n_labelled=len(given),
        notes=tuple(found.notes),
        _training=training,
        _held_out=topology.nodes[rows],
        _pool=found.pool,
        _units=units,
    )
