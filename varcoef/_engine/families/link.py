"""Link functions, computed from the linear predictor without clipping the common ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from varcoef._engine.arrays import Array

RATIOS = {"logit": "odds ratio", "log": "rate ratio", "cloglog": "hazard ratio"}


@dataclass(frozen=True, eq=False)
class Link:
    """A link known by name, or any object with statsmodels' link methods."""

    name: str
    power: float = 1.0
    custom: Any = None

    def __str__(self) -> str:
        return f"power {self.power:g}" if self.name == "power" else self.name

    @property
    def ratio(self) -> str | None:
        """What the exponential of a coefficient is, if it is anything."""
        return RATIOS.get(self.name)

    @property
    def takes_exposure(self) -> bool:
        """Whether eta is the logarithm of a rate."""
        return self.name in ("log", "cloglog")

    @property
    def in_units_of_response(self) -> bool:
        """Whether eta is a power of the mean, so that a mean of zero is not infinitely far."""
        return self.name in ("identity", "power")

    def __call__(self, mean: Any) -> Array:
        match self.name:
            case "identity":
                return mean
            case "log":
                return np.log(mean)
            case "logit":
                return special.logit(mean)
            case "probit":
                return special.ndtri(mean)
            case "cloglog":
                return np.log(-np.log1p(-mean))
            case "loglog":
                return -np.log(-np.log(mean))
            case "cauchy":
                return np.tan(np.pi * (mean - 0.5))
            case "logc":
                return np.log1p(-mean)
            case "power":
                return np.power(mean, self.power)
        return self.custom(mean)

    def inverse(self, eta: Array) -> tuple[Array, Any]:
        """Return the mean and its derivative with respect to ``eta``."""
        match self.name:
            case "identity":
                return eta, 1.0
            case "log":
                mean = np.exp(eta.clip(-300, 700))
                return mean, mean
            case "logit":
                mean = special.expit(eta)
                return mean, mean * (1 - mean)
            case "probit":
                return special.ndtr(eta), np.exp(-0.5 * eta * eta) / np.sqrt(2 * np.pi)
            case "cloglog":
                rate = np.exp(np.minimum(eta, 700))
                return -np.expm1(-rate), rate * np.exp(-rate)
            case "loglog":
                rate = np.exp(np.minimum(-eta, 700))
                mean = np.exp(-rate)
                return mean, rate * mean
            case "cauchy":
                return 0.5 + np.arctan(eta) / np.pi, 1 / (np.pi * (1 + eta * eta))
            case "logc":
                mean = -np.expm1(eta)
                return mean, mean - 1
            case "power":
                with np.errstate(invalid="ignore", divide="ignore"):
                    mean = eta ** (1 / self.power)
                    return mean, mean / (self.power * eta)
        return self.custom.inverse(eta), self.custom.inverse_deriv(eta)


IDENTITY, LOG, LOGIT = Link("identity"), Link("log"), Link("logit")
