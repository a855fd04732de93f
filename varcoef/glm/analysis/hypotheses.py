"""Test that curves are zero, constant, or the same for the levels of a factor."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from varcoef._engine.arrays import NO_INFORMATION, TINY, Matrix, Vector
from varcoef._engine.covariances.score_variance import ScoreVariance
from varcoef._engine.inference.loosening import loosened_penalty, undersmoothed
from varcoef._engine.inference.significance import Significance, p_values, significance
from varcoef._engine.inference.widening import HELD, widened
from varcoef._engine.solve.linear_algebra import symmetric_root
from varcoef._engine.solve.minimum import Minimum, solve
from varcoef.glm.analysis.rival import Rival
from varcoef.glm.fitting.fit import Fit
from varcoef.glm.terms.curve import Curve

Tests = dict[str, dict[str, float]]  # by the test's name, p-values by curve or by factor term

TEST_NAMES = ("p_zero", "p_constant", "p_equal", "p_parallel")
CONSTANT_ROOT = 3.0  # how much likelier a signal is in a curve's mean than in its trend
N_SMOOTHEST_OF_RIVAL = 2
# Among many levels only the smoothest functions are compared, which carry nearly all of the
# test's weight; its time grows as the cube of their number.
MOST_DIFFERENCES, LEAST_OF_LEVEL = 1200, 5
FREE_RIDGE = 1e-8  # share of its information, on a rival's column that may repeat others


class Hypotheses:
    """The tests of a fit, each of which may allow for some rivals."""

    def __init__(self, fit: Fit, variance: ScoreVariance, rivals: list[Rival]) -> None:
        self.fit, solution = fit, fit.solution
        if rivals:
            solution = widened(solution, {rival.columns: rival.size for rival in rivals})
        added = solution.task.design.slices[len(fit.layout.design.blocks) :]
        self.positions = {
            rival: np.arange(where.start, where.stop).reshape(-1, rival.size).T
            for rival, where in zip(rivals, added, strict=True)
        }
        self.center = solution.task.penalties.center
        self.uncertainty = variance.what_runs(solution.task).uncertainty(solution)
        self.dispersion = self.uncertainty.dispersion(fit.varying)
        self._loosened = partial(loosened_penalty, curves=fit.varying, nobs=solution.model.nobs)
        self.penalty = self._loosened(
            solution.minimum.quadratic.information,
            undersmoothed(solution.minimum.penalty, fit.varying),
        )

    def p_values(self, tests: Mapping[Any, Significance]) -> dict[Any, float]:
        return p_values(self.uncertainty, tests)

    def allowing_for(self, rivals: Iterable[Rival], in_part: Iterable[Rival] = ()) -> Minimum:
        """Free the columns of some rivals, and the smoothest few of others."""
        quadratic, penalty = self.uncertainty.minimum.quadratic, self.penalty.copy()
        freed = [self.positions[rival] for rival in rivals]
        freed += [self.positions[rival][:N_SMOOTHEST_OF_RIVAL] for rival in in_part]
        for index in map(np.ravel, freed):
            penalty[index, index] *= FREE_RIDGE / HELD
            penalty[index, index] += NO_INFORMATION
        return solve(quadratic, penalty)

    def of_rival(self, minimum: Minimum, rival: Rival) -> Significance:
        index = self.positions[rival]
        spread = np.sqrt(np.maximum(minimum.quadratic.information.diagonal()[index], TINY))
        root = np.diag((0.5 ** np.arange(len(index))[:, None] / spread).ravel())
        return self._test(minimum, None, index.ravel(), root, copies=index.shape[1])

    def of_curve(self, minimum: Minimum, curve: Curve, with_mean: bool) -> Significance:
        pinned, index = self.uncertainty.pinned, curve.positions
        # The hypotheses concern the curve as reported, at multipliers of zero.
        mixed = self.fit.layout.reported(index) * ~self.fit.penalties.pinned
        mixed[:, index] = 0
        change = None
        if mixed.any():
            change = np.eye(len(pinned))
            change[index, : mixed.shape[1]] -= mixed
            quadratic, penalty = minimum.quadratic.substituted(change), minimum.penalty
            if mixed[index != curve.constant].any():
                # A multiplier that is far from zero resembles the intercept until it is centred.
                penalty = self._loosened(quadratic.information, penalty)
            minimum = solve(quadratic, penalty)
        kept = ~pinned[index] & (with_mean | (index != curve.constant))
        return self._test(minimum, change, index[kept], np.diag(_prior_root(curve)[kept]))

    def of_equality(self, minimum: Minimum, curves: list[Curve], with_mean: bool) -> Significance:
        """Write each level as the first plus a difference, and test the differences."""
        first, others, change = curves[0], curves, np.eye(len(self.center))
        if not self.fit.layout.encoder.is_contrast(first.column):
            others = curves[1:]
            for curve in others:
                change[curve.positions, first.positions] = 1
        by_size = np.argsort(-_prior_root(first), kind="stable")[0 if with_mean else 1 :]
        part = np.sort(by_size[: max(MOST_DIFFERENCES // len(others), LEAST_OF_LEVEL)])
        index = np.concatenate([curve.positions[part] for curve in others])
        # Differences from one level are correlated; allowing for it makes that choice immaterial.
        root = np.kron(symmetric_root(np.eye(len(others)) + 1), np.diag(_prior_root(first)[part]))
        minimum = solve(minimum.quadratic.substituted(change), minimum.penalty)
        arguments = self.dispersion, change, index, root, 0 * self.center, len(others)
        return significance(self.uncertainty, minimum, *arguments)

    def _test(
        self, minimum: Minimum, change: Matrix | None, index: Vector, root: Matrix, copies: int = 1
    ) -> Significance:
        arguments = self.dispersion, change, index, root, self.center, copies
        return significance(self.uncertainty, minimum, *arguments)


def _prior_root(curve: Curve) -> Vector:
    """Order the constant and then the basis functions by how likely a signal is in them."""
    if not curve.n_varying:
        return np.ones(1)
    root = curve.smooth.shrinking**-0.5
    return np.r_[CONSTANT_ROOT, root / root.max()]
