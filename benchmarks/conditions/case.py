"""One data set, and what is true of it."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd


@dataclass
class Case:
    frame: pd.DataFrame
    formula: str
    family: str = "gaussian"
    roles: dict = field(default_factory=dict)
    constant: tuple = ()  # curves for which p_constant's hypothesis is true
    zero: tuple = ()  # p_zero's
    equal: tuple = ()  # p_equal's
    varying: tuple = ()  # curves on which p_constant's power is measured
    truth: dict = field(default_factory=dict)  # by curve, its values at ``at``
    at: object = None
    options: dict = field(default_factory=dict)  # of fit()


def middle(u, count=25):
    """Return quantiles of a modifier, at which curves are judged."""
    return np.quantile(u, (np.arange(count) + 0.5) / count)


def wave(u, n, information):
    """Return a curve that a test of constancy finds about four times in five."""
    return 0.3 + np.sqrt(22 / (n * information)) * np.sin(2 * np.pi * u)


def autoregression(rng, n, *coefficients, innovations=None):
    """Return a stationary series of variance 1."""
    from scipy.signal import lfilter

    denominator = np.r_[1, -np.array(coefficients)]
    noise = rng.normal(size=n + 500) if innovations is None else innovations
    response = lfilter([1], denominator, np.eye(1, 2000)[0])
    return lfilter([1], denominator, noise)[-n:] / np.linalg.norm(response)
