"""The default feature selector: step 1 of Trivedi and Kapadia."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import fdtrc
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data


class RelevantColumns(SelectorMixin, BaseEstimator):
    """Keep the columns whose mean or spread differs between the classes.

    Each column gets an F test of its means and Levene's test of its spreads, each at level
    ``alpha / 2``. If no column passes after Bonferroni's correction, the signal must lie in
    interactions, which these tests cannot see, and every column that varies is kept.

    Parameters
    ----------
    alpha : float, default 0.05
        About this share of irrelevant columns is kept.

    Attributes
    ----------
    pvalues_ : numpy.ndarray of shape (2, n_features)
        Of the means, and of the spreads.

    Examples
    --------
    >>> import numpy as np
    >>> from varcoef.stacking import RelevantColumns
    >>> rng = np.random.default_rng(1)
    >>> y, X = rng.integers(2, size=200), rng.normal(size=(200, 3))
    >>> X[:, 0] += y
    >>> X[:, 1] *= 1 + y
    >>> RelevantColumns().fit(X, y).get_support().tolist()
    [True, True, False]
    """

    def __init__(self, alpha: float = 0.05) -> None:
        self.alpha = alpha

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Test each column.

        Parameters
        ----------
        X : array_like of shape (n_rows, n_features)
            Finite numbers.
        y : array_like of shape (n_rows,)
            The labels.

        Returns
        -------
        self

        Examples
        --------
        >>> RelevantColumns().fit(X, y).transform(X).shape
        (200, 2)
        """
        if not 0 < self.alpha <= 1:
            raise ValueError(f"alpha must lie in (0, 1], not {self.alpha!r}.")
        values, labels = validate_data(self, X, y, dtype=float)
        codes = np.unique(labels, return_inverse=True)[1]
        location, residuals = _analysis_of_variance(values, codes)
        spread, _ = _analysis_of_variance(np.abs(residuals), codes)
        varies = (values != values[0]).any(axis=0)
        self.pvalues_ = np.where(varies, [location, spread], 1.0)
        pvalue = 2 * self.pvalues_.min(axis=0)
        if pvalue.min() * varies.sum() < self.alpha and varies.any():
            self.support_ = pvalue < self.alpha
        else:
            self.support_ = varies if varies.any() else ~varies
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _analysis_of_variance(values: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the F test's p-value by column, and the residuals from the class means."""
    # f_classif gives no residuals, and its one-pass variance can be negative (so p is NaN) for a
    # column that is constant within each class, which is the most relevant kind.
    counts = np.bincount(codes)
    means = (codes == np.arange(len(counts))[:, None]) @ values / counts[:, None]
    residuals = values - means[codes]
    between = counts @ (means - counts @ means / len(codes)) ** 2
    within = np.einsum("ij,ij->j", residuals, residuals)
    df = len(counts) - 1, len(codes) - len(counts)
    with np.errstate(divide="ignore", invalid="ignore"):
        pvalue = fdtrc(*df, (between / df[0]) / (within / df[1]))
    return np.where(np.isnan(pvalue), 1.0, pvalue), residuals
