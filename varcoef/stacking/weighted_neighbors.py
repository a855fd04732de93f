"""Nearest neighbours that take sample weights."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.validation import check_is_fitted

from varcoef.stacking.inputs import check_weights


class WeightedNeighbors(KNeighborsClassifier):
    """Nearest neighbours whose votes count by sample weight, so boosting need not resample."""

    def __init__(self, n_neighbors: int = 5) -> None:
        super().__init__(n_neighbors=n_neighbors, algorithm="brute")

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Store the rows and their votes."""
        super().fit(X, y)
        weights = check_weights(sample_weight, self.n_samples_fit_)
        self.votes_ = np.ravel(y)[:, None] == self.classes_
        if weights is not None:
            self.votes_ = self.votes_ * np.maximum(weights, 1e-12 * weights.max())[:, None]
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Give each class's share of the neighbours' weight."""
        check_is_fitted(self)
        nearest = self.kneighbors(X, min(self.n_neighbors, self.n_samples_fit_), False)
        votes = self.votes_[nearest].sum(axis=1)
        return votes / votes.sum(axis=1, keepdims=True)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Give the class with the largest share."""
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
