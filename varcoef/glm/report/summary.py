"""What the summary says."""

from typing import Any

import numpy as np

from varcoef.glm.report.tables import coefficient_table
from varcoef.glm.report.varying_coef_summary import Cells, VaryingCoefSummary


def summarize(results: Any, alpha: float) -> VaryingCoefSummary:
    estimate = results._estimate

    tables = [
        _header(results),
        _constants(results, alpha),
        _curves(results),
        _thresholds(results, alpha),
        _by_column({"": results.p_equal.index, "p_equal": map(_p_value, results.p_equal)}),
        _random(results),
        _absorbed(results),
    ]
    notes = [f"Formula: {estimate.formula}"]
    if any(block.over_follow_up for block in estimate.layout.encoder.blocks):
        notes.append("For a curve over follow-up, p_constant tests proportional hazards.")
    if results.curve_names and estimate.structure is None:
        notes.append(
            "p_zero tests that there is no effect, and p_constant that it does not vary"
            + ("; p_equal, that the levels share one curve." if len(results.p_equal) else ".")
        )
    notes += [*estimate.notes, *(finding.message for finding in results._analysis.warnings)]
    return VaryingCoefSummary([cells for cells in tables if cells[1]], notes)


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
    while len(left) != len(right):
        min(left, right, key=len)[" " * (abs(len(left) - len(right)) - 1)] = ""
    return [], [[*a, *b] for a, b in zip(left.items(), right.items(), strict=True)]


def _constants(results: Any, alpha: float) -> Cells:
    names = list(results._estimate.ordinary)
    table = coefficient_table(results._analysis, results._estimate.ordinary, alpha)
    coef, se = table["coef"].to_numpy(), table["se"].to_numpy()
    letter = "t" if results.use_t else "z"
    with np.errstate(all="ignore"):
        statistic = coef / se
    columns = {"": names, "coef": map(_number, coef), "std err": map(_number, se)}
    if results._estimate.structure is None:
        columns[letter] = ["-" if np.isnan(value) else f"{value:.3f}" for value in statistic]
        columns[f"P>|{letter}|"] = map(_p_value, table["pvalue"])
    columns[f"[{alpha / 2:g}"] = map(_number, table["ci_lower"])
    columns[f"{1 - alpha / 2:g}]"] = map(_number, table["ci_upper"])
    if results._estimate.family.has_risk_sets:
        columns["hazard ratio"] = map(_number, np.exp(coef.clip(max=700)))
    return _by_column(columns)


def _thresholds(results: Any, alpha: float) -> Cells:
    estimate = results._estimate
    named = estimate.layout.auxiliary if estimate.family.takes_order else {}
    table = coefficient_table(results._analysis, named, alpha)
    names = {"threshold": "coef", "std err": "se"}
    names |= {f"[{alpha / 2:g}": "ci_lower", f"{1 - alpha / 2:g}]": "ci_upper"}
    return _by_column({"": table.index} | {n: map(_number, table[c]) for n, c in names.items()})


def _curves(results: Any) -> Cells:
    table, estimate = results.curve_table(), results._estimate
    means = {curve.name: curve.constant for curve in estimate.layout.curves}

    columns = {
        "": table.index,
        "edf": [f"{edf:.2f}" for edf in table["edf"]],
        "mean": map(_number, table["mean"]),
        "std err": map(_number, coefficient_table(results._analysis, means)["se"]),
    }
    if estimate.structure is None:
        columns |= {name: map(_p_value, table[name]) for name in ("p_zero", "p_constant")}
    else:
        columns["structure"] = results.structure[table.index]
    if estimate.family.has_risk_sets:
        columns["hazard ratio"] = map(_number, np.exp(table["mean"].clip(upper=700)))
    return _by_column(columns)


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
