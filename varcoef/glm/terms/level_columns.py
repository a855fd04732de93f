"""The columns that the effects of one grouping factor multiply."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from varcoef._engine.arrays import Matrix, consecutive
from varcoef._engine.design.level_factor import LevelFactor
from varcoef.glm.data.columns import Values
from varcoef.glm.terms.effect import Effect


@dataclass(frozen=True, eq=False)
class LevelColumns:
    grouping: str  # the factor's code
    effects: tuple[Effect, ...]

    @property
    def slices(self) -> list[slice]:
        sizes = [len(effect.roughness) for effect in self.effects]
        return consecutive(sizes)

    def factor(self, n_levels: int, n_predictors: int) -> LevelFactor:
        """A curve's constant and trend go with the other effects, and its bends stand apart."""
        bundles = [
            np.where(effect.roughness > 0, -1 - i, 0 if effect.correlated else 1 + i)
            for i, effect in enumerate(self.effects)
        ]
        roughness = np.concatenate([effect.roughness for effect in self.effects])
        has_intercept = not self.effects[0].column.parts
        return LevelFactor(
            n_levels, np.concatenate(bundles), roughness, has_intercept, n_predictors
        )

    def with_curves(self, z: Matrix, values: Mapping[str, Values], extrapolate: str) -> Matrix:
        """Multiply the column of each curve by its basis."""
        if not any(effect.smooth for effect in self.effects):
            return z
        return np.vstack(
            [
                own * smooth.basis.at(smooth.places(smooth.read(values), extrapolate)).T
                if (smooth := effect.smooth)
                else own
                for effect, own in zip(self.effects, z, strict=True)
            ]
        )
