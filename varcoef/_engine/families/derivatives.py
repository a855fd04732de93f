"""The derivatives of rows' log-likelihoods with respect to several linear predictors."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from varcoef._engine.arrays import TINY, Array, Matrix, Vector


class Derivatives(NamedTuple):
    """Matrices are (n_predictors, n). A row's information is its diagonal plus each s cc'."""

    half_deviance: Vector
    score: Matrix
    diagonal: Matrix | None = None
    couplings: tuple[tuple[int, Matrix], ...] = ()  # signs s and roots c

    def weighted(self, weight: Vector | None) -> Derivatives:
        if weight is None:
            return self
        diagonal = None if self.diagonal is None else self.diagonal * weight
        couplings = tuple((sign, root * np.sqrt(weight)) for sign, root in self.couplings)
        return Derivatives(self.half_deviance * weight, self.score * weight, diagonal, couplings)

    def times(self, change: Any) -> Matrix:
        """Multiply a change of the predictors by each row's information."""
        product = 0 * self.score if self.diagonal is None else self.diagonal * change
        for sign, root in self.couplings:
            product += sign * root * (root * change).sum(axis=0)
        return product

    def with_predictor(self, predictor: int) -> Matrix:
        """Return the information between one predictor and each."""
        return self.times(np.eye(len(self.score))[:, [predictor]])

    def with_information(self, predictor: int, information: Vector) -> Derivatives:
        """Set that on one predictor, and keep how the others regress on it."""
        between = self.with_predictor(predictor)
        change = information - between[predictor]
        root = between / (between[predictor] + TINY) * np.sqrt(np.abs(change))
        added = ((sign, root * (sign * change > 0)) for sign in (1, -1))
        return self._replace(couplings=(*self.couplings, *added))

    def part(self, run: slice) -> Derivatives:
        diagonal = None if self.diagonal is None else self.diagonal[:, run]
        couplings = tuple((sign, root[:, run]) for sign, root in self.couplings)
        return Derivatives(self.half_deviance[run], self.score[:, run], diagonal, couplings)

    def own(self) -> Matrix:
        """Return the information on each predictor alone."""
        coupled = (sign * root**2 for sign, root in self.couplings)
        return sum(coupled, 0 * self.score if self.diagonal is None else self.diagonal)

    def traced(self, variance: Array) -> Vector:
        """Return the trace of each row's information times its variance, (m, m, n)."""
        found = 0.0 if self.diagonal is None else np.einsum("an,aan->n", self.diagonal, variance)
        coupled = (s * np.einsum("an,abn,bn->n", c, variance, c) for s, c in self.couplings)
        return np.asarray(sum(coupled, found))

    def roots(self) -> Iterator[tuple[int, Matrix]]:
        """Yield signs and roots that give the diagonal too."""
        weights = () if self.diagonal is None else self.diagonal
        for one, weight in zip(np.eye(len(self.score)), weights, strict=False):
            for sign in (sign for sign in (1, -1) if (sign * weight > 0).any()):
                yield sign, one[:, None] * np.sqrt(np.maximum(sign * weight, 0))
        yield from self.couplings


def from_entries(
    half_deviance: Vector, score: Matrix, own: Matrix, between: Mapping[tuple[int, int], Any]
) -> Derivatives:
    """Take the information as its diagonal, and its entries for some pairs of predictors."""
    size, couplings, diagonal = np.sqrt(np.abs(own).mean(axis=1) + TINY), [], own.copy()
    for (a, b), entry in between.items():
        root, units = np.zeros(score.shape), np.sqrt(size[a] / size[b])
        root[a], root[b] = np.sqrt(np.abs(entry)) * units, np.sqrt(np.abs(entry)) / units
        root[b] *= np.sign(entry)
        diagonal -= root**2
        couplings.append((1, root))
    return Derivatives(half_deviance, score, diagonal, tuple(couplings))
