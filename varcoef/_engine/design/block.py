"""Columns that multiply the same basis."""

from dataclasses import dataclass

from varcoef._engine.arrays import Vector
from varcoef._engine.design.basis import Basis


@dataclass(frozen=True, eq=False)
class Block:
    basis: Basis
    center: Vector  # subtracted from each column, (n_columns,)
    n_shared: int = 0  # further columns with a value per predictor, and one coefficient for all

    @property
    def n_columns(self) -> int:
        return len(self.center)
