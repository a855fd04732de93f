"""Han and Wilson's combiner: a logistic model for each class."""

import warnings
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.utils.validation import check_is_fitted

from varcoef._progress import Progress, progress_bar
from varcoef.exceptions import VarcoefWarning
from varcoef.stacking.combiners.alignment import Predictions, aligned, with_gaps_filled
from varcoef.stacking.combiners.combiner import Combiner, class_codes

MANY_CURVES = 500


class OneVsAllCombiner(Combiner):
    """Han and Wilson's combiner: a logistic model per class, on the members' probabilities.

    With two classes there is one model, on each member's probability of the second class. With
    more, each class has a model on all the probabilities but the last class's: ``C * (C - 1)``
    curves per member and modifier, which overfit unless the classes are few.

    Parameters
    ----------
    axis, k, positive, prune
        As in :class:`SoftmaxCombiner`. ``positive`` needs two classes.

    Attributes
    ----------
    results_ : results of GLMVaryingCoef, or dict
        With more than two classes, a dictionary of results by class.

    References
    ----------
    Han and Wilson (2016). Dynamic stacked generalization for node classification on networks.
    arXiv:1610.04804.

    Examples
    --------
    >>> import numpy as np
    >>> from varcoef.datasets import make_dynamic_stacking
    >>> from varcoef.stacking import OneVsAllCombiner
    >>> data = make_dynamic_stacking(3)
    >>> probas = {z: np.column_stack([1 - data[z], data[z]]) for z in ["z1", "z2"]}
    >>> combiner = OneVsAllCombiner().fit(probas, data["y"], data[["u"]], classes=[0, 1])
    >>> combiner.results_.curve_names
    ['vc(z1, u)', 'vc(z2, u)']
    """

    def fit(
        self,
        probas: Predictions,
        y: ArrayLike,
        modifiers: pd.DataFrame | None = None,
        *,
        classes: ArrayLike,
        covariates: pd.DataFrame | None = None,
        sample_weight: ArrayLike | None = None,
        progress: Progress = False,
    ) -> Self:
        """Fit the logistic models to held-out probabilities.

        Parameters
        ----------
        probas, y, modifiers, classes, covariates, sample_weight, progress
            As in :meth:`SoftmaxCombiner.fit`.

        Returns
        -------
        self

        Examples
        --------
        >>> OneVsAllCombiner().fit(probas, data["y"], classes=[0, 1]).weights().shape
        (1, 2)
        """
        self.classes_ = np.asarray(classes)
        others = y, modifiers, covariates, sample_weight
        probas, (y, modifiers, covariates, sample_weight) = aligned(probas, self.classes_, *others)
        codes, weights, seen = class_codes(y, self.classes_, sample_weight)
        self._start(probas, modifiers, covariates, (len(codes), len(self.classes_)))
        binary = len(self.classes_) == 2
        if self.positive and not binary:
            raise ValueError(
                "positive=True needs combiner='softmax' when there are more than two classes: "
                "in one-vs-all, another class's probability must be able to count against."
            )
        self.columns_ = list(self._columns(probas))
        self._find_segments(probas, modifiers)
        data = self._data(probas, modifiers, covariates)
        terms = self._weight_terms(self.columns_, 0.0)
        targets = [1] if binary else np.flatnonzero(seen).tolist()
        if (curves := len(targets) * len(self.columns_) * len(self.modifiers_)) > MANY_CURVES:
            warnings.warn(
                f"One-vs-all needs {curves:,} curves for {len(targets)} classes. It will be slow "
                "and will overfit; combiner='softmax' needs one curve per member.",
                VarcoefWarning,
                stacklevel=2,
            )
        self.models_ = {}
        with progress_bar(progress, "Fitting one-vs-all", len(targets), "class") as advance:
            for code in targets:
                response = (codes == code).astype(float)
                self.models_[code] = self._fit(terms, data, response, "binomial", weights, False)
                advance()
        by_class = {self.classes_.tolist()[code]: model for code, model in self.models_.items()}
        self.results_ = self.models_[1] if binary else by_class
        return self

    def predict_proba(
        self,
        probas: Predictions,
        modifiers: pd.DataFrame | None = None,
        *,
        covariates: pd.DataFrame | None = None,
    ) -> np.ndarray:
        """Give the models' probabilities, scaled to sum to one.

        Parameters
        ----------
        probas, modifiers, covariates
            As in :meth:`fit`, for the new rows.

        Returns
        -------
        numpy.ndarray of shape (n_rows, n_classes)

        Examples
        --------
        >>> combiner.predict_proba(probas, data[["u"]]).shape
        (2000, 2)
        """
        check_is_fitted(self)
        probas, others = aligned(probas, self.classes_, modifiers, covariates)
        probas = with_gaps_filled(probas)
        data = self._data(probas, *others)
        proba = np.mean([probas[name] for name in self.members_], axis=0)  # for unseen classes
        for code, model in self.models_.items():
            proba[:, code] = expit(np.asarray(model.predict(data, which="linear")))
        if len(self.classes_) == 2:
            proba[:, 0] = 1 - proba[:, 1]
        return proba / proba.sum(axis=1, keepdims=True)

    def _weights(self, at: pd.DataFrame) -> pd.DataFrame:
        if len(self.classes_) == 2:
            return super()._weights(at)
        tables = {c: self._weights_of(model, at) for c, model in self.results_.items()}
        return pd.concat(tables, axis=1, names=["class", "column"])

    def _columns(self, predictions: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        binary = len(self.classes_) == 2
        kept = {1: ""} if binary else {code: f"[{c}]" for code, c in enumerate(self.classes_[:-1])}
        return {
            name + suffix: predictions[name][:, code]
            for name in self.members_
            for code, suffix in kept.items()
        }
