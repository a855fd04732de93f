"""Trivedi and Kapadia's classifier: boosted features and a meta learner."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.tree import DecisionTreeClassifier

from varcoef._progress import Progress
from varcoef.stacking.boosting import LEARNING_RATE, SequentialBoostedFeatures
from varcoef.stacking.combiners import OneVsAllCombiner, SoftmaxCombiner
from varcoef.stacking.ensemble import Ensemble
from varcoef.stacking.inputs import (
    Columns,
    Table,
    check_table,
    check_target,
    check_weights,
    find_columns,
    read_modifiers,
    take,
)
from varcoef.stacking.members import (
    Members,
    class_probabilities,
    draw_seed,
    named_members,
    prepare_members,
)
from varcoef.stacking.weighted_fit import fit_clone

COMBINERS = (SoftmaxCombiner, OneVsAllCombiner)


class SequentialStackingClassifier(ClassifierMixin, Ensemble):
    """Select features, boost a chain of unlike learners, and stack their predictions.

    By default the chain is tempered and cross-fitted, and the members are not refitted.
    ``learning_rate=1, cv="in_sample"`` is the algorithm as Trivedi and Kapadia print it, in which
    the meta learner is trained on in-sample predictions; use it only for reproduction.

    Parameters
    ----------
    estimators : list of (str, classifier), optional
        By default a tree, naive Bayes and nearest neighbours, which take text columns and
        missing cells as they are.
    final_estimator : str, classifier or combiner, optional
        The meta learner: ``"logistic"``, ``"naive_bayes"``, ``"tree"``, ``"linear"``
        (multi-response linear regression), ``"softmax"`` (a :class:`SoftmaxCombiner`), or your
        own. The default is ``"logistic"``, or ``"softmax"`` if there is a modifier.
    modifier : str, int or a list of these, optional
        Columns of ``X`` for the meta learner. A combiner's weights vary with them.
    selector, stack_method, learning_rate, cv, n_jobs, random_state, progress
        As in :class:`SequentialBoostedFeatures`.

    Attributes
    ----------
    features_ : SequentialBoostedFeatures
        The fitted chains.
    final_estimator_ : classifier or combiner
        The fitted meta learner. A combiner has ``results_`` and ``weights``.
    classes_ : numpy.ndarray
        The sorted labels.

    References
    ----------
    Trivedi and Kapadia. Modified stacked generalization with sequential learning.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from varcoef.stacking import SequentialStackingClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> model = SequentialStackingClassifier().fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.9
    True
    >>> model.rounds_.loc[0].index.tolist()
    ['tree', 'bayes', 'neighbors']
    """

    def __init__(
        self,
        estimators: Members | None = None,
        *,
        final_estimator: Any = None,
        modifier: Columns = None,
        selector: Any = "auto",
        stack_method: str = "predict_proba",
        learning_rate: float = LEARNING_RATE,
        cv: Any = 3,
        n_jobs: int | None = None,
        random_state: Any = 0,
        progress: Progress = "auto",
    ) -> None:
        self.estimators = estimators
        self.final_estimator = final_estimator
        self.modifier = modifier
        self.selector = selector
        self.stack_method = stack_method
        self.learning_rate = learning_rate
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.progress = progress

    def fit(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the chains, then the meta learner.

        Parameters
        ----------
        X, y, sample_weight, groups
            As in :meth:`SequentialBoostedFeatures.fit`. The meta learner gets the weights too.

        Returns
        -------
        self

        Examples
        --------
        >>> model.fit(X, y).classes_.tolist()
        [0, 1, 2]
        """
        X = check_table(self, X, reset=True)
        y = check_target(X, y, labels=True)
        weights = check_weights(sample_weight, len(y))
        seed = draw_seed(self.random_state)
        final = self._meta_learner(seed)
        self.modifiers_ = find_columns(X, self.modifier, "modifier")
        modifiers = read_modifiers(X, self.modifiers_)

        options = self.get_params(deep=False)
        options.update(random_state=seed, passthrough=options.pop("modifier"))
        del options["final_estimator"]
        self.features_ = SequentialBoostedFeatures(**options).set_output(transform="default")
        meta = self.features_.fit_transform(X, y, weights, groups)
        self.classes_ = self.features_.classes_

        rows = np.flatnonzero(~np.isnan(meta.iloc[:, 0].to_numpy()))
        meta, y, weights = meta.iloc[rows], y[rows], take(weights, rows)
        if isinstance(final, COMBINERS):
            self.final_estimator_ = final.fit(
                self._by_member(meta),
                y,
                modifiers.iloc[rows],
                classes=self.classes_,
                sample_weight=weights,
                progress=self.progress,
            )
        else:
            self.final_estimator_ = fit_clone(final, meta, y, weights, seed)
        return self

    def predict_proba(self, X: Table) -> np.ndarray:
        """Give class probabilities; for a meta learner without any, the softmax of its scores.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_rows, n_features)
            With the columns that ``fit`` was given.

        Returns
        -------
        numpy.ndarray of shape (n_rows, n_classes)
            In the order of ``classes_``.

        Examples
        --------
        >>> model.predict_proba(X[:3]).shape
        (3, 3)
        """
        X = check_table(self, X, reset=False)
        modifiers = read_modifiers(X, self.modifiers_, self.final_estimator_)
        meta = self.features_.transform(X)
        if isinstance(self.final_estimator_, COMBINERS):
            return self.final_estimator_.predict_proba(self._by_member(meta), modifiers)
        return class_probabilities(self.final_estimator_, meta, self.classes_)

    def predict(self, X: Table) -> np.ndarray:
        """Give the most probable class.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_rows, n_features)
            With the columns that ``fit`` was given.

        Returns
        -------
        numpy.ndarray of shape (n_rows,)

        Examples
        --------
        >>> model.predict(X[:3]).shape
        (3,)
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    @property
    def rounds_(self) -> pd.DataFrame:
        """Each round's error, weight and status, by fold and member."""
        return self.features_.rounds_

    def _meta_learner(self, seed: int) -> Any:
        final = self.final_estimator
        if final is None:
            final = "logistic" if self.modifier is None else "softmax"
        if isinstance(final, str):
            labels = self.stack_method == "predict"
            named = {
                "logistic": LogisticRegression(alpha=0.1, max_iter=1000),
                "naive_bayes": BernoulliNB() if labels else GaussianNB(var_smoothing=0.05),
                "tree": DecisionTreeClassifier(criterion="entropy", min_impurity_decrease=0.01),
                "linear": RidgeClassifier(alpha=1e-3),  # a member's columns sum to one
                "softmax": SoftmaxCombiner(),
            }
            if final not in named:
                raise ValueError(
                    f"final_estimator must be a classifier or one of {list(named)}, not {final!r}."
                )
            final = named[final]
        pair = named_members([("final_estimator", final)])
        return prepare_members(pair, seed, classify=True)["final_estimator"]

    def _by_member(self, meta: pd.DataFrame) -> dict[str, np.ndarray]:
        """Undo the flat layout of the meta data: ``(n, C)`` for each member."""
        names = self.features_.members_
        values = meta.iloc[:, : meta.shape[1] - len(self.modifiers_)].to_numpy()
        blocks = np.hsplit(values, len(names))
        if len(self.classes_) == 2:
            blocks = [np.hstack([1 - second, second]) for second in blocks]
        return dict(zip(names, blocks, strict=True))
