"""One of several ordered levels: the log odds of a level or a lower one are threshold - eta."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special

from varcoef._engine.arrays import TINY, Array, Matrix, Vector
from varcoef._engine.families.derivatives import Derivatives
from varcoef._engine.families.joint import Joint
from varcoef._engine.families.link import LOGIT
from varcoef._engine.families.submodel import Submodel
from varcoef._engine.rows.rows import Rows
from varcoef._engine.rows.totals import Totals


@dataclass(frozen=True, eq=False)
class Ordinal(Joint):
    distribution = "ordinal"
    canonical_link = "logit"  # the information below is the observed one
    discrete = True
    most_levels = 101  # a pass takes time in proportion to their square
    takes_numbers = False
    takes_order = True
    has_intercept = False
    has_saturated = True
    mean_range = (0.0, 1.0)

    n_levels: int = 2

    @property
    def submodels(self) -> tuple[Submodel, ...]:
        return (Submodel("threshold", range(1, self.n_levels)),)

    def with_levels(self, n_levels: int) -> Self:
        return replace(self, n_levels=n_levels)

    def encoded(self, rows: Rows) -> Rows:
        return rows._replace(y=rows.y.astype(np.intp))

    def response_sum(self, rows: Rows) -> Any:
        return np.bincount(rows.y, rows.weight, self.n_levels)

    def variance_is_certain(self, totals: Totals) -> bool:
        return True

    def null_eta(self, mean: Any) -> Vector:
        return np.r_[0, special.logit(mean.cumsum()[:-1])]

    def per_row(self, y: Vector, eta: Matrix) -> Derivatives:
        """A level's probability is F(a) (1 - F(b)) (1 - exp(b - a)), which keeps both tails."""
        row, ends = np.arange(len(y)), np.r_[-np.inf, eta[1:, 0], np.inf]
        gap = np.diff(ends)  # the thresholds are the same in every row
        narrowness = 1 / np.expm1(gap)
        above = 1 / (1 + np.exp(np.minimum(ends[1:][y] - eta[0], 700)))
        below = 1 / (1 + np.exp(np.minimum(eta[0] - ends[:-1][y], 700)))
        half_deviance = np.log1p(narrowness)[y] - np.log((1 - above) * (1 - below) + TINY)

        def placed(of_eta: Any, of_lower: Any, of_upper: Any) -> Matrix:
            found = np.zeros((len(eta) + 1, len(y)))
            found[y, row], found[y + 1, row] = of_lower, of_upper
            found[0] = of_eta
            return found[:-1]

        score = placed(below - above, -below - narrowness[y], above + narrowness[y])
        # The information is the sum of three squares, on a, b and a - b; two roots give it.
        on_a, on_b = above * (1 - above), below * (1 - below)
        total = np.sqrt(on_a + on_b + TINY)
        apart = np.sqrt((narrowness * (1 + narrowness))[y] + on_a * on_b / total**2)
        roots = placed(-total, on_b / total, on_a / total), placed(0, -apart, apart)
        return Derivatives(half_deviance, score, None, tuple((1, root) for root in roots))

    def mean(self, eta: Array) -> Array:
        lower, upper = _ends(eta)
        return special.expit(upper) * special.expit(-lower) * -np.expm1(lower - upper)

    def moments(self, eta: Matrix) -> tuple[Vector, Vector]:
        """Those of the level's number, from 0."""
        probability, number = self.mean(eta), np.arange(self.n_levels)
        mean = number @ probability
        return mean, ((number[:, None] - mean) ** 2 * probability).sum(axis=0)

    def shares_below(self, rows: Rows, eta: Array, scale: float) -> tuple[Vector, Vector]:
        lower, upper = (special.expit(end[rows.y, np.arange(rows.n)]) for end in _ends(eta))
        return lower, upper

    def linked(self, eta: Array) -> Iterator[tuple[Vector, Array]]:
        """Yield the log odds of each level against all the others."""
        for level, (lower, upper, mean) in enumerate(zip(*_ends(eta), self.mean(eta), strict=True)):
            below, above = special.expit(lower), special.expit(-upper)
            own, rest = np.maximum(mean, TINY), np.maximum(below + above, TINY)
            gradient = np.zeros((len(eta) + 1, eta.shape[1]))
            gradient[level], gradient[level + 1] = -below * (1 - below), above * (1 - above)
            gradient[0] = -gradient[level] - gradient[level + 1]
            yield np.log(own) - np.log(rest), gradient[:-1] / (own * rest + TINY)


def _ends(eta: Matrix) -> tuple[Matrix, Matrix]:
    """Return each level's lower and upper threshold, less eta."""
    ends = np.pad(eta[1:] - eta[0], ((1, 1), (0, 0)), constant_values=(-np.inf, np.inf))
    return ends[:-1], ends[1:]


DEFAULTS = [Ordinal(LOGIT)]
