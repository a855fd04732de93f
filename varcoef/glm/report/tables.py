"""Tables of coefficients and curves, for the results and the summary alike."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from varcoef._engine.student import critical_value, two_sided
from varcoef.glm.analysis.analysis import Analysis
from varcoef.glm.checks import check_alpha
from varcoef.glm.record.estimate import Estimate


def scalar_table(
    analysis: Analysis, coef: Any, se: Any, df: Any, alpha: float = 0.05
) -> dict[str, Any]:
    """Return an estimate's columns. Selection makes p-values invalid, so after it they are NaN."""
    check_alpha(alpha)
    selected, se = analysis.estimate.structure is not None, np.where(np.isnan(df), np.nan, se)[()]
    width = critical_value(alpha, df) * se
    with np.errstate(divide="ignore", invalid="ignore"):
        pvalue = coef * np.nan if selected else two_sided(np.divide(coef, se), df)
    interval = {"ci_lower": coef - width, "ci_upper": coef + width}
    return {"coef": coef, "se": se, **interval, "pvalue": pvalue}


def coefficient_table(analysis: Analysis, named: Mapping[str, int], alpha: float = 0.05) -> Any:
    """Tabulate coefficients by position. One that overlap constrains to zero has no error."""
    estimate, positions = analysis.estimate, list(named.values())
    rows = estimate.layout.transform[positions]
    se = np.sqrt(np.maximum(np.vecdot(rows @ analysis.covariance.matrix, rows), 0))
    se[np.isin(positions, estimate.aliased)] = np.nan
    df = analysis.covariance.coef_df[positions]
    columns = scalar_table(analysis, estimate.values[positions], se, df, alpha)
    return pd.DataFrame(columns, list(named))


def check_ratio(estimate: Estimate, ratio: bool) -> bool:
    family = estimate.family
    if ratio and family.ratio is None:
        raise ValueError(f"ratio=True needs a log, logit or cloglog link, not {family.link.name}.")
    return ratio


def ratio_name(estimate: Estimate, submodel: str = "") -> str:
    """Say what the exponential of a coefficient is."""
    names = {own.name: own.ratio for own in estimate.family.submodels}
    return str(names.get(submodel, estimate.family.ratio))
