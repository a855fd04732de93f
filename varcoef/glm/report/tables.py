"""Tables of coefficients and curves, for the results and the summary alike."""

from typing import Any

import numpy as np

from varcoef._engine.arrays import Vector
from varcoef._engine.student import critical_value, two_sided
from varcoef.glm.analysis.analysis import Analysis
from varcoef.glm.checks import check_alpha
from varcoef.glm.record.estimate import Estimate


def scalar_table(analysis: Analysis, coef: Any, se: Any, alpha: float = 0.05) -> dict[str, Any]:
    """Return an estimate's columns. Selection makes p-values invalid, so after it they are NaN."""
    check_alpha(alpha)
    df, selected = analysis.covariance.df, analysis.estimate.structure is not None
    width = critical_value(alpha, df) * se
    with np.errstate(divide="ignore", invalid="ignore"):
        pvalue = coef * np.nan if selected else two_sided(np.divide(coef, se), df)
    interval = {"ci_lower": coef - width, "ci_upper": coef + width}
    return {"coef": coef, "se": se, **interval, "pvalue": pvalue}


def standard_errors(analysis: Analysis, positions: list[int]) -> Vector:
    variance = analysis.estimate.reported(analysis.covariance.matrix, positions).diagonal()
    return np.sqrt(np.maximum(variance, 0))


def check_ratio(estimate: Estimate, ratio: bool) -> bool:
    if ratio and (link := estimate.family.link).ratio is None:
        raise ValueError(f"ratio=True needs a log, logit or cloglog link, not {link.name}.")
    return ratio
