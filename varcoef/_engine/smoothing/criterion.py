"""Criteria for log smoothing parameters rho, with exact derivatives.

The penalty is ``base + diag(exp(rho) @ components)``. Every criterion is scaled like a
deviance, so that one tolerance serves them all.
"""

from dataclasses import dataclass

import numpy as np

from varcoef._engine.arrays import TINY, Array, Matrix, Vector
from varcoef._engine.solve.minimum import Minimum, solve
from varcoef._engine.solve.quadratic import Quadratic
from varcoef._engine.solve.taylor import Taylor

LEAST_GROWTH = 1e-14  # of a determinant along a scan; less is rounding


@dataclass(frozen=True, eq=False)
class Criterion:
    method: str  # "reml", "gcv" or "cv"
    train: Quadratic  # per fold; only cross-validation has more than one
    test: Quadratic
    base: Matrix
    components: Matrix  # (n_penalties, n_coef)
    nobs: float
    n_unpenalized: int
    known_scale: bool
    floor: float  # added to sums of squares, below which they are rounding error
    scale: float = 1.0  # if it is known

    def _solve(self, rho: Vector) -> tuple[Matrix, list[Minimum]]:
        weighted = np.exp(rho)[:, None] * self.components
        penalty = self.base + np.diag(weighted.sum(axis=0))
        return weighted, [solve(self.train[k], penalty) for k in range(len(self.train.rss))]

    def __call__(self, rho: Vector) -> Taylor:
        weighted, fits = self._solve(rho)
        if self.method == "reml":
            return self.restricted(*_reml_parts(fits[0], weighted))
        loss = _loss(fits[0], self.test[0], weighted)
        for k in range(1, len(fits)):
            loss = loss.plus(_loss(fits[k], self.test[k], weighted))
        loss = self._profiled(loss, self.nobs)
        if self.method == "cv":
            return loss
        edf = _edf(fits[0], weighted)
        if self.known_scale:
            return loss.plus(edf, 2)  # UBRE
        left = Taylor(self.nobs - edf.value, -edf.gradient, -edf.hessian)
        return loss.plus(left.log(-2 * self.nobs))

    def restricted(self, objective: Taylor, log_det: Taylor) -> Taylor:
        """Return -2 times the restricted log-likelihood, with the scale profiled out."""
        return self._profiled(objective, self.nobs - self.n_unpenalized).plus(log_det)

    def _profiled(self, loss: Taylor, dof: float) -> Taylor:
        if self.known_scale:
            return Taylor._make(part / self.scale for part in loss)
        return loss._replace(value=max(loss.value, 0) + self.floor).log(dof)

    def scan(self, rho: Vector, grids: dict[int, Vector]) -> Matrix:
        """Return the criterion as each rho alone runs over its grid, by low-rank updates."""
        weighted, fits = self._solve(rho)
        return np.array([self._scan_one(weighted, fits, i, x - rho[i]) for i, x in grids.items()])

    def _scan_one(self, weighted: Matrix, fits: list[Minimum], i: int, shift: Vector) -> Vector:
        index = np.flatnonzero(weighted[i])
        root, change = np.sqrt(weighted[i, index]), np.expm1(shift)[:, None]
        loss = np.zeros(len(shift))
        for k, fit in enumerate(fits):
            columns = fit.inverse[:, index] * root
            values, vectors = np.linalg.eigh(root[:, None] * columns[index])
            growth = np.maximum(1 + change * values, LEAST_GROWTH)
            rotated = (root * fit.coef[index]) @ vectors
            pull = change / growth * rotated
            if self.method == "reml":
                loss += fit.objective + pull @ rotated
                continue
            test, directions = self.test[k], columns @ vectors
            curvature = directions.T @ test.information @ directions
            loss += test(fit.coef) + pull @ (2 * test.score_at(fit.coef) @ directions)
            loss += np.vecdot(pull @ curvature, pull)
        if self.known_scale:
            loss /= self.scale
        else:
            dof = self.nobs - self.n_unpenalized if self.method == "reml" else self.nobs
            loss = dof * np.log(np.maximum(loss, 0) + self.floor)
        if self.method == "cv":
            return loss
        if self.method == "reml":
            total = weighted.sum(axis=0)
            prior_growth = np.maximum(1 + change * weighted[i, index] / total[index], LEAST_GROWTH)
            prior = np.log(total[total > 0]).sum() + np.log(prior_growth).sum(axis=1)
            return loss + fit.log_det + np.log(growth).sum(axis=1) - prior
        edf = fit.edf.sum() - (change / growth) @ curvature.diagonal()
        if self.known_scale:
            return loss + 2 * edf
        return loss - 2 * self.nobs * np.log(np.maximum(self.nobs - edf, TINY))


def _reml_parts(fit: Minimum, weighted: Matrix) -> tuple[Taylor, Taylor]:
    """Return the penalized sum of squares, and log|F + P| - log|P|+."""
    inverse, pulls = fit.inverse, weighted * fit.coef
    slope = pulls @ fit.coef
    objective = Taylor(fit.objective, slope, np.diag(slope) - 2 * pulls @ inverse @ pulls.T)
    total = weighted.sum(axis=0)
    total[total == 0] = 1
    share = weighted / total
    slope = weighted @ inverse.diagonal() - share.sum(axis=1)
    # In the penalty's units, since the variance of a column of zeros has no finite square.
    scaled = inverse * np.sqrt(total) * np.sqrt(total)[:, None]
    hessian = np.diag(slope) - share @ (scaled * scaled) @ share.T + share @ share.T
    return objective, Taylor(fit.log_det - np.log(total).sum(), slope, hessian)


def _loss(fit: Minimum, test: Quadratic, weighted: Matrix) -> Taylor:
    """Return the test rows' sum of squares, by implicit differentiation of the coefficients."""
    score = test.score_at(fit.coef)
    minimum: Array = fit.factored.solve(np.vstack([weighted * fit.coef, score]).T)
    moves, adjoint = -minimum[:, :-1], minimum[:, -1]
    slope = -2 * score @ moves
    mixed = (weighted * adjoint) @ moves
    hessian = np.diag(slope) + 2 * (moves.T @ test.information @ moves + mixed + mixed.T)
    return Taylor(float(test.rss - (test.score + score) @ (fit.coef - test.origin)), slope, hessian)


def _edf(fit: Minimum, weighted: Matrix) -> Taylor:
    sandwich = fit.inverse @ fit.quadratic.information @ fit.inverse
    slope = -weighted @ sandwich.diagonal()
    hessian = np.diag(slope) + 2 * weighted @ (fit.inverse * sandwich) @ weighted.T
    return Taylor(fit.edf.sum(), slope, hessian)
