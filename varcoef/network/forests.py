"""Forests whose trees each leave out some folds, so that one fit serves every round."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.feature_selection import chi2

from varcoef.network.members import training_nodes
from varcoef.network.rounds import Round, Task, once
from varcoef.stacking.members import class_probabilities, fit_clone

N_TREES = 100
LEFT_OUT = 0.4  # the share of folds that a tree does not see; a bootstrap misses 37% of rows
MAX_TRAINING_NODES = 20_000
SELECTED_TERMS = 256


def forest(this: Round) -> np.ndarray:
    """A random forest on a node's own features."""
    return _own_forest(this.task)[this.targets]


def structure_forest(this: Round) -> np.ndarray:
    """Extremely randomised trees on features and degrees zero, one and two steps away."""
    return _structure_forest(this.task)[this.targets]


@once
def _own_forest(task: Task) -> np.ndarray:
    views, model = task.views, RandomForestClassifier(min_samples_leaf=2)
    if (terms := views.terms) is None:
        return _grow(task, model, lambda _: views.own)
    by_column, n_measures = terms.tocsc(), 0 if views.measures is None else views.measures.shape[1]

    def select(train: np.ndarray) -> np.ndarray:
        evidence = np.nan_to_num(chi2(terms[train], task.labels.codes[train])[0])
        return np.argsort(-evidence, kind="stable")[: views.affordable(SELECTED_TERMS)]

    def design(best: np.ndarray) -> np.ndarray:
        return np.hstack([by_column[:, best].toarray(), views.lengths, views.own[:, :n_measures]])

    return _grow(task, model, design, select)


@once
def _structure_forest(task: Task) -> np.ndarray:
    model = ExtraTreesClassifier(min_samples_leaf=3, max_features=0.33)
    return _grow(task, model, lambda _: task.views.surroundings)


def _grow(task: Task, model: Any, design: Callable, select: Callable = len) -> np.ndarray:
    """Average all trees for an unlabelled node, and those that never saw it for a held-out one.

    ``design`` gives the columns from whatever ``select`` finds in the training nodes.
    """
    labels, held_out = task.labels, [test for _, test in task.folds]
    classes = np.arange(len(labels.classes))
    if kept := task.models.setdefault(type(model).__name__, []):
        each = (class_probabilities(own, design(selected), classes) for selected, own in kept)
        return labels.shares(reduce(np.add, each))
    n_groups = max(len(held_out), 1)
    n_left_out = int(np.ceil(LEFT_OUT * len(held_out)))
    total = np.zeros((labels.codes.size, len(classes)), dtype=np.float32)
    for group in range(n_groups):
        left_out = [held_out[(group + i) % n_groups] for i in range(n_left_out)]
        visible = labels.hide(np.concatenate([np.empty(0, int), *left_out]))
        seed = (task.seed + group) % 2**32
        train = training_nodes(visible, seed, MAX_TRAINING_NODES)
        X = design(selected := select(train))
        model.set_params(n_estimators=N_TREES // n_groups, bootstrap=False, random_state=seed)
        kept.append((selected, fit_clone(model, X[train], labels.codes[train], None, 0)))
        proba = class_probabilities(kept[-1][1], X, classes)
        proba[visible.known] = 0
        total += proba
    return labels.shares(total)
