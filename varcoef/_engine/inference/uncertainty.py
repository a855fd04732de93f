"""The covariance of the coefficients, and the variance of one curve's score given the rest."""

from dataclasses import dataclass

import numpy as np

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.smoothing.efficient_score import EfficientScore, efficient_score_at
from varcoef._engine.smoothing.mixture import mixture
from varcoef._engine.smoothing.prior import Prior
from varcoef._engine.solve.linear_algebra import invert, positive_part
from varcoef._engine.solve.minimum import Minimum
from varcoef._engine.solve.quadratic import Quadratic


@dataclass(frozen=True, eq=False)
class Uncertainty:
    minimum: Minimum
    scale: float
    pinned: Vector
    df: float = np.inf  # with which the variance of the estimates is known
    meat: Matrix | None = None  # the score's variance; None trusts the model
    n_units: float = np.inf  # independent pieces from which that is estimated
    bread: Matrix | None = None  # the information that goes with it
    clusters: Quadratic | None = None  # each one's share of the working model
    slack: Matrix | None = None  # the part of the priors' variance that is not believed

    def score_variance(self, data: EfficientScore, index: Vector, departure: Vector) -> Matrix:
        """Return a score's variance under a null from which the fit has this departure."""
        variance, meat, A = self.scale * data.information, self.meat, data.regression
        if self.clusters is not None:
            # Residuals of the fit itself are smallest just when it has chased noise.
            scores = self.clusters.score_at(self.minimum.coef - A @ departure)
            meat = len(scores) * np.atleast_2d(np.cov(scores.T))
        if meat is not None:
            variance = self._sandwiched(data, meat)
        if self.slack is None:
            return variance
        others = A.copy()
        others[index] = 0
        return variance - self.scale * others.T @ self.slack @ others

    def _sandwiched(self, data: EfficientScore, meat: Matrix) -> Matrix:
        """Replace the rows' share of the score's variance, and keep the other curves' priors'."""
        excess = meat - self.scale * self.minimum.quadratic.information
        return self.scale * data.information + data.regression.T @ excess @ data.regression

    def effective_scale(self, index: slice | Vector) -> float:
        """Return the scale at which independent rows would make a curve as noisy as it is."""
        if self.meat is None:
            return self.scale
        information = self.minimum.quadratic.information
        rows = self.minimum.inverse[index]
        weighted = information[index][:, index] @ rows
        expected = np.vdot(rows @ information, weighted)
        found = np.vdot(rows @ self.meat, weighted)
        return float(found / expected) if min(found, expected) > 0 else self.scale

    def _at_unit_scale(self, data: EfficientScore, index: slice | Vector) -> EfficientScore:
        """Return what independent rows of scale 1 would have to say to be as informative."""
        scale = max(self.effective_scale(index), 1e-250)
        information, score = data.information / scale, data.score / scale
        if self.meat is not None:
            # The variance differs by direction, but few clusters cannot show how.
            trust = self.n_units / (self.n_units + 2 * len(score))
            variance = (
                trust * self._sandwiched(data, self.meat) + (1 - trust) * scale * data.information
            )
            variance += np.eye(len(score)) * (1e-10 * scale * data.typical)
            weighted = data.information @ invert(variance)
            information, score = weighted @ data.information, weighted @ data.score
        return data._replace(information=information, score=score, typical=data.typical / scale)

    def covariance(self, penalized: list[slice], chosen: list[Prior], edf_power: float) -> Matrix:
        """Add up sampling variance, expected smoothing bias, and doubt about the smoothing.

        ``chosen`` are those of the ``penalized`` curves whose strength came from the data.
        """
        minimum = self.minimum
        inverse = minimum.inverse
        if self.meat is None:
            covariance = self.scale * inverse
        else:
            root_scale = np.full(len(inverse), np.sqrt(self.scale))
            for curve in penalized:
                root_scale[curve] = np.sqrt(self.effective_scale(curve))
            bias = minimum.penalty * np.outer(root_scale, root_scale)
            bread = inverse if self.bread is None else invert(self.bread + minimum.penalty)
            covariance = bread @ (self.meat + bias) @ bread
        before = covariance.copy()
        for prior in chosen:
            index = prior.where
            data = efficient_score_at(minimum, index)
            posterior = mixture(self._at_unit_scale(data, index), 1, prior, edf_power)
            extra = positive_part(posterior.within() - before[index][:, index])
            extra += posterior.spread(minimum.coef[index])
            covariance += data.regression @ extra @ data.regression.T
        free = ~self.pinned
        return (covariance + covariance.T) / 2 * np.outer(free, free)
