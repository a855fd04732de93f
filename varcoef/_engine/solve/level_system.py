"""The level effects' information plus the precision of their prior.

A level's random effects are a root times standard normal numbers, in which the system is solved:
so a variance near zero, or a correlation near one, costs no accuracy.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg

from varcoef._engine.arrays import TINY, Array, Matrix, Vector, consecutive
from varcoef._engine.design.level_sums import LevelSums, block_diagonal, blockwise, by_factor
from varcoef._engine.solve.level_covariance import LevelCovariance
from varcoef._engine.solve.level_solver import LevelSolver, factorize

# Effects of crossed factors beside the largest that are solved as one matrix: in each step of a
# fit, and once for what is reported.
MOST_DENSE, MOST_DENSE_ONCE = 400, 3000
# Fixed effects of two factors repeat each other, and a level may have no weight. These shares of
# its own information, and of the mean, keep each where it is in such directions.
OWN_RIDGE, MEAN_RIDGE = 1e-12, 1e-16


@dataclass(frozen=True, eq=False)
class LevelSystem:
    sums: LevelSums
    root: Matrix | None  # of the prior's variance over the scale, for all factors; None if fixed
    fold: int = 0
    once: bool = False  # whether it is solved for a report, and not in each step of a fit

    @cached_property
    def shapes(self) -> list[tuple[int, int]]:
        return self.sums.shapes

    @cached_property
    def kinds(self) -> list[slice]:
        """Where each factor's kinds of effect stand in the prior."""
        return consecutive(r for _, r in self.shapes)

    @cached_property
    def roots(self) -> list[Matrix]:
        whole = np.eye(sum(r for _, r in self.shapes)) if self.root is None else self.root
        return [whole[where, where] for where in self.kinds]

    @cached_property
    def inverse_roots(self) -> list[Matrix]:
        return [np.linalg.inv(root) * (self.root is not None) for root in self.roots]

    @cached_property
    def standard(self) -> LevelSolver:
        """The solver for the standardized effects."""
        blocks = [own[self.fold] for own in self.sums.within]
        upper = self.sums.between[self.fold] if self.sums.between else None
        most_dense = MOST_DENSE_ONCE if self.once else MOST_DENSE
        if self.root is None:
            ridged = (b * (1 + OWN_RIDGE) + MEAN_RIDGE * b.mean() + TINY for b in blocks)
            return factorize(list(ridged), upper, most_dense)
        if upper is not None:
            pairs = zip(self.roots, blocks, strict=True)
            whole = block_diagonal([np.broadcast_to(root, own.shape) for root, own in pairs])
            upper = (whole.T.tocsr() @ upper) @ whole
        blocks = [r.T @ own @ r + np.eye(len(r)) for r, own in zip(self.roots, blocks, strict=True)]
        return factorize(blocks, upper, most_dense)

    @cached_property
    def exact(self) -> LevelSystem:
        """The same, with more of the covariances between crossed levels."""
        later = sum(n_levels * r for n_levels, r in self.shapes[1:])
        return replace(self, once=True) if MOST_DENSE < later <= MOST_DENSE_ONCE else self

    def log_det(self) -> float:
        """Return that of the standardized effects' information."""
        return self.exact.standard.log_det

    def standardized(self, effects: Array) -> Array:
        """Return what has the prior's penalty as its sum of squares."""
        return blockwise(self.inverse_roots, self.shapes, effects)

    def penalty(self, effects: Vector) -> float:
        return float((self.standardized(effects) ** 2).sum()) if len(effects) else 0.0

    def pull(self, effects: Array) -> Array:
        """Multiply by the prior's precision."""
        transposed = [inverse.T for inverse in self.inverse_roots]
        return blockwise(transposed, self.shapes, self.standardized(effects))

    def solve(self, right: Matrix) -> tuple[Matrix, Matrix]:
        """Return the solution, and its products with the right sides."""
        if self.root is None:
            return self.standard.solve(right)
        right = blockwise([root.T for root in self.roots], self.shapes, right)
        solved, explained = self.standard.solve(right)
        return blockwise(self.roots, self.shapes, solved), explained

    def newton_step(self, effects: Vector) -> tuple[Vector, float]:
        """Return it with its chi-square, from the effects at which the sums were formed."""
        solved, gain = self.solve(self.sums.cross[self.fold, :, -1:] - self.pull(effects)[:, None])
        return solved[:, 0], gain.item()

    def covariance(self, scale: float = 1.0) -> LevelCovariance:
        """Return that of the effects, given the coefficients."""
        if not self.shapes:
            return LevelCovariance()
        roots = [np.sqrt(scale) * root for root in self.roots]
        return self.standard.covariance.of_multiples(roots, self.shapes)

    def outer(self, one: Array, other: Array) -> Matrix:
        """Sum over each factor's levels the products of their effects, as a block diagonal."""
        parts = (by_factor(self.shapes, each.reshape(len(each), -1)) for each in (one, other))
        pairs = zip(*parts, strict=True)
        return linalg.block_diag(*(np.einsum("gik,gjk->ij", a, b) for a, b in pairs))

    @cached_property
    def summed_variance(self) -> Matrix:
        """Of the standardized effects given the coefficients, over each factor's levels."""
        by_level = self.standard.covariance.by_level(self.shapes)
        total = linalg.block_diag(*(own.sum(axis=0) for own in by_level))
        if (missed := self.standard.missed) is not None:
            more = self.outer(*missed)
            total += (more + more.T) / 2
        return total
