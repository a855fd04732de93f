"""The rows with enough leverage to make an estimated variance unsure."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from varcoef._engine.arrays import TINY, Matrix, Vector
from varcoef._engine.design.kernels import CACHE_VALUES

NOTABLE_LEVERAGE = 0.005  # rows with less leave at least 200 degrees of freedom
LEAST_DF = 2.0


class NotableRows(NamedTuple):
    design: Any  # (rows, coefficients), times the root of one copy's weight; may be sparse
    copies: Vector
    dispersion: Vector  # as a multiple of that of all rows

    @classmethod
    def none(cls, n_coef: int) -> NotableRows:
        return cls(np.zeros((0, n_coef)), np.zeros(0), np.zeros(0))

    @classmethod
    def stacked(cls, parts: Sequence[NotableRows]) -> NotableRows:
        designs, copies, dispersions = zip(*parts, strict=True)
        if any(map(sparse.issparse, designs)):
            design = sparse.vstack([*map(sparse.csr_array, designs)], "csr")
        else:
            design = np.vstack(designs)
        return cls(design, np.concatenate(copies), np.concatenate(dispersions))

    def df(self, information: Matrix, directions: Matrix) -> Vector:
        """Satterthwaite's degrees of freedom, from each row's part in a direction's variance.

        That is its share in the information, and more if these rows are noisier than the rest.
        One residual says little of its own row, so their excess is dealt out by squared shares.
        """
        total = np.maximum(np.vecdot(directions.T @ information, directions.T), TINY)
        directions = np.ascontiguousarray(directions / np.sqrt(total))
        sums, size = np.zeros((4, len(total))), 1 + CACHE_VALUES // (1 + len(total))
        for start in range(0, len(self.copies), size):
            run = slice(start, start + size)
            copies, shares = self.copies[run], np.square(self.design[run] @ directions)
            squared = shares * shares
            sums[0] += copies * (self.dispersion[run] - 1) @ shares
            sums[1:] += copies @ squared, copies @ (squared * shares), copies @ (squared * squared)
        excess, (squares, cubes, fourths) = np.maximum(sums[0], 0), sums[1:]
        dealt = excess / np.maximum(squares, TINY**0.25)
        concentration = (squares + 2 * dealt * cubes + dealt**2 * fourths) / (1 + excess) ** 2
        return np.maximum(1 / np.maximum(concentration, TINY) - 1, LEAST_DF)
