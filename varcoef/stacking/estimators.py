"""``GLMVaryingCoef`` as scikit-learn estimators."""

import re
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.metrics import d2_pinball_score, r2_score
from sklearn.utils import Tags, check_array

from varcoef._progress import Progress
from varcoef.glm.model import GLMVaryingCoef
from varcoef.stacking.formulas import term_sum, unused_name, weight_options
from varcoef.stacking.inputs import (
    Table,
    check_table,
    check_target,
    check_weights,
    column_names,
    find_columns,
    is_frame,
    read_columns,
)
from varcoef.stacking.members import draw_seed


class _VaryingCoef(BaseEstimator):
    """All that the classifier and the regressor share."""

    def __init__(
        self,
        terms: str | None = None,
        *,
        family: Any = None,
        method: str | None = None,
        penalty: str = "auto",
        shared: bool = False,
        lam: Any = None,
        functions: dict[str, Any] | None = None,
        random_state: Any = 0,
        progress: Progress = "auto",
    ) -> None:
        self.terms = terms
        self.family = family
        self.method = method
        self.penalty = penalty
        self.shared = shared
        self.lam = lam
        self.functions = functions
        self.random_state = random_state
        self.progress = progress

    def fit(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_rows, n_features)
            The columns that ``terms`` names. A missing value in one of those is an error.
        y : array_like of shape (n_rows,)
            The response, or the labels.
        sample_weight : array_like of shape (n_rows,), optional
            Whole numbers count as repeated rows. Others are relative inverse variances.
        groups : array_like of shape (n_rows,), optional
            Clusters of rows that are not independent.

        Returns
        -------
        self

        Examples
        --------
        >>> model.fit(X, y).results_.converged
        True
        """
        X = check_table(self, X, reset=True)
        response = check_target(X, y, labels=is_classifier(self))
        weights = check_weights(sample_weight, len(response))
        terms = f"shrink({term_sum(column_names(X))})" if self.terms is None else self.terms
        if not isinstance(terms, str) or re.match(r"[\w\s]*~", terms):
            raise ValueError(f"terms must be a formula's right side, like 'vc(z, u)': {terms!r}.")
        if is_frame(X):
            self.columns_ = {name: j for j, name in enumerate(column_names(X))}
        else:  # only those in the formula, so that a wide sparse X stays sparse
            mentioned = sorted({int(j) for j in re.findall(r"\bx(\d+)\b", terms)})
            self.columns_ = find_columns(X, [f"x{j}" for j in mentioned], "terms")
        name = unused_name("y", self.columns_)
        response, family = self._response(response, weights)
        model = GLMVaryingCoef.from_formula(
            f"{name} ~ {terms}",
            self._data(X).assign(**{name: response}),
            family=family,
            groups=None if groups is None else np.asarray(groups),
            missing="raise",
            progress=self.progress,
            eval_env={"np": np, **(self.functions or {})},
            **weight_options(weights),
        )
        self.results_ = model.fit(
            method=self.method,
            penalty=self.penalty,
            shared=self.shared,
            lam=self.lam,
            seed=draw_seed(self.random_state),
            progress=self.progress,
        )
        return self

    def _response(self, y: np.ndarray, weights: np.ndarray | None) -> tuple[Any, Any]:
        return y, self.family

    def _data(self, X: Table) -> pd.DataFrame:
        if not is_frame(X):
            X = check_array(X, accept_sparse="csr", dtype=float, input_name="X")
        return read_columns(X, self.columns_)

    def _mean(self, X: Table) -> np.ndarray:
        data = self._data(check_table(self, X, reset=False))
        mean = np.array(self.results_.predict(data, estimable_only=False))
        if np.isnan(mean).any():
            raise ValueError(
                f"X is missing (NaN) in {data.columns[data.isna().any()].tolist()}, or a term is "
                "undefined for some rows. Impute the cells, or use results_.predict to get NaN."
            )
        return mean

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class VaryingCoefRegressor(RegressorMixin, _VaryingCoef):
    """A varying-coefficient regression, for pipelines and model selection.

    Parameters
    ----------
    terms : str, optional
        A formula's right side, such as ``"x + vc(z, u)"``. An array's columns are called ``x0``,
        ``x1`` and so on; text columns need a frame. By default every column has a constant
        coefficient, under a ridge penalty: ``"shrink(x0 + x1 + ...)"``.
    family : str or statsmodels family, optional
        As in ``GLMVaryingCoef.from_formula``; Gaussian by default.
    method, penalty, shared, lam, progress
        As in ``GLMVaryingCoef.fit``.
    functions : dict, optional
        What the formula may call by name, besides ``np`` and patsy's helpers.
    random_state : int, RandomState or None, default 0
        Seeds the folds of ``method="cv"``.

    Attributes
    ----------
    results_ : results of GLMVaryingCoef
        With the summary, curves, tests and plots.

    References
    ----------
    Hastie and Tibshirani (1993). Varying-coefficient models. *Journal of the Royal Statistical
    Society B* 55, 757-796.

    Examples
    --------
    >>> import numpy as np
    >>> from varcoef.stacking import VaryingCoefRegressor
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(size=(500, 2))
    >>> y = X[:, 0] * np.sin(6 * X[:, 1]) + rng.normal(scale=0.1, size=500)
    >>> model = VaryingCoefRegressor("vc(x0, x1)").fit(X, y)
    >>> model.score(X, y) > 0.9
    True
    """

    def predict(self, X: Table) -> np.ndarray:
        """Give the mean of the response.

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
        return self._mean(X)

    def score(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Give the share of squared error explained; for quantiles, that of their check loss.

        Parameters
        ----------
        X : table
            As in ``fit``.
        y : array_like of shape (n_rows,)
            The true responses.
        sample_weight : array_like of shape (n_rows,), optional
            Of the rows in the score.

        Returns
        -------
        float
            At most 1. For several quantiles, the mean over their levels.

        Examples
        --------
        >>> model.score(X, y) > 0.9
        True
        """
        found, family = self.predict(X), self.results_._estimate.family
        if family.calibrates:
            pairs = zip(np.atleast_2d(found.T), family.settings, strict=True)
            shares = [
                d2_pinball_score(y, q, sample_weight=sample_weight, alpha=a) for q, a in pairs
            ]
            return float(np.mean(shares))
        if found.ndim > 1:
            raise ValueError(
                f"The {family.name} family predicts probabilities, which have no squared error. "
                "Score predict() with sklearn.metrics.log_loss."
            )
        return float(r2_score(y, found, sample_weight=sample_weight))


class VaryingCoefClassifier(ClassifierMixin, _VaryingCoef):
    """A varying-coefficient logistic regression, for pipelines and model selection.

    Parameters
    ----------
    terms, method, penalty, shared, lam, functions, random_state, progress
        As in :class:`VaryingCoefRegressor`.
    family : statsmodels family, optional
        A ``Binomial`` with another link, for two classes. By default the model is logistic, and
        multinomial if there are more than two classes.

    Attributes
    ----------
    results_ : results of GLMVaryingCoef
        With the summary, curves, tests and plots.
    classes_ : numpy.ndarray
        The sorted labels.

    References
    ----------
    Hastie and Tibshirani (1993). Varying-coefficient models. *Journal of the Royal Statistical
    Society B* 55, 757-796.

    Examples
    --------
    >>> from varcoef.datasets import make_dynamic_stacking
    >>> from varcoef.stacking import VaryingCoefClassifier
    >>> data = make_dynamic_stacking(3)
    >>> X, y = data[["z1", "z2", "u"]], data["y"]
    >>> model = VaryingCoefClassifier("vc(z1 + z2, u)").fit(X, y)
    >>> model.results_.curve_names
    ['vc(z1, u)', 'vc(z2, u)']
    """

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
        >>> model.predict_proba(X[:3]).shape
        (3, 2)
        """
        mean = self._mean(X)
        return np.column_stack([1 - mean, mean]) if mean.ndim == 1 else mean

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

    def _response(self, y: np.ndarray, weights: np.ndarray | None) -> tuple[Any, Any]:
        self.classes_, codes = np.unique(y, return_inverse=True)
        if not (totals := np.bincount(codes, weights)).all():
            label = self.classes_.tolist()[totals.argmin()]
            raise ValueError(f"Every row of class {label!r} has weight zero. Drop those rows.")
        if len(self.classes_) == 2:
            return codes, "binomial" if self.family is None else self.family
        if self.family is not None:
            raise ValueError(f"family applies to two classes, but y has {len(self.classes_)}.")
        return pd.Categorical.from_codes(codes, self.classes_), "multinomial"
