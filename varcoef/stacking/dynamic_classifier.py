"""Dynamic stacking for classes."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, clone

from varcoef._progress import Progress
from varcoef.stacking.combiners import BASIS_SIZE, OneVsAllCombiner, SoftmaxCombiner
from varcoef.stacking.inputs import (
    Columns,
    Table,
)
from varcoef.stacking.members import (
    Members,
)
from varcoef.stacking.stackers import DynamicStacking


class DynamicStackingClassifier(ClassifierMixin, DynamicStacking):
    """Stack classifiers with weights that are smooth functions of a column of X.

    The combiner is fitted to out-of-fold probabilities, and the members are then used as
    refitted to all rows. Weights vary only as far as the data support it.

    Parameters
    ----------
    estimators : list of (str, classifier)
        The members. One without ``predict_proba`` contributes the softmax of its
        ``decision_function``, or else its vote.
    modifier : str, int or a list of these, optional
        Names or positions of the columns with which the weights vary. The effects of several
        add. By default the weights are constant. Text and categories give weights by level.
    cv : int, splitter or list of (train, test), default 5
        A number means shuffled, stratified folds. The combiner learns from the rows that are
        held out at least once, so a ``TimeSeriesSplit`` is allowed.
    passthrough : bool, str, int or a list of these, default False
        Columns that the combiner sees beside the members' predictions, or True for all. They are
        coded by :class:`TableEncoder`, and their coefficients are shrunk toward zero.
    combiner : {"softmax", "one_vs_all"} or a combiner, default "softmax"
        See :class:`SoftmaxCombiner` and :class:`OneVsAllCombiner`, which is the paper's. An
        instance keeps its own ``axis``, ``k``, ``positive`` and ``prune``.
    drop_modifier : bool, default False
        Hide the modifiers from the members.
    axis : {"auto", "linear", "log", "rank"}, default "auto"
        The axis on which each modifier's knots are spaced.
    k : int, default 8
        Basis size of each weight curve.
    positive : bool, default False
        Keep the weights non-negative.
    prune : bool, default False
        Fit by the group lasso, which can set a member's weight to exactly zero; see
        ``results_.structure``.
    n_jobs : int, optional
        Number of member fits to run at once.
    random_state : int, RandomState or None, default 0
        Seeds the folds, and the members that have no seed of their own.
    progress : bool or "auto", default "auto"
        ``"auto"`` shows a bar once the fits have taken a few seconds.

    Attributes
    ----------
    results_ : results of GLMVaryingCoef
        The combiner's fit, with a curve ``vc(member, modifier)`` for each pair. For one-vs-all
        with more than two classes, a dictionary of results by class.
    combiner_ : SoftmaxCombiner or OneVsAllCombiner
        The fitted combiner.
    estimators_, named_estimators_ : list, Bunch
        The members, fitted to all rows.
    classes_ : numpy.ndarray
        The sorted labels.

    References
    ----------
    Han and Wilson (2016). Dynamic stacked generalization for node classification on networks.
    arXiv:1610.04804.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from varcoef.datasets import make_dynamic_stacking
    >>> from varcoef.stacking import DynamicStackingClassifier
    >>> data = make_dynamic_stacking(3)
    >>> X, y = data[["z1", "z2", "u"]], data["y"]
    >>> members = [("linear", LogisticRegression()), ("bayes", GaussianNB())]
    >>> stack = DynamicStackingClassifier(members, modifier="u").fit(X, y)
    >>> stack.results_.curve_names
    ['vc(linear, u)', 'vc(bayes, u)']
    """

    def __init__(
        self,
        estimators: Members,
        *,
        modifier: Columns = None,
        cv: Any = 5,
        passthrough: Columns | bool = False,
        combiner: Any = "softmax",
        drop_modifier: bool = False,
        axis: str = "auto",
        k: int = BASIS_SIZE,
        positive: bool = False,
        prune: bool = False,
        n_jobs: int | None = None,
        random_state: Any = 0,
        progress: Progress = "auto",
    ) -> None:
        super().__init__(
            estimators,
            modifier=modifier,
            cv=cv,
            passthrough=passthrough,
            drop_modifier=drop_modifier,
            axis=axis,
            k=k,
            positive=positive,
            prune=prune,
            n_jobs=n_jobs,
            random_state=random_state,
            progress=progress,
        )
        self.combiner = combiner

    def predict_proba(self, X: Table) -> np.ndarray:
        """Give the probability of each class.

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
        >>> stack.predict_proba(X[:3]).shape
        (3, 2)
        """
        probas, modifiers, covariates = self._level1(X)
        return self.combiner_.predict_proba(probas, modifiers, covariates=covariates)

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
        >>> stack.predict(X[:3]).shape
        (3,)
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _combiner(self) -> Any:
        if isinstance(self.combiner, SoftmaxCombiner | OneVsAllCombiner):
            return clone(self.combiner)
        if self.combiner not in ("softmax", "one_vs_all"):
            raise ValueError(f"combiner must be 'softmax' or 'one_vs_all', not {self.combiner!r}.")
        kind = SoftmaxCombiner if self.combiner == "softmax" else OneVsAllCombiner
        return kind(**self._curve_options())
