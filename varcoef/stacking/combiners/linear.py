"""Weights for the predictions of regressors."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from varcoef._progress import Progress
from varcoef.glm.family_argument import read_family
from varcoef.stacking.combiners.alignment import Predictions, aligned
from varcoef.stacking.combiners.combiner import BASIS_SIZE, Combiner
from varcoef.stacking.formulas import term_sum
from varcoef.stacking.inputs import check_weights

MARGIN = 0.02  # share of the mean response's distance from an end of its range, which none passes


class LinearCombiner(Combiner):
    """Combine numeric predictions as ``b(u) + sum_m beta_m(u) * z_m``.

    The weights are shrunk toward the plain average. The intercept varies too, since otherwise
    the weights would depend on the origin of the response. In time it would follow correlated
    errors, so there it is constant, and the predictions are centred instead.

    Parameters
    ----------
    axis, k, positive, prune
        As in :class:`SoftmaxCombiner`.
    family : str or family, default "gaussian"
        As in :class:`varcoef.GLMVaryingCoef`. The predictions are combined on its link's scale,
        so that with "poisson", say, the result is positive.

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

    def __init__(
        self,
        *,
        axis: str = "auto",
        k: int = BASIS_SIZE,
        positive: bool = False,
        prune: bool = False,
        family: Any = "gaussian",
    ) -> None:
        super().__init__(axis=axis, k=k, positive=positive, prune=prune)
        self.family = family

    def fit(
        self,
        predictions: Predictions,
        y: ArrayLike,
        modifiers: pd.DataFrame | None = None,
        *,
        covariates: pd.DataFrame | None = None,
        sample_weight: ArrayLike | None = None,
        progress: Progress = False,
    ) -> Self:
        """Fit the weights to held-out predictions.

        Parameters
        ----------
        predictions : mapping of str to array of shape (n_rows,)
            By member. Where one is NaN, the mean of the others stands for it.
        y : array_like of shape (n_rows,)
            The response.
        modifiers, covariates, sample_weight, progress
            As in :meth:`SoftmaxCombiner.fit`.

        Returns
        -------
        self

        Examples
        --------
        >>> LinearCombiner(positive=True).fit(predictions, y).weights().shape
        (1, 2)
        """
        family = read_family(self.family)
        if len(family.predictors) > 1 or family.takes_order or family.has_risk_sets:
            raise ValueError(f"family must predict one number for a row, unlike {self.family!r}.")
        others = y, modifiers, covariates, sample_weight
        predictions, (y, modifiers, covariates, sample_weight) = aligned(predictions, None, *others)
        response = np.asarray(y, dtype=float)
        self._start(predictions, modifiers, covariates, response.shape)
        weights = check_weights(sample_weight, len(response))
        ends = np.array((-np.inf, np.inf) if family.link.name == "identity" else family.mean_range)
        mean = np.average(response, weights=weights)
        self.range_ = (1 - MARGIN) * ends + MARGIN * mean
        self.center_ = float(family.link(mean)) if self.times_ else 0.0
        self._find_segments(predictions, modifiers)
        terms = self._weight_terms(self.members_, 1 / len(self.members_))
        terms += self._curves("1", [u for u in self._curve_modifiers if u not in self.times_])
        terms += [f"shrink({term_sum(each.names())})" for each in self.segments_.values()]
        data = self._data(predictions, modifiers, covariates)
        self.results_ = self._fit(terms, data, response, self.family, weights, progress)
        return self

    def _columns(self, predictions: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        link = read_family(self.family).link
        return {name: link(z.clip(*self.range_)) - self.center_ for name, z in predictions.items()}

    def predict(
        self,
        predictions: Predictions,
        modifiers: pd.DataFrame | None = None,
        *,
        covariates: pd.DataFrame | None = None,
    ) -> np.ndarray:
        """Give the combined prediction.

        Parameters
        ----------
        predictions, modifiers, covariates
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
        predictions, others = aligned(predictions, None, modifiers, covariates)
        return np.array(self.results_.predict(self._data(predictions, *others)))
