"""The deviance as a quadratic in the coefficients."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.solve.bordered import find_blocks
from varcoef._engine.solve.linear_algebra import compact


@dataclass(frozen=True, eq=False)
class Quadratic:
    """rss - 2 score'd + d'information d, where d = coef - origin; perhaps one per fold."""

    information: Array
    score: Array
    rss: Array
    origin: Vector

    def __getitem__(self, fold: int) -> Quadratic:
        return self._folds[fold]

    @cached_property
    def _folds(self) -> list[Quadratic]:
        parts = zip(self.information, self.score, self.rss, strict=True)
        return [Quadratic(*each, self.origin) for each in parts]

    def __sub__(self, other: Quadratic) -> Quadratic:
        return Quadratic(
            self.information - other.information,
            self.score - other.score,
            self.rss - other.rss,
            self.origin,
        )

    @cached_property
    def compact_information(self) -> Any:
        return compact(self.information) if self.information.ndim == 2 else self.information

    @cached_property
    def blocks(self) -> Vector | None:
        """Of the information, if it is sparse and has any."""
        own = self.compact_information
        return None if isinstance(own, np.ndarray) else find_blocks(own)

    def score_at(self, coef: Array) -> Array:
        if self.information.ndim == coef.ndim + 1 == 2:
            return self.score - self.compact_information @ (coef - self.origin)
        return self.score - (self.information @ (coef - self.origin)[..., None])[..., 0]

    @cached_property
    def score_at_zero(self) -> Array:
        return self.score_at(np.zeros(len(self.origin)))

    def __call__(self, coef: Array) -> Array:
        return self.rss - np.vecdot(self.score + self.score_at(coef), coef - self.origin)

    def substituted(self, old_from_new: Matrix) -> Quadratic:
        zero = np.zeros(len(self.origin))
        change = compact(old_from_new)
        information = np.ascontiguousarray(change.T @ self.information @ change)
        return Quadratic(information, self.score_at_zero @ old_from_new, self(zero), zero)

    def without(self, pinned: Vector) -> Quadratic:
        """Hold some coefficients at zero, and keep their place: any penalty then pins them."""
        if not pinned.any():
            return self
        free = ~pinned
        origin = self.origin * free
        information = self.information * np.outer(free, free)
        return Quadratic(information, self.score_at(origin) * free, self(origin), origin)


def stack(quadratics: list[Quadratic]) -> Quadratic:
    """Join the folds of several quadratics, about one origin."""
    origin = quadratics[0].origin
    parts = zip(*((q.information, q.score_at(origin), q(origin)) for q in quadratics), strict=True)
    information, score, rss = map(np.concatenate, parts)
    return Quadratic(information, score, rss, origin)
