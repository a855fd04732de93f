"""Quantiles, by the check loss smoothed with a logistic kernel (Fasiolo and others, 2021).

The loss is in units of each row's spread, and is scaled so that the score's variance equals its
information: the smoothing can then be chosen as for a likelihood.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.families.derivatives import Derivatives
from varcoef._engine.families.family import Family
from varcoef._engine.families.likelihood import Working
from varcoef._engine.families.link import IDENTITY
from varcoef._engine.rows.rows import Rows, in_full, or_one
from varcoef._engine.rows.sample import quantiles

MOST_LEVELS = 99
BANDWIDTH = 1.0  # times the local spread and the cube root of edf / rows
# That spread is measured over normal scores this far to each side: times rows^(-1/3), and at most.
REACH, LONGEST_REACH = 5.0, 0.5
# A row's weight is this much its own curvature, and the rest the mean of all rows'. The first
# follows a density that the spread does not explain, and the second is steady.
OWN_CURVATURE = 0.8
LEAST_SPREAD = 0.05  # of residuals in units of their spread, which ties can make zero


class _Calibration(NamedTuple):
    """Columns, by level."""

    start: Matrix  # the pilot's standardized quantile
    null: Matrix  # that of the response itself
    bandwidth: Matrix
    sparsity: Matrix  # one over the density
    target: Any = None  # the level at which the smoothed loss is least at the true quantile
    density: Any = None  # smoothed
    variance: Any = None  # of the smoothed indicator
    n_rows: float = 1.0  # in effect


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Quantile(Family):
    """The ``family`` that fits quantiles of the response, in place of its mean.

    Parameters
    ----------
    levels : float or list of float, default 0.5
        Strictly between 0 and 1. With several, names end in the level, as in ``vc(z, u)[0.9]``,
        and predictions have a column for each, which never cross.
    **state
        For the package's own use, when it copies the family. Leave it out.

    References
    ----------
    Fasiolo, Wood, Zaffran, Nedellec and Goude (2021). Fast calibrated additive quantile
    regression. *Journal of the American Statistical Association* 116, 1402-1412.

    Examples
    --------
    >>> from varcoef import GLMVaryingCoef, Quantile
    >>> from varcoef.datasets import make_dynamic_stacking
    >>> data = make_dynamic_stacking(3)
    >>> family = Quantile([0.1, 0.9])
    >>> GLMVaryingCoef.from_formula("z2 ~ vc(1, u)", data, family).fit().curve_names
    ['vc(1, u)[0.1]', 'vc(1, u)[0.9]']
    """

    distribution = "quantile"
    canonical_link = "identity"
    continuous = True
    takes_levels = False
    needs_pilot = True
    calibrates = True
    mean_range = (-np.inf, np.inf)

    levels: tuple[float, ...] = (0.5,)
    calibration: Any = None

    def __init__(self, levels: float | Sequence[float] = 0.5, **state: Any) -> None:
        values = {field.name: field.default for field in fields(self)} | {"link": IDENTITY}
        if unknown := state.keys() - values.keys():
            raise TypeError(f"Quantile takes its levels alone, not {min(unknown)}=.")
        vars(self).update(values | state | {"levels": _checked(levels)})

    def __repr__(self) -> str:
        return f"Quantile({list(self.levels) if self.levels[1:] else self.levels[0]})"

    @property
    def known_scale(self) -> bool:
        return True

    @property
    def has_likelihood(self) -> bool:
        return False

    @property
    def predictors(self) -> range:
        return range(len(self.levels))

    @property
    def settings(self) -> tuple[float, ...]:
        return self.levels

    def with_settings(self, settings: Sequence[float]) -> Self:
        return replace(self, levels=tuple(settings))

    def labels(self, levels: Any) -> Any:
        return list(self.levels)

    @property
    def _column(self) -> Matrix:
        return np.array(self.levels)[:, None]

    def _shaped(self, values: Matrix) -> Array:
        return values if self.levels[1:] else values[0]

    def piloted(self, y: Vector, standardized: Vector, weight: Vector, edf: float) -> Self:
        count, scores = weight.sum(), special.ndtri(self._column)
        reach = min(REACH * count ** (-1 / 3), LONGEST_REACH)
        shares = special.ndtr(scores + np.array([-reach, 0, reach]))
        below, start, above = quantiles(standardized, weight, shares).T[..., None]
        spread = np.maximum((above - below) / (2 * reach), LEAST_SPREAD)
        calibration = _Calibration(
            start=start,
            null=quantiles(y, weight, self._column),
            bandwidth=BANDWIDTH * spread * ((edf + 2) / count) ** (1 / 3),
            sparsity=spread * np.sqrt(2 * np.pi) * np.exp(scores**2 / 2),
        )
        family = replace(self, calibration=calibration)
        return family.calibrated(family._sums(standardized - start, weight, 1.0))

    def near_pilot(self, location: Vector, spread: Vector) -> Array:
        return self._shaped(location + self.calibration.start * spread)

    def calibration_sums(self, rows: Rows, eta: Array) -> Array:
        weight = in_full(rows.weight, rows.n)
        return self._sums((rows.y - np.atleast_2d(eta)) / rows.spread, weight, rows.frequency)

    def _sums(self, excess: Matrix, weight: Vector, frequency: Any) -> Array:
        below = special.expit(-excess / self.calibration.bandwidth)
        totals = weight.sum(), weight @ (weight / or_one(frequency))
        sums = [each @ weight for each in (below, below**2, excess < 0)]
        return np.array([*sums, *(np.full(len(excess), total) for total in totals)])[..., None]

    def calibrated(self, sums: Array) -> Self:
        """Aim the smoothed loss at the level that leaves the right share of the rows below."""
        (smoothed, squares, exact), levels = sums[:3] / sums[3], self._column
        least = np.minimum(levels, 1 - levels) / 4  # where few rows lie beyond, these are noise
        calibration = self.calibration._replace(
            target=(levels + smoothed - exact).clip(least, 1 - least),
            density=np.maximum(smoothed - squares, least * 1e-3) / self.calibration.bandwidth,
            variance=np.maximum(squares - smoothed**2, least / 2),
            n_rows=float(sums[3, 0, 0] ** 2 / sums[4, 0, 0]),
        )
        return replace(self, calibration=calibration)

    def same_likelihood(self, other: Family) -> bool:
        return self.calibration is getattr(other, "calibration", None)

    def calibration_error(self, rows: Rows, eta: Array) -> Array:
        """That share is set by an unsmoothed quantile, which is noisier than a smoothed one."""
        tuned, levels = self.calibration, self._column
        excess = levels * (1 - levels) * tuned.sparsity**2 - tuned.variance / tuned.density**2
        shift = np.sqrt(np.maximum(excess, 0) / tuned.n_rows) * rows.spread
        return self._shaped(self.derivatives(rows, np.atleast_2d(eta)).times(shift))

    def derivatives(self, rows: Rows, eta: Matrix) -> Derivatives:
        tuned, inverse = self.calibration, 1 / rows.spread
        excess = (rows.y - eta) * inverse / tuned.bandwidth
        tail = np.exp(-np.minimum(np.abs(excess), 300))
        nearer = 1 / (1 + tail)
        below = np.where(excess < 0, nearer, 1 - nearer)
        loss = (tuned.target - 1) * excess + np.maximum(excess, 0) - np.log(nearer)
        scaling = tuned.density / tuned.variance
        own = tail * nearer**2 * (OWN_CURVATURE / tuned.bandwidth)
        information = scaling * (own + (1 - OWN_CURVATURE) * tuned.density) * inverse**2
        half_deviance = (scaling * tuned.bandwidth)[:, 0] @ loss
        score = scaling * (tuned.target - below) * inverse
        return Derivatives(half_deviance, score, information).weighted(rows.weight)

    def working(self, rows: Rows, eta: Vector) -> Working:
        found = self.derivatives(rows, eta[None])
        root = np.sqrt(found.own()[0])
        return root, found.score[0] / root, found.half_deviance

    def mean(self, eta: Array) -> Array:
        """Sorting brings each level nearer the truth (Chernozhukov and others, 2010)."""
        return np.sort(eta, axis=0) if self.levels[1:] else eta

    def linked(self, eta: Array) -> Iterator[tuple[Vector, Array]]:
        every = np.atleast_2d(eta)
        for place in every.argsort(axis=0):
            gradient = 1.0 * (np.arange(len(every))[:, None] == place)
            yield every[place, np.arange(len(place))], self._shaped(gradient)

    def null_eta(self, mean: Any) -> Vector:
        return self.calibration.null[:, 0]

    def loglike(self, rows: Rows, mean: Array, scale: float) -> float:
        return np.nan

    def unit_deviance(self, y: Vector, mean: Array) -> Vector:
        """Twice the check loss, added over the levels."""
        excess = y - np.atleast_2d(mean)
        return 2 * (excess * (self._column - (excess < 0))).sum(axis=0)

    def _sides(self, y: Vector, mean: Array) -> Matrix:
        """Return on which side of each quantile a response lies, with mean 0 and variance 1."""
        levels = self._column
        return (levels - (y < np.atleast_2d(mean))) / np.sqrt(levels * (1 - levels))

    def pearson(self, y: Vector, mean: Array) -> Vector:
        return (self._sides(y, mean) ** 2).mean(axis=0)

    def residuals(self, rows: Rows, eta: Array, kind: str) -> Array:
        if kind in ("response", "working"):
            return rows.y - self.mean(eta)
        return self._shaped(self._sides(rows.y, self.mean(eta)))

    def new_observation(
        self, mean: Array, doubt: Array, scale: Any, weight: Any, alpha: float, df: float
    ) -> list[Vector]:
        return []

    def shares_below(self, rows: Rows, eta: Array, scale: float) -> tuple[Vector, Vector]:
        levels, passed = np.r_[0, self.levels, 1], (rows.y > np.atleast_2d(eta)).sum(axis=0)
        return levels[passed], levels[passed + 1]


def _checked(levels: Any) -> tuple[float, ...]:
    given = np.atleast_1d(levels)
    numbers = given.ndim == 1 and given.dtype.kind == "f" and 0 < len(given) <= MOST_LEVELS
    if not (numbers and ((given > 0) & (given < 1)).all() and len({*given}) == len(given)):
        raise ValueError(
            f"Quantile takes a level strictly between 0 and 1, such as 0.9, or a list of up to "
            f"{MOST_LEVELS} different ones; not {levels!r}."
        )
    return tuple(np.sort(given.astype(float)).round(12).tolist())


DEFAULTS = [Quantile()]
