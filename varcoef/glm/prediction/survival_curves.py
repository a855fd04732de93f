"""Cumulative hazards and survival of new rows."""

from typing import Any

import numpy as np
import pandas as pd

from varcoef._engine.arrays import TINY, Vector
from varcoef._engine.student import critical_value
from varcoef._engine.survival.baseline import Baseline
from varcoef.glm.analysis.analysis import Analysis
from varcoef.glm.checks import check_alpha, check_choice
from varcoef.glm.data.roles import Roles
from varcoef.glm.data.table import is_dask
from varcoef.glm.formula.quoting import plain_name
from varcoef.glm.limits import check_table
from varcoef.glm.prediction.batching import check_given, given_column
from varcoef.glm.record.survival import Survival
from varcoef.glm.terms.axis import Axis

MOST_DEFAULT_TIMES = 1000


def check_is_survival(analysis: Analysis, wanted: str) -> None:
    if not analysis.estimate.family.has_risk_sets:
        raise ValueError(f"{wanted} is for a model whose response is Surv(time, event).")


def survival_of(analysis: Analysis, wanted: str) -> Survival:
    check_is_survival(analysis, wanted)
    assert analysis.survival is not None
    return analysis.survival


def curves(
    analysis: Analysis,
    kind: str,
    data: Any,
    at: Any,
    ci: bool,
    alpha: float,
    conf_type: str,
    offset: Any,
) -> pd.DataFrame:
    """``kind`` is "survival" or "cumulative_hazard"."""
    check_alpha(alpha)
    check_choice("conf_type", conf_type, ("log", "log-log"))
    estimate, baseline = analysis.estimate, survival_of(analysis, f"{kind}()").baseline
    encoder, name = estimate.layout.encoder, plain_name(estimate.response.codes[-2])
    times = _default_times(baseline) if at is None else Axis(name, "linear", 0, 0).numbers(at)
    table, values = _read(analysis, data, offset)
    check_table(5 * len(times), len(table.index), "Give fewer rows, or fewer times as at=.")
    distinct, back = np.unique(times, return_inverse=True)
    hazard = variance = np.zeros((len(distinct), 0))
    if len(table):
        rows = encoder.rows(values, len(table), "constant")
        covariance = analysis.covariance.matrix if ci else None
        design = estimate.layout.design
        hazard, variance = baseline.cumulative(design, estimate.coef, covariance, rows, distinct)
    se = np.sqrt(np.maximum(variance, 0))
    width = critical_value(alpha, analysis.covariance.df) * se if ci else se
    lower, upper = (hazard - width).clip(0), hazard + width
    if conf_type == "log-log":
        factor = np.exp(np.minimum(width / (hazard + TINY), 300))
        lower, upper = hazard / factor, hazard * factor
    found = {kind: hazard, "se": se, "ci_lower": lower, "ci_upper": upper}
    if kind == "survival":
        share, upper, lower = (np.exp(-found[key]) for key in (kind, "ci_lower", "ci_upper"))
        found = {kind: share, "se": share * se, "ci_lower": lower, "ci_upper": upper}
    index = pd.Index(times, name=name)
    frames = {key: table.labelled(found[key][back], index).T for key in (found if ci else [kind])}
    return pd.concat(frames, axis=1) if ci else frames[kind]


def _default_times(baseline: Baseline) -> Vector:
    times = np.unique(baseline.time)
    kept = np.linspace(0, len(times) - 1, min(len(times), MOST_DEFAULT_TIMES))
    return times[kept.round().astype(int)]


def _read(analysis: Analysis, data: Any, offset: Any) -> Any:
    """Evaluate the rows' factors; their own times are not needed."""
    if is_dask(data):
        raise TypeError("Survival curves need rows in memory: call .compute() first.")
    encoder, extra = analysis.estimate.layout.encoder, {}
    check_given(encoder, Roles(offset=offset))
    if code := encoder.roles.offset:
        extra = given_column(data, "offset", encoder.inputs([code])[0], offset)
    times = encoder.follow_up_starts
    codes = [code for code in encoder.expressions if code not in times]
    table = encoder.evaluate(data, codes, extra, "constant")
    return table, {**table.columns, **{code: np.full(len(table), t) for code, t in times.items()}}
