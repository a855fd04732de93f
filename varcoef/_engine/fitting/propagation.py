"""Integrate random effects out of a discrete response's likelihood, by expectation propagation.

Such a row says little, so in a small group the posterior is far from normal at its mode, and
Laplace's method misjudges the variances. Here each row's likelihood gives way to a Gaussian *site*,
such that putting the likelihood back would change neither the mean nor the variance of its eta.
A site follows from those two alone, so nothing is kept for each row.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from varcoef._engine.arrays import TINY, Array, Matrix, Vector
from varcoef._engine.design.design import Design
from varcoef._engine.design.gram import Gram
from varcoef._engine.design.kernels import tile_rows
from varcoef._engine.design.level_kernels import level_rows
from varcoef._engine.families.derivatives import Derivatives
from varcoef._engine.families.family import Family
from varcoef._engine.families.likelihood import Working
from varcoef._engine.fitting.posterior import Posterior
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.fitting.task import Task
from varcoef._engine.hermite import normal_nodes
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import Rows, or_one, sums_by_level
from varcoef._engine.solve.level_covariance import LevelCovariance
from varcoef._engine.solve.level_effects import LevelEffects
from varcoef._engine.solve.level_system import LevelSystem

N_NODES, N_MATCHINGS = 9, 3  # a fixed number of each keeps a site smooth in its row's eta
MIDDLE = N_NODES // 2
LEAST_VARIANCE = 1e-8  # of eta, below which its nodes would differ by little more than rounding
RIDGE = 1e-3  # on the curvature of a matching, since one node may hold all the weight
LEAST_ROUNDS, MOST_ROUNDS = 3, 40  # the variances lag a round behind the means
TOLERANCE = 1e-7  # a step's chi-square per effect
SWING, LEAST_SHARE = 0.7, 0.25  # a step's chi-square over the last's that halves all further steps
# Of a level's effects, the best informed directions along which the likelihood is integrated again.
N_DIRECTIONS, N_FINE_NODES = 2, 31


class _Sites(NamedTuple):
    """Matrices have a row for each node."""

    sd: Vector  # of eta
    at_nodes: list[Derivatives]  # the family's own
    weight: Vector
    shares: Matrix  # of the nodes in the posterior, with the likelihood in place of the site
    log_mean: Vector  # of likelihood over site, as a multiple of its value at the middle node

    @property
    def score(self) -> Matrix:
        pairs = zip(self.shares, self.at_nodes, strict=True)
        return np.sum([share * own.score for share, own in pairs], axis=0)


@dataclass(frozen=True, eq=False)
class Propagation(Posterior):
    design: Design
    covariance: LevelCovariance
    log_det: Callable[[], float]  # of the standardized effects' information
    penalty: float  # their sum of squares at the means

    def working(self, rows: Rows, eta: Vector) -> Working:
        sites = self._sites(rows, eta)
        root = np.sqrt(np.maximum(sites.weight, TINY))
        return root, sites.score[0] / root, sites.at_nodes[MIDDLE].half_deviance

    def derivatives(self, rows: Rows, eta: Matrix) -> Derivatives:
        sites, main = self._sites(rows, eta), self.design.predictors.start
        found = sites.at_nodes[MIDDLE].with_information(main, sites.weight)
        return found._replace(score=sites.score)

    def _sites(self, rows: Rows, eta: Array) -> _Sites:
        direction = self.design.weight_on(self.design.predictors.start, rows.n)
        z = level_rows(self.design, rows, direction)
        sd = np.sqrt(np.maximum(self.covariance.forms(z, z), LEAST_VARIANCE))
        at_nodes = self._at_nodes(self.family, rows, eta, sd)
        curvature, log_mean, shares = _matched(_relative(at_nodes, rows, self.scale))
        weight = np.maximum(curvature, 0) * self.scale * or_one(rows.frequency) / sd**2
        return _Sites(sd, at_nodes, weight, shares, log_mean)

    def _at_nodes(self, family: Family, rows: Rows, eta: Array, sd: Vector) -> list[Derivatives]:
        step = sd * self.design.weight_on(self.design.predictors.start, rows.n)
        return [family.linearised(rows, eta + x * step) for x in normal_nodes(N_NODES)[0]]

    def log_likelihood(self, solution: Solution, family: Family, scale: float) -> float:
        given = solution.task.source.reduce(
            partial(self._of_rows, family, scale, solution.predictor)
        )
        return given - (self.penalty / self.scale + self.log_det()) / 2

    def _of_rows(
        self, family: Family, scale: float, predictor: Callable[[Rows], Array], chunk: Chunk
    ) -> float:
        rows, eta = chunk.rows, predictor(chunk.rows)
        sites = self._sites(rows, eta)
        change = _relative(self._at_nodes(family, rows, eta, sites.sd), rows, scale)
        change -= _relative(sites.at_nodes, rows, self.scale)
        each = sites.log_mean + logsumexp(change + np.log(sites.shares + TINY), axis=0)
        at_means = family.loglike(rows, family.fitted(eta), scale)
        return at_means + float(np.sum(each * or_one(rows.frequency)))

    def shortfall(self, solution: Solution) -> float:
        """The sites err alike in the rows of one level, which quadrature over its effects mends.

        With that, a model whose other variances are zero has the likelihood of the smaller one.
        """
        system, total = solution.levels.system, 0.0
        for k, (root, within) in enumerate(zip(system.roots, system.sums.within, strict=True)):
            information, directions = np.linalg.eigh(root.T @ within[0] @ root)
            steps = root @ directions * np.sqrt(self.scale / (1 + information))[:, None]
            for step in steps.T[-N_DIRECTIONS:]:
                misfit = partial(self._misfit, k, step, solution.predictor)
                by_level = solution.task.source.reduce(misfit)
                total += _log_mean(by_level).sum()
        return total

    def _misfit(
        self, k: int, step: Matrix, predictor: Callable[[Rows], Array], chunk: Chunk
    ) -> Matrix:
        """Sum by level the log of likelihood over site at each node; in a row it averages 1."""
        design, main = self.design, self.design.predictors.start
        found = np.zeros((N_FINE_NODES, step.shape[1]))
        for rows in chunk.rows.tiles(tile_rows(N_FINE_NODES)):
            eta, count = predictor(rows), or_one(rows.frequency)
            sites, axis = self._sites(rows, eta), design.weight_on(main, rows.n)
            sd = (design.level_z(rows)[k] * step[:, rows.level[k]]).sum(axis=0)
            moves = normal_nodes(N_FINE_NODES)[0][:, None] * sd
            with np.errstate(all="ignore"):  # a far node may be impossible
                halves = [self.family.linearised(rows, eta + x * axis).half_deviance for x in moves]
            ratio = moves * (sites.weight * moves / 2 - sites.score[main]) - np.array(halves)
            ratio /= self.scale * count
            found += sums_by_level(rows, k, step.shape[1], count * (ratio - _log_mean(ratio)))
        return found


def _log_mean(logarithms: Matrix) -> Vector:
    return logsumexp(logarithms, 0, normal_nodes(len(logarithms))[1][:, None])


def _relative(at_nodes: list[Derivatives], rows: Rows, scale: float) -> Matrix:
    """Return the log-likelihood of one copy of each row, less that at the middle node."""
    halves = np.array([own.half_deviance for own in at_nodes])
    return (halves[MIDDLE] - halves) / (scale * or_one(rows.frequency))


def _matched(log_likelihood: Matrix) -> tuple[Matrix, Vector, Matrix]:
    """Find each site exp(a x - b x² / 2), from a log-likelihood at standard normal nodes x.

    It minimises the log of the mean of likelihood over site, less b / 2, which is convex.
    Return b, that log of the mean, and each node's share in it.
    """
    x, weights = normal_nodes(N_NODES)
    features, powers = np.column_stack([x, -x * x / 2]), np.vander(x, 5, increasing=True).T
    below, above = log_likelihood[MIDDLE - 1], log_likelihood[MIDDLE + 1]
    step = x[MIDDLE + 1]
    site = np.array([(above - below) / (2 * step), np.minimum(-(above + below) / step**2, 1)])
    for left in reversed(range(N_MATCHINGS + 1)):
        logarithms = log_likelihood - features @ site
        largest = logarithms.max(axis=0)
        shares = np.exp(logarithms - largest) * weights[:, None]
        total, *sums = powers @ shares
        if not left:
            break
        mean, square, cube, fourth = sums / total
        slope = np.array([mean, (1 - square) / 2])
        first, second = square - mean**2 + RIDGE, (fourth - square**2) / 4 + RIDGE
        between = (mean * square - cube) / 2
        change = np.array([second, first]) * slope - between * slope[::-1]
        change /= first * second - between**2
        site += change / np.sqrt(1 + (change * slope).sum(axis=0))  # damped, far from the answer
    return site[1], largest + np.log(total), shares / total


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
            penalty=levels.penalty(means),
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
    return replace(posterior, log_det=system.log_det), np.r_[coef[:n_coef], means], gram
