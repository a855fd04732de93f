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
    residual: Vector  # corrected for leverage, in standard deviations of all rows'

    @classmethod
    def none(cls, n_coef: int) -> NotableRows:
        return cls(np.zeros((0, n_coef)), np.zeros(0), np.zeros(0))

    @classmethod
    def stacked(cls, parts: Sequence[NotableRows]) -> NotableRows:
        designs, copies, residuals = zip(*parts, strict=True)
        if any(map(sparse.issparse, designs)):
            design = sparse.vstack([*map(sparse.csr_array, designs)], "csr")
        else:
            design = np.vstack(designs)
        return cls(design, np.concatenate(copies), np.concatenate(residuals))

    @property
    def skewness(self) -> float:
        weight = self.copies / max(self.copies.sum(), TINY)
        return float(weight @ self.residual**3 / (weight @ self.residual**2 + TINY**0.5) ** 1.5)

    def df(self, information: Matrix, directions: Matrix) -> Vector:
        """Satterthwaite's degrees of freedom, from each row's part in a direction's variance.

        That is its share in the information, and more if these rows are noisier than the rest.
        One residual says little of its own row, so their excess is dealt out by squared shares.
        A skewed score is furthest from zero just when its variance looks small. By Edgeworth's
        expansion, that harms a 5% test as much as adding its squared skewness to 1 / df would.
        """
        total = np.maximum(np.vecdot(directions.T @ information, directions.T), TINY)
        directions = np.ascontiguousarray(directions / np.sqrt(total))
        excess, moments = np.zeros(len(total)), np.zeros((5, len(total)))
        size = 1 + CACHE_VALUES // (1 + len(total))
        for start in range(0, len(self.copies), size):
            run = slice(start, start + size)
            copies, parts = self.copies[run], self.design[run] @ directions
            shares = parts * parts
            excess += copies * (self.residual[run] ** 2 - 1) @ shares
            power = shares
            for moment, factor in zip(moments, (parts, parts, parts, parts, shares), strict=True):
                power = power * factor
                moment += copies @ power
        excess, (third, fourth, fifth, sixth, eighth) = np.maximum(excess, 0), moments
        dealt = excess / np.maximum(fourth, TINY**0.25)
        concentration = (fourth + 2 * dealt * sixth + dealt**2 * eighth) / (1 + excess) ** 2
        df = np.maximum(1 / np.maximum(concentration, TINY) - 1, LEAST_DF)
        skewness = self.skewness * (third + dealt * fifth) / (1 + excess)
        return np.maximum(1 / (1 / df + skewness**2), LEAST_DF)
