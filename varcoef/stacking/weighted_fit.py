"""Fit any estimator to weighted rows, also one that takes no weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import clone, is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyClassifier
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from varcoef.stacking.inputs import Table, take
from varcoef.stacking.routing import declines_weights, for_rows, requests

MOST_REPEATS = 10  # whole-number weights with a larger mean are not expanded into rows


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
