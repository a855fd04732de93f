"""One weight for each member, in a softmax of their log probabilities."""

from typing import Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from varcoef._progress import Progress
from varcoef.stacking.combiners.alignment import Predictions, aligned, with_gaps_filled
from varcoef.stacking.combiners.combiner import BASIS_SIZE, Combiner, class_codes
from varcoef.stacking.formulas import term_sum, unused_name

FLOOR = 0.01  # times a class's frequency, added before the logarithm so that no member has a veto
MOST_CLASSES_FOR_CLASS_TERMS = 8  # their number grows as the square of the classes'


class SoftmaxCombiner(Combiner):
    """Combine class probabilities with one weight curve per member, shared by all classes.

    The score of class c is ``b_c + sum_m beta_m(u) * log(p_mc + 0.01 * f_c)``, where ``f_c`` is
    its share of the rows. The constant part of each weight is shrunk toward ``1 / M`` and the
    varying part toward zero, so that without evidence the result is the static stack.

    Parameters
    ----------
    axis : {"auto", "linear", "log", "rank"}, default "auto"
        The axis on which each modifier's knots are spaced.
    k : int, default 8
        Basis size of each curve.
    positive : bool, default False
        Keep the weights non-negative.
    prune : bool, default False
        Fit by the group lasso, which can set a member's weight to exactly zero.
    class_terms : bool or "auto", default "auto"
        Let the members' mean log-probability of each class inform the other classes' scores,
        under a ridge penalty. This corrects confusions that the members share. ``"auto"`` does
        so for three to eight classes, unless ``positive`` or ``prune`` is set.

    Attributes
    ----------
    results_ : results of GLMVaryingCoef
        With a curve ``vc(member, modifier)`` for each pair.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from varcoef.datasets import make_dynamic_stacking
    >>> from varcoef.stacking import SoftmaxCombiner
    >>> data = make_dynamic_stacking(3)
    >>> probas = {z: np.column_stack([1 - data[z], data[z]]) for z in ["z1", "z2"]}
    >>> combiner = SoftmaxCombiner().fit(probas, data["y"], data[["u"]], classes=[0, 1])
    >>> np.sign(combiner.weights(pd.DataFrame({"u": [0.25, 0.75]})))
        z1   z2
    0  1.0  1.0
    1 -1.0  1.0
    """

    def __init__(
        self,
        *,
        axis: str = "auto",
        k: int = BASIS_SIZE,
        positive: bool = False,
        prune: bool = False,
        class_terms: bool | Literal["auto"] = "auto",
    ) -> None:
        super().__init__(axis=axis, k=k, positive=positive, prune=prune)
        self.class_terms = class_terms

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
        """Fit the weights to held-out probabilities.

        Parameters
        ----------
        probas : mapping of str to array of shape (n_rows, n_classes)
            By member, with columns in the order of ``classes``. Frames are aligned by their
            columns and index, and any other pandas argument with them.
        y : array_like of shape (n_rows,)
            The labels.
        modifiers : pandas.DataFrame, optional
            A column for each variable that the weights vary with. By default they are constant.
            Text and categories give weights by level, which are shrunk toward the common ones.
        classes : array_like
            The labels that the columns stand for, among which are all those of ``y``.
        covariates : pandas.DataFrame, optional
            Further numeric predictors on a common scale, whose coefficients are shrunk to zero.
        sample_weight : array_like of shape (n_rows,), optional
            Whole numbers count as repeated rows.
        progress : bool or "auto", default False
            Show a progress bar.

        Returns
        -------
        self

        Examples
        --------
        >>> SoftmaxCombiner().fit(probas, data["y"], classes=[0, 1]).weights().shape
        (1, 2)
        """
        self.classes_ = np.asarray(classes)
        others = y, modifiers, covariates, sample_weight
        probas, (y, modifiers, covariates, sample_weight) = aligned(probas, self.classes_, *others)
        codes, weights, self.seen_ = class_codes(y, self.classes_, sample_weight)
        self._start(probas, modifiers, covariates, (len(codes), len(self.classes_)))
        counts = np.bincount(codes, weights, len(self.classes_))[self.seen_]
        self.floor_ = FLOOR * counts / counts.sum()
        self.class_columns_ = self._class_columns()
        self._find_segments(probas, modifiers)
        terms = self._weight_terms(self.members_, 1 / len(self.members_))
        if self.class_columns_:
            terms.append(f"shrink({term_sum(self.class_columns_)})")
        rows = slice(None) if weights is None else weights > 0
        data = {name: own[rows] for name, own in self._data(probas, modifiers, covariates).items()}
        response = pd.Categorical.from_codes(codes[rows], self.classes_).remove_unused_categories()
        weights = None if weights is None else weights[rows]
        self.results_ = self._fit(terms, data, response, "multinomial", weights, progress)
        return self

    def predict_proba(
        self,
        probas: Predictions,
        modifiers: pd.DataFrame | None = None,
        *,
        covariates: pd.DataFrame | None = None,
    ) -> np.ndarray:
        """Give the combined probabilities.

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
        fitted = np.asarray(self.results_.predict(self._data(probas, *others)))
        if self.seen_.all():
            return fitted
        # A class with no level-1 row keeps the members' mean probability.
        proba = np.mean([probas[name] for name in self.members_], axis=0)
        proba[:, self.seen_] = fitted * proba[:, self.seen_].sum(axis=1, keepdims=True)
        return proba

    def _class_columns(self) -> list[str]:
        if self.class_terms not in (True, False, "auto"):
            raise ValueError(
                f"class_terms must be True, False or 'auto', not {self.class_terms!r}."
            )
        wanted = self.class_terms
        if wanted == "auto":
            # Through these terms a pruned member would still count, and a sign could turn.
            unrestricted = not (self.positive or self.prune)
            wanted = unrestricted and 2 < self.seen_.sum() <= MOST_CLASSES_FOR_CLASS_TERMS
        taken = [*self.members_, *self.modifiers_, *self.covariates_]
        return [unused_name(f"pooled {c}", taken) for c in self.classes_[self.seen_] if wanted]

    def _columns(self, predictions: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        data = {name: np.log(own[:, self.seen_] + self.floor_) for name, own in predictions.items()}
        if self.class_columns_:
            pooled = np.mean(list(data.values()), axis=0)
            pooled -= pooled.mean(axis=1, keepdims=True)
            data.update(zip(self.class_columns_, pooled.T, strict=True))
        return data
