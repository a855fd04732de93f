"""One of several classes. Each has a linear predictor, and the first is the reference."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from varcoef._engine.arrays import TINY, Array, Matrix, Vector
from varcoef._engine.families.derivatives import Derivatives
from varcoef._engine.families.family import Family
from varcoef._engine.families.link import LOGIT
from varcoef._engine.rows.rows import Rows, or_one
from varcoef._engine.rows.totals import Totals


@dataclass(frozen=True, eq=False)
class Multinomial(Family):
    distribution = "multinomial"
    canonical_link = "logit"
    discrete = True
    most_levels = np.inf
    takes_numbers = False
    mean_range = (0.0, 1.0)

    n_classes: int = 2

    @property
    def predictors(self) -> range:
        return range(1, self.n_classes)

    def variance(self, mean: Array) -> Any:
        return mean * (1 - mean)

    def unit_deviance(self, y: Vector, mean: Array) -> Vector:
        return -2 * np.log(_of_observed(y, mean))

    def saturated(self, y: Vector, size: Any) -> Any:
        return 0.0

    def with_levels(self, n_levels: int) -> Self:
        return replace(self, n_classes=n_levels)

    def encoded(self, rows: Rows) -> Rows:
        return rows._replace(y=rows.y.astype(np.intp))

    def response_sum(self, rows: Rows) -> Any:
        return np.bincount(rows.y, rows.weight, self.n_classes)

    def variance_is_certain(self, totals: Totals) -> bool:
        return True

    def null_eta(self, mean: Any) -> Vector:
        return np.log(mean[1:] / mean[0])

    def mean(self, eta: Array) -> Array:
        return _softmax(eta)[0]

    def derivatives(self, rows: Rows, eta: Matrix) -> Derivatives:
        probability, log_sum = _softmax(eta)
        weight, observed = or_one(rows.weight), (rows.y, np.arange(rows.n))
        expected = probability * weight
        score = -expected
        score[observed] += weight
        half_deviance = weight * (log_sum - eta[observed])
        return Derivatives(half_deviance, score, expected, ((-1, probability * np.sqrt(weight)),))

    def pearson(self, y: Vector, mean: Array) -> Vector:
        return 1 / _of_observed(y, mean) - 1

    def residuals(self, rows: Rows, eta: Array, kind: str) -> Array:
        mean = self.mean(eta)
        if kind == "deviance":  # one for each row, without a sign
            return self._scaled(np.ones(rows.n), rows, mean, None, kind)
        raw = (np.arange(self.n_classes)[:, None] == rows.y) - mean
        return self._scaled(raw, rows, mean, self.variance(mean), kind)

    def shares_below(self, rows: Rows, eta: Array, scale: float) -> tuple[Vector, Vector]:
        """Any order of the classes makes the shares uniform, if the model is right."""
        mean = self.mean(eta)
        up_to = _of_observed(rows.y, mean.cumsum(axis=0))
        return up_to - _of_observed(rows.y, mean), up_to

    def linked(self, eta: Array) -> Iterator[tuple[Vector, Array]]:
        """Yield the log odds of each class against all the others."""
        mean = self.mean(eta).clip(TINY)
        for own in range(self.n_classes):
            gradient = -mean
            gradient[own] = 0
            rest = -gradient.sum(axis=0)
            gradient /= rest
            gradient[own] = 1
            yield np.log(mean[own]) - np.log(rest), gradient


def _of_observed(y: Vector, mean: Matrix) -> Vector:
    mean = np.broadcast_to(mean, (len(mean), len(y)))
    return np.maximum(mean[y, np.arange(len(y))], TINY)


def _softmax(eta: Matrix) -> tuple[Matrix, Vector]:
    """Return probabilities (n_classes, n) and the log of their normalising sum."""
    largest = eta.max(axis=0)
    probability = np.exp(eta - largest)
    total = probability.sum(axis=0)
    probability /= total
    return probability, largest + np.log(total)


DEFAULTS = [Multinomial(LOGIT)]
