"""Tables of marginal means and effects, with their bands."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from varcoef._engine.arrays import Array, Matrix
from varcoef._engine.families.link import IDENTITY, LOG, LOGIT
from varcoef._engine.rows.sample import SAMPLE_ROWS
from varcoef._engine.solve.linear_algebra import symmetric_root
from varcoef.exceptions import warn
from varcoef.glm.analysis.analysis import Analysis
from varcoef.glm.checks import check_alpha, check_choice
from varcoef.glm.effects.averages import Averages
from varcoef.glm.effects.bands import COLUMNS, banded, critical_multiple, transformed
from varcoef.glm.effects.population import Population, population, variables
from varcoef.glm.effects.variable import Variable
from varcoef.glm.formula.quoting import plain_name
from varcoef.glm.limits import check_table
from varcoef.glm.terms.axis import Axis
from varcoef.glm.terms.smooth import GRID_SIZES

# Fewer training rows are averaged where each costs a survival curve, or an integral.
MOST_COSTLY_ROWS = 2000
BAND_POINTS = 34  # of the default grid, along which a band is sought beside other points


def marginal_mean(
    analysis: Analysis, over: str, by: str | None, at: Any, data: Any, alpha: float, horizon: Any
) -> pd.DataFrame:
    """Intervals are formed on the link's scale, so that they stay within the mean's range."""
    walk, link = _Walk.of(analysis, over, by, data, horizon), analysis.estimate.family.link
    if walk.timed or analysis.estimate.family.has_risk_sets:
        link = LOGIT if walk.timed else IDENTITY
    levels = None if by is None else Variable(by, walk.rows).levels
    if by is not None and levels is None:
        raise ValueError(
            f"by= takes categories, but {by} is a number. Give data= with {by} set to each value."
        )

    def linked(settings: dict[str, Any], time: float | None) -> Array:
        each = [{}] if levels is None else walk.settings(str(by), levels)
        found = np.array([walk.average(settings | own, time) for own in each])
        with np.errstate(all="ignore"):
            value = link(found[..., :1].clip(*walk.mean_range))
            return np.concatenate([value, found[..., 1:] / link.inverse(value)[1]], axis=-1)

    names = None if levels is None else levels.rename(by)
    return walk.table(linked, at, alpha, names, link.inverse)


def marginal_effect(
    analysis: Analysis,
    name: str,
    over: str | None,
    at: Any,
    data: Any,
    scale: str,
    alpha: float,
    horizon: Any,
) -> pd.DataFrame:
    check_choice("scale", scale, ("difference", "ratio"))
    if over is None and at is not None:
        raise ValueError("at= gives values of over=, so name that variable too.")
    walk = _Walk.of(analysis, over, name, data, horizon)
    variable = Variable(name, walk.rows)
    if name == over and variable.levels is not None:
        raise ValueError(f"The effect of {name} compares its levels, so it cannot be over them.")

    def changes(settings: dict[str, Any], time: float | None) -> Array:
        if variable.levels is None:
            *sides, gap = variable.around(settings.get(name))
            each, beyond = [{name: side} for side in sides], variable.has_range
        else:
            each, gap, beyond = walk.settings(name, variable.levels), 1.0, False
        with variable.at_its_edge():
            found = np.array([walk.average(settings | own, time, beyond) for own in each])
        found = _logged(found) if scale == "ratio" else found
        return (found[1:] - found[0]) / gap

    many = variable.levels is not None and len(variable.levels) > 2
    names = variable.levels[1:].rename(name) if many else None  # type: ignore[index]
    table = walk.table(changes, at, alpha, names, LOG.inverse if scale == "ratio" else None)
    table.attrs["levels"] = None if variable.levels is None else variable.levels.tolist()
    return table


def _horizon(analysis: Analysis, rows: Population, given: Any) -> float:
    if analysis.survival is None:
        return np.nan
    baseline = analysis.survival.baseline
    if given is not None:
        horizon, *others = Axis("horizon", "linear", 0, 1).numbers(given)
        if others or not 0 < horizon <= baseline.end.max():
            raise ValueError(f"horizon must be one time in (0, {baseline.end.max():g}].")
        return horizon
    if len(baseline.end) == 1 or not rows.free <= rows.table.columns.keys():
        return baseline.end.min()
    return baseline.horizon(rows.as_given().baseline, rows.share)


def _logged(found: Array) -> Array:
    if (found[..., 0] <= 0).any():
        raise ValueError("scale='ratio' needs means above zero. Use scale='difference'.")
    return np.concatenate([np.log(found[..., :1]), found[..., 1:] / found[..., :1]], axis=-1)


@dataclass(frozen=True, eq=False)
class _Walk:
    """Along the values of one variable, or of the time at risk, or nowhere."""

    analysis: Analysis
    rows: Population
    averages: Averages
    over: str | None
    other: str | None
    timed: bool

    @classmethod
    def of(
        cls, analysis: Analysis, over: str | None, other: str | None, data: Any, horizon: Any
    ) -> _Walk:
        estimate = analysis.estimate
        known, survival = variables(estimate), estimate.family.has_risk_sets
        timed = survival and over == plain_name(estimate.response.codes[-2])
        named = [name for name in (None if timed else over, other) if name is not None]
        for name in (name for name in named if not isinstance(name, str) or name not in known):
            raise ValueError(f"{name!r} is no column that the model reads. Those are {known}.")
        encoder = estimate.layout.encoder
        groupings = {factor.columns.grouping for factor in estimate.layout.random}
        alone = groupings & {*encoder.only_in_random_effects, encoder.roles.groups}
        elsewhere = encoder.inputs(encoder.in_terms - alone)
        for name in {*named} & {*encoder.inputs(groupings)} - {*elsewhere}:
            raise ValueError(
                f"Averages integrate over the levels of re({name}), so it cannot be set. "
                "Use random_effects, level_curves() or predict() for single levels."
            )
        if horizon is not None and (timed or not survival):
            raise ValueError("horizon= would change nothing: it ends a mean time to an event.")
        integrated = estimate.layout.random and estimate.family.link.name != "identity"
        most = (
            MOST_COSTLY_ROWS if survival or (integrated and estimate.n_rows > SAMPLE_ROWS) else None
        )
        rows = population(analysis, data, set(named), most)
        averages = Averages(analysis, rows.share, _horizon(analysis, rows, horizon))
        return cls(analysis, rows, averages, over, other, timed)

    @property
    def mean_range(self) -> tuple[float, float]:
        """With a margin, where the link of an end is infinite."""
        family = self.analysis.estimate.family
        lowest, highest = (0.0, 1.0) if self.timed else family.mean_range
        return lowest + 1e-300, highest * (1 - 1e-15)

    def settings(self, name: str, points: pd.Index) -> list[dict[str, Any]]:
        variable = Variable(name, self.rows)
        return [{name: variable.setting(points[i : i + 1])} for i in range(len(points))]

    def average(self, settings: dict[str, Any], time: float | None, beyond: bool = False) -> Matrix:
        rows = self.rows.rows(settings, "linear" if beyond else "constant")
        return self.averages.of(rows, time, beyond)

    def _points(self, at: Any) -> pd.Index:
        if self.over is None:
            return pd.Index([self.other])
        if not self.timed:
            return Variable(self.over, self.rows).points(at)
        baseline = self.analysis.survival.baseline  # type: ignore[union-attr]
        axis = Axis(self.over, "linear", baseline.time.min(), self.averages.horizon)
        even = axis.value_at(np.linspace(0, 1, GRID_SIZES[1]))
        return axis.labels(even if at is None else axis.numbers(at))

    def _along(self, function: Callable[..., Array], points: pd.Index) -> Array:
        """Return a function's averages at each point: (series, points, columns)."""
        if self.over is None or self.timed:
            found = [function({}, time if self.timed else None) for time in points]
        else:
            found = [function(own, None) for own in self.settings(self.over, points)]
        return np.stack(found, axis=2).reshape(-1, len(points), found[0].shape[-1])

    def table(
        self, function: Callable[..., Array], at: Any, alpha: float, levels: Any, inverse: Any
    ) -> pd.DataFrame:
        check_alpha(alpha)
        points, grid = self._points(at), self._points(None)
        if not len(points):
            raise ValueError("at= holds no values.")
        check_table(len(points), self.analysis.estimate.layout.design.n_coef, "Give fewer as at=.")
        found = self._along(function, points)
        some = np.unique(np.linspace(0, len(grid) - 1, BAND_POINTS).round().astype(int))
        along_grid = found[:, some] if at is None else self._along(function, grid[some])
        series = [self._banded(*pair, alpha) for pair in zip(found, along_grid, strict=True)]
        values = np.hstack(series) if inverse is None else transformed(np.hstack(series), inverse)
        outer = [] if levels is None else [levels]
        if len(found) > (1 if levels is None else len(levels)):
            outer.append(
                pd.Index(self.analysis.estimate.labels, name=self.analysis.estimate.response.name)
            )
        indexes = outer if outer and self.over is None else [*outer, points]
        index = pd.MultiIndex.from_product(indexes) if indexes[1:] else indexes[0]
        table = pd.DataFrame(values.T, index, COLUMNS)
        if self.analysis.survival is not None and not self.timed:
            table.attrs["horizon"] = self.averages.horizon
            table.columns.name = f"mean time up to {self.averages.horizon:.4g}"
        if table["coef"].isna().any():
            warn(
                "Some averages are NaN: they need a combination of levels that had no rows, or a "
                "time after a stratum's follow-up. Give data= without such rows."
            )
        return table

    def _banded(self, found: Matrix, along_grid: Matrix, alpha: float) -> Matrix:
        covariance, of = self.analysis.covariance, self.averages.covariance
        n_coef, value, slopes = len(covariance.matrix), found[:, 0], np.nan_to_num(found[:, 1:])
        grid = along_grid[np.isfinite(along_grid).all(axis=1), 1:]
        # The degrees of freedom are those of the coefficient that adds most to the variance.
        largest = np.vecdot(grid[:, :n_coef].T, covariance.matrix @ grid[:, :n_coef].T).argmax()
        df = float(covariance.coef_df[largest])
        ones = self.analysis.estimate.layout.ones
        if ones[ones.sum(axis=1) == 1, largest].any():
            # The intercept's own are a reference level's, but here it stands for all rows.
            df = float(np.fmax.reduce(covariance.coef_df))
        se = np.sqrt(of(slopes, covariance.matrix, whole=False))
        if len(along_grid) == 1 or not len(grid):  # one point is its own band
            return banded(value, se, value, se, lambda: 0.0, df, alpha)
        center = value + slopes[:, :n_coef] @ covariance.band_shift
        band_se = np.sqrt(of(slopes, covariance.band_matrix, whole=False))
        paths = symmetric_root(of(grid, covariance.band_matrix, whole=True))
        return banded(
            value, se, center, band_se, lambda: critical_multiple(paths, df, alpha), df, alpha
        )
