"""Poisson counts with further zeros."""

import numpy as np
from scipy.special import gammaln

from varcoef._engine.arrays import TINY, Matrix, Vector
from varcoef._engine.families.derivatives import Derivatives
from varcoef._engine.families.link import LOG
from varcoef._engine.families.submodel import Submodel
from varcoef._engine.families.zero_inflated import ZERO, ZeroInflated, at_counts


class ZeroInflatedPoisson(ZeroInflated):
    distribution = "zero_inflated_poisson"
    if_overdispersed = "zero_inflated_negative_binomial"

    @property
    def submodels(self) -> tuple[Submodel, ...]:
        return (ZERO,)

    def counts(self, y: Vector, eta: Matrix) -> tuple[Derivatives, Vector, Matrix]:
        mean, none = self.link.inverse(eta[0])[0], np.zeros(len(y))
        half_deviance = mean - y * eta[0] + at_counts(lambda count: gammaln(count + 1), y)
        found = Derivatives(half_deviance, np.array([y - mean, none]), np.array([mean, none]))
        return found, -mean, np.array([-mean, none])

    def count_variance(self, mean: Vector, eta: Matrix) -> Vector:
        return mean

    def kurtosis(self, mean: Matrix) -> Vector:
        zero, rate, _ = self._parts(mean)
        gap = zero * rate  # from the overall mean up to the counts'
        of_counts = rate * (1 + 3 * rate + 4 * gap + 6 * gap**2) + gap**4
        fourth = zero * (rate - gap) ** 4 + (1 - zero) * of_counts
        return fourth / (self.moments(mean)[1] ** 2 + TINY) - 3


DEFAULTS = [ZeroInflatedPoisson(LOG)]
