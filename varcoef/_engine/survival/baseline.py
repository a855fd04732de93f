"""Steps of the cumulative hazard, as Breslow's estimate with Efron's ties gives them."""

from dataclasses import dataclass
from itertools import pairwise, starmap

import numpy as np

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.design.design import Design
from varcoef._engine.rows.rows import Rows, baseline_strata, weight_of_copy
from varcoef._engine.survival.columns import along_time, columns_of
from varcoef._engine.survival.hazards import Hazards

MOST_STEPS = 10_000  # in a stratum: joining more errs by a fraction of their standard error
TILE_VALUES = 2_000_000  # rows times steps

# In an average, strata with this share of the rows may stay level after their follow-up, so that
# a small one does not cut all short.
MOST_CARRIED = 0.05


@dataclass(frozen=True, eq=False)
class Baseline:
    """Steps run by stratum, and then by time."""

    stratum: Vector
    time: Vector
    means: Matrix  # of the multipliers over follow-up and the rest of the design, at risk
    places: Matrix  # of the time, on the axis of each block over follow-up
    log_hazard: Vector  # at those means, with no offset
    variance: Vector  # of the hazard given the coefficients, over its square
    end: Vector  # of each stratum's follow-up

    def cumulative(
        self, design: Design, coef: Vector, covariance: Matrix | None, rows: Rows, at: Vector
    ) -> tuple[Matrix, Matrix]:
        """Return the rows' cumulative hazards at rising times, and any variances: (len(at), n)."""
        stratum = baseline_strata(rows)
        hazard, variance = np.zeros((2, len(at), rows.n))
        for code in np.unique(stratum):
            steps = self._steps(code)
            members, size = np.flatnonzero(stratum == code), 1 + steps.stop - steps.start
            for part in np.array_split(members, 1 + len(members) * size // TILE_VALUES):
                found = self._of_stratum(design, coef, covariance, rows.take(part), at, steps)
                hazard[:, part], variance[:, part] = found
        beyond = at[:, None] > self.end[stratum]
        return np.where(beyond, np.nan, hazard), np.where(beyond, np.nan, variance)

    def average(
        self, design: Design, coef: Vector, rows: Rows, share: Vector, time: float, integral: bool
    ) -> tuple[float, Vector, Vector]:
        """Average the survival at a time, or its integral up to then.

        Return that, and its slopes in the coefficients and in a standard error of each step.
        """
        stratum = baseline_strata(rows)
        value, gradient, of_steps = 0.0, np.zeros(len(coef)), np.zeros(len(self.time))
        for code in np.unique(stratum):
            steps, members = self._steps(code), np.flatnonzero(stratum == code)
            own, along, means, rises = self._rises(design, coef, rows.take(members), steps)
            if integral:
                counted = np.diff(np.r_[0, self.time[steps], np.inf].clip(0, time))
            else:
                counted = np.arange(len(rises) + 1) == self.time[steps].searchsorted(time, "right")
            alive = np.exp(-_summed_to(rises, slice(None))) * share[members] * counted[:, None]
            falls = -rises * alive[:0:-1].cumsum(axis=0)[::-1]
            value, of_steps[steps] = value + alive.sum(), falls.sum(axis=1)
            gradient += np.vecdot(along @ falls, own) - means @ of_steps[steps]
        known = time <= self.horizon(stratum, share)
        return value if known else np.nan, gradient, of_steps * np.sqrt(self.variance)

    def horizon(self, stratum: Vector, share: Vector) -> float:
        """Return the time up to which the strata of nearly all these rows are followed."""
        order = self.end.argsort()
        ended = np.bincount(stratum, share, len(order))[order].cumsum()
        return float(self.end[order][np.argmax(ended > MOST_CARRIED)])

    def _steps(self, stratum: int) -> slice:
        return slice(*self.stratum.searchsorted([stratum, stratum + 1]))

    def _rises(self, design: Design, coef: Vector, rows: Rows, steps: slice) -> tuple[Matrix, ...]:
        """Return by coefficient the rows' columns, their factors at each step, and the means of
        those products; and then each row's hazard at each step."""
        column, along = along_time(design, self.places[:, steps])
        own, means = columns_of(design, rows)[column], self.means[column, steps] * along
        eta = (along.T * coef) @ own + (self.log_hazard[steps] - coef @ means)[:, None]
        eta = eta if rows.offset is None else eta + rows.offset
        return own, along, means, np.exp(np.minimum(eta, 300))

    def _of_stratum(
        self,
        design: Design,
        coef: Vector,
        covariance: Matrix | None,
        rows: Rows,
        at: Vector,
        steps: slice,
    ) -> tuple[Matrix, Matrix]:
        """Tsiatis (1981): the variance is that of the steps, and of the coefficients."""
        own, along, means, rises = self._rises(design, coef, rows, steps)
        ends = self.time[steps].searchsorted(at, side="right")
        hazard = _summed_to(rises, ends)
        if covariance is None:
            return hazard, np.zeros(hazard.shape)
        variance, gradient = _summed_to(rises**2 * self.variance[steps, None], ends), 0 * own
        for i, part in enumerate(starmap(slice, pairwise([0, *ends]))):
            gradient += own * (along[:, part] @ rises[part]) - means[:, part] @ rises[part]
            variance[i] += np.vecdot(gradient.T @ covariance, gradient.T)
        return hazard, variance


def _summed_to(steps: Matrix, ends: Vector | slice) -> Matrix:
    return np.vstack([np.zeros(steps.shape[1]), steps.cumsum(axis=0)])[ends]


def estimate_baseline(design: Design, rows: Rows, hazards: Hazards, inflation: float) -> Baseline:
    """``inflation`` multiplies the variance of the steps, for rows that are not independent."""
    sets, parts, p = hazards.sets, [], hazards.sets.p
    curves, steady = sets.split(hazards.coef)
    doubled = weight_of_copy(rows) * np.ones(rows.n)
    for c, (cell, moments) in enumerate(zip(sets.cells, hazards.moments(), strict=True)):
        by_node = (
            moments.less_tied(cell, moments.second, moments.of_ties[1]) / moments.first[:, None]
        )
        mean, row = (by_node * cell.lagrange[:, None]).sum(axis=0), sets.row[cell.entries]
        at_mean = np.log(moments.first / moments.total) + curves[c] @ mean[:p] + steady @ mean[p:]
        stratum = sets.stratum[cell.entries][cell.last]
        mean += sets.means[:, stratum]
        # A weight that is no count of rows multiplies an event, and its square the variance.
        weight = (sets.weight[cell.entries] * doubled[row])[cell.events]
        heaviness = np.bincount(cell.moment_of_event, weight) / cell.weight
        parts.append(
            (
                stratum,
                sets.time[cell.entries][cell.last],
                row[cell.last],
                mean,
                (cell.lagrange * at_mean).sum(axis=0),
                inflation * heaviness * (cell.lagrange * moments.second / moments.first**2).sum(0),
            )
        )
    stratum, time, *rest = (np.hstack(each) for each in zip(*parts, strict=True))
    order = np.lexsort([time, stratum])
    stratum, time, row, means, log_hazard, variance = (
        a[..., order] for a in (stratum, time, *rest)
    )
    if rows.offset is not None:
        log_hazard -= rows.offset.mean()
    varying = (
        pair for pair in zip(design.blocks, rows.blocks, strict=True) if pair[0].over_follow_up
    )
    places = [block.basis.places(part.cell[row], part.t[:, row])[0] for block, part in varying]
    end = np.full(sets.n_strata, -np.inf)
    np.maximum.at(end, baseline_strata(rows), rows.stop)
    found = Baseline(
        stratum, time, means, np.reshape(places, (-1, len(row))), log_hazard, variance, end
    )
    return with_fewer_steps(found, design, hazards.coef, MOST_STEPS)


def with_fewer_steps(baseline: Baseline, design: Design, coef: Vector, most: int) -> Baseline:
    """Join neighbouring steps, at the middle one's time."""
    stratum, counts = baseline.stratum, np.bincount(baseline.stratum)
    if counts.max() <= most:
        return baseline
    number = np.arange(len(stratum)) - (counts.cumsum() - counts)[stratum]
    starts = np.flatnonzero(number % -(-counts // most)[stratum] == 0)
    sizes = np.diff(starts, append=len(stratum))
    middle = starts + sizes // 2
    means = np.add.reduceat(baseline.means, starts, axis=1) / sizes
    column, along = along_time(design, baseline.places[:, middle])
    slopes = np.zeros(means.shape)
    np.add.at(slopes, column, along * coef[:, None])
    moved = means.repeat(sizes, axis=1) - baseline.means
    rises = np.exp(baseline.log_hazard + np.vecdot(slopes.repeat(sizes, axis=1).T, moved.T))
    hazard = np.add.reduceat(rises, starts)
    return Baseline(
        stratum=stratum[middle],
        time=baseline.time[middle],
        means=means,
        places=baseline.places[:, middle],
        log_hazard=np.log(hazard),
        variance=np.add.reduceat(baseline.variance * rises**2, starts) / hazard**2,
        end=baseline.end,
    )
