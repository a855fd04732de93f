"""The score's real variance, and all that follows from it for the coefficients."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from varcoef._engine.arrays import TINY, Matrix, Vector
from varcoef._engine.smoothing.efficient_score import EfficientScore, efficient_score_at
from varcoef._engine.smoothing.mixture import mixture
from varcoef._engine.smoothing.prior import Prior
from varcoef._engine.solve.linear_algebra import compact, invert, positive_part
from varcoef._engine.solve.minimum import Minimum

N_LEADING = 5  # directions of a curve, over which its dispersion is averaged
LEAST_DISPERSION = 1e-3  # share of that of all rows; less means that a curve's rows fit exactly
NO_INFORMATION_SHARE = 1e-10  # left to a direction that other terms explain, or no row informs


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """Everything is in the coordinates that are left once level effects are eliminated."""

    minimum: Minimum
    scale: float  # of the model, in whose units the priors of random effects are
    pinned: Vector
    cov_type: str = "nonrobust"  # the estimate that ran
    df: float = np.inf  # with which the variance is known, if every unit has an equal part in it
    meat: Matrix | None = None  # the score's variance; None trusts the model
    bread: Matrix | None = None  # the information that goes with it

    unequal_df: Callable[[Matrix], Vector] | None = None  # for directions of the score
    notes: tuple[str, ...] = ()

    def df_along(self, directions: Matrix) -> Vector:
        """Return the degrees of freedom of the variance of directions' @ score; NaN if too few."""
        if self.unequal_df is None:
            return np.full(directions.shape[1], float(self.df))
        return np.minimum(self.unequal_df(directions), self.df)

    def dispersion(self, curves: Iterable[tuple[slice, Vector]]) -> Vector:
        """Return the scale at which rows that obey the model would make each curve as noisy.

        A curve is its varying coefficients and their roughness. Other coefficients get NaN.
        """
        result = np.full(len(self.pinned), np.nan)
        information, meat = self.minimum.quadratic.compact_information, self.compact_meat
        for where, roughness in curves:
            result[where] = self.scale
            if self.meat is None:
                continue
            data = efficient_score_at(self.minimum, where)
            leading = likely_directions(data, compact(np.diag(roughness**-0.5)))[:, :N_LEADING]
            if leading.size:
                along = data.regression @ leading
                ratio = np.vdot(along, meat @ along) / np.vdot(along, information @ along)
                result[where] = max(ratio, self._least_dispersion)
        return result

    @cached_property
    def compact_meat(self) -> Any:
        return None if self.meat is None else compact(self.meat)

    @cached_property
    def _least_dispersion(self) -> float:
        assert self.meat is not None
        information = self.minimum.quadratic.information.diagonal()
        ratios = self.meat.diagonal()[information > 0] / information[information > 0]
        return max(LEAST_DISPERSION * ratios.mean(), 1e-18 * self.scale, TINY**0.5)

    def _root(self, dispersion: Vector) -> Vector:
        return np.sqrt(np.where(np.isnan(dispersion), self.scale, dispersion))

    def bias(self, dispersion: Vector, minimum: Minimum, directions: Matrix) -> Matrix:
        """Return what coefficients drawn from their priors add to the variance of some scores."""
        scaled = directions * self._root(dispersion)[:, None]
        return scaled.T @ (minimum.compact_penalty @ scaled)

    def conditional(self, dispersion: Vector) -> Matrix:
        """Return sampling variance plus expected smoothing bias, given the penalty."""
        minimum = self.minimum
        bread = minimum.inverse if self.bread is None else invert(self.bread + minimum.penalty)
        if self.meat is None:
            return self.scale * bread
        root = self._root(dispersion)
        left = compact(self.meat + minimum.penalty * np.outer(root, root)) @ bread
        return minimum.factored.solve(left) if self.bread is None else bread @ left

    def unconditional(
        self, dispersion: Vector, priors: list[Prior], edf_power: float, recenter: bool = False
    ) -> tuple[Matrix, Vector]:
        """Add the doubt about the smoothing of curves with these ``priors``.

        Return the covariance about the estimate plus a shift, which is zero unless ``recenter``.
        """
        conditional = self.conditional(dispersion)
        shift, regressions, spreads = np.zeros(len(conditional)), [], []
        for prior in priors:
            index, scale = prior.where, dispersion[prior.where][0]
            data, estimate = efficient_score_at(self.minimum, index), self.minimum.coef[index]
            posterior = mixture(data, scale, prior, edf_power)
            center = posterior.mean if recenter else estimate
            extra = positive_part(scale * posterior.within() - conditional[index][:, index])
            extra += posterior.spread(center)
            regressions.append(data.regression)
            spreads.append(data.regression @ extra)
            shift += data.regression @ (center - estimate)
        free, covariance = ~self.pinned, conditional
        if priors:
            covariance = covariance + np.hstack(spreads) @ np.hstack(regressions).T
        return (covariance + covariance.T) / 2 * np.outer(free, free), shift * free


def likely_directions(data: EfficientScore, prior_root: Matrix) -> Matrix:
    """Return directions of unit information, from that in which a smooth signal shows best."""
    _, vectors = np.linalg.eigh(prior_root.T @ data.information @ prior_root)
    directions = prior_root @ vectors[:, ::-1]
    information = np.vecdot(directions.T @ data.information, directions.T)
    kept = information > NO_INFORMATION_SHARE * data.typical * (directions**2).sum(axis=0)
    return directions[:, kept] / np.sqrt(information[kept])
