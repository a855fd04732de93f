"""One coefficient that varies, and where its parts stand among all coefficients."""

from dataclasses import dataclass

import numpy as np

from varcoef._engine.arrays import Vector
from varcoef.glm.terms.column import Column
from varcoef.glm.terms.smooth import Smooth


@dataclass(frozen=True, eq=False)
class Curve:
    name: str
    stem: str  # the name without its class or quantile
    multiplier: str
    term: str  # the same for the levels of a factor
    column: Column
    smooth: Smooth
    block: int
    channel: int
    constant: int  # position of the multiplier's constant
    varying: slice  # and those of the curve's other coefficients
    shape: str | None
    submodel: str
    predictor: int | None  # its row of eta; None if all share it

    @property
    def n_varying(self) -> int:
        return self.varying.stop - self.varying.start

    @property
    def positions(self) -> Vector:
        return np.r_[self.constant, self.varying]

    @property
    def penalty_names(self) -> list[str]:
        """One name for a curve; for a surface, one for each direction and one for the trend."""
        if not self.smooth.surface:
            return [self.name]
        return [f"{self.name}[{part}]" for part in (*(a.name for a in self.smooth.axes), "trend")]

    def check_one_modifier(self, purpose: str) -> None:
        if self.smooth.surface:
            raise ValueError(f"{self.name} is a surface, but {purpose} needs one modifier.")
