"""Integrate level effects out by Laplace's method.

That adds half the log determinant of their information to minus the log-likelihood, and so to each
row's score a term in how its weight changes with eta. The bias that many fixed effects give the
coefficients of a binary response is, to first order, a term of the same form.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations_with_replacement

import numpy as np

from varcoef._engine.arrays import TINY, Array, Matrix, Vector
from varcoef._engine.design.gram import Gram
from varcoef._engine.design.kernels import add_level_effects
from varcoef._engine.design.level_kernels import level_rows
from varcoef._engine.families.derivatives import Derivatives
from varcoef._engine.families.family import Family
from varcoef._engine.families.likelihood import Working
from varcoef._engine.fitting.normal_posterior import NormalPosterior
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.fitting.task import Task
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import Rows, in_full, or_one
from varcoef._engine.solve.level_effects import LevelEffects
from varcoef._engine.solve.level_system import LevelSystem

SPACING = 1e-4  # of the differences in eta
WIDE_SPACING = 0.01  # of differences of differences, in the effects' standard deviations
MODE_TOLERANCE, MOST_MODE_STEPS = 1e-10, 60  # a step's chi-square per effect


@dataclass(frozen=True, eq=False)
class Laplace(NormalPosterior):
    def working(self, rows: Rows, eta: Vector) -> Working:
        moved = add_level_effects(np.zeros(eta.shape), self.design, self.skew, rows)
        root, residual, half_deviance = self.family.working(rows, eta - moved)
        root = in_full(root, rows.n)
        pull = self.pull(rows, eta - moved) / np.where(root == 0, np.inf, root)
        return root, residual - root * moved + pull, half_deviance

    def derivatives(self, rows: Rows, eta: Matrix) -> Derivatives:
        moved = add_level_effects(np.zeros(eta.shape), self.design, self.skew, rows)
        found = self.family.derivatives(rows, eta - moved)
        return found._replace(score=found.score + self.pull(rows, eta - moved) - found.times(moved))

    def pull(self, rows: Rows, mode: Array) -> Array:
        """Return what the determinant adds to each row's score."""
        variance = self.variance(rows)
        powered = self.family.link.in_units_of_response and mode.ndim == 1
        step = SPACING * (np.abs(mode) if powered else 1)
        if self.design.absorbs:
            up, down = (self.family.link.inverse(mode + s)[1] for s in (step, -step))
            bend = np.log((np.abs(up) + TINY) / (np.abs(down) + TINY)) / (2 * step)
            return bend * _traced(self.family, rows, mode, variance) / 2
        found = np.zeros(np.atleast_2d(mode).shape)
        for predictor, axis in enumerate(np.eye(len(found))):
            if self.family.submodels:
                step = WIDE_SPACING * (1 if predictor else np.sqrt(variance[0, 0]) + TINY)
            change = step * (axis[:, None] if mode.ndim > 1 else 1)
            up, down = (_traced(self.family, rows, mode + s, variance) for s in (change, -change))
            found[predictor] = (down - up) / (4 * step)
        return found.reshape(mode.shape)

    def pulls_by_level(self, predictor: Callable[[Rows], Array], chunk: Chunk) -> Vector:
        with np.errstate(all="ignore"):
            pull = self.pull(chunk.rows, predictor(chunk.rows))
        return level_rows(self.design, chunk.rows, pull).sum(axis=0)

    def variance(self, rows: Rows) -> Array:
        """Return the covariance of the effects' parts in each row's predictors, (m, m, n)."""
        m, design = self.design.n_predictors, self.design
        found = np.zeros((m, m, rows.n))
        if self.covariance.is_unlinked:
            parts = zip(self.covariance.blocks, rows.level, design.level_z(rows), strict=True)
            for blocks, level, z in parts:
                own = blocks[level].reshape(rows.n, *(len(design.predictors), len(z)) * 2)
                found[design.main, design.main] += np.einsum("naibj,in,jn->abn", own, z, z)
            return found
        zs = {a: level_rows(design, rows, design.weight_on(a, rows.n)) for a in design.predictors}
        for z in zs.values():
            z.eliminate_zeros()
        for a, b in combinations_with_replacement(zs, 2):
            found[a, b] = found[b, a] = self.covariance.forms(zs[a], zs[b])
        return found

    def log_likelihood(self, solution: Solution, family: Family, scale: float) -> float:
        predictor = solution.task.predictor(solution.reported_coef)
        given = solution.task.source.reduce(partial(self._given_modes, family, scale, predictor))
        return self.integrated(given)

    def _given_modes(
        self, family: Family, scale: float, predictor: Callable[[Rows], Array], chunk: Chunk
    ) -> float:
        """Another family changes the determinant too, which is allowed for to first order."""
        rows, eta = chunk.rows, predictor(chunk.rows)
        found = family.loglike(rows, family.fitted(eta), scale)
        if (family.parameter, scale) != (self.family.parameter, self.scale):
            variance = self.variance(rows)
            found -= _traced(family, rows, eta, variance).sum() / scale / 2
            found += _traced(self.family, rows, eta, variance).sum() / self.scale / 2
        return found


def _traced(family: Family, rows: Rows, eta: Array, variance: Array) -> Vector:
    """Return the trace of each row's information times its variance."""
    if eta.ndim == 1:
        return or_one(family.working(rows, eta)[0]) ** 2 * variance[0, 0]
    if not family.submodels:
        return family.derivatives(rows, eta).traced(variance)
    # The expected information would move with a submodel as the integral does not.
    step = np.zeros(eta.shape)
    step[0] = WIDE_SPACING * np.sqrt(variance[0, 0])
    fall = family.score(rows, eta - step)[0] - family.score(rows, eta + step)[0]
    return fall * step[0] / (2 * WIDE_SPACING**2)


def by_laplace(
    task: Task, coef: Vector, levels: LevelEffects, scale: float
) -> tuple[Laplace, Vector, Gram]:
    """Return the posterior, the coefficients with its means, and the Gram there."""
    n_coef, design = task.design.n_coef, task.design
    modes = coef[n_coef:] - (0 if task.posterior is None else task.posterior.skew)
    modes, system = _modes(replace(task, posterior=None), coef[:n_coef], modes, levels, scale)
    posterior = Laplace(
        family=task.family,
        scale=scale,
        skew=0 * modes,
        correction=None,
        design=design,
        covariance=system.covariance(scale),
        log_det=system.log_det,
        penalty=system.penalty(modes),
    )
    predictor = task.predictor(np.r_[coef[:n_coef], modes])
    pulls = task.source.reduce(partial(posterior.pulls_by_level, predictor))
    skew = system.solve(pulls[:, None])[0][:, 0]
    # The working model takes the squares of the means, which hold those of the skew.
    correction = system.outer(system.pull(skew), system.pull(skew)) / scale
    posterior = replace(posterior, skew=skew, correction=correction)
    coef = np.r_[coef[:n_coef], modes + skew]
    return posterior, coef, replace(task, posterior=posterior).gram(coef)


def _modes(
    task: Task, coef: Vector, modes: Vector, levels: LevelEffects, scale: float
) -> tuple[Vector, LevelSystem]:
    """Find the best effects for these coefficients, by Newton's method with halved steps."""
    least, step, system = np.inf, 0 * modes, levels.system
    for _ in range(MOST_MODE_STEPS):
        gram = task.gram(np.r_[coef, modes + step]).total()
        objective = gram.deviance.sum() + system.penalty(modes + step)
        if not objective <= least * (1 + 1e-12):  # rounding
            step /= 2
            continue
        least, modes, system = objective, modes + step, LevelSystem(gram.by_level, system.root)
        step, gain = system.newton_step(modes)
        if gain < MODE_TOLERANCE * scale * len(modes):
            return modes + step, system
    return modes, system
