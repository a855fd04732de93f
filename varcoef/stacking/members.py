"""Named members: their checks, seeds and aligned predictions."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils import check_random_state

from varcoef.stacking.ensemble import member_pairs
from varcoef.stacking.inputs import Table

Members = Sequence[tuple[str, Any]]


def draw_seed(random_state: Any) -> int:
    """Reduce scikit-learn's ``random_state`` to one integer, which workers can share."""
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


def seeded(estimator: Any, seed: int) -> Any:
    """Return a clone with every unset ``random_state`` set, and scores by class, not by pair."""
    estimator, changes = clone(estimator), dict[str, Any]()
    for key, value in estimator.get_params().items():
        if (name := key.rpartition("__")[2]) == "random_state" and value is None:
            changes[key] = seed
        elif name == "decision_function_shape":
            changes[key] = "ovr"
    return estimator.set_params(**changes) if changes else estimator


def named_members(estimators: Members, reserved: Collection[str] = ()) -> dict[str, Any]:
    """Return the members by name, without those set to "drop"."""
    members = {}
    for name, member in member_pairs(estimators):
        if name in members or name in reserved or "__" in name:
            raise ValueError(
                f"A member cannot be called {name!r}: names must be distinct, free of '__', and "
                "not those of the ensemble's parameters."
            )
        if member == "drop":
            continue
        if isinstance(member, type) or not hasattr(member, "__sklearn_tags__"):
            raise TypeError(f"Member {name!r} must be an estimator instance, not {member!r}.")
        members[name] = member
    if not members:
        raise ValueError(
            "estimators must be a non-empty list of (name, estimator) pairs, such as "
            f"[('tree', DecisionTreeClassifier())], not {estimators!r}."
        )
    return members


def prepare_members(members: dict[str, Any], seed: int, *, classify: bool) -> dict[str, Any]:
    """Return seeded clones of members that are all of the right kind."""
    for name, member in members.items():
        if (is_regressor if classify else is_classifier)(member):
            kind = "classifier" if classify else "regressor"
            raise ValueError(f"Member {name!r} must be a {kind}, not {member!r}.")
    # Each has its own seed, or two forests would draw the same samples.
    return {name: seeded(members[name], (seed + i) % 2**32) for i, name in enumerate(members)}


def class_probabilities(model: Any, X: Table, classes: np.ndarray) -> np.ndarray:
    """Return ``(n, C)`` probabilities; failing those, softened scores or 0/1 votes."""
    known = np.asarray(model.classes_)
    if not np.array_equal(known, classes) and not np.isin(known, classes).all():
        raise ValueError(
            f"{model!r} predicts the classes {known.tolist()}, but y holds only "
            f"{classes.tolist()}. Fit every member to the same classes."
        )
    if hasattr(model, "predict_proba"):
        own = model.predict_proba(X)
    elif hasattr(model, "decision_function"):
        if getattr(model, "decision_function_shape", None) == "ovo" and len(known) > 2:
            raise ValueError(f"{model!r} scores pairs. Give it decision_function_shape='ovr'.")
        scores = np.asarray(model.decision_function(X))
        own = softmax(np.outer(scores, [0, 1]) if scores.ndim == 1 else scores, axis=1)
    else:
        own = np.asarray(model.predict(X))[:, None] == known
    proba = np.zeros((X.shape[0], len(classes)))
    proba[:, np.searchsorted(classes, known)] = own
    return proba


def member_output(model: Any, X: Table, classes: np.ndarray | None) -> np.ndarray:
    """Return a classifier's ``(n, C)`` probabilities, or a regressor's ``(n,)`` predictions."""
    if classes is None:
        return np.asarray(model.predict(X), dtype=float).reshape(X.shape[0])
    return class_probabilities(model, X, classes)
