"""What the rest of the package may ask of a response distribution."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from varcoef._engine.arrays import TINY, Array, Vector
from varcoef._engine.families.likelihood import Likelihood, Working
from varcoef._engine.families.link import Link
from varcoef._engine.families.submodel import Submodel
from varcoef._engine.rows.rows import Rows, or_one, precision, weight_of_copy
from varcoef._engine.rows.totals import Totals, weighted_sum


@dataclass(frozen=True, eq=False)
class Family(Likelihood):
    """A distribution and a link. The defaults suit an exponential family with one predictor."""

    distribution: ClassVar[str]
    canonical_link: ClassVar[str | None] = None  # under it, observed information is as expected
    discrete: ClassVar[bool] = False  # whether the mean alone fixes the variance
    continuous: ClassVar[bool] = False  # whether no value has a probability of its own
    mean_range: ClassVar[tuple[float, float]] = (0.0, np.inf)
    most_levels: ClassVar[float] = 0  # of a response that is given as labels
    takes_numbers: ClassVar[bool] = True  # if not, numbers are read as labels
    takes_trials: ClassVar[bool] = False  # a response of successes and failures
    takes_order: ClassVar[bool] = False  # whether the order of the labels is part of the model
    takes_levels: ClassVar[bool] = True  # whether re() and fe() can be fitted
    has_intercept: ClassVar[bool] = True  # if not, thresholds or a baseline hold it
    has_risk_sets: ClassVar[bool] = False  # a partial likelihood, which is no sum over rows
    has_saturated: ClassVar[bool] = True  # if not, the deviance is minus twice the log-likelihood
    needs_pilot: ClassVar[bool] = False  # a first fit of the response's location and spread
    calibrates: ClassVar[bool] = False  # whether its loss is tuned to the residuals
    parameter_label: ClassVar[str | None] = None  # in the summary
    statsmodels_class: ClassVar[str | None] = None
    if_overdispersed: ClassVar[str | None] = None  # the family to recommend

    link: Link
    quasi: bool = False  # estimate the scale although the distribution fixes it
    parameter: Any = None  # a number besides the mean and the scale
    estimates_parameter: bool = False

    # What an exponential family must give

    def variance(self, mean: Array) -> Any:
        """Return the variance at scale 1."""
        raise NotImplementedError

    def unit_deviance(self, y: Vector, mean: Array) -> Vector:
        """Return each row's deviance at weight 1."""
        raise NotImplementedError

    def saturated(self, y: Vector, size: Any) -> Any:
        """Return the log-likelihood at a mean of y; ``size`` is the trials, or 1 / scale."""
        raise NotImplementedError

    def interval(self, mean: Vector, variance: Vector, alpha: float, df: float) -> list[Vector]:
        """Bound a new observation of this mean and variance."""
        raise NotImplementedError

    def cdf(self, y: Vector, mean: Vector, variance: Vector) -> tuple[Vector, Vector]:
        """Return the probabilities of less than y, and of no more; by default the normal's."""
        share = special.ndtr((y - mean) / np.sqrt(variance))
        return share, share

    # Description

    @property
    def name(self) -> str:
        return f"quasi{self.distribution}" if self.quasi else self.distribution

    @property
    def has_observed_information(self) -> bool:
        return self.link.name == self.canonical_link

    @property
    def known_scale(self) -> bool:
        return self.discrete and not self.quasi

    @property
    def has_likelihood(self) -> bool:
        return not self.quasi

    @property
    def ratio(self) -> str | None:
        """What the exponential of a coefficient of the main formula is, if it is anything."""
        return self.link.ratio

    @property
    def linear(self) -> bool:
        """Whether the deviance is exactly quadratic in the coefficients."""
        return False

    @property
    def separable(self) -> bool:
        """Whether responses can lie at an end of the mean's range, where eta is infinite."""
        return not self.continuous and not self.link.in_units_of_response

    @property
    def predictors(self) -> range:
        """The rows of eta that the main formula enters; those before are references."""
        return range(1)

    @property
    def submodels(self) -> tuple[Submodel, ...]:
        """The rows of eta that come after."""
        return ()

    @property
    def n_predictors(self) -> int:
        return (self.submodels[-1] if self.submodels else self).predictors.stop

    @property
    def can_be_whitened(self) -> bool:
        """Whether its working residuals can carry a process in time."""
        # A process would take a quantile of the noise about it, for one of the response.
        return self.n_predictors == 1 and not (self.has_risk_sets or self.calibrates)

    @property
    def settings(self) -> tuple[float, ...]:
        """What the user chose besides the name and the link."""
        return ()

    def with_settings(self, settings: Sequence[float]) -> Self:
        return self

    def with_formula(self, submodel: str) -> Family | None:
        """Return the family in which this submodel takes a formula, if there is one."""
        takes = any(own.name == submodel and own.takes_formula for own in self.submodels)
        return self if takes else None

    def labels(self, levels: Any) -> Any:
        """Name the columns of the mean, given those of the response."""
        return levels

    # Reading the response

    def like(self, link: Link, statsmodels_family: Any) -> Self:
        """Take the link and any parameter as they are given."""
        return replace(self, link=link, estimates_parameter=False)

    def with_levels(self, n_levels: int) -> Self:
        """Suit the family to a response with so many labels."""
        return self

    def out_of_range(self, y: Vector) -> tuple[Vector, str, str] | None:
        """Mark responses that cannot occur, and say what is allowed and what to do."""
        return None

    def encoded(self, rows: Rows) -> Rows:
        """Put the response, given as numbers or the codes of labels, as ``working`` needs it."""
        return rows._replace(y=rows.y.astype(float, copy=False))

    def response_sum(self, rows: Rows) -> Any:
        return weighted_sum(rows.y, rows)

    def variance_is_certain(self, totals: Totals) -> bool:
        """Whether independent responses such as these can have no variance but the family's."""
        return False

    # Fitting

    def null_eta(self, mean: Any) -> Vector:
        """Return, for each of ``predictors``, the value that gives this mean."""
        return np.array([self.link(np.float64(mean))])

    def start(self, y: Vector, overall_mean: float) -> Vector:
        """Return a valid mean near each response."""
        return np.maximum((y + overall_mean) / 2, 0.05 * abs(overall_mean) or 0.1)

    def mean(self, eta: Array) -> Array:
        return self.link.inverse(eta)[0]

    def fitted(self, eta: Array) -> Array:
        """Return all that ``loglike`` and its like need to know of the distribution."""
        return self.mean(eta)

    def valid(self, mean: Array) -> Array:
        """Turn a mean that is out of range into NaN."""
        return mean if self.link.name == "log" else np.where(mean > 0, mean, np.nan)

    def working(self, rows: Rows, eta: Vector) -> Working:
        """Linearise. A root has the sign of the link's slope, so root * residual is the score."""
        root, residual, half_deviance = self.unweighted(rows, eta)
        if rows.weight is None:
            return root, residual, half_deviance
        root_weight = np.sqrt(rows.weight)
        root = root_weight if root is None else root * root_weight
        return root, residual * root_weight, half_deviance * rows.weight

    def unweighted(self, rows: Rows, eta: Vector) -> Working:
        """Linearise as if every weight were 1."""
        mean, slope = self.link.inverse(eta)
        mean = self.valid(mean)
        spread = np.sqrt(self.variance(mean))
        return slope / spread, (rows.y - mean) / spread, 0.5 * self.unit_deviance(rows.y, mean)

    def piloted(self, y: Vector, standardized: Vector, weight: Vector, edf: float) -> Self:
        """Learn from a sample of responses, and of the pilot's residuals over their spread."""
        return self

    def near_pilot(self, location: Vector, spread: Vector) -> Array:
        """Return the eta at which to start."""
        raise NotImplementedError(f"The {self.name} family has no pilot.")

    def calibration_sums(self, rows: Rows, eta: Array) -> Array:
        """Return what ``calibrated`` needs; sums over disjoint rows add."""
        raise NotImplementedError(f"The {self.name} family is not calibrated.")

    def calibrated(self, sums: Array) -> Self:
        raise NotImplementedError(f"The {self.name} family is not calibrated.")

    def calibration_error(self, rows: Rows, eta: Array) -> Array:
        """Return how the score moves with a standard error of each predictor's calibration."""
        raise NotImplementedError(f"The {self.name} family is not calibrated.")

    def same_likelihood(self, other: Family) -> bool:
        return self.parameter == other.parameter

    def with_constants(self, constants: Vector) -> Self:
        """Take the parameter from the fitted submodels that have no formula."""
        return self

    def search_range(self, scale: float) -> tuple[Vector, Vector, Vector]:
        """Return the start and the bounds of a search for the parameter, which comes first."""
        raise NotImplementedError(f"The {self.name} family has no parameter.")

    def searched(self, point: Vector) -> tuple[Self, float]:
        """Return the family and the scale at a point of that search."""
        raise NotImplementedError(f"The {self.name} family has no parameter.")

    # Judging a fit

    def loglike(self, rows: Rows, mean: Array, scale: float) -> float:
        """Sum the log-likelihood, treating both kinds of weight as statsmodels does."""
        weight, count, trials = map(or_one, (rows.weight, rows.frequency, rows.trials))
        half_deviance = 0.5 * self.unit_deviance(rows.y, mean)
        if self.discrete:
            each = weight * (self.saturated(rows.y, trials) / trials - half_deviance)
        else:
            size = weight / count / scale
            each = count * (self.saturated(rows.y, size) - size * half_deviance)
        return float(each.sum())

    def deviance(self, rows: Rows, mean: Array) -> float:
        return weighted_sum(self.unit_deviance(rows.y, mean), rows)

    def new_observation(
        self, mean: Array, doubt: Array, scale: Any, weight: Any, alpha: float, df: float
    ) -> list[Vector]:
        """Bound one, or return nothing; ``doubt`` is the variance of the estimated mean."""
        if mean.ndim > 1:
            return []
        variance = scale * self.variance(mean) / or_one(weight) + doubt
        if weight is None:
            return self.interval(mean, variance, alpha, df)
        return self.weighted_interval(mean, variance, weight, alpha, df)

    def shares_below(self, rows: Rows, eta: Array, scale: float) -> tuple[Vector, Vector]:
        """Return ``cdf`` at the responses."""
        mean, weight = self.mean(eta), precision(rows)
        size = weight if self.discrete else 1
        variance = np.maximum(scale * self.variance(mean) / weight, LEAST_VARIANCE)
        return self.cdf(rows.y * size, mean * size, variance * size**2)

    def weighted_interval(
        self, mean: Vector, variance: Vector, weight: Vector, alpha: float, df: float
    ) -> list[Vector]:
        """Bound a new observation that is the mean of ``weight`` others, with this variance."""
        size = weight if self.discrete else 1
        return [end / size for end in self.interval(mean * size, variance * size**2, alpha, df)]

    def bounded(self, eta: Array) -> Array:
        """Keep eta where the link gives a mean that the family can have."""
        if self.link.custom is not None or self.mean_range[0] < 0:
            return eta
        with np.errstate(divide="ignore", invalid="ignore"):
            ends = np.nan_to_num(
                self.link(np.array(self.mean_range)), nan=np.inf, posinf=np.inf, neginf=-np.inf
            )
        return eta if np.isinf(ends).all() else eta.clip(ends.min(), ends.max())

    def pearson(self, y: Vector, mean: Array) -> Vector:
        """Return each row's part in Pearson's sum, at weight 1."""
        return (y - mean) ** 2 / np.maximum(self.variance(mean), LEAST_VARIANCE)

    def kurtosis(self, mean: Array) -> Any:
        """Return the excess kurtosis, for a family that has a remedy ``if_overdispersed``."""
        return 0.0

    def residuals(self, rows: Rows, eta: Array, kind: str) -> Array:
        """Return "response", "pearson", "deviance" or "working" residuals, as statsmodels'."""
        mean, slope = self.link.inverse(eta)
        return self._scaled(rows.y - mean, rows, mean, slope, kind)

    def _scaled(self, raw: Array, rows: Rows, mean: Array, slope: Any, kind: str) -> Array:
        weight = weight_of_copy(rows)
        if kind == "deviance":
            return np.sign(raw) * np.sqrt(weight * self.unit_deviance(rows.y, mean).clip(0))
        if kind == "pearson":
            return raw * np.sqrt(weight / np.maximum(self.variance(mean), TINY))
        if kind == "working":
            return raw / np.where(slope == 0, TINY, slope)
        return or_one(rows.trials) * raw

    def linked(self, eta: Array) -> Iterator[tuple[Vector, Array]]:
        """Yield each part of the mean on the link's scale, and its gradient in eta."""
        yield eta, np.ones(len(eta))

    def submodel_value(self, name: str, eta: Array) -> Vector:
        """Return what a submodel with a formula predicts."""
        raise NotImplementedError(f"The {self.name} family has no submodel.")


LEAST_VARIANCE = 1e-100  # keeps Pearson's sum, and its square, finite


def log_ratio(y: Vector, mean: Array) -> Vector:
    """Return y log(y / mean), which is 0 at y = 0; twice as fast as ``xlogy``."""
    return y * np.log(np.maximum(y / mean, TINY))


def tails(alpha: float) -> tuple[float, float]:
    return alpha / 2, 1 - alpha / 2


def negative(y: Vector) -> tuple[Vector, str, str]:
    return y < 0, "zero or more", "Correct it, or choose another family."


def not_positive(y: Vector) -> tuple[Vector, str, str]:
    return y <= 0, "above zero", "For exact zeros use family='tweedie'."
