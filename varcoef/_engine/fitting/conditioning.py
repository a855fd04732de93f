"""Take fixed effects out of a logistic likelihood, by conditioning on each level's successes.

The chance of a level's total is a Fourier sum of a product over its rows, so it needs only sums by
level, whatever the partitions. The factor with the most levels is treated so. The bias from any
others is corrected to first order.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit

from varcoef._engine.arrays import TINY, Array, Matrix, Vector
from varcoef._engine.design.gram import Gram
from varcoef._engine.families.likelihood import Working
from varcoef._engine.fitting.posterior import Posterior
from varcoef._engine.fitting.task import Task
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import Rows, in_full, sums_by_level
from varcoef._engine.solve.level_effects import LevelEffects

# With so many angles the sum is exact for up to 14 trials. For more, it confuses only totals that
# lie a period apart, which is so many of their standard deviations.
N_ANGLES, PERIOD = 7, 6.0
LONGEST_STEP, MOST_STEPS, TOLERANCE = 1.0, 60, 1e-10  # of effects; the last, a chi-square each
LEAST_WEIGHT = 1e-10  # of a level, below which its responses are decided


@dataclass(frozen=True, eq=False)
class Conditioning(Posterior):
    """Arrays end in an axis over the first factor's levels."""

    effects: Vector  # of all factors
    turns: Matrix  # exp(i angle), from the first angle above zero
    shares: Matrix  # in the chance of the total, from the angle zero
    inflation: Vector  # of the weights, for what eliminating the level takes from them
    variances: list[Vector]  # of the effects of each further factor

    def working(self, rows: Rows, eta: Vector) -> Working:
        (level, *others), chance = rows.level, expit(eta)
        given_total = self.shares[0].real[level]
        for turn, share in zip(self.turns, self.shares[1:], strict=True):
            turned = turn[level]
            given_total += (share[level] * turned / (1 + chance * (turned - 1))).real
        mean, trials = (chance * given_total).clip(0, 1), in_full(rows.weight, rows.n)
        weight = trials * mean * (1 - mean) * self.inflation[level]
        variance = sum(own[code] for own, code in zip(self.variances, others, strict=True))
        score = trials * (rows.y - mean) + variance * weight * (0.5 - mean)
        root = np.sqrt(np.maximum(weight, TINY))
        return root, score / root * (weight > TINY), self.family.working(rows, eta)[2]


def can_condition(task: Task) -> bool:
    """Whether the link is canonical, and the rows count whole trials and successes."""
    if not (task.design.absorbs and task.family.has_observed_information):
        return False
    return not task.source.reduce(_count_fractions)


def _count_fractions(chunk: Chunk) -> int:
    trials = in_full(chunk.rows.weight, chunk.rows.n)
    counts = np.array([trials, trials * chunk.rows.y])
    return int(np.count_nonzero(np.abs(counts - counts.round()) > 1e-6))


def by_conditioning(
    task: Task, coef: Vector, levels: LevelEffects, scale: float
) -> tuple[Conditioning, Vector, Gram]:
    """Return the likelihood, the coefficients with the first factor's best effects, and a Gram."""
    n_coef, coef = task.design.n_coef, coef.copy()
    if task.posterior is not None:  # Newton's steps from the biased effects can swing ever wider
        last = task.posterior.effects
        coef[n_coef:] = coef[n_coef:].clip(last - LONGEST_STEP, last + LONGEST_STEP)
    first = task.design.level_effects(coef)[0][:, 0]  # a view
    for _ in range(MOST_STEPS):
        moments = partial(_moments, task.predictor(coef), len(first))
        excess, variance, squares = task.source.reduce(moments)
        step = excess / (variance + LEAST_WEIGHT)
        if step @ excess < TOLERANCE * len(first):
            break
        first += step.clip(-LONGEST_STEP, LONGEST_STEP)
    period = np.maximum(2 * N_ANGLES + 1, PERIOD * np.sqrt(variance))
    angles = 2 * np.pi * np.arange(1, N_ANGLES + 1)[:, None] / period
    terms = 2 * np.exp(task.source.reduce(partial(_log_terms, task.predictor(coef), angles)))
    weights = [own[0].ravel() for own in levels.system.sums.within[1:]]
    posterior = Conditioning(
        family=task.family,
        scale=scale,
        skew=0 * coef[n_coef:],
        correction=None,
        effects=coef[n_coef:],
        turns=np.exp(1j * angles),
        shares=np.vstack([np.ones(len(first)), terms]) / (1 + terms.real.sum(axis=0)),
        inflation=1 / (1 - np.minimum(squares / (variance**2 + TINY), 0.5)),
        variances=[1 / (weight + LEAST_WEIGHT) for weight in weights],
    )
    return posterior, coef, replace(task, posterior=posterior).gram(coef)


def _moments(predictor: Callable[[Rows], Array], n_levels: int, chunk: Chunk) -> Matrix:
    """Sum by level the successes less their mean, and each trial's variance and its square."""
    rows, chance = chunk.rows, expit(predictor(chunk.rows))
    variance = chance * (1 - chance)
    each = np.array([rows.y - chance, variance, variance**2]) * in_full(rows.weight, rows.n)
    return sums_by_level(rows, 0, n_levels, each)


def _log_terms(predictor: Callable[[Rows], Array], angles: Matrix, chunk: Chunk) -> Matrix:
    """Return the log characteristic function of each level's total, less the observed one."""
    rows, chance = chunk.rows, expit(predictor(chunk.rows))
    level, trials, found = rows.level[0], in_full(rows.weight, rows.n), []
    for angle in angles:
        real, imaginary = 1 + chance * (np.cos(angle) - 1)[level], chance * np.sin(angle)[level]
        size = np.log(real**2 + imaginary**2) / 2
        phase = np.arctan2(imaginary, real) - angle[level] * rows.y
        sums = sums_by_level(rows, 0, len(angle), [trials * size, trials * phase])
        found.append(sums[0] + 1j * sums[1])
    return np.array(found)
