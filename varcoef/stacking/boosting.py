"""Sequentially boosted features: steps 1 to 3 of Trivedi and Kapadia."""

from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.parallel import delayed

from varcoef._progress import Progress
from varcoef.stacking.chain import Recipe
from varcoef.stacking.default_pool import numeric_members
from varcoef.stacking.ensemble import Ensemble
from varcoef.stacking.folds import make_folds
from varcoef.stacking.held_out import allow_for_absent_classes, assemble, run_fits
from varcoef.stacking.inputs import (
    Columns,
    Table,
    check_table,
    check_target,
    check_weights,
    find_columns,
    input_names,
    read_columns,
    row_index,
    take,
)
from varcoef.stacking.level0 import level1_frame, level1_names
from varcoef.stacking.members import (
    Members,
    draw_seed,
    named_members,
    prepare_members,
    seeded,
)
from varcoef.stacking.selection import RelevantColumns
from varcoef.stacking.table_encoder import TableEncoder
from varcoef.stacking.weighted_fit import repeated_rows

LEARNING_RATE = 0.25


class SequentialBoostedFeatures(TransformerMixin, Ensemble):
    """Turn a table into the predictions of unlike learners, each attending to the last's errors.

    The members are fitted in order, on row weights updated as in AdaBoost.M1. The whole chain,
    feature selection included, is fitted once per fold. ``fit_transform`` gives each row the
    predictions of the chain that did not see it; ``transform`` averages the chains.

    Parameters
    ----------
    estimators : list of (str, classifier), optional
        Your own members get ``X`` as it is. The default is a tree, naive Bayes and nearest
        neighbours on one :class:`TableEncoder`, so text and missing cells are allowed.
    selector : "auto", None or a scikit-learn selector, default "auto"
        ``"auto"`` is :class:`RelevantColumns` for the default members, and none for your own.
    stack_method : {"predict_proba", "predict"}, default "predict_proba"
        Give probabilities, or 0/1 indicators of the predicted label.
    learning_rate : float, default 0.25
        Between 0 (no chain) and 1 (AdaBoost.M1). After a round with error e, the weights of the
        correct rows are multiplied by ``(e / (1 - e)) ** learning_rate``.
    cv : int, splitter, list of (train, test) or "in_sample", default 3
        A number means shuffled, stratified folds that keep ``groups`` whole. ``"in_sample"`` is
        the paper's procedure, which leaks: one chain, whose members are fitted to random draws
        from the row weights and then predict the same rows.
    passthrough : str, int or a list of these, optional
        Columns of ``X`` to append to the output, such as the modifier of a ``vc(...)`` term.
    n_jobs : int, optional
        Number of chains to fit at once.
    random_state : int, RandomState or None, default 0
        Seeds the folds, any resampling, and the members that have no seed of their own.
    progress : bool or "auto", default "auto"
        ``"auto"`` shows a bar once the fits have taken a few seconds.

    Attributes
    ----------
    chains_ : list
        A chain per fold, with its fitted ``selector`` and ``members``.
    classes_ : numpy.ndarray
        The sorted labels.

    References
    ----------
    Trivedi and Kapadia. Modified stacked generalization with sequential learning.

    Freund and Schapire (1997). A decision-theoretic generalization of on-line learning and an
    application to boosting. *Journal of Computer and System Sciences* 55, 119-139.

    Examples
    --------
    >>> from varcoef.datasets import make_dynamic_stacking
    >>> from varcoef.stacking import SequentialBoostedFeatures
    >>> data = make_dynamic_stacking(3, n=300)
    >>> X, y = data[["z1", "z2", "u"]], data["y"]
    >>> features = SequentialBoostedFeatures(passthrough="u")
    >>> features.fit_transform(X, y).columns.tolist()
    ['tree', 'bayes', 'neighbors', 'u']
    """

    def __init__(
        self,
        estimators: Members | None = None,
        *,
        selector: Any = "auto",
        stack_method: str = "predict_proba",
        learning_rate: float = LEARNING_RATE,
        cv: Any = 3,
        passthrough: Columns = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        progress: Progress = "auto",
    ) -> None:
        self.estimators = estimators
        self.selector = selector
        self.stack_method = stack_method
        self.learning_rate = learning_rate
        self.cv = cv
        self.passthrough = passthrough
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
        """Fit a chain per fold.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_rows, n_features)
            The default members take text columns and missing cells.
        y : array_like of shape (n_rows,)
            The labels.
        sample_weight : array_like of shape (n_rows,), optional
            The row weights with which each chain starts.
        groups : array_like of shape (n_rows,), optional
            Passed to the splitter. If ``cv`` is a number, its folds keep groups whole.

        Returns
        -------
        self

        Examples
        --------
        >>> len(features.fit(X, y).chains_)
        3
        """
        self.fit_transform(X, y, sample_weight, groups)
        return self

    def fit_transform(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> pd.DataFrame:
        """Fit, and give each row the predictions of the chain that did not see it.

        Parameters
        ----------
        X, y, sample_weight, groups
            As in :meth:`fit`.

        Returns
        -------
        pandas.DataFrame
            Laid out as by :func:`out_of_fold_features`, then any ``passthrough`` columns. The
            predictions are NaN for rows that ``cv`` never holds out, and are not held out at all
            with ``cv="in_sample"``.

        Examples
        --------
        >>> features.fit_transform(X, y).shape
        (300, 4)
        """
        X = check_table(self, X, reset=True)
        y = check_target(X, y, labels=True)
        weights = check_weights(sample_weight, len(y))
        self.classes_, codes = np.unique(y, return_inverse=True)
        recipe = self._recipe()
        self.members_ = list(recipe.members)
        self.passthrough_ = find_columns(X, self.passthrough, "passthrough")
        if clash := set(self.passthrough_) & set(level1_names(self.members_, self.classes_)):
            raise ValueError(f"{min(clash)!r} names a member and a column. Rename the member.")
        if recipe.resample:
            folds = [(np.arange(len(y)), np.arange(len(y)))]
        else:
            folds = make_folds(self.cv, X, y, groups, recipe.seed, classify=True)

        encoded = self._fit_encoder(X, weights)
        labels = recipe.classes[codes]
        tasks = [delayed(recipe.fit)(encoded, labels, weights, *fold) for fold in folds]
        fits = run_fits(tasks, self.n_jobs, self.progress)
        self.chains_ = [chain for chain, _ in fits]

        held_out = {}
        for name in self.members_:
            outputs = [
                allow_for_absent_classes(probas[name], len(train), chain.members[name])
                for (chain, probas), (train, _) in zip(fits, folds, strict=True)
            ]
            held_out[name] = assemble(folds, outputs, len(y))
        return self._frame(held_out, X)

    def transform(self, X: Table) -> pd.DataFrame:
        """Give the members' predictions for new rows, averaged over the chains.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_rows, n_features)
            With the columns that ``fit`` was given.

        Returns
        -------
        pandas.DataFrame
            With the columns of :meth:`fit_transform`.

        Examples
        --------
        >>> features.transform(X[:3]).shape
        (3, 4)
        """
        X = check_table(self, X, reset=False)
        encoded = X if self.encoder_ is None else self.encoder_.transform(X)
        by_chain = [chain.probabilities(encoded) for chain in self.chains_]
        return self._frame({m: np.mean([p[m] for p in by_chain], axis=0) for m in self.members_}, X)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Name the columns, as :func:`out_of_fold_features` does.

        Parameters
        ----------
        input_features : array_like of str, optional
            The names of the input's columns. They must match any that ``fit`` saw.

        Returns
        -------
        numpy.ndarray of str

        Examples
        --------
        >>> features.get_feature_names_out().tolist()
        ['tree', 'bayes', 'neighbors', 'u']
        """
        if hasattr(self, "n_features_in_") or not hasattr(self, "chains_"):  # not for documents
            input_names(self, input_features)
        names = [*level1_names(self.members_, self.classes_), *self.passthrough_]
        return np.array(names, dtype=object)

    @property
    def rounds_(self) -> pd.DataFrame:
        """Each round's error, weight and status, by fold and member.

        The columns are the weighted training ``error``, the ``weight`` ``learning_rate * log((1 -
        error) / error)``, and a ``status``. After a ``"perfect"`` member (no error) or a ``"too
        weak"`` one (error above one half, weight 0) the row weights stay as they were, and the
        member is kept. The last member's error is estimated on 1,000 rows if there are more.
        """
        tables = [pd.DataFrame(chain.rounds).set_index("member") for chain in self.chains_]
        return pd.concat(tables, keys=range(len(tables)), names=["fold"])

    def _recipe(self) -> Recipe:
        if self.stack_method not in ("predict_proba", "predict"):
            raise ValueError(
                f"stack_method must be 'predict_proba' or 'predict', not {self.stack_method!r}."
            )
        if not isinstance(self.learning_rate, Real) or not 0 <= self.learning_rate <= 1:
            raise ValueError(f"learning_rate must lie in [0, 1], not {self.learning_rate!r}.")
        seed = draw_seed(self.random_state)
        pairs = numeric_members() if self.estimators is None else self.estimators
        selector = self.selector
        if isinstance(selector, str) and selector == "auto":
            selector = RelevantColumns() if self.estimators is None else None
        elif hasattr(selector, "transform"):
            selector = seeded(selector, seed)
        elif selector is not None:
            raise TypeError(f"selector must be 'auto', None or a transformer, not {selector!r}.")
        members = prepare_members(
            named_members(pairs, self.get_params(deep=False)), seed, classify=True
        )
        in_sample = isinstance(self.cv, str) and self.cv == "in_sample"
        # A user's members must see the real labels, which their class_weight may name. Ours get
        # codes, since scikit-learn sorts the labels several times in each fit.
        classes = np.arange(len(self.classes_)) if self.estimators is None else self.classes_
        return Recipe(selector, members, classes, self.learning_rate, in_sample, seed)

    def _fit_encoder(self, X: Table, weights: np.ndarray | None) -> Table:
        """Encode X for the default members. The encoder never sees y, so the folds share it."""
        self.encoder_: Any = None
        if self.estimators is not None:
            return X
        self.encoder_ = TableEncoder().set_output(transform="default")
        if weights is None or (rows := repeated_rows(weights)) is None:
            return self.encoder_.fit_transform(X)
        return self.encoder_.fit(take(X, rows)).transform(X)

    def _frame(self, probas: dict[str, np.ndarray], X: Table) -> pd.DataFrame:
        if self.stack_method == "predict":
            identity = np.eye(len(self.classes_))
            probas = {
                name: np.where(np.isnan(proba), np.nan, identity[proba.argmax(axis=1)])
                for name, proba in probas.items()
            }
        frame = level1_frame(probas, self.classes_, row_index(X))
        if self.passthrough_:
            for name, column in read_columns(X, self.passthrough_).items():
                frame[name] = column.array
        return frame

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags
