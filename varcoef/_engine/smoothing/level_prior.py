"""The covariance of each level's random effects, as a function of a point.

The effects are ``whitening @ U @ diag(d) ** 0.5`` times standard normal numbers, where U has ones
on its diagonal. The point holds each log d, and then the entries of U below that. The whitening
gives an average level an information of one, so neither units nor origins matter.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import linalg

from varcoef._engine.arrays import NO_INFORMATION, Array, Matrix, Vector
from varcoef._engine.design.level_factor import LevelFactor
from varcoef._engine.design.level_sums import LevelSums
from varcoef._engine.solve.aliases import find_aliases

START, LOWEST, HIGHEST = 1.0, -12.0, 28.0  # of a log d
STEEPEST = 1e3  # entry of U


@dataclass(frozen=True, eq=False)
class LevelPrior:
    """Matrices run over the kinds of effect, factor after factor."""

    whitening: Matrix
    scaled: Matrix  # marks the kinds that each d multiplies
    pairs: Matrix  # the row and column of each entry of U
    n_levels: Vector  # that have each kind

    @property
    def n_variances(self) -> int:
        return len(self.scaled)

    @property
    def start(self) -> Vector:
        return np.r_[np.full(self.n_variances, START), np.zeros(len(self.pairs))]

    @property
    def bounds(self) -> Matrix:
        ends = [(LOWEST, HIGHEST)] * self.n_variances + [(-STEEPEST, STEEPEST)] * len(self.pairs)
        return np.array(ends).T

    def _standard_root(self, point: Vector) -> tuple[Matrix, Vector]:
        unit, spread = np.eye(len(self.whitening)), np.exp(point[: self.n_variances] / 2)
        unit[*self.pairs.T] = point[self.n_variances :]
        spread = spread @ self.scaled
        return unit * spread, spread

    def root(self, point: Vector) -> Matrix:
        return self.whitening @ self._standard_root(point)[0]

    def changes(self, point: Vector) -> Array:
        """Return the root's derivatives, each multiplied from the left by its inverse."""
        root, spread = self._standard_root(point)
        inverse = linalg.solve_triangular(root, np.eye(len(root)), lower=True)
        found = np.zeros((len(point), *root.shape))
        found[: self.n_variances] = self.scaled[:, :, None] * np.eye(len(root)) / 2
        for change, (row, column) in zip(found[self.n_variances :], self.pairs, strict=True):
            change[:, column] = inverse[:, row] * spread[column]
        return found

    def second_changes(self, gradient: Vector) -> Matrix:
        """Return what the root's second derivatives add to the Hessian of a function."""
        count, found = self.n_variances, np.zeros((len(gradient),) * 2)
        found[:count, count:] = self.scaled[:, self.pairs[:, 1]] * gradient[count:] / 2
        found += found.T
        found[:count, :count] = np.diag(gradient[:count] / 2)
        return found


def level_prior(factors: Sequence[LevelFactor], sums: LevelSums) -> LevelPrior:
    """Effects on different linear predictors are independent."""
    information = linalg.block_diag(*(own[0].mean(axis=0) for own in sums.within))
    whitening, kinds = np.zeros(information.shape), np.eye(len(information))
    scaled, pairs, start = [], [], 0
    for factor in (each for each in factors for _ in range(each.n_predictors)):
        for bundle in np.unique(factor.bundles):
            index = start + np.flatnonzero(factor.bundles == bundle)
            own, roughness = information[index][:, index], factor.roughness[index - start]
            if roughness.any():
                most = max(*own.diagonal() / roughness, NO_INFORMATION)
                whitening[index, index] = (roughness * most) ** -0.5
                scaled.append(kinds[index].sum(axis=0))
            else:
                whitening[np.ix_(index, index)] = _whitening(own)
                scaled += list(kinds[index])
                pairs += [(later, earlier) for earlier, later in combinations(index, 2)]
        start += factor.n_columns
    n_levels = np.repeat([f.n_levels for f in factors], [f.n_effects for f in factors])
    return LevelPrior(whitening, np.array(scaled), np.array(pairs, int).reshape(-1, 2), n_levels)


def _whitening(information: Matrix) -> Matrix:
    if find_aliases(information, np.arange(len(information)), information.diagonal()):
        raise ValueError(
            "A column in re() is zero, or repeats the factor's other columns, so its effects have "
            "no variance of their own. Drop it; a level's curve already holds its slope."
        )
    return np.linalg.inv(np.linalg.cholesky(information)).T
