"""The score's variance when series move together, as the regions of one economy do."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from varcoef._engine.arrays import TINY, Matrix, Vector
from varcoef._engine.covariances.notable_rows import LEAST_DF
from varcoef._engine.covariances.score_variance import ScoreVariance
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.inference.uncertainty import Uncertainty
from varcoef._engine.rows.timeline import Timeline
from varcoef._engine.solve.linear_algebra import positive_part
from varcoef._engine.time.cross_section import CrossSection
from varcoef._engine.time.fitting import by_moment, moment_loadings


@dataclass(frozen=True, eq=False, kw_only=True)
class SharedShocks(ScoreVariance):
    """Adds the covariances between series to an estimate that takes them as independent."""

    n_calibrations = 1

    apart: ScoreVariance
    timeline: Timeline
    # Of the shocks. Were it estimated again from smoother curves, it would go on to swallow them.
    spectrum: Vector
    doubt: Vector  # the standard deviation of its logarithm

    def uncertainty(self, solution: Solution) -> Uncertainty:
        found, timed = self.apart.uncertainty(solution), solution
        if solution.task.design.timeline is None:
            timed = by_moment(solution, self.timeline)
        whole, within = np.zeros((len(self.spectrum), len(found.pinned))), 0.0
        for own in CrossSection(timed).by_bundle(moment_loadings(solution, timed)):
            loadings = own * np.sqrt(self.spectrum)[:, None]
            whole, within = whole + loadings, within + loadings.T @ loadings
        root, back = solution.minimum.inverse_root, solution.minimum.factor
        between = back.T @ positive_part(root.T @ (whole.T @ whole - within) @ root) @ back
        between *= np.outer(~found.pinned, ~found.pinned)
        df = partial(_df, found, between, whole, self.doubt)
        return replace(found, meat=found.meat + between, unequal_df=df)


def _df(
    apart: Uncertainty, between: Matrix, loadings: Matrix, doubt: Vector, directions: Matrix
) -> Vector:
    """Join the doubt about the two parts of the variance, as Satterthwaite does."""
    assert apart.meat is not None
    own, added = (np.vecdot(directions.T @ meat, directions.T) for meat in (apart.meat, between))
    by_frequency = (loadings @ directions) ** 2
    error = added * (doubt @ by_frequency) / (by_frequency.sum(axis=0) + TINY)
    variance = own**2 * 2 / apart.df_along(directions) + error**2
    return np.maximum(2 * (own + added) ** 2 / (variance + TINY), LEAST_DF)
