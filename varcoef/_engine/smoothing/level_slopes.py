"""Derivatives of minus twice the log-likelihood in the point of the random effects' prior."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.design.level_sums import blockwise, by_factor
from varcoef._engine.smoothing.working_model import WorkingModel
from varcoef._engine.solve.level_effects import LevelEffects
from varcoef._engine.solve.linear_algebra import invert, positive_part
from varcoef._engine.solve.minimum import Minimum

ROUGHLY = 1e4  # loosens an iterative solve: a Hessian needs only a few digits


@dataclass(frozen=True, eq=False)
class LevelSlopes:
    """Everything is in standardized effects."""

    model: WorkingModel
    point: Vector
    coef: Vector
    uncertain: Matrix  # the variance over the scale of those coefficients that are integrated out
    scale: float
    dof: float  # of the scale; infinite if it is not profiled out

    @cached_property
    def levels(self) -> LevelEffects:
        return self.model.reduced(self.point)

    @cached_property
    def _rows(self) -> Matrix:
        return self.levels.prior_rows

    @cached_property
    def _effects(self) -> Vector:
        return self.levels.system.standardized(self.levels.given(self.coef)) / np.sqrt(self.scale)

    @cached_property
    def _changes(self) -> Array:
        return self.model.penalties.level_prior.changes(self.point)

    @cached_property
    def _shortfall(self) -> Matrix:
        """By how much the effects' expected squares fall short of the prior's."""
        system, prior = self.levels.system, self.model.penalties.level_prior
        expected = system.summed_variance + system.outer(self._effects, self._effects)
        expected += system.outer(self._rows @ self.uncertain, self._rows)
        shortfall = np.diag(prior.n_levels) - expected
        if self.model.level_correction is not None:
            root = prior.root(self.point)
            shortfall += root.T @ self.model.level_correction @ root
        return shortfall

    @cached_property
    def gradient(self) -> Vector:
        return 2 * np.einsum("ab,jab->j", self._shortfall, self._changes)

    def along(self, one: Array) -> Vector:
        """Return the derivatives of the prior's variance as quadratic forms, (n_point, k)."""
        shapes = self.levels.system.shapes
        found: Any = 0.0
        for own, kinds in zip(by_factor(shapes, one), self.levels.system.kinds, strict=True):
            products = np.einsum("gak,gbk->abk", own, own)
            found += 2 * np.tensordot(self._changes[:, kinds, kinds], products, 2)
        return np.asarray(found)

    @cached_property
    def of_log_scale(self) -> Vector:
        """How the profiled scale follows the point."""
        return -self.along(self._effects[:, None])[:, 0] / self.dof

    @cached_property
    def information(self) -> Matrix:
        """The mean of the observed and the expected Hessian, which needs no traces."""
        system = self.levels.system
        moved = np.column_stack(
            [
                blockwise([change[k, k] for k in system.kinds], system.shapes, self._effects)
                for change in self._changes + self._changes.mT
            ]
        )
        through = self._rows.T @ moved
        found = moved.T @ moved - system.standard.solve(moved, ROUGHLY * (moved**2).sum(axis=0))[1]
        found -= through.T @ self.uncertain @ through
        if self.dof < np.inf:
            found -= self.dof * np.outer(self.of_log_scale, self.of_log_scale)
        return found

    @property
    def hessian(self) -> Matrix:
        """With the bending of the point's own coordinates, as far as that shortens steps."""
        bending = 2 * np.einsum("iab,jab->ij", self._changes, self._shortfall @ self._changes)
        bending += self.model.penalties.level_prior.second_changes(self.gradient)
        return self.information + positive_part(bending)


def level_slopes(model: WorkingModel, point: Vector, minimum: Minimum) -> LevelSlopes:
    """Take the restricted likelihood, or else integrate out only the penalized coefficients."""
    uncertain, dof = minimum.inverse, model.nobs - model.penalties.unpenalized.sum()
    if not model.restricted:
        index = np.ix_(*[~model.penalties.unpenalized] * 2)
        uncertain, dof = np.zeros(uncertain.shape), model.nobs
        if index[0].size:
            uncertain[index] = invert((minimum.quadratic.information + minimum.penalty)[index])
    if model.known_scale:
        return LevelSlopes(model, point, minimum.coef, uncertain, 1.0, np.inf)
    scale = (max(minimum.objective, 0) + model.floor) / dof
    return LevelSlopes(model, point, minimum.coef, uncertain, scale, dof)
