"""Linear views of the fitted curves, with pointwise intervals and simultaneous bands."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.solve.linear_algebra import symmetric_root
from varcoef._engine.student import critical_value
from varcoef.glm.checks import check_alpha
from varcoef.glm.record.covariance import Covariance
from varcoef.glm.record.estimate import Estimate
from varcoef.glm.terms.smooth import Smooth

N_DRAWS = 4000
LEAST_DRAWS_BEYOND = 10  # a level with fewer is too far out to simulate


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

    def at(self, points: list[Vector], alpha: float) -> Matrix:
        """Return the columns of a curve's table, on the scale of the link."""
        check_alpha(alpha)
        rows, beyond = self.rows(points), self.beyond_variance(points)
        se, band_se = (
            np.sqrt(np.maximum(np.vecdot(rows @ covariance, rows), 0) + beyond)
            for covariance in (self.covariance, self.band_covariance)
        )
        coef, center = rows @ self.coef, rows @ self.band_coef
        if np.isnan(self.df):
            return np.array([coef, *[np.full(len(coef), np.nan)] * 5])
        width = critical_value(alpha, self.df) * se
        band_width = self._critical(alpha) * np.maximum(se, band_se)
        lower, upper = coef - width, coef + width
        band = np.minimum(center - band_width, lower), np.maximum(center + band_width, upper)
        return np.array([coef, se, lower, upper, *band])

    def _critical(self, alpha: float) -> float:
        """Return the multiple of the standard error that holds the whole function."""
        basis = self.smooth.basis
        size = max(3 * len(basis.knots[0]), 100) if len(basis.knots) == 1 else 24
        paths = self.rows(self.smooth.grid(size)) @ symmetric_root(self.band_covariance)
        paths /= np.maximum(np.linalg.norm(paths, axis=1, keepdims=True), 1e-300)
        largest = np.abs(paths.astype(np.float32) @ _draws(len(self.coef), self.df)).max(axis=0)
        if alpha * N_DRAWS < LEAST_DRAWS_BEYOND:  # take Bonferroni's bound
            return critical_value(alpha / len(paths), self.df)
        return max(float(np.quantile(largest, 1 - alpha)), critical_value(alpha, self.df))

    def table(self, at: Any, alpha: float, ratio: bool = False) -> pd.DataFrame:
        points = self.smooth.given(at)
        values = self.at(points, alpha).T
        if ratio:
            with np.errstate(over="ignore"):
                se, values = values[:, 1], np.exp(values)
            values[:, 1] = se * values[:, 0]
        labels = [axis.labels(u) for axis, u in zip(self.smooth.axes, points, strict=True)]
        index = labels[0] if len(labels) == 1 else pd.MultiIndex.from_arrays(labels)
        columns = ["coef", "se", "ci_lower", "ci_upper", "band_lower", "band_upper"]
        return pd.DataFrame(values, index, columns)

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
    evaluate = Smooth.slopes if slope else Smooth.values

    def rows(points: list[Vector]) -> Matrix:
        first, *others = (evaluate(curve.smooth, points, extrapolate) for curve in curves)
        return np.hstack([first, *(-other for other in others)])

    def beyond_variance(points: list[Vector]) -> Any:
        total, one = np.zeros(len(points[0])), np.ones((1, len(points[0])))
        for curve in curves if covariance.widens and not slope else ():
            if (beyond := curve.smooth.beyond(points)).any():
                coef = estimate.values[curve.positions]
                moment = estimate.reported(covariance.matrix, curve.positions)
                moment += np.outer(coef, coef)
                total += curve.smooth.beyond_variance(beyond, one, moment, extrapolate)
        return total

    positions = np.concatenate([curve.positions for curve in curves])
    return View(
        smooth=curves[0].smooth,
        rows=rows,
        coef=estimate.values[positions],
        covariance=estimate.reported(covariance.matrix, positions),
        band_covariance=estimate.reported(covariance.band_matrix, positions),
        band_coef=estimate.values[positions]
        + estimate.layout.transform[positions] @ covariance.band_shift,
        df=float(np.min([covariance.coef_df[curve.positions[-1]] for curve in curves])),
        beyond_variance=beyond_variance,
    )


@lru_cache(maxsize=8)
def _draws(size: int, df: float) -> Matrix:
    generator = np.random.default_rng(0)
    draws = generator.standard_normal((size, N_DRAWS))
    if df < np.inf:
        draws /= np.sqrt(generator.chisquare(df, N_DRAWS) / df)
    return draws.astype(np.float32)
