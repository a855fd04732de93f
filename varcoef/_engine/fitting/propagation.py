"""Integrate random effects out of a discrete response's likelihood, by expectation propagation.

Such a row says little, so in a small group the posterior is far from normal at its mode, and
Laplace's method misjudges the variances. Here each row's likelihood gives way to a Gaussian *site*,
such that putting the likelihood back would change neither the mean nor the variance of its eta.
A site follows from those two alone, so nothing is kept for each row.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import logsumexp

from varcoef._engine.arrays import TINY, Array, Matrix, Vector
from varcoef._engine.design.gram import Gram
from varcoef._engine.design.level_kernels import level_rows
from varcoef._engine.families.derivatives import Derivatives
from varcoef._engine.families.family import Family
from varcoef._engine.families.likelihood import Working
from varcoef._engine.fitting.level_grid import mended
from varcoef._engine.fitting.normal_posterior import NormalPosterior
from varcoef._engine.fitting.site_grid import site_grids
from varcoef._engine.fitting.sites import Sites, moved, node_moves, relative
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.fitting.task import Task
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import Rows, or_one
from varcoef._engine.solve.level_effects import LevelEffects
from varcoef._engine.solve.level_system import LevelSystem

LEAST_ROUNDS, MOST_ROUNDS = 3, 40  # the variances lag a round behind the means
TOLERANCE = 1e-7  # a step's chi-square per effect
SWING, LEAST_SHARE = 0.7, 0.25  # a step's chi-square over the last's that halves all further steps


@dataclass(frozen=True, eq=False)
class Propagation(NormalPosterior):
    def working(self, rows: Rows, eta: Vector) -> Working:
        sites = self._sites(rows, eta)
        root = np.sqrt(np.maximum(self._weight(sites, rows), TINY))
        return root, sites.score[0] / root, sites.at_mean.half_deviance

    def derivatives(self, rows: Rows, eta: Matrix) -> Derivatives:
        sites, main = self._sites(rows, eta), self.design.predictors.start
        found = sites.at_mean.with_information(main, self._weight(sites, rows))
        return found._replace(score=sites.score)

    def _sites(self, rows: Rows, eta: Array) -> Sites:
        direction = self.design.weight_on(self.design.predictors.start, rows.n)
        z = level_rows(self.design, rows, direction)
        variance = self.covariance.forms(z, z)
        return Sites.matched(self.design, self.family, self.scale, rows, eta, variance)

    def _weight(self, sites: Sites, rows: Rows) -> Vector:
        return np.maximum(sites.curvature, 0) * self.scale * or_one(rows.frequency) / sites.sd**2

    def log_likelihood(self, solution: Solution, family: Family, scale: float) -> float:
        given = solution.task.source.reduce(
            partial(self._of_rows, family, scale, solution.predictor)
        )
        return self.integrated(given)

    def _of_rows(
        self, family: Family, scale: float, predictor: Callable[[Rows], Array], chunk: Chunk
    ) -> float:
        rows, eta = chunk.rows, predictor(chunk.rows)
        sites = self._sites(rows, eta)
        change = relative(moved(self.design, family, rows, eta, node_moves(sites.sd)), rows, scale)
        change -= relative(sites.at_nodes, rows, self.scale)
        each = sites.log_mean + logsumexp(change + np.log(sites.shares + TINY), axis=0)
        at_means = family.loglike(rows, family.fitted(eta), scale)
        return at_means + float(np.sum(each * or_one(rows.frequency)))

    def shortfall(self, solution: Solution) -> float:
        """With it, a model whose other variances are zero has the likelihood of the smaller one."""
        grids = site_grids(solution.task, solution.coef, solution.levels.system, self.scale)
        return sum(grid.log_gain(solution.task.source) for grid in grids)


def can_propagate(task: Task) -> bool:
    """Whether the response is discrete, and random effects enter one unbounded predictor."""
    family, eta = task.family, np.zeros(1)
    open_ended = family.separable and family.bounded(eta) is eta
    simple = family.known_scale and len(family.predictors) == 1
    return open_ended and simple and task.design.has_random_effects


def by_propagation(
    task: Task, coef: Vector, levels: LevelEffects, scale: float
) -> tuple[Propagation, Vector, Gram]:
    """Return the posterior, the coefficients with its means, and the Gram there."""
    n_coef, system = task.design.n_coef, levels.system
    means, step, gain = coef[n_coef:], np.zeros(len(coef) - n_coef), np.inf
    share = 1.0
    for done in range(1, MOST_ROUNDS + 1):
        means = means + share * step
        posterior = Propagation(
            family=task.family,
            scale=scale,
            skew=0 * means,
            correction=np.zeros_like(system.root),
            design=task.design,
            covariance=system.covariance(scale),
            log_det=system.log_det,
            penalty=system.penalty(means),
        )
        gram = replace(task, posterior=posterior).gram(np.r_[coef[:n_coef], means])
        if not gram.finite:
            break
        last, system = system, LevelSystem(gram.total().by_level, system.root)
        before, (step, gain) = gain, system.newton_step(means)
        if done >= LEAST_ROUNDS and gain < TOLERANCE * scale * len(means):
            break
        if gain > SWING * before:  # under a large variance, sites and means chase each other
            share = max(share / 2, LEAST_SHARE)
        if share < 1:
            kept, new = last.sums.combined(np.array([[1 - share]])), np.array([[share]])
            system = replace(system, sums=kept + system.sums.combined(new))
    coef, correction = np.r_[coef[:n_coef], means], posterior.correction
    if gram.finite:
        gram, correction = mended(task, coef, system, gram, site_grids(task, coef, system, scale))
    return replace(posterior, log_det=system.log_det, correction=correction), coef, gram
