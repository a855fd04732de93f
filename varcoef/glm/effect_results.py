"""The part of the results that is on the scale of the response."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
lazy from matplotlib.axes import Axes

from varcoef.glm.analysis.analysis import Analysis
from varcoef.glm.effects import marginal
from varcoef.glm.report import effect_figures
from varcoef.glm.report.style import Style
from varcoef.glm.threads import threads


class EffectResults:
    _analysis: Analysis

    @threads()
    def marginal_effect(
        self,
        variable: str,
        over: str | None = None,
        *,
        at: Any = None,
        data: Any = None,
        scale: str = "difference",
        alpha: float = 0.05,
        horizon: Any = None,
    ) -> pd.DataFrame:
        """Estimate a variable's effect on the mean response, averaged over rows.

        The variable is followed through every term that reads it. Averages use frequency and
        sampling weights, and integrate over random effects.

        Parameters
        ----------
        variable : str
            A column of the data. A number has a slope. Levels, booleans and columns of 0 and 1
            have a change from the reference.
        over : str, optional
            A column that is set to each of some values, in all rows. In a Cox model the mean is
            the restricted mean time to the event; over the time itself, it is the survival.
        at : array_like, optional
            Those values. By default its levels, or a grid over its range.
        data : DataFrame or mapping of columns, optional
            The rows to average over. By default the training rows; if there are over 20,000, a
            sample that is weighted to match them.
        scale : {"difference", "ratio"}, default "difference"
            Of the means. For a number, the ratio is a rate per unit: the exponential of the slope
            of the mean's logarithm.
        alpha : float, default 0.05
            The bands have level ``1 - alpha``.
        horizon : float or duration, optional
            The time up to which a Cox model's mean is taken. By default the end of follow-up; with
            strata, that which 95% of the rows have, and the others' survival stays level to then.
            The table's header and its ``attrs`` give it.

        Returns
        -------
        pandas.DataFrame
            The columns of :meth:`curve`, indexed by ``over``. With over two levels it is indexed
            by level first, and with classes or several quantiles by those next.

        References
        ----------
        Graubard and Korn (1999). Predictive margins with survey data. *Biometrics* 55, 652-659.

        Examples
        --------
        By how many points does the treatment change the chance of recovery, at each age?

        >>> effect = results.marginal_effect("arm", over="age", at=[30, 70])
        >>> (effect["ci_lower"] > 0).to_dict()
        {30.0: True, 70.0: False}
        """
        return marginal.marginal_effect(
            self._analysis, variable, over, at, data, scale, alpha, horizon
        )

    @threads()
    def marginal_mean(
        self,
        over: str,
        *,
        by: str | None = None,
        at: Any = None,
        data: Any = None,
        alpha: float = 0.05,
        horizon: Any = None,
    ) -> pd.DataFrame:
        """Estimate the mean response, averaged over rows with one or two variables set.

        Parameters
        ----------
        over, at, data, alpha, horizon
            As in :meth:`marginal_effect`.
        by : str, optional
            A column that is set to each of its levels.

        Returns
        -------
        pandas.DataFrame
            The columns of :meth:`curve`, indexed by any ``by`` and then by ``over``.

        Examples
        --------
        >>> results.marginal_mean("age", by="arm", at=[50]).index.tolist()
        [('control', 50.0), ('treated', 50.0)]
        """
        return marginal.marginal_mean(self._analysis, over, by, at, data, alpha, horizon)

    def plot_effect(
        self,
        variable: str,
        over: str,
        ax: Axes | None = None,
        *,
        at: Any = None,
        data: Any = None,
        scale: str = "difference",
        alpha: float = 0.05,
        horizon: Any = None,
        labels: Mapping[str, str] | None = None,
        bands: str | bool = "auto",
    ) -> Any:
        """Draw :meth:`marginal_effect`.

        Parameters
        ----------
        variable, over, at, data, scale, alpha, horizon
            As there.
        ax, labels, bands
            As in :meth:`plot_curve`.

        Returns
        -------
        matplotlib.figure.Figure, or ``ax`` if that is given

        Examples
        --------
        >>> figure = results.plot_effect("arm", "age", labels={"age": "Age (years)"})
        """
        style = Style(labels, bands, alpha)
        table = self.marginal_effect(
            variable, over, at=at, data=data, scale=scale, alpha=alpha, horizon=horizon
        )
        estimate, ratio = self._analysis.estimate, scale == "ratio"
        return effect_figures.plot_effect(estimate, table, variable, ratio, ax, style)

    def plot_mean(
        self,
        over: str,
        by: str | None = None,
        ax: Axes | None = None,
        *,
        at: Any = None,
        data: Any = None,
        alpha: float = 0.05,
        horizon: Any = None,
        labels: Mapping[str, str] | None = None,
        bands: str | bool = "auto",
    ) -> Any:
        """Draw :meth:`marginal_mean`.

        Parameters
        ----------
        over, by, at, data, alpha, horizon
            As there.
        ax, labels, bands
            As in :meth:`plot_curve`.

        Returns
        -------
        matplotlib.figure.Figure, or ``ax`` if that is given

        Examples
        --------
        >>> figure = results.plot_mean("age", by="arm")
        """
        style = Style(labels, bands, alpha)
        table = self.marginal_mean(over, by=by, at=at, data=data, alpha=alpha, horizon=horizon)
        return effect_figures.plot_mean(self._analysis.estimate, table, ax, style)
