"""The score's variance over the samples that a survey's design could have drawn."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from varcoef._engine.arrays import TINY, Array, Matrix, Vector
from varcoef._engine.covariances.clusters import Clusters
from varcoef._engine.covariances.jackknife import left_out_scores, worth_leaving_out
from varcoef._engine.covariances.notable_rows import LEAST_DF
from varcoef._engine.covariances.robust import Robust
from varcoef._engine.covariances.row_scores import score_products
from varcoef._engine.covariances.score_variance import (
    ScoreVariance,
    calibration_part,
    made_definite,
    rows_df,
)
from varcoef._engine.design.design import Design
from varcoef._engine.design.local import dense_parts
from varcoef._engine.families.family import Family
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.inference.uncertainty import Uncertainty
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import Rows, or_one


@dataclass(frozen=True, eq=False)
class Survey(ScoreVariance):
    """Primary units are drawn with replacement within strata, as R's survey takes them.

    The design is that of the whole sample: a unit without a row in the model has a score of zero.
    """

    n_calibrations = 4

    cov_type: str = "survey"
    as_statsmodels: bool = False
    sizes: Any = None  # how many primary units each stratum has
    strata: Any = None  # the stratum of each primary unit; None if each row is one

    def uncertainty(self, solution: Solution) -> Uncertainty:
        plain = solution.task.penalties.unpenalized.sum() + solution.task.penalties.pinned.sum()
        smoothed = plain < solution.task.design.n_coef
        found = (self._of_rows if self.strata is None else self._of_units)(solution, smoothed)
        if (self.sizes == 1).any():
            note = (
                f"{np.sum(self.sizes == 1)} of the strata have one primary unit, which is compared "
                "with the mean of all; errors are then on the large side."
            )
            found = replace(found, notes=(note,))
        if smoothed:
            return found
        # As svyglm, which charges the design for each coefficient.
        n_coef = round(solution.total_edf) if self.strata is not None else 0
        return replace(found, df=max(found.df - max(n_coef - 1, 0), 1), unequal_df=None)

    @property
    def _factor(self) -> Vector:
        return self.sizes / np.maximum(self.sizes - 1, 1)

    def _between(self, by_stratum: Matrix) -> Matrix:
        """Return the part of the products that the strata's own means explain."""
        return (by_stratum.T * np.where(self.sizes > 1, self._factor / self.sizes, 0)) @ by_stratum

    def _of_units(self, solution: Solution, smoothed: bool) -> Uncertainty:
        units, no_levels = Clusters(len(self.strata)), np.zeros(0, int)
        if smoothed and worth_leaving_out(solution.task, units):
            # A curve bends to heavy units. Equal ones keep the variance that svyglm gives a mean.
            scores = left_out_scores(solution, units, no_levels) * (1 - 1 / units.count)
        else:
            scores = units.scores(solution, no_levels)
        by_stratum = np.zeros((len(self.sizes), scores.shape[1]))
        np.add.at(by_stratum, self.strata, scores)
        meat = (scores.T * self._factor[self.strata]) @ scores - self._between(by_stratum)
        present = self.strata[scores.any(axis=1)]
        df = max(len(present) - len(np.unique(present)), 1)
        unequal = partial(_scaled_df, df / len(present), partial(units.df, solution, no_levels, 0))
        return self.sandwich(solution, meat, df=df, unequal_df=unequal)

    def _of_rows(self, solution: Solution, smoothed: bool) -> Uncertainty:
        strata = Clusters(len(self.sizes), attrgetter("stratum"))
        if smoothed:  # where leverage matters more than the small gain from the strata's sizes
            rows = Robust().uncertainty(solution)
            stated = solution.scale * solution.minimum.quadratic.information
            meat = stated if rows.meat is None else rows.meat - calibration_part(solution)
        else:
            meat = score_products(solution, partial(_of_stratum, self._factor))
            rows = self.sandwich(solution, meat, df=rows_df(solution))
        by_stratum = strata.scores(solution, np.zeros(0, int))
        meat, _ = made_definite(meat - self._between(by_stratum), solution, "The design")
        n_present = max(int(by_stratum.any(axis=1).sum()), 1)  # a subset can leave strata out
        df = max(rows.df - n_present + 1, 1)
        return self.sandwich(solution, meat, df=df, unequal_df=partial(_weighted_rows_df, solution))


def _weighted_rows_df(solution: Solution, directions: Matrix) -> Vector:
    """Satterthwaite's, where a row's share in the variance has the square of its weight."""
    task = solution.task
    arguments = task.design, task.family, solution.predictor, directions
    total, squares = task.source.reduce(partial(_shares, *arguments))
    return np.maximum(total**2 / np.maximum(squares, TINY) - 1, LEAST_DF)


def _shares(
    design: Design,
    family: Family,
    predictor: Callable[[Rows], Array],
    directions: Matrix,
    chunk: Chunk,
) -> Matrix:
    rows, shares = chunk.rows, np.zeros((chunk.rows.n, directions.shape[1]))
    for sign, root in family.information_roots(rows, predictor(rows)):
        for part, dense in dense_parts(
            design, chunk, root * np.sqrt(or_one(rows.sampling)), directions
        ):
            shares[part] += sign * dense**2
    return np.array([shares.sum(axis=0), (shares**2).sum(axis=0)])


def _scaled_df(share: float, df: Callable[[Matrix], Vector], directions: Matrix) -> Vector:
    """Each stratum takes one degree of freedom from its units."""
    return share * df(directions)


def _of_stratum(factor: Vector, rows: Rows) -> Vector:
    return factor[rows.stratum]
