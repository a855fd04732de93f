"""A population's mean response, with its slopes in everything that was estimated."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special
lazy from scipy.stats import qmc

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.design.kernels import column_sums, linear_predictor
from varcoef._engine.design.level_kernels import level_rows
from varcoef._engine.hermite import normal_nodes
from varcoef._engine.rows.rows import Rows
from varcoef._engine.survival.baseline import Baseline, with_fewer_steps
from varcoef.glm.analysis.analysis import Analysis

# Gauss-Hermite nodes, which hold a logistic mean to about 1e-6 at each standard deviation.
LEAST_NODES, NODES_PER_SD, MOST_NODES = 5, 14, 81
N_DRAWS = 64  # for the effects of several classes at once
MOST_STEPS = 300  # of a baseline hazard, for each stratum


@dataclass(frozen=True, eq=False)
class Averages:
    """An average is a matrix with a row for each part of the mean, such as a class.

    Its columns are the value; its slopes in the coefficients; those in independent standard errors
    of the variances or of the baseline hazard; and those in any fixed effects.
    """

    analysis: Analysis
    share: Vector  # of each row
    horizon: float = np.nan  # of the mean time to an event

    def of(self, rows: Rows, time: float | None, beyond: bool) -> Matrix:
        """``time`` is that of a survival probability, in place of the mean time to an event."""
        estimate, covariance = self.analysis.estimate, self.analysis.covariance
        design = estimate.layout.design
        if estimate.family.has_risk_sets:
            until = (self.horizon, True) if time is None else (time, False)
            pieces = self._baseline.average(design, estimate.coef, rows, self.share, *until)
            return np.hstack(pieces)[None]
        without = estimate.layout.encoder.without_random_effects(rows)
        eta = linear_predictor(design, estimate.coef, without, beyond)
        variance, errors = self._variances(rows, estimate.level_priors), self._errors(rows)
        parts = []
        for mean, slope, of_variance in zip(*self._integrated(eta, variance), strict=True):
            weight = slope * self.share
            gradient, of_levels = column_sums(design, without, weight, beyond), np.zeros(0)
            if design.absorbs:
                of_levels = level_rows(design, rows, weight).sum(axis=0)
                gradient -= of_levels @ covariance.level_regression
            doubts = (errors * of_variance).sum(axis=1) @ self.share
            parts.append(np.r_[mean @ self.share, gradient, doubts, of_levels])
        found = np.array(parts)
        if estimate.inestimable is not None and estimate.undetermined(without).any():
            found[:, 0] = np.nan
        return found

    @cached_property
    def _baseline(self) -> Baseline:
        estimate, survival = self.analysis.estimate, self.analysis.survival
        assert survival is not None
        return with_fewer_steps(
            survival.baseline, estimate.layout.design, estimate.coef, MOST_STEPS
        )

    def _variances(self, rows: Rows, covariances: list[Matrix]) -> Matrix:
        """Return what the random effects of new levels add to each predictor's."""
        layout = self.analysis.estimate.layout
        design, pairs = layout.design, list(zip(layout.random, covariances, strict=True))
        found = np.zeros((len(design.predictors), rows.n if pairs else 1))
        for own, predictor in zip(found, design.predictors if pairs else (), strict=False):
            weight = design.weight_on(predictor, rows.n)
            own += sum(factor.variance(design, each, rows, weight) for factor, each in pairs)
        return found

    def _errors(self, rows: Rows) -> Array:
        """Return how those variances move with each of their standard errors."""
        by_error = zip(*self.analysis.covariance.variance_errors, strict=True)
        found = [self._variances(rows, list(each)) for each in by_error]
        return np.array(found) if found else np.zeros((0, 1, rows.n))

    def _integrated(self, eta: Array, variance: Matrix) -> tuple[Array, Array, Array]:
        """Return each part's mean over the effects, and its slopes in eta and their variances."""
        estimate, sd = self.analysis.estimate, np.sqrt(np.maximum(variance, 0))
        family, main = estimate.family, estimate.layout.design.main
        linear = family.link.name == "identity" or not sd.any()
        mean = slope = of_variance = np.zeros(())
        for weight, node in [(1.0, 0 * sd[:, :1])] if linear else _nodes(sd):
            moved = eta if linear else eta.copy()
            if not linear:
                np.atleast_2d(moved)[main] += sd * node
            linked, gradients = map(np.array, zip(*family.linked(moved), strict=True))
            own, steepness = family.link.inverse(linked)
            gradients = (gradients.swapaxes(0, -2) * steepness).swapaxes(0, -2) * weight
            mean, slope = mean + weight * own, slope + gradients
            # Stein's identity gives the second derivative from the first.
            by_predictor = gradients.reshape(len(own), -1, own.shape[1])[:, main]
            of_variance = of_variance + by_predictor * (node / np.where(sd > 0, 2 * sd, np.inf))
        return mean, slope, of_variance

    def covariance(self, slopes: Matrix, of_coef: Matrix, whole: bool) -> Array:
        """Return that of some averages, or its diagonal, given the coefficients' own."""
        analysis, n_coef = self.analysis, len(of_coef)
        n_levels = analysis.estimate.layout.design.n_level_effects
        edge = slopes.shape[1] - n_levels * analysis.estimate.layout.design.absorbs
        gradient, doubts, of_levels = slopes[:, :n_coef], slopes[:, n_coef:edge], slopes[:, edge:]
        left, right = np.hstack([gradient @ of_coef, doubts]), slopes[:, :edge]
        if (moved := analysis.covariance.with_variances).size:
            left += np.hstack([doubts @ moved.T, gradient @ moved])
        if of_levels.size:
            weighed, plain = analysis.level_covariance.weighed(of_levels)
            left, right = np.hstack([left, weighed]), np.hstack([right, plain])
        return left @ right.T if whole else np.maximum(np.vecdot(left, right), 0)


def _nodes(sd: Matrix) -> Iterator[tuple[float, Matrix]]:
    """Yield weights, and standard normal values for each predictor."""
    if len(sd) == 1:
        count = int(min(LEAST_NODES + NODES_PER_SD * sd.max(), MOST_NODES))
        x, weight = normal_nodes(count)
        kept = weight > 1e-16 * weight.max()
        return zip(weight[kept], x[kept, None, None], strict=True)
    half = special.ndtri(qmc.Sobol(len(sd), seed=0).random(N_DRAWS // 2))
    half = half @ np.linalg.inv(np.linalg.cholesky(half.T @ half / len(half))).T
    return zip(np.full(N_DRAWS, 1 / N_DRAWS), np.r_[half, -half][..., None], strict=True)
