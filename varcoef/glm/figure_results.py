"""The part of the results that draws the curves, their smoothing and the residuals."""

from collections.abc import Iterable, Mapping
from typing import Any

lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from varcoef.glm.analysis.analysis import Analysis
from varcoef.glm.prediction.batching import training_batch
from varcoef.glm.report import choice_figures, outcome_figures, residual_figures
from varcoef.glm.report.curve_figures import CurveFigures
from varcoef.glm.report.style import Style

Titles = Mapping[str, str] | None


class FigureResults:
    _analysis: Analysis

    def plot(
        self,
        names: str | Iterable[str] | None = None,
        *,
        alpha: float = 0.05,
        ratio: bool = False,
        residuals: bool = False,
        labels: Titles = None,
        bands: str | bool = "auto",
        ncols: int | None = None,
        figsize: tuple[float, float] | None = None,
    ) -> Figure:
        """Draw a panel for each curve, with a factor's levels overlaid.

        Parameters
        ----------
        names : str or list of str, optional
            Curves, multipliers or terms; by default all.
        alpha, ratio, residuals, labels, bands
            As in :meth:`plot_curve`.
        ncols : int, optional
            Of panels.
        figsize : pair of float, optional
            In inches.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> [ax.get_title() for ax in results.plot(["arm", "dose"], ratio=True).axes]
        ['arm: treated vs control', 'Effect of dose']
        """
        figures = CurveFigures(self._analysis, Style(labels, bands, alpha), ratio, residuals)
        return figures.every(names, ncols, figsize)

    def plot_curve(
        self,
        name: str,
        ax: Axes | None = None,
        *,
        alpha: float = 0.05,
        ratio: bool = False,
        residuals: bool = False,
        labels: Titles = None,
        bands: str | bool = "auto",
    ) -> Any:
        """Draw a curve, a surface or a factor's levels.

        A curve of the intercept is drawn at usual values of the other columns, which its title
        gives, where :meth:`curve` has them all at zero.

        Parameters
        ----------
        name, alpha, ratio
            As in :meth:`curve`.
        ax : matplotlib.axes.Axes, optional
            By default those of a new figure.
        residuals : bool, default False
            Add partial residuals: what the rows of each bin say by themselves, with two errors.
        labels : mapping, optional
            Words for the names of curves, terms and columns.
        bands : {"auto", "both", "pointwise", "simultaneous", "none"} or bool, default "auto"
            "auto" is both for one curve, and pointwise for several.

        Returns
        -------
        matplotlib.figure.Figure, or ``ax`` if that is given

        Examples
        --------
        >>> figure = results.plot_curve("dose", labels={"vc(dose, age)": "Dose"}, bands="pointwise")
        """
        figures = CurveFigures(self._analysis, Style(labels, bands, alpha), ratio, residuals)
        return figures.one(name, ax)

    def plot_difference(
        self,
        name_a: str,
        name_b: str,
        ax: Axes | None = None,
        *,
        alpha: float = 0.05,
        ratio: bool = False,
        labels: Titles = None,
        bands: str | bool = "auto",
    ) -> Any:
        """Draw :meth:`difference`.

        Parameters
        ----------
        name_a, name_b : str
            Curves that have the same modifier.
        ax, alpha, ratio, labels, bands
            As in :meth:`plot_curve`.

        Returns
        -------
        matplotlib.figure.Figure, or ``ax`` if that is given

        Examples
        --------
        >>> by_site = GLMVaryingCoef.from_formula("score ~ vc(site, age)", trial).fit()
        >>> figure = by_site.plot_difference("site[B]", "site[A]")
        """
        figures = CurveFigures(self._analysis, Style(labels, bands, alpha), ratio)
        return figures.difference([name_a, name_b], ax)

    def plot_quantiles(
        self,
        over: str | None = None,
        ax: Axes | None = None,
        *,
        given: Mapping[str, Any] | None = None,
        alpha: float = 0.05,
        labels: Titles = None,
        bands: str | bool = "auto",
    ) -> Any:
        """Draw the fitted quantiles of the response, as in a growth chart.

        Parameters
        ----------
        over : str, optional
            A modifier; needed if there are several.
        given : mapping, optional
            One value of each other variable. If there is none, the rows are drawn too.
        ax, alpha, labels, bands
            As in :meth:`plot_curve`. The bands are pointwise, and "auto" leaves them out.

        Returns
        -------
        matplotlib.figure.Figure, or ``ax`` if that is given

        Examples
        --------
        >>> from varcoef import Quantile
        >>> model = GLMVaryingCoef.from_formula("score ~ vc(1, age)", trial, Quantile([0.1, 0.9]))
        >>> figure = model.fit().plot_quantiles()
        """
        style = Style(labels, bands, alpha)
        return outcome_figures.plot_quantiles(self._analysis, over, given, ax, style)

    def plot_diagnostics(self, *, labels: Titles = None, bands: str | bool = "auto") -> Figure:
        """Draw ``resid_quantile``: against the normal, the fitted values and each modifier.

        Rows in time also get their autocorrelation, and random effects their own distribution.

        Parameters
        ----------
        labels, bands
            As in :meth:`plot_curve`. Here the bands are bars of two standard errors.

        Returns
        -------
        matplotlib.figure.Figure

        References
        ----------
        Dunn and Smyth (1996). Randomized quantile residuals. *Journal of Computational and
        Graphical Statistics* 5, 236-244.

        Examples
        --------
        >>> [ax.get_title() for ax in results.plot_diagnostics().axes]
        ['Distribution', 'Calibration', 'Dispersion', 'Residuals along age']
        """
        batch = training_batch(self._analysis.estimate, self._analysis.fit, False)
        return residual_figures.plot_diagnostics(batch, Style(labels, bands))

    def plot_smoothing(
        self, ax: Axes | None = None, *, labels: Titles = None, bands: str | bool = "auto"
    ) -> Any:
        """Draw the criterion against each smoothing parameter that was chosen.

        Parameters
        ----------
        ax, labels, bands
            As in :meth:`plot_curve`. A criterion has no bands.

        Returns
        -------
        matplotlib.figure.Figure, or ``ax`` if that is given

        Examples
        --------
        >>> figure = results.plot_smoothing()
        """
        return choice_figures.plot_smoothing(self._analysis, ax, Style(labels, bands))

    def plot_path(self, *, labels: Titles = None, bands: str | bool = "auto") -> Figure:
        """After ``fit_regularized``, draw each group's size and the held-out deviance.

        Parameters
        ----------
        labels, bands
            As in :meth:`plot_curve`. Here the bands are bars of one standard error.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> figure = results.model.fit_regularized().plot_path()
        """
        return choice_figures.plot_path(self._analysis.estimate, Style(labels, bands))
