"""Take fixed effects out of a logistic likelihood, by conditioning on each level's successes.

The chance of a level's total is a Fourier sum of a product over its rows, so it needs only sums by
level, whatever the partitions. The factor with the most levels is treated so. The bias from any
others is corrected to first order.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from varcoef._engine.arrays import TINY, Array, Matrix, Vector
from varcoef._engine.design.design import Design
from varcoef._engine.design.gram import Gram
from varcoef._engine.design.level_kernels import level_rows
from varcoef._engine.families.family import Family
from varcoef._engine.families.likelihood import Working
from varcoef._engine.fitting.posterior import Posterior
from varcoef._engine.fitting.task import Task
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import Rows, in_full, sums_by_level
from varcoef._engine.solve.level_effects import LevelEffects
from varcoef._engine.solve.level_system import LevelSystem

# With so many angles the sum is exact for up to 14 trials. For more, it confuses only totals that
# lie a period apart, which is so many of their standard deviations.
N_ANGLES, PERIOD = 7, 6.0
LONGEST_STEP, MOST_STEPS, TOLERANCE = 1.0, 60, 1e-10  # of effects; the last, a chi-square each
LEAST_WEIGHT = 1e-10  # of a level or a row, below which its responses are decided


class _Totals(NamedTuple):
    """The chance of each level's total. Arrays end in an axis over the first factor's levels."""

    coef: Vector  # with the effects at which those totals are the expected ones
    turns: Matrix  # exp(i angle), from the first angle above zero
    shares: Matrix  # in the chance, from the angle zero
    log_chance: float  # of all totals, each times its level's mean weight
    inflation: Vector  # of the rows' weights, for what eliminating the level takes from them


@dataclass(frozen=True, eq=False)
class Conditioning(Posterior):
    design: Design
    totals: _Totals
    system: LevelSystem | None  # of the effects, if there are further factors

    def working(self, rows: Rows, eta: Vector) -> Working:
        level, chance, totals = rows.level[0], expit(eta), self.totals
        given_total = totals.shares[0].real[level]
        for turn, share in zip(totals.turns, totals.shares[1:], strict=True):
            turned = turn[level]
            given_total += (share[level] * turned / (1 + chance * (turned - 1))).real
        mean, size = (chance * given_total).clip(0, 1), in_full(rows.weight, rows.n)
        weight = size * mean * (1 - mean) * totals.inflation[level]
        leverage = np.where(weight > LEAST_WEIGHT, self._further_variance(rows) * weight, 0)
        score = size * (rows.y - mean) + leverage * (0.5 - mean)
        root = np.sqrt(np.maximum(weight, TINY))
        return root, score / root * (weight > TINY), self.family.working(rows, eta)[2]

    def _further_variance(self, rows: Rows) -> Any:
        """Return what estimating the other factors' effects adds to each row's variance."""
        if self.system is None:
            return 0.0
        z, solver = level_rows(self.design, rows, np.ones(rows.n)), self.system.standard
        return np.maximum(solver.covariance.forms(z, z) - solver.inverse[rows.level[0], 0, 0], 0)


def conditional_log_likelihood(task: Task, coef: Vector) -> float:
    totals = _totals(task, coef)
    of_rows = task.source.reduce(partial(_of_rows, task.family, task.predictor(totals.coef)))
    return of_rows - totals.log_chance


def _of_rows(family: Family, predictor: Callable[[Rows], Array], chunk: Chunk) -> float:
    return family.loglike(chunk.rows, family.fitted(predictor(chunk.rows)), 1.0)


def can_condition(task: Task) -> bool:
    """Whether the link is canonical, and the rows count whole trials and successes."""
    if not (task.design.absorbs and task.family.has_observed_information):
        return False
    return not task.source.reduce(partial(_count_fractions, _trials(task)))


def _trials(task: Task) -> Callable[[Rows], Vector]:
    """The weight of a response of 0 or 1 is no number of trials; its frequency is."""
    return partial(
        _field, "frequency" if task.family.variance_is_certain(task.totals) else "weight"
    )


def _field(name: str, rows: Rows) -> Vector:
    return in_full(getattr(rows, name), rows.n)


def _count_fractions(trials: Callable[[Rows], Vector], chunk: Chunk) -> int:
    counts = trials(chunk.rows) * np.array([np.ones(chunk.rows.n), chunk.rows.y])
    return int(np.count_nonzero(np.abs(counts - counts.round()) > 1e-6))


def by_conditioning(
    task: Task, coef: Vector, levels: LevelEffects, scale: float
) -> tuple[Conditioning, Vector, Gram]:
    """Return the likelihood, the coefficients with the first factor's best effects, and a Gram."""
    n_coef, design = task.design.n_coef, task.design
    if task.posterior is not None:  # Newton's steps from the biased effects can swing ever wider
        last = task.posterior.totals.coef[n_coef:]
        coef = np.r_[coef[:n_coef], coef[n_coef:].clip(last - LONGEST_STEP, last + LONGEST_STEP)]
    totals, system = _totals(task, coef), levels.system if design.factors[1:] else None
    posterior = Conditioning(task.family, scale, 0 * coef[n_coef:], None, design, totals, system)
    return posterior, totals.coef, replace(task, posterior=posterior).gram(totals.coef)


def _totals(task: Task, coef: Vector) -> _Totals:
    coef, trials = coef.copy(), _trials(task)
    first = task.design.level_effects(coef)[0][:, 0]  # a view
    for _ in range(MOST_STEPS):
        moments = partial(_moments, trials, task.predictor(coef), len(first))
        excess, variance, squares, count, weight = task.source.reduce(moments)
        step = excess / (variance + LEAST_WEIGHT)
        if step @ excess < TOLERANCE * len(first):
            break
        first += step.clip(-LONGEST_STEP, LONGEST_STEP)
    period = np.maximum(2 * N_ANGLES + 1, PERIOD * np.sqrt(variance))
    angles = 2 * np.pi * np.arange(1, N_ANGLES + 1)[:, None] / period
    log_terms = task.source.reduce(partial(_log_terms, trials, task.predictor(coef), angles))
    terms = np.vstack([np.ones(len(first)), 2 * np.exp(log_terms)])
    total = terms.real.sum(axis=0)
    return _Totals(
        coef=coef,
        turns=np.exp(1j * angles),
        shares=terms / total,
        log_chance=float(np.log(total / period) @ (weight / np.maximum(count, 1))),
        inflation=1 / (1 - np.minimum(squares / (variance**2 + TINY), 0.5)),
    )


def _moments(
    trials: Callable[[Rows], Vector],
    predictor: Callable[[Rows], Array],
    n_levels: int,
    chunk: Chunk,
) -> Matrix:
    """Sum by level: each trial's residual, variance and its square; the trials; the weights."""
    rows, chance = chunk.rows, expit(predictor(chunk.rows))
    variance, count = chance * (1 - chance), trials(rows)
    each = np.array([rows.y - chance, variance, variance**2]) * count
    return sums_by_level(rows, 0, n_levels, [*each, count, rows.weight])


def _log_terms(
    trials: Callable[[Rows], Vector],
    predictor: Callable[[Rows], Array],
    angles: Matrix,
    chunk: Chunk,
) -> Matrix:
    """Return the log characteristic function of each level's total, less the observed one."""
    rows, chance = chunk.rows, expit(predictor(chunk.rows))
    level, count, found = rows.level[0], trials(rows), []
    for angle in angles:
        real, imaginary = 1 + chance * (np.cos(angle) - 1)[level], chance * np.sin(angle)[level]
        size = np.log(real**2 + imaginary**2) / 2
        phase = np.arctan2(imaginary, real) - angle[level] * rows.y
        sums = sums_by_level(rows, 0, len(angle), [count * size, count * phase])
        found.append(sums[0] + 1j * sums[1])
    return np.array(found)
