"""The part of the results that is about times to an event."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
lazy from matplotlib.axes import Axes

from varcoef.glm.analysis.analysis import Analysis
from varcoef.glm.prediction.survival_curves import curves, survival_of
from varcoef.glm.report import outcome_figures
from varcoef.glm.report.event_residuals import martingale_residuals, schoenfeld_residuals
from varcoef.glm.report.style import Style
from varcoef.glm.threads import threads


class SurvivalResults:
    _analysis: Analysis

    @threads()
    def survival(
        self,
        data: Any,
        at: Any = None,
        *,
        ci: bool = False,
        alpha: float = 0.05,
        conf_type: str = "log",
        offset: Any = None,
    ) -> pd.DataFrame:
        """Predict the probability of no event so far, for rows whose columns stay as they are.

        Parameters
        ----------
        data : DataFrame or mapping of columns
            With any strata, and with no need of times or events.
        at : array_like, optional
            Times. By default those of the events, or 1,000 of them.
        ci : bool, default False
            Add errors and pointwise intervals.
        alpha : float, default 0.05
            The intervals have level ``1 - alpha``.
        conf_type : {"log", "log-log"}, default "log"
            The scale of the survival on which they are symmetric, as in R's ``survfit``.
            "log-log" is the better where few rows are left.
        offset : array_like, optional
            Needed if the fit was given an array.

        Returns
        -------
        pandas.DataFrame
            Times by rows of ``data``; NaN after the follow-up of a row's stratum. With ``ci``,
            the columns have an outer level: ``survival``, ``se``, ``ci_lower`` and ``ci_upper``.

        References
        ----------
        Therneau and Grambsch (2000). *Modeling Survival Data*, chapter 10. Springer.

        Examples
        --------
        >>> cox = GLMVaryingCoef.from_formula("Surv(months, died) ~ vc(arm, months)", trial).fit()
        >>> cox.survival({"arm": ["control", "treated"]}, at=[6, 12, 24]).shape
        (3, 2)
        """
        return curves(self._analysis, "survival", data, at, ci, alpha, conf_type, offset)

    @threads()
    def cumulative_hazard(
        self,
        data: Any,
        at: Any = None,
        *,
        ci: bool = False,
        alpha: float = 0.05,
        conf_type: str = "log",
        offset: Any = None,
    ) -> pd.DataFrame:
        """Predict minus the logarithm of :meth:`survival`.

        Parameters
        ----------
        data, at, ci, alpha, conf_type, offset
            As there.

        Returns
        -------
        pandas.DataFrame
            As there; with ``ci``, the estimate is under ``cumulative_hazard``.

        Examples
        --------
        >>> cox = GLMVaryingCoef.from_formula("Surv(months, died) ~ arm", trial).fit()
        >>> cox.cumulative_hazard({"arm": ["control"]}, at=[12], ci=True).shape
        (1, 4)
        """
        return curves(self._analysis, "cumulative_hazard", data, at, ci, alpha, conf_type, offset)

    def plot_survival(
        self,
        data: Any,
        ax: Axes | None = None,
        *,
        alpha: float = 0.05,
        offset: Any = None,
        labels: Mapping[str, str] | None = None,
        bands: str | bool = "auto",
    ) -> Any:
        """Draw :meth:`survival` with "log-log" intervals.

        Parameters
        ----------
        data, alpha, offset
            As there. Rows are named by their index if it is text, or by what they differ in.
        ax, labels, bands
            As in :meth:`plot_curve`. The bands are pointwise.

        Returns
        -------
        matplotlib.figure.Figure, or ``ax`` if that is given

        Examples
        --------
        >>> cox = GLMVaryingCoef.from_formula("Surv(months, died) ~ arm", trial).fit()
        >>> figure = cox.plot_survival({"arm": ["control", "treated"]})
        """
        style = Style(labels, bands, alpha)
        table = self.survival(data, ci=True, alpha=alpha, conf_type="log-log", offset=offset)
        return outcome_figures.plot_survival(
            self._analysis.estimate, data, offset, table, ax, style
        )

    @property
    def concordance(self) -> float:
        """How often, of two rows at risk, the first event has the higher hazard (Harrell's C)."""
        return survival_of(self._analysis, "concordance").concordance

    @property
    def resid_martingale(self) -> pd.Series:
        """Each row's event, less the number that it could expect while at risk."""
        return martingale_residuals(self._analysis)

    @property
    def resid_schoenfeld(self) -> pd.DataFrame:
        """For each row with an event, by time, its columns less their mean over the risk set."""
        return schoenfeld_residuals(self._analysis)
