"""Integrate one random intercept out by adaptive Gauss-Hermite quadrature."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from varcoef._engine.arrays import TINY, Array, Matrix, Vector
from varcoef._engine.design.gram import Gram
from varcoef._engine.design.kernels import SUM_TILE_ROWS
from varcoef._engine.design.level_sums import LevelSums
from varcoef._engine.families.family import Family
from varcoef._engine.families.likelihood import Working
from varcoef._engine.fitting.posterior import Posterior
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.fitting.task import Task
from varcoef._engine.hermite import normal_nodes
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import Rows, or_one
from varcoef._engine.solve.level_effects import LevelEffects

# A posterior is the more skewed the wider it is on the scale of a logit or a logarithm.
LEAST_NODES, NODES_PER_SD, MOST_NODES = 5, 10, 51
RESTING, NEAR_ENOUGH = 0.1, 0.25  # a shift in standard deviations, or a change of their log
MOST_ADAPTATIONS = 20
MOST_NARROWING = 0.3  # in one adaptation, since all the weight may have fallen on one node
KEPT_RANGE = (0.02, 2.0)
STEADYING = 0.01  # share of the prior's precision; a smaller weight is within the rule's error


@dataclass(frozen=True, eq=False)
class Quadrature(Posterior):
    """Arrays are (n_nodes, n_levels)."""

    nodes: Matrix  # the effect at each
    width: Vector  # the standard deviation for which they were laid
    log_weights: Matrix  # with the prior's density
    probability: Matrix
    offsets: Matrix  # from the posterior's mean
    kept: Vector  # share of each level's weight that gives it the posterior's variance

    def working(self, rows: Rows, eta: Vector) -> Working:
        """Average each row's score and weight over its level's posterior."""
        (level,), (score, weight) = rows.level, np.zeros((2, rows.n))
        for offsets, probability in zip(self.offsets, self.probability, strict=True):
            share = probability[level]
            root, residual, _ = self.family.working(rows, eta + offsets[level])
            weighted, possible = share * or_one(root), share > 0
            np.add(weight, weighted * or_one(root), out=weight, where=possible)
            np.add(score, weighted * residual, out=score, where=possible)
        root = np.sqrt(np.maximum(weight, TINY))
        return root, score / root, self.family.working(rows, eta)[2]

    def adjusted(self, gram: Gram) -> Gram:
        """Those weights are right within a level, but overstate what its mean tells."""
        (within,), cross = gram.by_level.within, gram.by_level.cross
        weight, kept = np.maximum(within[..., 0], TINY**0.5), self.kept[:, None]
        columns, products = cross[..., :-1], gram.products.copy()
        products[:, :-1, :-1] -= (columns * ((1 - kept) / weight)).mT @ columns
        products[:, -1, -1] += (cross[..., -1:] ** 2 * (1 / kept - 1) / weight).sum(axis=(1, 2))
        cross = np.concatenate([columns * kept, cross[..., -1:]], axis=2)
        return Gram(products, gram.deviance, LevelSums(cross, (within * kept[..., None],)))

    def log_likelihood(self, solution: Solution, family: Family, scale: float) -> float:
        (means,) = solution.task.design.level_effects(solution.coef)
        offsets, source = self.nodes - means.T, solution.task.source
        halves = source.reduce(partial(_half_deviances, family, solution.predictor, offsets))
        saturated = source.reduce(partial(_saturated, family, solution.predictor, scale))
        return saturated + special.logsumexp(self.log_weights - halves / scale, axis=0).sum()


def by_quadrature(
    task: Task, coef: Vector, levels: LevelEffects, scale: float
) -> tuple[Quadrature, Vector, Gram]:
    """Return the posterior, the coefficients with its means, and the Gram there.

    ``levels`` give the prior, and say where to lay the nodes first.
    """
    n_coef, (root,) = task.design.n_coef, levels.system.roots
    prior, mean = scale * root.item() ** 2, coef[n_coef:]
    sd = np.sqrt(levels.system.covariance(scale).blocks[0].ravel())
    if task.posterior is not None:  # nodes that follow every small change would never rest
        center, width = task.posterior.nodes.mean(axis=0), task.posterior.width
        resting = np.maximum(np.abs(mean - center) / width, np.abs(np.log(sd / width))) < RESTING
        mean, sd = np.where(resting, center, mean), np.where(resting, width, sd)
    x, log_weight = _hermite(task.nodes or _n_nodes(task.family, sd))
    for _ in range(MOST_ADAPTATIONS):
        nodes, width = mean + sd * x, sd
        log_weights = log_weight + np.log(sd / np.sqrt(prior)) - nodes**2 / (2 * prior)
        predictor = task.predictor(np.r_[coef[:n_coef], mean])
        halves = task.source.reduce(partial(_half_deviances, task.family, predictor, sd * x))
        with np.errstate(invalid="ignore"):
            probability = special.softmax(log_weights - halves / scale, axis=0)
        shift = np.vecdot(probability.T, x.T)
        spread = np.sqrt((probability * (x - shift) ** 2).sum(axis=0))
        mean, widening = mean + sd * shift, np.maximum(spread, MOST_NARROWING)
        sd = sd * widening
        if not np.abs(np.r_[shift, np.log(widening)]).max() > NEAR_ENOUGH:
            break
    parts = nodes, width, log_weights, probability, nodes - mean, np.ones(len(mean))
    posterior = Quadrature(task.family, scale, 0 * mean, None, *parts)
    coef = np.r_[coef[:n_coef], mean]
    gram = replace(task, posterior=posterior).gram(coef)
    weight, precision = gram.total().by_level.within[0].ravel(), scale / prior
    excess = weight + precision - scale / sd**2
    kept = (1 - excess / (weight + STEADYING * precision)).clip(*KEPT_RANGE)
    correction = precision**2 * (1 / (kept * weight + precision) - sd**2 / scale).sum()
    posterior = replace(posterior, kept=kept, correction=np.array([[correction]]))
    return posterior, coef, posterior.adjusted(gram)


def _n_nodes(family: Family, sd: Vector) -> int:
    widest = 1.0 if family.link.in_units_of_response else sd.max()
    return int(min(LEAST_NODES + 2 * round(NODES_PER_SD * widest / 2), MOST_NODES))


def _hermite(count: int) -> tuple[Matrix, Matrix]:
    """Return nodes, and log weights for any function over the root of 2 pi, as columns."""
    x, weight = normal_nodes(count)
    return x[:, None], (np.log(weight) + x**2 / 2)[:, None]


def _half_deviances(
    family: Family, predictor: Callable[[Rows], Array], offsets: Matrix, chunk: Chunk
) -> Matrix:
    """Sum by level at each node; infinite where that is outside the family's domain."""
    (level,), eta, found = chunk.rows.level, predictor(chunk.rows), np.empty(offsets.shape)
    pieces = [slice(at, at + SUM_TILE_ROWS) for at in range(0, len(eta), SUM_TILE_ROWS)]
    tiles, each = [chunk.rows.part(piece) for piece in pieces], np.empty(len(eta))
    with np.errstate(all="ignore"):
        for total, offset in zip(found, offsets, strict=True):
            for rows, piece in zip(tiles, pieces, strict=True):
                each[piece] = family.working(rows, eta[piece] + offset[level[piece]])[2]
            total[:] = np.bincount(level, each, len(total))
    return np.where(np.isnan(found), np.inf, found)


def _saturated(
    family: Family, predictor: Callable[[Rows], Array], scale: float, chunk: Chunk
) -> float:
    eta = predictor(chunk.rows)
    half_deviance = family.working(chunk.rows, eta)[2].sum()
    return family.loglike(chunk.rows, family.mean(eta), scale) + half_deviance / scale
