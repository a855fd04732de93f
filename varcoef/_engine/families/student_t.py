"""Responses with heavy tails: a location, plus a scale times Student's t."""

from dataclasses import replace
from typing import Self

import numpy as np
from scipy import special

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.families.derivatives import Derivatives, from_entries
from varcoef._engine.families.link import IDENTITY
from varcoef._engine.families.location_scale import SCALE, LocationScale
from varcoef._engine.families.submodel import Submodel

# Normal noise would send the degrees of freedom to infinity, so their log has a wide prior.
TYPICAL_DF, LOG_DF_SD = 10.0, 3.0
LOG_DF_RANGE = (-5.0, 7.0)  # about that; beyond it their information is lost in rounding


class StudentT(LocationScale):
    distribution = "student_t"
    parameter_label = "Df of t"

    @property
    def submodels(self) -> tuple[Submodel, ...]:
        return SCALE, Submodel("df", range(2, 3), precision=LOG_DF_SD**-2)

    def tail_df(self, eta: Matrix) -> float:
        return _df(eta[2, 0]) if eta.size else np.inf

    def with_constants(self, constants: Vector) -> Self:
        return replace(self, parameter=_df(constants[0]))

    def per_row(self, y: Vector, eta: Matrix) -> Derivatives:
        df, inverse = self.tail_df(eta), np.exp(-eta[1])
        standardized = (y - eta[0]) * inverse
        squared = standardized**2
        pull, logarithm = (df + 1) / (df + squared), np.log1p(squared / df)
        constant = special.betaln(df / 2, 0.5) + np.log(df) / 2
        of_scale = pull * squared - 1
        of_df = df * (special.digamma((df + 1) / 2) - special.digamma(df / 2) - logarithm)
        score = np.array([pull * standardized * inverse, of_scale, (of_df + of_scale) / 2])

        # Lange, Little and Taylor (1989), appendix B.
        trigamma = special.zeta(2, df / 2) - special.zeta(2, (df + 1) / 2)
        own = np.empty(score.shape)
        own[0], own[1] = (df + 1) / (df + 3) * inverse**2, 2 * df / (df + 3)
        own[2] = df**2 * trigamma / 4 - df * (df + 5) / (2 * (df + 1) * (df + 3))
        half_deviance = constant + eta[1] + (df + 1) / 2 * logarithm
        return from_entries(half_deviance, score, own, {(1, 2): -2 * df / (df + 1) / (df + 3)})


def _df(eta: float) -> float:
    return float(TYPICAL_DF * np.exp(np.clip(eta, *LOG_DF_RANGE)))


DEFAULTS = [StudentT(IDENTITY)]
