"""Negative binomial counts with further zeros."""

from dataclasses import replace
from typing import Self

import numpy as np
from scipy.special import digamma, gammaln

from varcoef._engine.arrays import TINY, Matrix, Vector
from varcoef._engine.families.derivatives import Derivatives
from varcoef._engine.families.link import LOG
from varcoef._engine.families.negative_binomial import LOG_PARAMETER_RANGE
from varcoef._engine.families.submodel import Submodel
from varcoef._engine.families.zero_inflated import WEAK_PRECISION, ZERO, ZeroInflated, at_counts

STEP = 0.25  # between the nodes of the integral, and the log means at which it is taken
LOG_NODES = np.arange(-30, 4, STEP)


class ZeroInflatedNegativeBinomial(ZeroInflated):
    distribution = "zero_inflated_negative_binomial"
    parameter_label = "Alpha"

    @property
    def submodels(self) -> tuple[Submodel, ...]:
        return ZERO, Submodel("alpha", range(2, 3), precision=WEAK_PRECISION)

    def with_constants(self, constants: Vector) -> Self:
        return replace(self, parameter=float(np.exp(constants[0])))

    def counts(self, y: Vector, eta: Matrix) -> tuple[Derivatives, Vector, Matrix]:
        alpha, none = np.exp(eta[2, 0].clip(*LOG_PARAMETER_RANGE)), np.zeros(len(y))
        shape, mean = 1 / alpha, self.link.inverse(eta[0])[0]
        logarithm, kept = np.log1p(alpha * mean), 1 / (1 + alpha * mean)
        ways = at_counts(lambda k: gammaln(k + shape) - gammaln(shape) - gammaln(k + 1), y)
        half_deviance = (y + shape) * logarithm - y * (eta[0] + np.log(alpha)) - ways
        at_zero = np.array([-mean * kept, none, shape * logarithm - mean * kept])
        rise = at_counts(lambda count: digamma(count + shape) - digamma(shape), y)
        score = at_zero + np.array([y * kept, none, y * kept - shape * rise])
        diagonal = np.array([mean * kept, none, _information_on_log_alpha(eta[0], alpha)])
        return Derivatives(half_deviance, score, diagonal), -shape * logarithm, at_zero

    def count_variance(self, mean: Vector, eta: Matrix) -> Vector:
        return mean + np.exp(eta[2]) * mean**2


def _information_on_log_alpha(log_mean: Vector, alpha: float) -> Vector:
    """The expected trigamma is a sum over all counts, but an integral of their generating function.

    It depends on a row through the mean alone, so it is interpolated.
    """
    log_mean = np.nan_to_num(log_mean).clip(-20, 20)
    lattice = STEP * np.arange(log_mean.min() // STEP, log_mean.max() // STEP + 2)
    mean, x = np.exp(lattice), np.exp(LOG_NODES)
    gone = -np.expm1(-alpha * x)
    beyond = -np.expm1(-np.log1p(alpha * mean[:, None] * gone) / alpha)
    found = beyond @ (STEP * x**2 * np.exp(-x) / gone) - mean / (1 + alpha * mean)
    return np.exp(np.interp(log_mean, lattice, np.log(np.maximum(found, TINY))))


DEFAULTS = [ZeroInflatedNegativeBinomial(LOG)]
