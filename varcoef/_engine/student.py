"""Student's t, which with infinite degrees of freedom is the normal."""

from typing import Any

import numpy as np
from scipy import special


def critical_value(alpha: float, df: Any) -> Any:
    """Return the two-sided critical value."""
    normal = np.isposinf(df)
    return -np.where(normal, special.ndtri(alpha / 2), special.stdtrit(df, alpha / 2))[()]


def two_sided(statistic: Any, df: Any) -> Any:
    return 2 * special.stdtr(df, -np.abs(statistic))
