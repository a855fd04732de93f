"""Columns that multiply the same basis."""

from dataclasses import dataclass

from varcoef._engine.arrays import Vector
from varcoef._engine.design.basis import Basis


@dataclass(frozen=True, eq=False)
class Block:
    basis: Basis
    center: Vector  # subtracted from each column, (n_columns,)
    n_shared: int = 0  # further columns with a value per predictor, and one coefficient for all
    predictors: range | None = None  # the rows of eta that a submodel's columns enter
    over_follow_up: bool = False  # whether the basis follows the time at risk, and not a column

    @property
    def n_columns(self) -> int:
        return len(self.center)
