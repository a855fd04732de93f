"""The layout of the coefficients; it holds no rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from varcoef._engine.arrays import Array, Matrix, Vector, consecutive
from varcoef._engine.design.block import Block
from varcoef._engine.design.level_factor import LevelFactor, intercepts
from varcoef._engine.design.level_sums import by_factor
from varcoef._engine.rows.rows import Rows

SPARSE_COST = 25  # dense columns that are multiplied in the time of a sparse one


@dataclass(frozen=True, eq=False)
class Design:
    """Coefficients run by block, then channel, then basis function; level effects follow.

    A block's channels are its columns for each predictor in turn, then its shared columns.
    Rows are bucketed by the cells of the first block.
    """

    blocks: tuple[Block, ...]
    predictors: range = range(1)  # the rows of eta that the main formula and the levels enter
    factors: tuple[LevelFactor, ...] = ()  # from the one with the most levels
    absorbs: bool = False  # whether their effects are fixed, and not random
    timeline: Any = None  # in place of levels, the moments over which errors are correlated

    @cached_property
    def entered(self) -> list[range]:
        """For each block, the rows of eta that its own columns enter."""
        return [block.predictors or self.predictors for block in self.blocks]

    @cached_property
    def n_predictors(self) -> int:
        """The rows of eta, with any reference that only shared columns enter."""
        return max(own.stop for own in (self.predictors, *self.entered))

    @property
    def main(self) -> slice:
        return slice(self.predictors.start, self.predictors.stop)

    @cached_property
    def n_channels(self) -> list[int]:
        pairs = zip(self.entered, self.blocks, strict=True)
        return [len(own) * block.n_columns + block.n_shared for own, block in pairs]

    @cached_property
    def predictor_of_coef(self) -> Vector:
        """The row of eta that each coefficient enters; -1 for a shared one."""
        return np.concatenate(
            [
                np.r_[np.repeat(own, b.n_columns), [-1] * b.n_shared].repeat(b.basis.size)
                for own, b in zip(self.entered, self.blocks, strict=True)
            ]
        ).astype(int)

    @property
    def in_submodel(self) -> Vector:
        return self.predictor_of_coef >= self.predictors.stop

    @cached_property
    def slices(self) -> list[slice]:
        sizes = [n * b.basis.size for n, b in zip(self.n_channels, self.blocks, strict=True)]
        return consecutive(sizes)

    @property
    def n_coef(self) -> int:
        return self.slices[-1].stop

    @property
    def n_local(self) -> int:
        """Number of columns that span the design within one cell of the first block."""
        first = self.n_channels[0] * self.blocks[0].basis.n_local
        return first + self.n_coef - self.slices[0].stop

    @cached_property
    def is_sparse(self) -> bool:
        """Whether a pass is quicker by sparse products."""
        if self.n_predictors > 1 or not any(block.slots for block in self.blocks):
            return False
        n_nonzero = sum(block.n_stored * block.basis.n_local for block in self.blocks)
        filled_in = any(block.center[block.in_long_slot].any() for block in self.blocks)
        return SPARSE_COST * n_nonzero < self.n_local and not filled_in

    @cached_property
    def from_monomials(self) -> Any:
        """The sparse map from those of each column and cell to the coefficients."""
        parts = (
            sparse.kron(
                sparse.eye_array(b.n_columns), b.basis.pieces.reshape(-1, b.basis.size), "coo"
            )
            for b in self.blocks
        )
        return sparse.csr_array(sparse.block_diag([*parts]))

    @cached_property
    def level_factors(self) -> tuple[LevelFactor, ...]:
        """By which a pass sums the rows: the factors, or else the moments."""
        return self.factors if self.timeline is None else (intercepts(len(self.timeline)),)

    @property
    def n_level_effects(self) -> int:
        return sum(factor.size for factor in self.factors)

    @property
    def has_random_effects(self) -> bool:
        return bool(self.factors) and not self.absorbs

    @property
    def one_intercept(self) -> bool:
        """Whether the random effects are one number per level, which every row takes whole."""
        plain = [factor.n_effects == 1 and factor.has_intercept for factor in self.factors]
        return plain == [True] and self.n_predictors == 1 and not self.absorbs

    def level_z(self, rows: Rows) -> list[Matrix]:
        """Return the columns that each factor's effects multiply."""
        places = consecutive(factor.n_columns for factor in self.level_factors)
        return [rows.level_z[where] for where in places]

    @property
    def n_sums(self) -> int:
        """How many numbers one pass over the rows accumulates, for each fold."""
        per_cell = 0 if self.is_sparse else self.blocks[0].basis.n_cells * self.n_local**2
        per_level = sum(f.size * (self.n_coef + f.n_effects) for f in self.level_factors)
        return 2 * per_cell + 3 * self.n_coef**2 + 4 * per_level

    def weight_on(self, predictor: int, n_rows: int) -> Array:
        """Return weights of the shape of eta that pick one of its rows."""
        alone = np.eye(self.n_predictors)[:, [predictor]].repeat(n_rows, axis=1)
        return alone if self.n_predictors > 1 else alone[0]

    def channel(self, block: int, channel: int) -> slice:
        size = self.blocks[block].basis.size
        start = self.slices[block].start + channel * size
        return slice(start, start + size)

    def level_effects(self, coef: Vector) -> list[Matrix]:
        """Return each factor's, (n_levels, n_effects), from the end of the coefficients."""
        effects = coef[len(coef) - self.n_level_effects :]
        return by_factor([factor.shape for factor in self.factors], effects)

    def polynomials(self, block: int, coef: Vector) -> Matrix:
        """Return a block's coefficients per cell, (n_cells, n_channels * n_monomials)."""
        basis = self.blocks[block].basis
        by_channel = coef[self.slices[block]].reshape(-1, basis.size)
        return (by_channel @ basis.pieces.mT).reshape(basis.n_cells, -1)

    def local_coef(self, coef: Vector) -> Matrix:
        """Return the coefficients of the local columns in each cell, (n_cells, n_local)."""
        first = self.polynomials(0, coef)
        local = np.empty((len(first), self.n_local))
        local[:, : first.shape[1]] = first
        local[:, first.shape[1] :] = coef[self.slices[0].stop : self.n_coef]
        return local
