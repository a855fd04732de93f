"""Weights for the predictions of regressors."""

from __future__ import annotations

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from varcoef._progress import Progress
from varcoef.stacking.combiners.combiner import Combiner, Predictions
from varcoef.stacking.inputs import check_weights


class LinearCombiner(Combiner):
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
