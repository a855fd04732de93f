"""Ensembles of trees whose parts each leave out some folds, so that one fit serves every round."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.feature_selection import chi2

from varcoef.network.members import means_nearby, training_nodes
from varcoef.network.node_data import UNKNOWN, Labels
from varcoef.network.rounds import Round, Task, once
from varcoef.network.views import Views
from varcoef.stacking.members import class_probabilities
from varcoef.stacking.weighted_fit import fit_clone

N_TREES = 100
LEFT_OUT = 0.4  # the share of folds that a tree does not see; a bootstrap misses 37% of rows
MAX_TRAINING_NODES = 20_000
SELECTED_TERMS = 256
BLOCK = 100_000  # nodes predicted at once
BOOSTING = {"max_leaf_nodes": 12, "max_bins": 63, "max_features": 0.3, "early_stopping": False}
FOLDS_PER_BOOSTER = 2
# Boosting grows a tree for each class, and was tuned only on thousands of labels.
MOST_BOOSTED_CLASSES, LEAST_BOOSTED_NODES = 3, 1000


def forest(this: Round) -> np.ndarray:
    """A random forest on a node's own features."""
    return _own_forest(this.task)[this.targets]


def structure_forest(this: Round) -> np.ndarray:
    """Extremely randomised trees on features and degrees zero, one and two steps away."""
    return _structure_forest(this.task)[this.targets]


def boosting(this: Round) -> np.ndarray:
    """Gradient boosting on a node's surroundings, and on the labels one and two steps away."""
    return _boosting(this.task)[this.targets]


def is_worth_boosting(views: Views, labels: Labels) -> bool:
    affordable = len(labels.classes) <= MOST_BOOSTED_CLASSES
    return affordable and labels.known.size >= LEAST_BOOSTED_NODES and views.n_measures > 0


@once
def _own_forest(task: Task) -> np.ndarray:
    views, model = task.views, RandomForestClassifier(min_samples_leaf=2)
    if (terms := views.terms) is None:
        return _forest(task, model, lambda nodes, *_: views.own[nodes])

    def select(train: np.ndarray) -> np.ndarray:
        evidence = np.nan_to_num(chi2(terms[train], task.labels.codes[train])[0])
        return np.argsort(-evidence, kind="stable")[: views.affordable(SELECTED_TERMS)]

    def design(nodes: np.ndarray, _: Labels, best: np.ndarray) -> np.ndarray:
        others = np.hstack([views.lengths[nodes], views.own[nodes, : views.n_measures]])
        words = terms[nodes][:, best]
        words.resize(nodes.size, best.size + others.shape[1])
        columns = words.toarray()
        columns[:, best.size :] = others
        return columns

    return _forest(task, model, design, select)


@once
def _structure_forest(task: Task) -> np.ndarray:
    model = ExtraTreesClassifier(min_samples_leaf=3, max_features=0.33)
    return _forest(task, model, lambda nodes, *_: task.views.surroundings[nodes])


@once
def _boosting(task: Task) -> np.ndarray:
    @lru_cache(maxsize=2)  # a model's visible labels, and all of them
    def nearby(labels: Labels) -> np.ndarray:
        excess = labels.indicator(np.float32) - labels.frequencies.astype(np.float32)
        return means_nearby(task.views, labels, excess[:, -1:] if excess.shape[1] == 2 else excess)

    def design(nodes: np.ndarray, labels: Labels, _: Any) -> np.ndarray:
        return np.hstack([task.views.surroundings[nodes], nearby(labels)[nodes]])

    folds = np.arange(len(task.folds))
    left_out = np.split(folds, folds[FOLDS_PER_BOOSTER::FOLDS_PER_BOOSTER])
    if len(left_out) == 1:  # some labels must remain
        left_out = np.split(folds, folds[1:])
    return _grow(task, HistGradientBoostingClassifier(**BOOSTING), left_out, design)


def _forest(task: Task, model: Any, design: Callable, select: Callable | None = None) -> np.ndarray:
    n_folds = len(task.folds)
    run = np.arange(np.ceil(LEFT_OUT * n_folds), dtype=int)
    left_out = [(first + run) % n_folds for first in range(n_folds)] or [run]
    model.set_params(n_estimators=N_TREES // len(left_out), bootstrap=False)
    return _grow(task, model, left_out, design, select)


def _grow(
    task: Task,
    model: Any,
    left_out: list[np.ndarray],
    design: Callable,
    select: Callable | None = None,
) -> np.ndarray:
    """Average all models for an unlabelled node, and those that never saw it for a held-out one.

    A model is fitted without each set of folds in ``left_out``. ``design`` gives some nodes'
    columns, from the visible labels and whatever ``select`` finds in the training nodes.
    """
    labels, classes = task.labels, np.arange(len(task.labels.classes))
    total = np.zeros((labels.codes.size, len(classes)), dtype=np.float32)

    def add_votes(nodes: np.ndarray, visible: Labels, selected: Any, fitted: Any) -> None:
        for start in range(0, nodes.size, BLOCK):
            some = nodes[start : start + BLOCK]
            total[some] += class_probabilities(fitted, design(some, visible, selected), classes)

    kept = task.models.setdefault(type(model).__name__, [])
    for i, folds in enumerate([] if kept else left_out):
        hidden = np.concatenate([np.empty(0, int), *(task.folds[each][1] for each in folds)])
        visible, seed = labels.hide(hidden), (task.seed + i) % 2**32
        train = training_nodes(visible, seed, MAX_TRAINING_NODES)
        selected = select(train) if select else None
        X = design(train, visible, selected)
        model.set_params(random_state=seed)
        kept.append((selected, fit_clone(model, X, labels.codes[train], None, 0)))
        add_votes(hidden, visible, *kept[-1])
    for selected, fitted in kept:
        add_votes(np.flatnonzero(labels.codes == UNKNOWN), labels, selected, fitted)
    return labels.shares(total)
