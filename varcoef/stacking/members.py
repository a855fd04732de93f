"""Named members: their parameters, weighted fits and aligned predictions."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyClassifier
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, check_random_state, get_tags
from sklearn.utils.validation import has_fit_parameter

from varcoef.stacking.inputs import Table, take
from varcoef.stacking.routing import declines_weights, for_rows, requests

Members = Sequence[tuple[str, Any]]

MOST_REPEATS = 10  # whole-number weights with a larger mean are not expanded into rows


class Ensemble(BaseEstimator):
    """An estimator whose ``estimators`` can be reached as ``name`` and ``name__parameter``."""

    estimators: Any

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters.

        Parameters
        ----------
        deep : bool, default True
            Add each member of ``estimators`` as ``name``, and its own as ``name__parameter``.

        Returns
        -------
        dict
            Values by name.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> from varcoef.stacking import DynamicStackingClassifier
        >>> ensemble = DynamicStackingClassifier([("tree", DecisionTreeClassifier(max_depth=3))])
        >>> ensemble.get_params()["tree__max_depth"]
        3
        """
        params = super().get_params(deep=deep)
        for name, member in _pairs(self.estimators) if deep else []:
            params[name] = member
            if isinstance(member, BaseEstimator):
                params.update({f"{name}__{k}": v for k, v in member.get_params().items()})
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, the members' included.

        Parameters
        ----------
        **params
            Named as in :meth:`get_params`. ``name=estimator`` replaces a member, and
            ``name="drop"`` omits it.

        Returns
        -------
        self

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> from varcoef.stacking import DynamicStackingClassifier
        >>> ensemble = DynamicStackingClassifier([("tree", DecisionTreeClassifier(max_depth=3))])
        >>> ensemble.set_params(tree__max_depth=5).get_params()["tree__max_depth"]
        5
        """
        self.estimators = params.pop("estimators", self.estimators)
        pairs = _pairs(self.estimators)
        if any(name in params for name, _ in pairs):
            self.estimators = [(name, params.pop(name, member)) for name, member in pairs]
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inputs = [
            get_tags(member).input_tags
            for _, member in _pairs(self.estimators)
            if isinstance(member, BaseEstimator)
        ]
        tags.input_tags.sparse = all(accepted.sparse for accepted in inputs)
        tags.input_tags.allow_nan = all(accepted.allow_nan for accepted in inputs)
        tags.target_tags.required = True
        return tags


def _pairs(estimators: Any) -> list[tuple[str, Any]]:
    """Return the members, or nothing if they are malformed: only ``fit`` may complain."""
    well_formed = isinstance(estimators, list | tuple) and all(
        isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[0], str)
        for pair in estimators
    )
    return list(estimators) if well_formed else []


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
    for name, member in _pairs(estimators):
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


def repeated_rows(weights: np.ndarray) -> np.ndarray | None:
    """Return row numbers repeated by weight, if the weights are small whole numbers."""
    if weights.mean() > MOST_REPEATS or not np.array_equal(weights, np.round(weights)):
        return None
    return np.repeat(np.arange(len(weights)), weights.astype(int))


def fit_clone(
    estimator: Any,
    X: Table,
    y: np.ndarray,
    weights: np.ndarray | None,
    seed: int,
    params: Mapping[str, Any] | None = None,
) -> Any:
    """Fit a clone; if it takes no sample weights, fit it to rows drawn in proportion to them."""
    params = dict(params or {})
    weights = None if weights is None or declines_weights(estimator) else weights
    routes = bool(params) and get_config()["enable_metadata_routing"]
    keyword = None if weights is None else _weight_keyword(estimator)
    if routes and weights is not None and not has_fit_parameter(estimator, "sample_weight"):
        keyword = "sample_weight" if requests(estimator, "sample_weight") else None
    if weights is not None and keyword is None and _ends_in_search(estimator):
        return _search_then_weigh(estimator, X, y, weights, seed, params)
    if weights is not None and keyword is None:
        rows = repeated_rows(weights)
        rows = _systematic_sample(weights, seed) if rows is None else rows
        X, y, weights, params = take(X, rows), y[rows], None, for_rows(params, rows, len(y))
    counted = y if weights is None else y[weights > 0]
    if is_classifier(estimator) and (counted == counted[:1]).all():
        return DummyClassifier().fit(X, y, sample_weight=weights)  # many refuse a single class
    if keyword is None:
        return clone(estimator).fit(X, y, **params)
    with config_context(enable_metadata_routing=routes):  # routing forbids step__sample_weight
        return clone(estimator).fit(X, y, **params, **{keyword: weights})


def _ends_in_search(estimator: Any) -> bool:
    last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    return isinstance(last, BaseSearchCV) and bool(last.refit)


def _search_then_weigh(
    estimator: Any, X: Table, y: np.ndarray, weights: np.ndarray, seed: int, params: dict
) -> Any:
    """Search on each row once, since its copies would leak across the search's folds."""
    rows = np.flatnonzero(weights)
    fitted = search = fit_clone(
        estimator, take(X, rows), y[rows], None, seed, for_rows(params, rows, len(y))
    )
    if isinstance(fitted, Pipeline):
        search, X = fitted[-1], fitted[:-1].transform(X) if len(fitted) > 1 else X
    if isinstance(search, BaseSearchCV):  # not so for a single class
        search.best_estimator_ = fit_clone(search.best_estimator_, X, y, weights, seed)
    return fitted


def _weight_keyword(estimator: Any) -> str | None:
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        keyword = _weight_keyword(last)
        return keyword and f"{name}__{keyword}"
    if isinstance(estimator, BaseSearchCV):  # repeated rows would leak across its own folds
        return _weight_keyword(estimator.estimator)
    if isinstance(estimator, TransformedTargetRegressor) and estimator.regressor is not None:
        return _weight_keyword(estimator.regressor)
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def _systematic_sample(weights: np.ndarray, seed: int) -> np.ndarray:
    """Draw each row its expected number of times, to within one; a bootstrap would lose 37%."""
    size = np.count_nonzero(weights)
    edges = np.cumsum(weights)
    points = (np.arange(size) + np.random.default_rng(seed).uniform()) * (edges[-1] / size)
    return np.searchsorted(edges, points)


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
