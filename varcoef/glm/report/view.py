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
    band_covariance: Matrix
    df: float

    def at(self, points: list[Vector], alpha: float) -> tuple[Vector, Vector, Vector]:
        """Return the values, their standard errors, and half the simultaneous band's width."""
        rows = self.rows(points)
        se, band_se = (
            np.sqrt(np.maximum(np.vecdot(rows @ covariance, rows), 0))
            for covariance in (self.covariance, self.band_covariance)
        )
        return rows @ self.coef, se, self._critical(alpha) * np.maximum(se, band_se)

    def _critical(self, alpha: float) -> float:
        """Return the multiple of the standard error that holds the whole function."""
        check_alpha(alpha)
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
        coef, se, band = self.at(points, alpha)
        pointwise = critical_value(alpha, self.df) * se
        values = coef[:, None] + np.array([0 * se, se, -pointwise, pointwise, -band, band]).T
        if ratio:
            with np.errstate(over="ignore"):
                values = np.exp(values)
        values[:, 1] = se * values[:, 0] if ratio else se
        labels = [axis.labels(u) for axis, u in zip(self.smooth.axes, points, strict=True)]
        index = labels[0] if len(labels) == 1 else pd.MultiIndex.from_arrays(labels)
        columns = ["coef", "se", "ci_lower", "ci_upper", "band_lower", "band_upper"]
        return pd.DataFrame(values, index, columns)

    def nonzero_ranges(self, alpha: float) -> pd.DataFrame:
        (u,) = self.smooth.grid(1000)
        coef, _, band = self.at([u], alpha)
        sign = np.sign(coef) * (np.abs(coef) > band)
        starts = np.flatnonzero(np.diff(sign, prepend=np.nan))
        stops = np.r_[starts[1:], len(u)] - 1
        kept, labels = sign[starts] != 0, self.smooth.axes[0].labels
        ends = {"start": labels(u[starts[kept]]), "end": labels(u[stops[kept]])}
        return pd.DataFrame({**ends, "sign": sign[starts[kept]].astype(int)})

    def scalar(self, weights: Vector) -> tuple[float, float]:
        """Return a combination of the coefficients, and its standard error."""
        return float(weights @ self.coef), np.sqrt(max(weights @ self.covariance @ weights, 0))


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

    positions = np.concatenate([curve.positions for curve in curves])
    return View(
        smooth=curves[0].smooth,
        rows=rows,
        coef=estimate.values[positions],
        covariance=estimate.reported(covariance.matrix, positions),
        band_covariance=estimate.reported(covariance.band_matrix, positions),
        df=covariance.df,
    )


@lru_cache(maxsize=8)
def _draws(size: int, df: float) -> Matrix:
    generator = np.random.default_rng(0)
    draws = generator.standard_normal((size, N_DRAWS))
    if df < np.inf:
        draws /= np.sqrt(generator.chisquare(df, N_DRAWS) / df)
    return draws.astype(np.float32)
