"""From the argument ``pool`` to named functions of a round."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from varcoef.network import forests, members, witnesses
from varcoef.network.collective import RELATIONAL_CLASSIFIERS
from varcoef.network.node_data import Features, Labels
from varcoef.network.rounds import Member, Round
from varcoef.network.views import Views
from varcoef.stacking.formulas import unused_name
from varcoef.stacking.members import class_probabilities, seeded
from varcoef.stacking.weighted_fit import fit_clone

BUILT_IN: dict[str, Member] = {
    "ridge": members.ridge,
    "forest": forests.forest,
    "diffused_ridge": members.diffused_ridge,
    "diffused_logistic": members.diffused_logistic,
    "student": members.student,
    "kernel_ridge": members.kernel_ridge,
    "structure_forest": forests.structure_forest,
    "correct_and_smooth": members.correct_and_smooth,
    "self_trained": members.self_trained,
    "compatibility": members.compatibility,
    "spreading": members.spreading,
    "near_spreading": members.near_spreading,
    "witnesses": witnesses.witnesses,
    "boosting": forests.boosting,
}
# These return scores, which become probabilities once their out-of-fold values are known.
SCORERS = (members.ridge, members.diffused_ridge, members.student, members.kernel_ridge)

POOLS = {
    "auto": [name for name in BUILT_IN if name not in ("diffused_ridge", "witnesses", "boosting")],
    "light": ["ridge", "diffused_ridge", "correct_and_smooth", "self_trained", "spreading"],
    "paper": ["local", "ica"],
}


def read_pool(pool: Any, views: Views, labels: Labels, seed: int) -> dict[str, Member]:
    """Resolve a pool's name, or a list of members."""
    if isinstance(pool, str) and pool in POOLS:
        names = [name for name in POOLS[pool] if name != "self_trained" or views.terms is not None]
        if pool == "auto" and witnesses.are_informative(views, labels):
            names.append("witnesses")  # who know more of the neighbours than boosting could learn
        elif pool == "auto" and forests.is_worth_boosting(views, labels):
            names.append("boosting")
        found = {name: read_member(name, views, seed) for name in names}
        if pool != "paper" and len(views.relations) > 1:
            for i in range(len(views.relations)):
                found[f"relation_{i}"] = partial(members.near_spreading, relation=i)
        return found
    if not isinstance(pool, list) or not pool:
        raise ValueError(
            f"pool must be {listed(POOLS)}, or a non-empty list of members, not {pool!r}."
        )

    def read(name: str, member: Any) -> dict[str, Member]:
        if isinstance(member, str) and member in POOLS:
            return read_pool(member, views, labels, seed)
        return {name: read_member(member, views, seed)}

    return read_entries(pool, read)


def read_entries(entries: list, read: Callable[[str, Any], dict[str, Member]]) -> dict[str, Member]:
    """Gather what each entry, named or not, stands for, under names that differ."""
    found: dict[str, Member] = {}
    for entry in entries:
        named = isinstance(entry, tuple) and len(entry) == 2
        given = (str(entry[0]), entry[1]) if named else (_default_name(entry), entry)
        for name, function in read(*given).items():
            found[unused_name(name, found)] = function
    return found


def read_member(member: Any, views: Views, seed: int) -> Member:
    """Resolve a name, a scikit-learn classifier, or a function of (G, labels)."""
    if isinstance(member, str):
        return _named_member(member, views, seed)
    if hasattr(member, "__sklearn_tags__") and not isinstance(member, type):
        if not is_classifier(member):
            raise TypeError(f"A member must be a classifier, not {member!r}.")
        features_for(_default_name(member), views)
        return partial(_estimator, seeded(member, seed))
    if callable(member) and not isinstance(member, type):
        return partial(_function, member)
    raise TypeError(
        "A member is a name, an instance of a scikit-learn classifier, or a function of "
        f"(G, labels), not {member!r}."
    )


def relational(name: str, this: Round, relation: int | None = None) -> np.ndarray:
    """One of the relational classifiers, on all relations or one."""
    topology = this.views.topology
    adjacency = topology.adjacency if relation is None else topology.relations[relation]
    return RELATIONAL_CLASSIFIERS[name](adjacency, this.labels, this.task.seed)[this.targets]


def _named_member(name: str, views: Views, seed: int) -> Member:
    if name in RELATIONAL_CLASSIFIERS:
        return partial(relational, name)
    if name == "local":
        return partial(_estimator, _default_local(features_for(name, views)))
    if name not in BUILT_IN:
        known = [*BUILT_IN, "local", *RELATIONAL_CLASSIFIERS]
        raise ValueError(f"No member is called {name!r}. The names are {listed(known)}.")
    if name == "self_trained" and views.terms is None:
        raise ValueError("'self_trained' needs features like counts of words. Leave it out.")
    return BUILT_IN[name]


def features_for(name: str, views: Views) -> Features:
    if views.features is None:
        raise ValueError(f"The member {name!r} needs features. Pass them, or choose other members.")
    return views.features


def _default_local(features: Features) -> Any:
    if features.min() >= 0:
        return MultinomialNB()
    scaler = StandardScaler(with_mean=not sparse.issparse(features))
    return make_pipeline(scaler, LogisticRegression(max_iter=1000))


def _estimator(estimator: Any, this: Round) -> np.ndarray:
    """The user's classifier sees the features and the labels as they were given."""
    X, labels, train = features_for("local", this.views), this.labels, this.labels.known
    y = labels.as_target()[train]
    model = this.model(estimator, lambda: fit_clone(estimator, X[train], y, None, 0))
    return class_probabilities(model, X[this.targets], labels.target_classes)


def _function(function: Callable, this: Round) -> np.ndarray:
    nodes, labels, name = this.views.topology.nodes, this.labels, _default_name(function)
    if not labels.known.size:
        return np.tile(labels.frequencies, (this.targets.size, 1))
    visible = pd.Series(labels.classes[labels.codes[labels.known]], index=nodes[labels.known])
    frame = function(this.task.G, visible)
    if not isinstance(frame, pd.DataFrame) or not frame.columns.isin(labels.classes).all():
        raise TypeError(f"The member {name!r} must return a frame with a column for each class.")
    frame = frame.reindex(columns=labels.classes, fill_value=0.0).reindex(nodes[this.targets])
    proba = frame.to_numpy(dtype=float, copy=True)
    # An edge list does not show the function those nodes that have no edge.
    proba[np.isnan(proba) & (this.views.topology.degree[this.targets, None] == 0)] = 0
    if not (np.isfinite(proba) & (proba >= 0)).all():
        raise ValueError(f"The member {name!r} must return probabilities for every node.")
    return labels.shares(proba)


def _default_name(member: Any) -> str:
    return member if isinstance(member, str) else getattr(member, "__name__", type(member).__name__)


def listed(names: Iterable[str]) -> str:
    return ", ".join(map(repr, names))
