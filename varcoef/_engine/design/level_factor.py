"""A grouping factor whose levels each have effects of their own."""

from dataclasses import dataclass

import numpy as np

from varcoef._engine.arrays import Vector


@dataclass(frozen=True, eq=False)
class LevelFactor:
    """A level has an effect for each linear predictor and each of its columns, in that order.

    Columns of one bundle are correlated, unless they are rough: then they are a curve's bends,
    which share one variance, divided by their roughness.
    """

    n_levels: int
    bundles: Vector  # by column
    roughness: Vector
    has_intercept: bool = True  # as its first column
    n_predictors: int = 1

    @property
    def n_columns(self) -> int:
        return len(self.bundles)

    @property
    def n_effects(self) -> int:
        return self.n_predictors * self.n_columns

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_levels, self.n_effects

    @property
    def size(self) -> int:
        return self.n_levels * self.n_effects


def intercepts(n_levels: int) -> LevelFactor:
    return LevelFactor(n_levels, np.zeros(1, int), np.zeros(1))
