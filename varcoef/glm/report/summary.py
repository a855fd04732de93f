"""What the summary says."""

from typing import Any

import numpy as np
import pandas as pd

from varcoef.glm.analysis.analysis import Analysis
from varcoef.glm.record.estimate import Estimate
from varcoef.glm.report.tables import check_ratio, coefficient_table, ratio_name
from varcoef.glm.report.varying_coef_summary import Cells, VaryingCoefSummary

ROLE_LABELS = {
    "groups": "Groups",
    "second_groups": "Second Groups",
    "time": "Time",
    "sampling_weights": "Sampling Weights",
    "sampling_strata": "Sampling Strata",
    "freq_weights": "Frequency Weights",
    "var_weights": "Variance Weights",
    "offset": "Offset",
    "exposure": "Exposure",
}


def summarize(results: Any, alpha: float, ratio: bool) -> VaryingCoefSummary:
    check_ratio(results._estimate, ratio)
    tables = [
        _header(results),
        _curves(results, alpha, ratio),
        _factors(results),
        _constants(results, alpha, ratio),
        _thresholds(results, alpha),
        _random(results),
        _absorbed(results),
    ]
    notes, estimate = notes_of(results._analysis), results._estimate
    for own in (own for own in estimate.family.submodels if ratio and own.takes_formula):
        notes.append(f"The terms of {own.name}_formula have {own.ratio}s.")
    return VaryingCoefSummary([cells for cells in tables if cells[1]], notes)


def notes_of(analysis: Analysis) -> list[str]:
    estimate = analysis.estimate
    notes = [f"Formula: {estimate.formula}"]
    if estimate.layout.curves and estimate.structure is None:
        text = "p_zero tests that there is no effect, and p_constant that it does not vary"
        if analysis.tests["p_equal"]:
            text += "; p_equal, that the levels share one curve"
        notes.append(f"{text}.")
        if analysis.tests["p_parallel"]:
            notes[-1] += " p_parallel tests that their curves differ only by a constant."
        if any(block.over_follow_up for block in estimate.layout.encoder.blocks):
            notes.append("For a curve over follow-up, p_constant tests proportional hazards.")
    return [*notes, *estimate.notes, *(finding.message for finding in analysis.warnings)]


def _header(results: Any) -> Cells:
    estimate = results._estimate
    family = estimate.family
    smoothing = estimate.method
    if smoothing in ("reml", "gcv", "cv"):
        smoothing = f"{smoothing.upper()}, {estimate.penalty}"
    explained = 1 - results.deviance / results.null_deviance if results.null_deviance else np.nan
    left = {
        "Dep. Variable:": estimate.response.name,
        "Family:": family.name,
        "Link Function:": str(family.link),
        "Smoothing:": smoothing,
        "Covariance Type:": estimate.cov_type,
        "Converged:": f"{'yes' if results.converged else 'NO'}, at iteration {results.n_iter}",
        "Scale:": _number(results.scale),
    }
    right = {
        "No. Observations:": f"{results.nobs:,}",
        "Df Residuals:": f"{results.df_resid:,.2f}",
        "Effective Df:": f"{estimate.total_edf:.2f}",
        "Log-Likelihood:": _number(results.llf, 2),
        "AIC:": _number(results.aic, 2),
        "Deviance:": _number(results.deviance, 2),
        "Deviance Explained:": "-" if np.isnan(explained) else f"{round(explained, 3) + 0:.1%}",
    }
    if family.submodels or family.has_risk_sets or family.calibrates:
        del left["Scale:"]
    if not family.has_saturated:  # so that the deviance is minus twice the log-likelihood
        del right["Deviance:"], right["Deviance Explained:"]
    if (survival := results._analysis.survival) is not None:
        right["No. Events:"] = f"{survival.n_events:,.0f}"
        right["Concordance:"] = _number(survival.concordance, 3)
    if results.family_parameter is not None:
        left[f"{family.parameter_label}:"] = _number(results.family_parameter)
    if estimate.n_clusters:
        right["No. Clusters:"] = f"{estimate.n_clusters:,}"
    if results.autocorrelation is not None:
        right["Autocorrelation:"] = f"{results.autocorrelation:.3f}"
    for role in (role for role in ROLE_LABELS if role in estimate.roles):
        min(left, right, key=len)[f"{ROLE_LABELS[role]}:"] = estimate.roles[role] or "an array"
    while len(left) != len(right):
        min(left, right, key=len)[" " * (abs(len(left) - len(right)) - 1)] = ""
    return [], [[*a, *b] for a, b in zip(left.items(), right.items(), strict=True)]


def _interval(table: pd.DataFrame, alpha: float) -> dict[str, Any]:
    ends = {f"[{alpha / 2:g}": "ci_lower", f"{1 - alpha / 2:g}]": "ci_upper"}
    return {header: map(_number, table[column]) for header, column in ends.items()}


def _beside_ratio(estimate: Estimate, table: pd.DataFrame, ratio: bool) -> dict[str, Any]:
    """A model of hazards is read by its ratios, so it always shows them."""
    if ratio or not estimate.family.has_risk_sets:
        return {}
    return {ratio_name(estimate): map(_number, np.exp(table["coef"].clip(upper=700)))}


def _constants(results: Any, alpha: float, ratio: bool) -> Cells:
    estimate = results._estimate
    linear = coefficient_table(results._analysis, estimate.ordinary, alpha)
    table = (
        coefficient_table(results._analysis, estimate.ordinary, alpha, True) if ratio else linear
    )
    name, letter = ratio_name(estimate) if ratio else "coef", "t" if results.use_t else "z"
    columns = {"": table.index, name: map(_number, table["coef"])}
    columns["std err"] = map(_number, table["se"])
    if estimate.structure is None:
        statistic = linear["coef"] / linear["se"]
        columns[letter] = ["-" if np.isnan(value) else f"{value:.3f}" for value in statistic]
        columns[f"P>|{letter}|"] = map(_p_value, table["pvalue"])
    return _by_column(columns | _interval(table, alpha) | _beside_ratio(estimate, table, ratio))


def _thresholds(results: Any, alpha: float) -> Cells:
    estimate = results._estimate
    if not estimate.family.takes_order:
        return [], []
    table = coefficient_table(results._analysis, estimate.layout.auxiliary, alpha)
    columns = {"threshold": map(_number, table["coef"]), "std err": map(_number, table["se"])}
    return _by_column({"": table.index} | columns | _interval(table, alpha))


def _curves(results: Any, alpha: float, ratio: bool) -> Cells:
    estimate, tests = results._estimate, results.curve_table()
    means = {curve.name: curve.constant for curve in estimate.layout.curves}
    table = coefficient_table(results._analysis, means, alpha, ratio)
    columns = {"": table.index, "edf": [f"{edf:.2f}" for edf in tests["edf"]]}
    columns[ratio_name(estimate) if ratio else "mean"] = map(_number, table["coef"])
    columns |= {"std err": map(_number, table["se"])} | _interval(table, alpha)
    if estimate.structure is None:
        columns |= {name: map(_p_value, tests[name]) for name in ("p_zero", "p_constant")}
    else:
        columns["structure"] = results.structure[table.index]
    return _by_column(columns | _beside_ratio(estimate, table, ratio))


def _factors(results: Any) -> Cells:
    equal = results.p_equal
    parallel = map(_p_value, results.p_parallel.reindex(equal.index))
    return _by_column({"": equal.index, "p_equal": map(_p_value, equal), "p_parallel": parallel})


def _random(results: Any) -> Cells:
    """A row lists its effect's correlations with those above it."""
    variances, correlations, rows = results.variance_components, results.random_correlations, []
    for factor in results._estimate.layout.random:
        table = correlations[factor.name]
        for name, _, _ in factor.effects():
            above = table.loc[name, :name].iloc[:-1] if name in table else []
            listed = (
                " ".join("-" if np.isnan(value) else f"{value:.2f}" for value in above)
                if any(above)
                else ""
            )
            spread = _number(variances[name]), _number(np.sqrt(variances[name]))
            rows.append([name, f"{len(factor.levels):,}", *spread, listed])
    width = 5 if any(row[-1] for row in rows) else 4
    return ["", "groups", "variance", "std dev", "corr"][:width], [row[:width] for row in rows]


def _absorbed(results: Any) -> Cells:
    effects = results.fixed_effects
    return ["", "groups"], [[f"fe({name})", f"{len(own):,}"] for name, own in effects.items()]


def _by_column(columns: dict[str, Any]) -> Cells:
    return list(columns), [list(row) for row in zip(*columns.values(), strict=True)]


def _number(value: float, decimals: int = 4) -> str:
    if np.isnan(value):
        return "-"
    plain = value == 0 or 10.0 ** (1 - decimals) <= abs(value) < 1e6
    return f"{value:.{decimals}f}" if plain else f"{value:.3g}"


def _p_value(p: float) -> str:
    if np.isnan(p):
        return "-"
    return f"{p:.3f}" if p >= 0.001 else f"{p:.1e}" if p > 1e-99 else "<1e-99"
