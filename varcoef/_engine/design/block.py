"""Columns that multiply the same basis."""

from dataclasses import dataclass

import numpy as np

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.design.basis import Basis
from varcoef._engine.rows.block_rows import BlockRows


@dataclass(frozen=True, eq=False)
class Block:
    basis: Basis
    center: Vector  # subtracted from each column, (n_columns,)
    n_shared: int = 0  # further columns with a value per predictor, and one coefficient for all
    predictors: range | None = None  # the rows of eta that a submodel's columns enter
    over_follow_up: bool = False  # whether the basis follows the time at risk, and not a column
    # Runs of columns in which a row has at most one value, as a large factor's are. If there are
    # any, all columns are cut into such slots, and these are their sizes.
    slots: tuple[int, ...] = ()

    @property
    def n_columns(self) -> int:
        return len(self.center)

    @property
    def n_stored(self) -> int:
        """How many values a row holds."""
        return len(self.slots) or self.n_columns

    @property
    def in_long_slot(self) -> Vector:
        sizes = np.array(self.slots or [1] * self.n_columns, int)
        return np.repeat(sizes > 1, sizes)

    def centered(self, rows: BlockRows) -> Matrix:
        return rows.columns(self.n_columns) - self.center[:, None]
