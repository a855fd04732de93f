"""Sums over rows: all that the solver ever learns about the data."""

from dataclasses import dataclass

import numpy as np

from varcoef._engine.arrays import Array, Matrix, Vector


@dataclass(frozen=True, eq=False)
class Gram:
    """Quadratic model of the deviance, with a leading axis over folds; disjoint rows add.

    Both matrices are cross-products of weighted columns, the last being the working residual.
    """

    products: Array  # [X r]'W[X r], (n_folds, n_coef + 1, n_coef + 1)
    deviance: Vector  # (n_folds,)
    by_level: Array  # Z'W[Z X r] within each level, (n_folds, n_levels, n_effects, ...)

    def __add__(self, other: "Gram") -> "Gram":
        return Gram(
            self.products + other.products,
            self.deviance + other.deviance,
            self.by_level + other.by_level,
        )

    @property
    def finite(self) -> bool:
        return bool(np.isfinite(self.deviance.sum() + self.products.sum()))

    def combined(self, membership: Matrix) -> "Gram":
        """Sum the folds that each row of ``membership`` marks."""
        arrays = (self.products, self.deviance, self.by_level)
        return Gram(*(np.tensordot(membership, array, 1) for array in arrays))

    def change(self, step: Vector) -> float:
        """Return what a step, level effects included, adds to the deviance."""
        total = self.total()
        products, by_level = total.products[0], total.by_level[0]
        dense = np.r_[step[: len(products) - 1], -1]
        own = float(dense[:-1] @ (products[:-1] @ dense - products[:-1, -1]))
        if len(step) < len(products):  # there may be sums by moment, but they have no effects
            return own
        effects = step[len(products) - 1 :].reshape(by_level.shape[:2])
        r = effects.shape[1]
        within = np.vecdot(by_level[..., :r], effects[:, None]) + 2 * by_level[..., r:] @ dense
        return own + float((effects * within).sum())

    def total(self) -> "Gram":
        return self if len(self.deviance) == 1 else self.combined(np.ones((1, len(self.deviance))))

    @property
    def information(self) -> Matrix:
        """X'WX over all folds, leaving out the level effects."""
        return self.total().products[0, :-1, :-1]

    @property
    def level_information(self) -> Array:
        """Z'WZ within each level over all folds, (n_levels, n_effects, n_effects)."""
        return self.total().by_level[0, :, :, : self.by_level.shape[2]]

    @property
    def pearson(self) -> float:
        return float(self.products[:, -1, -1].sum())
