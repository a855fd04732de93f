"""Level-1 models: the members' predictions, with weights that vary with the modifiers."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from varcoef._progress import Progress, progress_bar
from varcoef.exceptions import VarcoefWarning
from varcoef.glm.model import GLMVaryingCoef
from varcoef.stacking.formulas import term_sum, unused_name, weight_options
from varcoef.stacking.inputs import check_weights

AXES = ("auto", "linear", "log", "rank")
BASIS_SIZE = 8
FLOOR = 0.01  # spread over the classes before the logarithm, so that no member has a veto
MANY_CURVES = 500
MOST_CLASSES_FOR_CLASS_TERMS = 8  # their number grows as the square of the classes'

Predictions = Mapping[str, np.ndarray]


class _Combiner(BaseEstimator):
    """The options, formula and fit that all combiners share."""

    def __init__(
        self,
        *,
        axis: str = "auto",
        k: int = BASIS_SIZE,
        positive: bool = False,
        prune: bool = False,
    ) -> None:
        self.axis = axis
        self.k = k
        self.positive = positive
        self.prune = prune

    def weights(self, modifiers: pd.DataFrame | None = None) -> pd.DataFrame:
        """Give each member's weight at some values of the modifiers.

        Parameters
        ----------
        modifiers : pandas.DataFrame, optional
            A column for each modifier of the fit. Not needed if it had none.

        Returns
        -------
        pandas.DataFrame
            A column per member, on the index of ``modifiers``. For one-vs-all with more than two
            classes, a column for each class's model and each probability in it.

        Examples
        --------
        >>> import pandas as pd
        >>> combiner.weights(pd.DataFrame({"u": [0.2, 0.5, 0.8]})).shape
        (3, 2)
        """
        check_is_fitted(self)
        at = pd.DataFrame(index=[0]) if modifiers is None else modifiers
        return self._weights(pd.DataFrame(self._modifier_columns(at), index=at.index))

    def check(self, members: Sequence[str], modifiers: Sequence[str]) -> None:
        """Raise a ValueError for options and names that no data could make valid.

        Parameters
        ----------
        members, modifiers : sequence of str
            Their names. There must be a member, and no name may be in both.

        Examples
        --------
        >>> combiner.check(["tree", "bayes"], ["degree"])
        """
        if not members:
            raise ValueError("There are no predictions to combine: give at least one member.")
        if clash := set(members) & set(modifiers):
            raise ValueError(f"{min(clash)!r} names a member and a modifier. Rename the member.")
        if not isinstance(self.k, int | np.integer) or self.k < 4:
            raise ValueError(f"k must be a whole number of at least 4, not {self.k!r}.")
        if self.axis not in AXES:
            raise ValueError(f"axis must be one of {AXES}, not {self.axis!r}.")

    def _weights(self, at: pd.DataFrame) -> pd.DataFrame:
        return self.results_.coefficients(at)[self.columns_]

    def _start(
        self, predictions: Predictions, modifiers: pd.DataFrame | None, shape: tuple[int, ...]
    ) -> None:
        """Record the names of the members and modifiers."""
        self.members_ = list(predictions)
        self.modifiers_ = [] if modifiers is None else [str(name) for name in modifiers.columns]
        self.columns_ = self.members_  # those that get a weight
        self.check(self.members_, self.modifiers_)
        for name, values in predictions.items():
            if np.shape(values) != shape or not np.isfinite(values).all():
                raise ValueError(
                    f"The predictions of {name!r} must be finite and of shape {shape}; "
                    f"their shape is {np.shape(values)}."
                )

    def _modifier_columns(self, modifiers: pd.DataFrame | None) -> dict[str, np.ndarray]:
        given = {} if modifiers is None else {str(name): u for name, u in modifiers.items()}
        if absent := [name for name in self.modifiers_ if name not in given]:
            raise ValueError(f"The weights vary with {absent[0]!r}: give its values.")
        return {name: given[name].to_numpy() for name in self.modifiers_}

    def _curves(self, multipliers: str, shape: str = "") -> list[str]:
        return [
            f"vc({multipliers}, {term_sum([u])}, k={self.k}, axis={self.axis!r}{shape})"
            for u in self.modifiers_
        ]

    def _weight_terms(self, columns: Sequence[str], center: float) -> list[str]:
        shape = ", shape='positive'" if self.positive else ""
        total = term_sum(columns)
        return [f"shrink({total}, to={center:.6g}{shape})", *self._curves(total, shape)]

    def _fit(
        self,
        terms: list[str],
        data: dict[str, Any],
        y: ArrayLike,
        family: str,
        sample_weight: np.ndarray | None,
        progress: Progress,
    ) -> Any:
        response = unused_name("y", data)
        model = GLMVaryingCoef.from_formula(
            f"{response} ~ {' + '.join(terms)}",
            {**data, response: y},
            family=family,
            time=None,  # the members' weights are all that a stack carries to new rows
            missing="raise",
            progress=progress,
            **weight_options(sample_weight),
        )
        return (model.fit_regularized if self.prune else model.fit)(progress=progress)


class SoftmaxCombiner(_Combiner):
    """Combine class probabilities with one weight curve per member, shared by all classes.

    The score of class c is ``b_c + sum_m beta_m(u) * log(p_mc + 0.01 / C)``. The constant part
    of each weight is shrunk toward ``1 / M`` and the varying part toward zero, so that without
    evidence the result is the static stack.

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
        sample_weight: ArrayLike | None = None,
        progress: Progress = False,
    ) -> Self:
        """Fit the weights to held-out probabilities.

        Parameters
        ----------
        probas : mapping of str to array of shape (n_rows, n_classes)
            By member, with columns in the order of ``classes``.
        y : array_like of shape (n_rows,)
            The labels.
        modifiers : pandas.DataFrame, optional
            A column for each variable that the weights vary with. By default they are constant.
        classes : array_like
            The labels that the columns stand for, among which are all those of ``y``.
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
        codes, weights, self.seen_ = _class_codes(y, self.classes_, sample_weight)
        self._start(probas, modifiers, (len(codes), len(self.classes_)))
        self.class_columns_ = self._class_columns()
        terms = self._weight_terms(self.members_, 1 / len(self.members_))
        if self.class_columns_:
            terms.append(f"shrink({term_sum(self.class_columns_)})")
        rows = slice(None) if weights is None else weights > 0
        data = {name: values[rows] for name, values in self._data(probas, modifiers).items()}
        response = pd.Categorical.from_codes(codes[rows], self.classes_).remove_unused_categories()
        weights = None if weights is None else weights[rows]
        self.results_ = self._fit(terms, data, response, "multinomial", weights, progress)
        return self

    def predict_proba(
        self, probas: Predictions, modifiers: pd.DataFrame | None = None
    ) -> np.ndarray:
        """Give the combined probabilities.

        Parameters
        ----------
        probas, modifiers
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
        fitted = np.asarray(self.results_.predict(self._data(probas, modifiers)))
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
        taken = [*self.members_, *self.modifiers_]
        return [unused_name(f"pooled {c}", taken) for c in self.classes_[self.seen_] if wanted]

    def _data(self, probas: Predictions, modifiers: pd.DataFrame | None) -> dict[str, np.ndarray]:
        floor = FLOOR / len(self.classes_)
        data = {
            name: np.log(np.asarray(probas[name])[:, self.seen_] + floor) for name in self.members_
        }
        if self.class_columns_:
            pooled = np.mean(list(data.values()), axis=0)
            pooled -= pooled.mean(axis=1, keepdims=True)
            data.update(zip(self.class_columns_, pooled.T, strict=True))
        return data | self._modifier_columns(modifiers)


class OneVsAllCombiner(_Combiner):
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
        sample_weight: ArrayLike | None = None,
        progress: Progress = False,
    ) -> Self:
        """Fit the logistic models to held-out probabilities.

        Parameters
        ----------
        probas, y, modifiers, classes, sample_weight, progress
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
        codes, weights, seen = _class_codes(y, self.classes_, sample_weight)
        self._start(probas, modifiers, (len(codes), len(self.classes_)))
        binary = len(self.classes_) == 2
        if self.positive and not binary:
            raise ValueError(
                "positive=True needs combiner='softmax' when there are more than two classes: "
                "in one-vs-all, another class's probability must be able to count against."
            )
        data = self._data(probas, modifiers)
        self.columns_ = [name for name in data if name not in self.modifiers_]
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
        self, probas: Predictions, modifiers: pd.DataFrame | None = None
    ) -> np.ndarray:
        """Give the models' probabilities, scaled to sum to one.

        Parameters
        ----------
        probas, modifiers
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
        data = self._data(probas, modifiers)
        proba = np.mean([probas[name] for name in self.members_], axis=0)  # for unseen classes
        for code, model in self.models_.items():
            proba[:, code] = expit(np.asarray(model.predict(data, which="linear")))
        if len(self.classes_) == 2:
            proba[:, 0] = 1 - proba[:, 1]
        return proba / proba.sum(axis=1, keepdims=True)

    def _weights(self, at: pd.DataFrame) -> pd.DataFrame:
        if len(self.classes_) == 2:
            return super()._weights(at)
        tables = {c: model.coefficients(at)[self.columns_] for c, model in self.results_.items()}
        return pd.concat(tables, axis=1, names=["class", "column"])

    def _data(self, probas: Predictions, modifiers: pd.DataFrame | None) -> dict[str, np.ndarray]:
        binary = len(self.classes_) == 2
        kept = {1: ""} if binary else {code: f"[{c}]" for code, c in enumerate(self.classes_[:-1])}
        data = {
            name + suffix: np.asarray(probas[name])[:, code]
            for name in self.members_
            for code, suffix in kept.items()
        }
        return data | self._modifier_columns(modifiers)


class LinearCombiner(_Combiner):
    """Combine numeric predictions as ``b(u) + sum_m beta_m(u) * z_m``.

    The weights are shrunk toward the plain average. The intercept varies too, since otherwise
    the weights would depend on the origin of the response.

    Parameters
    ----------
    axis, k, positive, prune
        As in :class:`SoftmaxCombiner`.

    Attributes
    ----------
    results_ : results of GLMVaryingCoef
        With a curve in each modifier for each member, and for the intercept.

    Examples
    --------
    >>> import numpy as np
    >>> from varcoef.stacking import LinearCombiner
    >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 1000))
    >>> predictions, y = {"a": a, "b": b}, 0.8 * a + 0.2 * b + 0.1 * noise
    >>> combiner = LinearCombiner().fit(predictions, y)
    >>> combiner.weights().round(1)
         a    b
    0  0.8  0.2
    """

    def fit(
        self,
        predictions: Predictions,
        y: ArrayLike,
        modifiers: pd.DataFrame | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        progress: Progress = False,
    ) -> Self:
        """Fit the weights to held-out predictions.

        Parameters
        ----------
        predictions : mapping of str to array of shape (n_rows,)
            By member.
        y : array_like of shape (n_rows,)
            The response.
        modifiers, sample_weight, progress
            As in :meth:`SoftmaxCombiner.fit`.

        Returns
        -------
        self

        Examples
        --------
        >>> LinearCombiner(positive=True).fit(predictions, y).weights().shape
        (1, 2)
        """
        response = np.asarray(y, dtype=float)
        self._start(predictions, modifiers, response.shape)
        terms = self._weight_terms(self.members_, 1 / len(self.members_)) + self._curves("1")
        data = {**predictions, **self._modifier_columns(modifiers)}
        weights = check_weights(sample_weight, len(response))
        self.results_ = self._fit(terms, data, response, "gaussian", weights, progress)
        return self

    def predict(
        self, predictions: Predictions, modifiers: pd.DataFrame | None = None
    ) -> np.ndarray:
        """Give the combined prediction.

        Parameters
        ----------
        predictions, modifiers
            As in :meth:`fit`, for the new rows.

        Returns
        -------
        numpy.ndarray of shape (n_rows,)

        Examples
        --------
        >>> combiner.predict(predictions).shape
        (1000,)
        """
        check_is_fitted(self)
        return np.array(self.results_.predict({**predictions, **self._modifier_columns(modifiers)}))


def _class_codes(
    y: ArrayLike, classes: np.ndarray, sample_weight: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
    """Return the labels' positions in ``classes``, the weights, and which classes occur."""
    labels = np.asarray(y)
    codes = pd.Index(classes).get_indexer(labels)
    if (codes < 0).any():
        raise ValueError(f"y holds {labels[codes < 0].tolist()[0]!r}, which is not in classes.")
    weights = check_weights(sample_weight, len(codes))
    seen = np.bincount(codes, weights, minlength=len(classes)) > 0
    if seen.sum() < 2:
        raise ValueError(
            "The rows with held-out predictions and a positive weight hold only one class; "
            "the combiner needs at least two."
        )
    return codes, weights, seen
