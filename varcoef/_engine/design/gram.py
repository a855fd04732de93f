"""Sums over rows: all that the solver ever learns about the data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.design.level_sums import LevelSums


@dataclass(frozen=True, eq=False)
class Gram:
    """Quadratic model of the deviance, with a leading axis over folds; disjoint rows add.

    It holds cross-products of weighted columns, the last being the working residual.
    """

    products: Array  # [X r]'W[X r], (n_folds, n_coef + 1, n_coef + 1)
    deviance: Vector  # (n_folds,)
    by_level: LevelSums

    def __add__(self, other: Gram) -> Gram:
        return Gram(
            self.products + other.products,
            self.deviance + other.deviance,
            self.by_level + other.by_level,
        )

    @property
    def finite(self) -> bool:
        return bool(np.isfinite(self.deviance.sum() + self.products.sum()))

    def combined(self, membership: Matrix) -> Gram:
        """Sum the folds that each row of ``membership`` marks."""
        products, deviance = (
            np.tensordot(membership, a, 1) for a in (self.products, self.deviance)
        )
        return Gram(products, deviance, self.by_level.combined(membership))

    def change(self, step: Vector) -> float:
        """Return what a step, level effects included, adds to the deviance."""
        total = self.total()
        products, by_level = total.products[0], total.by_level
        dense = np.r_[step[: len(products) - 1], -1]
        own = float(dense[:-1] @ (products[:-1] @ dense - products[:-1, -1]))
        if len(step) < len(products):  # there may be sums by moment, but they have no effects
            return own
        effects = step[len(products) - 1 :]
        return own + float(effects @ (by_level.times(effects) + 2 * by_level.cross[0] @ dense))

    def total(self) -> Gram:
        return self if len(self.deviance) == 1 else self._total

    @cached_property
    def _total(self) -> Gram:
        return self.combined(np.ones((1, len(self.deviance))))

    @cached_property
    def last_solve(self) -> dict[Any, Any]:
        """Room for the last elimination of its levels, which is often asked for again."""
        return {}

    @property
    def information(self) -> Matrix:
        """X'WX over all folds, leaving out the level effects."""
        return self.total().products[0, :-1, :-1]

    @property
    def pearson(self) -> float:
        return float(self.products[:, -1, -1].sum())
