"""Level-1 data: each member's predictions for rows that it was not trained on."""

import re
from collections.abc import Iterable, Mapping
from keyword import iskeyword
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import is_regressor
from sklearn.utils.parallel import delayed

from varcoef._progress import Progress
from varcoef.stacking.folds import Fold, make_folds
from varcoef.stacking.formulas import unused_name
from varcoef.stacking.held_out import allow_for_absent_classes, assemble, run_fits
from varcoef.stacking.inputs import Table, as_table, check_target, check_weights, row_index, take
from varcoef.stacking.members import (
    Members,
    draw_seed,
    member_output,
    named_members,
    prepare_members,
)
from varcoef.stacking.routing import for_rows, groups_for
from varcoef.stacking.weighted_fit import fit_clone


def out_of_fold_features(
    estimators: Members,
    X: Table,
    y: ArrayLike,
    *,
    cv: Any = 5,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
    progress: Progress = "auto",
) -> pd.DataFrame:
    """Predict every row with members that were trained without it.

    Parameters
    ----------
    estimators : list of (str, estimator)
        All classifiers or all regressors.
    X : frame, array or sparse matrix of shape (n_rows, n_features)
        Passed to the members as it is.
    y : array_like of shape (n_rows,)
        Labels or numbers.
    cv : int, splitter or list of (train, test), default 5
        A number means shuffled folds, stratified for classifiers, that keep ``groups`` whole.
    groups : array_like of shape (n_rows,), optional
        Passed to the splitter.
    sample_weight : array_like of shape (n_rows,), optional
        Members that take no weights are fitted to rows drawn in proportion to them.
    n_jobs : int, optional
        Number of fits to run at once.
    random_state : int, RandomState or None, default 0
        Seeds the folds, and the members that have no seed of their own.
    progress : bool or "auto", default "auto"
        ``"auto"`` shows a bar once the fits have taken a few seconds.

    Returns
    -------
    pandas.DataFrame
        On the index of ``X``. A column per member holds its prediction, or with two classes its
        probability of the second. With more classes the columns are ``<member>_<class>``. Names
        are made valid in a formula. Rows that ``cv`` never holds out are NaN, and those that it
        holds out repeatedly are averaged.

    References
    ----------
    Wolpert (1992). Stacked generalization. *Neural Networks* 5, 241-259.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from varcoef.stacking import out_of_fold_features
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> members = [("bayes", GaussianNB()), ("tree", DecisionTreeClassifier())]
    >>> out_of_fold_features(members, X, y).columns.tolist()
    ['bayes', 'tree']
    """
    seed = draw_seed(random_state)
    members = named_members(estimators)
    classify = not is_regressor(next(iter(members.values())))
    members = prepare_members(members, seed, classify=classify)
    X = as_table(X)
    y = check_target(X, y, labels=classify)
    weights = check_weights(sample_weight, len(y))
    classes = np.unique(y) if classify else None
    folds = make_folds(cv, X, y, groups, seed, classify=classify)
    params = {name: groups_for(member, groups) for name, member in members.items()}
    tasks = fold_tasks(members, X, y, weights, folds, classes, seed, params)
    outputs = run_fits(tasks, n_jobs, progress)
    return level1_frame(collect(members, folds, outputs, len(y)), classes, row_index(X))


def fold_tasks(
    members: Mapping[str, Any],
    X: Table,
    y: np.ndarray,
    weights: np.ndarray | None,
    folds: list[Fold],
    classes: np.ndarray | None,
    seed: int,
    params: Mapping[str, dict],
) -> list[Any]:
    """Return a delayed call for each member and fold, for ``run_fits`` and then ``collect``."""
    return [
        delayed(_predict_held_out)(member, X, y, weights, fold, classes, seed, params[name])
        for name, member in members.items()
        for fold in folds
    ]


def _predict_held_out(
    member: Any,
    X: Table,
    y: np.ndarray,
    weights: np.ndarray | None,
    fold: Fold,
    classes: np.ndarray | None,
    seed: int,
    params: dict,
) -> np.ndarray:
    train, test = fold
    own = for_rows(params, train, len(y))
    model = fit_clone(member, take(X, train), y[train], take(weights, train), seed, own)
    return allow_for_absent_classes(member_output(model, take(X, test), classes), len(train), model)


def collect(
    names: Iterable[str], folds: list[Fold], outputs: list[np.ndarray], n_rows: int
) -> dict[str, np.ndarray]:
    """Return each member's held-out predictions in row order."""
    return {
        name: assemble(folds, outputs[i * len(folds) : (i + 1) * len(folds)], n_rows)
        for i, name in enumerate(names)
    }


def level1_names(members: Iterable[str], classes: np.ndarray | None) -> list[str]:
    """Name the level-1 columns with distinct identifiers, which a formula takes unquoted."""
    suffixes = [""] if classes is None or len(classes) == 2 else [f"_{c}" for c in classes]
    names: dict[str, None] = {}
    for member in members:
        for suffix in suffixes:
            name = re.sub(r"\W|^(?=\d)", "_", member + suffix)
            name = f"{name}_" if iskeyword(name) else name
            names[unused_name(name, names)] = None
    return list(names)


def level1_frame(
    predictions: Mapping[str, np.ndarray], classes: np.ndarray | None, index: pd.Index
) -> pd.DataFrame:
    """Lay the members' predictions side by side; of two classes, only the second is kept."""
    binary = classes is not None and len(classes) == 2
    values = np.column_stack([z[:, 1] if binary else z for z in predictions.values()])
    return pd.DataFrame(values, index=index, columns=level1_names(predictions, classes))
