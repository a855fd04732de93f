"""The part of the results that is about the coefficients, and follows statsmodels."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
lazy from statsmodels.stats.contrast import ContrastResults, WaldTestResults

from varcoef.glm.analysis.analysis import Analysis
from varcoef.glm.checks import check_choice
from varcoef.glm.family_argument import as_statsmodels
from varcoef.glm.record.estimate import Estimate
from varcoef.glm.report.tables import check_ratio, coefficient_table
lazy from varcoef.glm.report import wald


class CoefficientResults:
    _analysis: Analysis
    _estimate: Estimate

    @property
    def params(self) -> pd.Series:
        """Ordinary coefficients, each curve's mean by its multiplier's name, then its basis's."""
        positions = self._estimate.positions
        return pd.Series(self._estimate.values[list(positions.values())], list(positions))

    def cov_params(self) -> pd.DataFrame:
        """Estimate the covariance of ``params``, allowing for the smoothing and its choice.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> results.cov_params().index.equals(results.params.index)
        True
        """
        positions = self._estimate.positions
        matrix = self._estimate.reported_covariance(
            self._analysis.covariance.matrix, list(positions.values())
        )
        return pd.DataFrame(matrix, list(positions), list(positions))

    @property
    def bse(self) -> pd.Series:
        """Standard errors of ``params``; NaN for one held at zero, or that few clusters bear."""
        return self._coefficients()["se"].rename(None)

    def _coefficients(self, alpha: float = 0.05, ratio: bool = False) -> pd.DataFrame:
        return coefficient_table(self._analysis, self._estimate.positions, alpha, ratio)

    @property
    def tvalues(self) -> pd.Series:
        """``params`` over ``bse``."""
        return self.params / self.bse

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values of ``params``; NaN after ``fit_regularized``."""
        return self._coefficients()["pvalue"].rename(None)

    def conf_int(self, alpha: float = 0.05, *, ratio: bool = False) -> pd.DataFrame:
        """Give intervals for ``params``.

        Parameters
        ----------
        alpha, ratio
            As in :meth:`summary`.

        Returns
        -------
        pandas.DataFrame
            The lower and upper ends, in the columns 0 and 1.

        Examples
        --------
        >>> bool(results.conf_int().loc["dose", 0] > 0)
        True
        """
        table = self._coefficients(alpha, check_ratio(self._estimate, ratio))
        return pd.DataFrame({0: table["ci_lower"], 1: table["ci_upper"]})

    def t_test(self, r_matrix: Any) -> ContrastResults:
        """Test linear constraints on ``params`` one by one.

        Parameters
        ----------
        r_matrix : str, array_like, or a tuple (R, q)
            Such as ``"x = z, w = 1"``; or the matrix in R params = q, with q zero by default.

        Returns
        -------
        statsmodels.stats.contrast.ContrastResults

        Examples
        --------
        >>> results.t_test("site[T.B] = site[T.C]").summary_frame().shape
        (1, 6)
        """
        return wald.t_test(self._analysis, r_matrix)

    def wald_test(
        self, r_matrix: Any, *, use_f: bool | None = None, scalar: bool = True
    ) -> ContrastResults:
        """Test linear constraints together.

        Parameters
        ----------
        r_matrix
            As in :meth:`t_test`.
        use_f : bool, optional
            Refer to F, and not to chi-square. By default if ``use_t``.
        scalar : bool, default True
            For statsmodels' callers: the statistic is always a scalar.

        Returns
        -------
        statsmodels.stats.contrast.ContrastResults

        Examples
        --------
        >>> bool(results.wald_test("site[T.B], site[T.C]").pvalue < 0.05)
        True
        """
        return wald.wald_test(self._analysis, r_matrix, use_f)

    def f_test(self, r_matrix: Any) -> ContrastResults:
        """Return :meth:`wald_test` with the F distribution.

        Parameters
        ----------
        r_matrix
            As in :meth:`t_test`.

        Returns
        -------
        statsmodels.stats.contrast.ContrastResults

        Examples
        --------
        >>> results.f_test("site[T.B], site[T.C]").df_num
        2
        """
        return self.wald_test(r_matrix, use_f=True)

    def wald_test_terms(
        self,
        skip_single: bool = False,
        extra_constraints: Iterable[tuple[str, Any]] | None = None,
        combine_terms: Iterable[str] | None = None,
        *,
        scalar: bool = True,
    ) -> WaldTestResults:
        """Test the columns of each ordinary term together; ``curve_table`` has the curves.

        Parameters
        ----------
        skip_single : bool, default False
            Leave out the terms that have one column.
        extra_constraints : list of (name, constraints), optional
            Further tests, each given as to :meth:`t_test`.
        combine_terms : list of str, optional
            For each, a test of all the terms whose name holds it.
        scalar : bool, default True
            As in :meth:`wald_test`.

        Returns
        -------
        statsmodels.stats.contrast.WaldTestResults

        Examples
        --------
        >>> results.wald_test_terms().table.index.tolist()
        ['site']
        """
        return wald.wald_test_terms(
            self._analysis, skip_single, extra_constraints or (), combine_terms or ()
        )

    @property
    def use_t(self) -> bool:
        """Whether tests and intervals use Student's t, and not the normal."""
        return self._analysis.covariance.uses_t

    @property
    def family(self) -> Any:
        """The family, with its link, as statsmodels' object; the name, if it has none."""
        return as_statsmodels(self._estimate.family)

    # Goodness of fit

    @property
    def llf(self) -> float:
        """The log-likelihood, with random effects and any process in time integrated out.

        It is NaN for quasi families and surveys.
        """
        return self._analysis.goodness.llf

    @property
    def null_deviance(self) -> float:
        """The deviance with an intercept alone, and any offset."""
        return self._analysis.goodness.null_deviance

    @property
    def pearson_chi2(self) -> float:
        """The sum of squared Pearson residuals."""
        return self._analysis.goodness.pearson

    @property
    def aic(self) -> float:
        """Akaike's criterion. :func:`varcoef.compare` also corrects it for chosen smoothing."""
        return 2 * (self._n_parameters - self.llf)

    @property
    def bic(self) -> float:
        """Schwarz's criterion, from the log-likelihood."""
        survival = self._analysis.survival
        count = self._estimate.nobs if survival is None else survival.n_events
        return float(np.log(count) * self._n_parameters - 2 * self.llf)

    @property
    def _n_parameters(self) -> float:
        estimate = self._estimate
        of_process = 0 if estimate.process is None else 2  # its length and its variance
        others = estimate.n_level_parameters + estimate.family.estimates_parameter + of_process
        return estimate.edf.sum() + others

    @property
    def llnull(self) -> float:
        """The log-likelihood with an intercept alone, and any offset, at the fit's scale."""
        return self._analysis.goodness.llnull

    def pseudo_rsquared(self, kind: str = "cs") -> float:
        """Compare the likelihood with that of an intercept alone.

        Parameters
        ----------
        kind : {"cs", "mcf"}, default "cs"
            Cox and Snell's, or McFadden's.

        Returns
        -------
        float

        Examples
        --------
        >>> 0 < results.pseudo_rsquared("mcf") < 1
        True
        """
        check_choice("kind", kind, ("cs", "mcf"))
        if kind == "mcf":
            return 1 - self.llf / self.llnull
        return float(1 - np.exp(2 * (self.llnull - self.llf) / self._estimate.n_rows))
