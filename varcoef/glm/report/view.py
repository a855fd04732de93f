"""Linear views of the fitted curves, with pointwise intervals and simultaneous bands."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.families.link import LOG
from varcoef._engine.solve.linear_algebra import symmetric_root
from varcoef.glm.checks import check_alpha, check_whole
from varcoef.glm.effects.bands import (
    COLUMNS,
    banded,
    critical_multiple,
    standard_draws,
    transformed,
)
from varcoef.glm.limits import check_table
from varcoef.glm.record.covariance import Covariance
from varcoef.glm.record.estimate import Estimate
from varcoef.glm.terms.curve import Curve
from varcoef.glm.terms.smooth import Smooth


@dataclass(frozen=True, eq=False)
class View:
    """A function of the modifiers that is linear in some coefficients."""

    smooth: Smooth
    rows: Callable[[list[Vector]], Matrix]
    coef: Vector
    covariance: Matrix
    band_coef: Vector  # the centre of the simultaneous band
    band_covariance: Matrix
    df: float
    beyond_variance: Callable[[list[Vector]], Any]  # what extrapolation adds
    mean: float  # over the training rows

    def at(self, points: list[Vector], alpha: float) -> Matrix:
        """Return the columns of a curve's table, on the scale of the link."""
        check_alpha(alpha)
        rows, beyond = self.rows(points), self.beyond_variance(points)
        se, band_se = (
            np.sqrt(np.maximum(np.vecdot(rows @ covariance, rows), 0) + beyond)
            for covariance in (self.covariance, self.band_covariance)
        )
        coef, center = rows @ self.coef, rows @ self.band_coef
        return banded(coef, se, center, band_se, lambda: self._critical(alpha), self.df, alpha)

    def _critical(self, alpha: float) -> float:
        """Return the multiple of the standard error that holds the whole function."""
        basis = self.smooth.basis
        size = max(3 * len(basis.knots[0]), 100) if len(basis.knots) == 1 else 24
        paths = self.rows(self.smooth.grid(size)) @ symmetric_root(self.band_covariance)
        return critical_multiple(paths, self.df, alpha)

    def table(self, at: Any, alpha: float, ratio: bool = False) -> pd.DataFrame:
        points = self.smooth.given(at)
        values = self.at(points, alpha)
        values = transformed(values, LOG.inverse) if ratio else values
        return pd.DataFrame(values.T, self._index(points), COLUMNS)

    def _index(self, points: list[Vector]) -> pd.Index:
        labels = [axis.labels(u) for axis, u in zip(self.smooth.axes, points, strict=True)]
        return labels[0] if len(labels) == 1 else pd.MultiIndex.from_arrays(labels)

    def sample(self, size: int, at: Any, seed: int) -> pd.DataFrame:
        check_whole("size", size, 1)
        check_whole("seed", seed, 0)
        points = self.smooth.given(at)
        check_table(len(points[0]) + len(self.coef), size, "Draw fewer, or give fewer points.")
        draws = standard_draws(np.random.default_rng(seed), len(self.coef), size, self.df)
        coef = self.coef[:, None] + symmetric_root(self.covariance) @ draws
        return pd.DataFrame(self.rows(points) @ coef, self._index(points))

    def nonzero_ranges(self, alpha: float) -> pd.DataFrame:
        (u,) = self.smooth.grid(1000)
        lower, upper = self.at([u], alpha)[4:]
        sign = 1.0 * (lower > 0) - (upper < 0)
        starts = np.flatnonzero(np.diff(sign, prepend=np.nan))
        stops = np.r_[starts[1:], len(u)] - 1
        kept, labels = sign[starts] != 0, self.smooth.axes[0].labels
        ends = {"start": labels(u[starts[kept]]), "end": labels(u[stops[kept]])}
        return pd.DataFrame({**ends, "sign": sign[starts[kept]].astype(int)})

    def scalar(self, weights: Vector, beyond: float = 0.0) -> tuple[float, float]:
        """Return a combination of the coefficients, and its standard error."""
        variance = max(weights @ self.covariance @ weights, 0) + beyond
        return float(weights @ self.coef), np.sqrt(variance)


def view_of(
    estimate: Estimate,
    covariance: Covariance,
    names: Sequence[str],
    extrapolate: str = "constant",
    slope: bool = False,
) -> View:
    """View the first curve, less any second."""
    curves = [estimate.layout.find(name) for name in names]
    if len({curve.smooth.modifiers for curve in curves}) > 1:
        raise ValueError(f"{' and '.join(c.name for c in curves)} have different modifiers.")
    weights = dict(zip(curves, (1.0, -1.0), strict=False))
    if len(curves) > len(weights):  # a curve less itself
        weights = {curves[0]: 0.0}
    return combined_view(estimate, covariance, weights, {}, extrapolate, slope)


def combined_view(
    estimate: Estimate,
    covariance: Covariance,
    curves: Mapping[Curve, float],
    constants: Mapping[int, float],
    extrapolate: str = "constant",
    slope: bool = False,
) -> View:
    """View a weighted sum of curves that have the same modifiers, and of constants by position."""
    evaluate = Smooth.slopes if slope else Smooth.values

    def rows(points: list[Vector]) -> Matrix:
        parts = [w * evaluate(curve.smooth, points, extrapolate) for curve, w in curves.items()]
        return np.hstack([*parts, np.tile(list(constants.values()), (len(points[0]), 1))])

    def beyond_variance(points: list[Vector]) -> Any:
        total, one = np.zeros(len(points[0])), np.ones((1, len(points[0])))
        for curve in curves if covariance.widens and not slope else ():
            if (beyond := curve.smooth.beyond(points)).any():
                coef = estimate.values[curve.positions]
                moment = estimate.reported_covariance(covariance.matrix, curve.positions)
                moment += np.outer(coef, coef)
                total += curve.smooth.beyond_variance(
                    beyond, curves[curve] * one, moment, extrapolate
                )
        return total

    positions = np.array([*(at for curve in curves for at in curve.positions), *constants])
    means = [*((curve.constant, weight) for curve, weight in curves.items()), *constants.items()]
    return View(
        smooth=next(iter(curves)).smooth,
        rows=rows,
        coef=estimate.values[positions],
        covariance=estimate.reported_covariance(covariance.matrix, positions),
        band_covariance=estimate.reported_covariance(covariance.band_matrix, positions),
        band_coef=estimate.values[positions]
        + estimate.layout.reported(positions) @ covariance.band_shift,
        df=float(np.min([covariance.coef_df[curve.positions[-1]] for curve in curves])),
        beyond_variance=beyond_variance,
        mean=sum(weight * estimate.values[at] for at, weight in means),
    )
