"""A column whose coefficient, or curve, each level of a grouping factor has its own of."""

from dataclasses import dataclass

import numpy as np

from varcoef._engine.arrays import Vector
from varcoef.glm.terms.column import Column
from varcoef.glm.terms.smooth import Smooth


@dataclass(frozen=True, eq=False)
class Effect:
    column: Column
    smooth: Smooth | None = None
    correlated: bool = True

    @property
    def roughness(self) -> Vector:
        """Of each of its columns. A curve's constant and trend have none."""
        return np.zeros(1) if self.smooth is None else self.smooth.basis.roughness[0]

    def name(self, grouping: str) -> str:
        if self.smooth is None:
            return f"re({grouping}, {self.column.name})" if self.column.parts else f"re({grouping})"
        multiplier = self.column.name if self.column.parts else "1"
        return f"re({grouping}, vc({multiplier}, {self.smooth.axes[0].name}))"
