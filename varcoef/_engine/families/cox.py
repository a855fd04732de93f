"""Times to an event, by Cox's partial likelihood. Its sums over risk sets are in ``survival``."""

from typing import Any

import numpy as np

from varcoef._engine.arrays import TINY, Array, Vector
from varcoef._engine.families.family import LEAST_VARIANCE, Family, log_ratio
from varcoef._engine.families.likelihood import Working
from varcoef._engine.families.link import LOG
from varcoef._engine.rows.rows import Rows, or_one
from varcoef._engine.rows.totals import Totals


class Cox(Family):
    """The response marks events, and the mean is the relative hazard."""

    distribution = "cox"
    canonical_link = "log"
    takes_levels = False
    has_intercept = False
    has_risk_sets = True
    has_saturated = False

    @property
    def known_scale(self) -> bool:
        return True

    @property
    def ratio(self) -> str:
        return "hazard ratio"

    def variance_is_certain(self, totals: Totals) -> bool:
        return totals.unweighted

    def null_eta(self, mean: Any) -> Vector:
        return np.zeros(1)

    def working(self, rows: Rows, eta: Vector) -> Working:
        """No row has a score of its own, but events show where the information lies."""
        return np.sqrt(rows.y * or_one(rows.weight)), 0 * eta, 0 * eta

    def residuals(self, rows: Rows, eta: Array, kind: str) -> Array:
        martingale = rows.y - rows.expected
        if kind == "deviance":
            half = log_ratio(rows.y, np.maximum(rows.expected, TINY)) - martingale
            return np.sign(martingale) * np.sqrt(2 * np.maximum(half, 0))
        power = {"response": 0, "pearson": 0.5, "working": 1}[kind]
        return martingale / np.maximum(rows.expected, LEAST_VARIANCE) ** power

    def new_observation(
        self, mean: Array, doubt: Array, scale: Any, weight: Any, alpha: float, df: float
    ) -> list[Vector]:
        return []

    def shares_below(self, rows: Rows, eta: Array, scale: float) -> tuple[Vector, Vector]:
        """A censored time could be any later one."""
        share = -np.expm1(-rows.expected)
        return share, np.where(rows.y > 0, share, 1)


DEFAULTS = [Cox(LOG)]
