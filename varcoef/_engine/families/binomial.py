"""Successes among trials; the response is their share."""

from typing import Any

import numpy as np
from scipy.special import betainc, gammaln, xlogy
lazy from scipy.stats import binom

from varcoef._engine.arrays import TINY, Array, Vector
from varcoef._engine.families.family import LEAST_VARIANCE, Family, log_ratio, tails
from varcoef._engine.families.likelihood import Working
from varcoef._engine.families.link import LOGIT
from varcoef._engine.rows.rows import Rows, or_one, precision
from varcoef._engine.rows.totals import Totals

MARGIN = 1e-15  # by which a probability is kept from 0 and 1


class Binomial(Family):
    distribution = "binomial"
    canonical_link = "logit"
    discrete = True
    most_levels = 2
    takes_trials = True
    mean_range = (0.0, 1.0)
    statsmodels_class = "Binomial"
    if_overdispersed = "quasibinomial"

    def variance(self, mean: Array) -> Any:
        return mean * (1 - mean)

    def unit_deviance(self, y: Vector, mean: Array) -> Vector:
        mean = mean.clip(MARGIN, 1 - MARGIN)
        if (y * y == y).all():  # half the logarithms
            return -2 * np.log(np.abs(1 - y - mean))
        return 2 * (log_ratio(y, mean) + log_ratio(1 - y, 1 - mean))

    def saturated(self, y: Vector, size: Any) -> Any:
        if np.all(size == 1) and (y * y == y).all():
            return 0.0
        hits, misses = y * size, (1 - y) * size
        ways = gammaln(size + 1) - gammaln(hits + 1) - gammaln(misses + 1)
        return ways + xlogy(hits, y) + xlogy(misses, 1 - y)

    def interval(self, mean: Vector, variance: Vector, alpha: float, df: float) -> list[Vector]:
        return [1.0 * (1 - mean < share) for share in tails(alpha)]

    def weighted_interval(
        self, mean: Vector, variance: Vector, weight: Vector, alpha: float, df: float
    ) -> list[Vector]:
        trials = np.maximum(np.rint(weight), 1)
        return [binom.ppf(share, trials, mean) / trials for share in tails(alpha)]

    def shares_below(self, rows: Rows, eta: Array, scale: float) -> tuple[Vector, Vector]:
        """An overdispersed count is taken for one of fewer trials."""
        mean, fractional = self.valid(self.mean(eta)), (rows.y * rows.y != rows.y).any()
        trials = precision(rows) / scale if fractional or rows.trials is not None else 1
        hits, misses = rows.y * trials, (1 - rows.y) * trials
        below = betainc(misses + 1, np.maximum(hits, TINY), 1 - mean)
        up_to = betainc(np.maximum(misses, TINY), hits + 1, 1 - mean)
        return np.where(hits > 0, below, 0), np.where(misses > 0, up_to, 1)

    def loglike(self, rows: Rows, mean: Array, scale: float) -> float:
        """The variance weights of proportions are their trials, as in R."""
        if rows.trials is None and rows.weight is not None:
            rows = rows._replace(trials=rows.weight / or_one(rows.frequency))
        return super().loglike(rows, mean, scale)

    def out_of_range(self, y: Vector) -> tuple[Vector, str, str]:
        remedy = "Recode it as 0/1, or give counts as 'successes + failures ~ ...'."
        return (y < 0) | (y > 1), "between 0 and 1", remedy

    def encoded(self, rows: Rows) -> Rows:
        rows = super().encoded(rows)
        if rows.weight is None and (rows.y * rows.y != rows.y).any():
            return rows._replace(weight=np.ones(rows.n))  # rows without weights are 0 or 1
        return rows

    def start(self, y: Vector, overall_mean: float) -> Vector:
        return (y + 0.5) / 2

    def valid(self, mean: Array) -> Array:
        return np.where((mean >= 0) & (mean <= 1), mean.clip(MARGIN, 1 - MARGIN), np.nan)

    def unweighted(self, rows: Rows, eta: Vector) -> Working:
        if self.link.name == "logit":
            return _logistic(rows.y, eta, fractional=rows.weight is not None)
        return super().unweighted(rows, eta)

    def kurtosis(self, mean: Array) -> Any:
        return 1 / np.maximum(self.variance(mean), LEAST_VARIANCE) - 6

    def variance_is_certain(self, totals: Totals) -> bool:
        return totals.binary and (totals.unweighted or "trials" not in totals.present)


def _logistic(y: Vector, eta: Vector, fractional: bool) -> tuple[Vector, Vector, Vector]:
    """Everything from one exponential, exp(eta / 2), and accurate in both tails."""
    eta = eta.clip(-600, 600)
    half = np.multiply(eta, 0.5)
    np.exp(half, out=half)
    total = half * half
    total += 1
    root = half / total
    residual = y - 1
    residual *= half
    residual += np.divide(y, half, out=half)
    half_deviance = np.log(total, out=total)
    half_deviance -= np.multiply(eta, y, out=eta)
    if fractional:
        half_deviance += xlogy(y, y) + xlogy(1 - y, 1 - y)
    return root, residual, half_deviance


DEFAULTS = [Binomial(LOGIT), Binomial(LOGIT, quasi=True)]
