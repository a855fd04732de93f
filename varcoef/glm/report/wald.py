"""Wald tests of linear constraints on the coefficients, as statsmodels reports them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import patsy
from statsmodels.stats.contrast import ContrastResults, WaldTestResults

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.inference.significance import UNITS_PER_DIRECTION, typical_df
from varcoef.glm.analysis.analysis import Analysis


def _constraints(analysis: Analysis, given: Any) -> tuple[Matrix, Vector]:
    estimate = analysis.estimate
    try:
        constraint = patsy.DesignInfo(list(estimate.positions)).linear_constraint(given)
    except (patsy.PatsyError, ValueError) as error:
        raise ValueError(
            f"Cannot read the constraints: {getattr(error, 'message', error)}. Use the names in "
            "params, as in 'x = z', or a matrix with a column for each of them."
        ) from None
    matrix = np.zeros((len(constraint.coefs), len(estimate.values)))
    matrix[:, list(estimate.positions.values())] = constraint.coefs
    return matrix, constraint.constants.ravel()


def _estimated(analysis: Analysis, matrix: Matrix) -> tuple[Vector, Matrix, float]:
    """Return the contrasts, their covariance, and the fewest degrees of freedom among them."""
    estimate, covariance = analysis.estimate, analysis.covariance
    if estimate.structure is not None:
        raise ValueError("Selection makes tests invalid. Test a model from fit().")
    rows, df = matrix @ estimate.layout.transform, covariance.coef_df[matrix.any(axis=0)]
    spread = rows @ covariance.matrix @ rows.T
    return (
        matrix @ estimate.values,
        spread * (np.nan if np.isnan(df).any() else 1),
        df.min(initial=np.inf),
    )


def t_test(analysis: Analysis, given: Any) -> ContrastResults:
    matrix, values = _constraints(analysis, given)
    effect, covariance, df = _estimated(analysis, matrix)
    sd = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), np.nan))
    statistic = (effect - values) / sd
    if df < np.inf:
        return ContrastResults(effect=effect, t=statistic, sd=sd, df_denom=df)
    return ContrastResults(effect=effect, statistic=statistic, sd=sd, distribution="norm")


def wald_test(analysis: Analysis, given: Any, use_f: bool | None) -> ContrastResults:
    return _joint(analysis, *_constraints(analysis, given), use_f)


def _joint(analysis: Analysis, matrix: Matrix, values: Any, use_f: bool | None) -> ContrastResults:
    effect, covariance, df = _estimated(analysis, matrix)
    statistic, rank = np.nan, float(len(effect))
    if np.isfinite(covariance).all() and covariance.diagonal().any():
        unsure = rank > 1 and df < UNITS_PER_DIRECTION * rank
        if unsure and analysis.covariance.model_matrix is not None:
            statistic, rank, df = _by_the_models_weights(
                analysis, matrix, effect - values, covariance
            )
        else:
            whitened = (effect - values) @ _whitening(covariance)
            statistic, rank = whitened @ whitened, len(whitened)
    if not (df < np.inf if use_f is None else use_f):
        return ContrastResults(
            statistic=statistic, df_denom=rank, distribution="chi2", distargs=(rank,)
        )
    estimate = analysis.estimate
    residual = (
        estimate.n_clusters - 1 if estimate.n_clusters else estimate.nobs - estimate.total_edf
    )
    return ContrastResults(F=statistic / rank, df_num=rank, df_denom=min(df, residual))


def _whitening(covariance: Matrix) -> Matrix:
    sd = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), np.inf))
    variances, directions = np.linalg.eigh(covariance / np.outer(sd, sd))
    kept = variances > 1e-12  # constraints may repeat, or concern what is held at zero
    return directions[:, kept] / np.sqrt(variances[kept]) / sd[:, None]


def _by_the_models_weights(
    analysis: Analysis, matrix: Matrix, effect: Vector, covariance: Matrix
) -> tuple[float, float, float]:
    """Return the family's own chi-square, with Rao and Scott's correction for the real variance.

    Also return its degrees of freedom, and those of that variance.
    """
    rows = matrix @ analysis.estimate.layout.transform * (covariance.diagonal() > 0)[:, None]
    whitening = _whitening(rows @ analysis.covariance.model_matrix @ rows.T)
    real, whitened = whitening.T @ covariance @ whitening, effect @ whitening
    rank = real.trace() ** 2 / np.vdot(real, real)
    df = typical_df(analysis.covariance.coef_df[matrix.any(axis=0)])
    return rank * (whitened @ whitened) / real.trace(), rank, rank * df


def wald_test_terms(
    analysis: Analysis, skip_single: bool, extra: Iterable[tuple[str, Any]], combined: Iterable[str]
) -> WaldTestResults:
    estimate = analysis.estimate
    terms: dict[str, list[int]] = {}
    for at in estimate.ordinary.values():
        terms.setdefault(estimate.layout.terms[at], []).append(at)
    tested = [(term, own) for term, own in terms.items() if len(own) > 1 or not skip_single]
    for name in combined:
        tested.append((name, [at for term, own in terms.items() if name in term for at in own]))
        if not tested[-1][1]:
            raise ValueError(f"No ordinary term holds {name!r}. The terms: {list(terms)}.")
    every = range(len(estimate.values))
    constraints: list[Any] = [(name, 1.0 * np.equal.outer(own, every), 0.0) for name, own in tested]
    constraints += [(name, *_constraints(analysis, given)) for name, given in extra]
    use_f, rows = analysis.covariance.uses_t, []
    for _, matrix, values in constraints:
        found = _joint(analysis, matrix, values, use_f)
        dfs = [found.df_num, found.df_denom] if use_f else [found.df_denom]
        rows.append([float(found.statistic), float(found.pvalue), *dfs])
    columns = ["statistic", "pvalue", "df_constraint", *["df_denom"] * use_f]
    table = pd.DataFrame(rows, [name for name, _, _ in constraints], columns)
    return WaldTestResults(None, "F" if use_f else "chi2", None, table=table)
