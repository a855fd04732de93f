"""The derivatives of the rows' log-likelihood, from which the engine makes its working model."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.families.derivatives import Derivatives
from varcoef._engine.rows.rows import Rows, in_full, or_one

# Per row: the root of the working weight (None for 1), the Pearson residual, half the deviance.
Working = tuple[Any, Vector, Vector]


class Likelihood(ABC):
    """With one linear predictor, eta is (n,). With m of them it is (m, n), and ``derivatives``
    takes the place of ``working``."""

    @abstractmethod
    def working(self, rows: Rows, eta: Vector) -> Working:
        """Linearise, so that root * residual is the score."""

    def derivatives(self, rows: Rows, eta: Matrix) -> Derivatives:
        raise NotImplementedError("This likelihood has one predictor.")

    def linearised(self, rows: Rows, eta: Array) -> Derivatives:
        """Return ``derivatives``, also where there is one predictor."""
        if eta.ndim > 1:
            return self.derivatives(rows, eta)
        root, residual, half_deviance = self.working(rows, eta)
        root = in_full(root, rows.n)
        return Derivatives(half_deviance, (root * residual)[None], (root * root)[None])

    def information_roots(self, rows: Rows, eta: Array) -> Iterator[tuple[int, Array]]:
        """Yield signs s and weights w of eta's shape: a row's information is the sum of s ww'."""
        if eta.ndim == 1:
            yield 1, np.broadcast_to(or_one(self.working(rows, eta)[0]), rows.n)
        else:
            yield from self.derivatives(rows, eta).roots()

    def score(self, rows: Rows, eta: Array) -> Array:
        """Return the derivative of each row's log-likelihood with respect to eta, at scale 1."""
        if eta.ndim > 1:
            return self.derivatives(rows, eta).score
        root, residual, _ = self.working(rows, eta)
        return residual if root is None else root * residual


def weighted_squares(weight: Array, residual: Array) -> Working | Derivatives:
    """Linearise a least-squares problem, of one predictor or of several apart."""
    if residual.ndim > 1:
        return Derivatives(np.zeros(residual.shape[1]), weight * residual, weight)
    root = np.sqrt(weight)
    return root, root * residual, np.zeros(len(residual))
