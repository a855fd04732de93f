"""Tables of coefficients and curves, for the results and the summary alike."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from varcoef._engine.student import critical_value, two_sided
from varcoef.glm.analysis.analysis import Analysis
from varcoef.glm.checks import check_alpha
from varcoef.glm.record.estimate import Estimate
from varcoef.glm.terms.curve import Curve


def scalar_table(
    analysis: Analysis, coef: Any, se: Any, df: Any, alpha: float = 0.05, ratio: Any = False
) -> dict[str, Any]:
    """Return an estimate's columns. Selection makes p-values invalid, so after it they are NaN."""
    check_alpha(alpha)
    selected, se = analysis.estimate.structure is not None, np.where(np.isnan(df), np.nan, se)[()]
    width = critical_value(alpha, df) * se
    with np.errstate(divide="ignore", invalid="ignore"):
        pvalue = coef * np.nan if selected else two_sided(np.divide(coef, se), df)
    found = {"coef": coef, "se": se, "ci_lower": coef - width, "ci_upper": coef + width}
    if np.any(ratio):
        with np.errstate(over="ignore", invalid="ignore"):
            ratios = {name: np.exp(values) for name, values in found.items()}
            ratios["se"] = se * ratios["coef"]
        found = {name: np.where(ratio, ratios[name], found[name])[()] for name in found}
    return found | {"pvalue": pvalue}


def coefficient_table(
    analysis: Analysis, named: Mapping[str, int], alpha: float = 0.05, ratio: bool = False
) -> Any:
    """Tabulate coefficients by position. One that overlap constrains to zero has no error."""
    estimate, positions = analysis.estimate, list(named.values())
    rows = estimate.layout.transform[positions]
    se = np.sqrt(np.maximum((rows * (rows @ analysis.covariance.matrix)).sum(axis=1), 0))
    se[np.isin(positions, estimate.aliased)] = np.nan
    df = analysis.covariance.coef_df[positions]
    columns = scalar_table(analysis, estimate.values[positions], se, df, alpha, ratio)
    return pd.DataFrame(columns, list(named))


def tidy_table(analysis: Analysis, alpha: float, ratio: bool) -> pd.DataFrame:
    estimate, curves = analysis.estimate, analysis.estimate.layout.curves
    named = {curve.name: curve.constant for curve in curves} | estimate.ordinary
    table = coefficient_table(analysis, named, alpha, check_ratio(estimate, ratio)).rename_axis(
        "term"
    )
    table.insert(0, "kind", ["curve"] * len(curves) + ["constant"] * len(estimate.ordinary))
    table["edf"] = pd.Series({c.name: estimate.edf[c.positions].sum() for c in curves}, dtype=float)
    for test in ("p_zero", "p_constant"):
        table[test] = pd.Series(analysis.tests[test], dtype=float)
    return table


def check_ratio(estimate: Estimate, ratio: bool, curves: Sequence[Curve] = ()) -> bool:
    """``curves`` are those concerned, if not the whole model."""
    family = estimate.family
    if ratio and family.ratio is None and not (curves and all(c.submodel for c in curves)):
        raise ValueError(f"ratio=True needs a log, logit or cloglog link, not {family.link.name}.")
    return ratio


def ratio_name(estimate: Estimate, submodel: str = "") -> str:
    """Say what the exponential of a coefficient is."""
    names = {own.name: own.ratio for own in estimate.family.submodels}
    return str(names.get(submodel, estimate.family.ratio))
