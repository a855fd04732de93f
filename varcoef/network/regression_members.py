"""The members that predict a number for each node, in standard deviations about its mean."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor
from sklearn.ensemble import HistGradientBoostingRegressor

from varcoef.network import members
from varcoef.network.forests import BOOSTING
from varcoef.network.node_data import UNKNOWN
from varcoef.network.pool import features_for, read_entries
from varcoef.network.rounds import Member, Round
from varcoef.network.views import Views, diffuse
from varcoef.stacking.members import member_output, seeded
from varcoef.stacking.weighted_fit import fit_clone

PRIOR_MASS = 0.1  # of the mean that reaches a node; with much less, a smoothed value is near zero


def _smoothed(this: Round, values: np.ndarray, rate: float, steps: int) -> np.ndarray:
    """Return a weighted mean of the labelled nodes' values around each node."""
    known = (this.labels.codes != UNKNOWN)[:, None].astype(np.float32)
    total, mass = diffuse(this.views.spreader, np.hstack([values * known, known]), rate, steps).T
    return (total / (mass + PRIOR_MASS * rate * known.mean() + 1e-9))[this.targets, None]


def spreading(this: Round) -> np.ndarray:
    return _smoothed(this, this.labels.indicator(np.float32), 0.8, 12)


def corrected_ridge(this: Round) -> np.ndarray:
    """Ridge regression, plus the errors that it makes nearby."""
    errors = this.labels.indicator(np.float32) - members.own_scores(this)
    return members.own_scores(this)[this.targets] + _smoothed(this, errors, 0.8, 12)


def boosting(this: Round) -> np.ndarray:
    """Gradient boosting on a node's surroundings, with the values and errors of its neighbours."""
    views, labels, own = this.views, this.labels, members.own_scores(this)
    y = labels.indicator(np.float32)
    X = np.hstack(
        [views.surroundings, own, members.means_nearby(views, labels, np.hstack([y, y - own]))]
    )
    train = members.training_nodes(labels, this.task.seed)
    model = HistGradientBoostingRegressor(**BOOSTING, random_state=this.task.seed)
    model = this.model("boosting", lambda: model.fit(X[train], y[train, 0]))
    return model.predict(X[this.targets])[:, None]


BUILT_IN: dict[str, Member] = {
    "ridge": members.ridge,
    "diffused_ridge": members.diffused_ridge,
    "kernel_ridge": members.kernel_ridge,
    "corrected_ridge": corrected_ridge,
    "spreading": spreading,
    "boosting": boosting,
}
POOLS = {"auto": [*BUILT_IN], "light": ["diffused_ridge", "corrected_ridge", "spreading"]}


def read_pool(pool: Any, views: Views, mean: float, scale: float) -> dict[str, Member]:
    def read(name: str, member: Any) -> dict[str, Member]:
        if isinstance(member, str) and member in POOLS:
            return {each: BUILT_IN[each] for each in POOLS[member]}
        if isinstance(member, str) and member in BUILT_IN:
            return {name: BUILT_IN[member]}
        if hasattr(member, "fit") and not isinstance(member, type) and is_regressor(member):
            features_for(name, views)
            return {name: partial(_estimator, seeded(member, views.seed), mean, scale)}
        if callable(member) and not isinstance(member, type):
            return {name: partial(_function, member, mean, scale)}
        raise ValueError(
            f"A member is one of {[*POOLS, *BUILT_IN]}, a scikit-learn regressor, or a "
            f"function of (G, values), not {member!r}."
        )

    return read_entries(pool if isinstance(pool, list) and pool else [pool], read)


def _visible(this: Round, mean: float, scale: float) -> np.ndarray:
    return mean + scale * this.labels.indicator()[this.labels.known, 0]


def _estimator(estimator: Any, mean: float, scale: float, this: Round) -> np.ndarray:
    X, y = features_for("regressor", this.views), _visible(this, mean, scale)
    model = this.model(estimator, lambda: fit_clone(estimator, X[this.labels.known], y, None, 0))
    return (member_output(model, X[this.targets], None)[:, None] - mean) / scale


def _function(function: Callable, mean: float, scale: float, this: Round) -> np.ndarray:
    nodes = this.views.topology.nodes
    found = function(this.task.G, pd.Series(_visible(this, mean, scale), nodes[this.labels.known]))
    if not isinstance(found, pd.Series):
        raise TypeError(f"The member {function!r} must return a Series by node.")
    values = found.reindex(nodes[this.targets]).to_numpy(float)
    # An edge list does not show the function those nodes that have no edge.
    values = np.where(
        np.isnan(values) & (this.views.topology.degree[this.targets] == 0), mean, values
    )
    if not np.isfinite(values).all():
        raise ValueError(f"The member {function!r} must return a finite number for every node.")
    return (values[:, None] - mean) / scale
