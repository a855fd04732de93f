"""The results of a fit."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from varcoef.glm.analysis.analysis import Analysis
from varcoef.glm.coefficient_results import CoefficientResults
from varcoef.glm.data.arrays import new_data
from varcoef.glm.data.roles import Roles, is_auto
from varcoef.glm.level_results import LevelResults
from varcoef.glm.prediction.batch import Batch, new_batch, predict_new, training_batch
from varcoef.glm.prediction.prediction_results import PredictionResults
from varcoef.glm.prediction.total_coefficients import total_coefficients
from varcoef.glm.record.diagnostics import Diagnostics
from varcoef.glm.report import choice_figures, curve_figures, outcome_figures, residual_figures
from varcoef.glm.report.tables import check_ratio, coefficient_table, scalar_table
from varcoef.glm.report.view import View, view_of
from varcoef.glm.saving.files import save_analysis
from varcoef.glm.survival_results import SurvivalResults
from varcoef.glm.threads import threads

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from statsmodels.iolib.summary import Summary


class GLMVaryingCoefResults(CoefficientResults, LevelResults, SurvivalResults):
    """A fitted :class:`GLMVaryingCoef`, in the manner of statsmodels' results.

    A curve is named in full, as ``"vc(z, u)"``, or by its multiplier if that is unambiguous.

    Attributes
    ----------
    curve_names : list of str
    cov_type : str
        The estimate of the score's variance that ran.
    autocorrelation : float or None
        The estimated correlation of the errors of neighbours in time.
    converged : bool
    convergence : Convergence
        Why the fitting loop stopped.
    deviance, scale, nobs, df_resid, df_model : float
        As in statsmodels, with effective degrees of freedom for the number of coefficients.
    n_iter : int
        Iterations of the fitting loop.
    model : GLMVaryingCoef or None
        None once the rows are removed.

    Examples
    --------
    >>> from varcoef import GLMVaryingCoef
    >>> from varcoef.datasets import make_dynamic_stacking
    >>> data = make_dynamic_stacking(3)
    >>> results = GLMVaryingCoef.from_formula("y ~ vc(z1 + z2, u)", data, "binomial").fit()
    >>> results.curve("z1", at=[0.25, 0.75]).shape
    (2, 6)
    >>> (results.curve_table()["p_constant"] < 0.01).to_dict()
    {'vc(z1, u)': True, 'vc(z2, u)': False}
    """

    def __init__(self, analysis: Analysis, model: Any = None) -> None:
        self._analysis, self.model = analysis, model
        self._estimate = estimate = analysis.estimate
        self.curve_names = [curve.name for curve in estimate.layout.curves]
        self.convergence, self.cov_type = estimate.convergence, estimate.cov_type
        self.autocorrelation = estimate.process and estimate.process.autocorrelation
        self.converged, self.n_iter = self.convergence.converged, self.convergence.n_iter
        self.deviance, self.scale, self.nobs = estimate.deviance, estimate.scale, estimate.n_rows
        self.df_resid = estimate.nobs - estimate.total_edf
        family = estimate.family
        n_intercepts = family.n_predictors - family.predictors.start - (not family.has_intercept)
        self.df_model = estimate.total_edf - n_intercepts

    def __repr__(self) -> str:
        return f"<GLMVaryingCoefResults: {self._estimate.formula}>"

    # Smoothing and selection

    @property
    def edf(self) -> pd.Series:
        """Effective degrees of freedom of each curve, its mean included."""
        edf = [self._estimate.edf[curve.positions].sum() for curve in self._estimate.layout.curves]
        return pd.Series(edf, self.curve_names, float)

    @property
    def lam(self) -> pd.Series:
        """The strength of each penalty; for an average over priors, the nearest single one."""
        return pd.Series({name: t.lam for name, t in self._analysis.traces.items()}, dtype=float)

    @property
    def criterion(self) -> float:
        """The value that the choice of smoothing minimised; for "cv", the held-out deviance."""
        return float(
            pd.Series([t.value for t in self._analysis.traces.values()], dtype=float).max()
        )

    @property
    def family_parameter(self) -> float | None:
        """The family's own parameter, if it has one.

        That is a negative binomial's alpha (variance = mean + alpha mean²), Tweedie's power, the
        degrees of freedom of Student's t, or the beta's precision.
        """
        return self._estimate.family.parameter

    @property
    def thresholds(self) -> pd.Series:
        """Of an ordinal model: the log odds of each level or a lower one, at eta = 0."""
        estimate = self._estimate
        if not estimate.family.takes_order:
            raise AttributeError("thresholds is for a model of ordered levels.")
        return pd.Series({n: estimate.values[at] for n, at in estimate.layout.auxiliary.items()})

    @property
    def structure(self) -> pd.Series:
        """After ``fit_regularized``: "zero", "constant" or "varying" for each candidate."""
        if self._estimate.structure is None:
            raise AttributeError(
                "structure comes from fit_regularized(); this fit selected nothing."
            )
        return pd.Series(self._estimate.structure)

    # Curves

    def curve(
        self,
        name: str,
        at: Any = None,
        alpha: float = 0.05,
        *,
        ratio: bool = False,
        extrapolate: str = "constant",
    ) -> pd.DataFrame:
        """Evaluate a coefficient curve or surface with its bands.

        Parameters
        ----------
        name : str
        at : array_like, optional
            Values of the modifier; pairs, for a surface. By default a grid over the range.
        alpha : float, default 0.05
            The bands have level ``1 - alpha``.
        ratio : bool, default False
            Exponentiate, for odds ratios (logit link) or rate ratios (log link).
        extrapolate : {"constant", "linear", "raise"}, default "constant"
            What the curve does beyond the fitted range.

        Returns
        -------
        pandas.DataFrame
            Indexed by the modifier: ``coef``, ``se``, pointwise ``ci_lower`` and ``ci_upper``,
            and ``band_lower`` and ``band_upper``, which hold the whole curve at once.
        """
        return self._view(name, extrapolate=extrapolate).table(
            at, alpha, check_ratio(self._estimate, ratio)
        )

    def difference(
        self, name_a: str, name_b: str, at: Any = None, alpha: float = 0.05, *, ratio: bool = False
    ) -> pd.DataFrame:
        """Evaluate one curve minus another, such as two levels of a factor, as :meth:`curve`."""
        return self._view(name_a, name_b).table(at, alpha, check_ratio(self._estimate, ratio))

    def derivative(
        self, name: str, at: Any = None, alpha: float = 0.05, *, extrapolate: str = "constant"
    ) -> pd.DataFrame:
        """Evaluate a curve's slope per unit of the modifier (per day, for dates), as a curve."""
        self._estimate.layout.find(name).check_one_modifier("a derivative")
        return self._view(name, extrapolate=extrapolate, slope=True).table(at, alpha)

    def contrast(self, name: str, u1: Any, u2: Any, alpha: float = 0.05) -> pd.Series:
        """Return β(u1) − β(u2): ``coef``, ``se``, ``ci_lower``, ``ci_upper`` and ``pvalue``."""
        view = self._view(name)
        points = view.smooth.given([u1, u2])
        first, second = view.rows(points)
        found = view.scalar(first - second, np.sum(view.beyond_variance(points)))
        return pd.Series(scalar_table(self._analysis, *found, view.df, alpha), dtype=float)

    def average_effect(self, name: str, alpha: float = 0.05) -> pd.Series:
        """Return the curve's mean over the training rows, as :meth:`contrast` reports."""
        position = {name: self._estimate.layout.find(name).constant}
        return coefficient_table(self._analysis, position, alpha).iloc[0].rename(None)

    def significant_ranges(self, name: str, alpha: float = 0.05) -> pd.DataFrame:
        """Return ``start``, ``end`` and ``sign`` where the simultaneous band excludes zero."""
        self._estimate.layout.find(name).check_one_modifier("a range")
        return self._view(name).nonzero_ranges(alpha)

    def curve_table(self) -> pd.DataFrame:
        """Return by curve ``edf``, ``mean``, ``p_zero`` (no effect) and ``p_constant``."""
        curves, tests = self._estimate.layout.curves, self._analysis.tests
        table = {
            "edf": self.edf.to_numpy(),
            "mean": [self._estimate.values[curve.constant] for curve in curves],
        }
        for test in ("p_zero", "p_constant"):
            table[test] = [tests[test].get(name, np.nan) for name in self.curve_names]
        return pd.DataFrame(table, self.curve_names, dtype=float)

    @property
    def p_equal(self) -> pd.Series:
        """By factor term, the p-value of the hypothesis that all levels share one curve."""
        return pd.Series(self._analysis.tests["p_equal"], dtype=float)

    def coefficients(self, data: Any, *, extrapolate: str = "constant") -> pd.DataFrame:
        """Return, for rows of modifiers, the total coefficient of each curved or shrunk column."""
        return total_coefficients(self._estimate, data, extrapolate)

    def _view(self, *names: str, **options: Any) -> View:
        return view_of(self._estimate, self._analysis.covariance, names, **options)

    # Predictions

    @threads()
    def predict(
        self,
        data: Any = None,
        *,
        which: str = "mean",
        extrapolate: str = "constant",
        offset: Any = None,
        exposure: Any = None,
        time: Any = "auto",
        groups: Any = None,
        modifier: Any = None,
        exog_fixed: Any = None,
        random_effects: bool = True,
        estimable_only: bool = True,
    ) -> Any:
        """Predict new rows, or by default the training rows.

        Parameters
        ----------
        data : DataFrame or mapping of columns, optional
            A Dask frame gives a lazy result.
        which : {"mean", "linear", "scale", "zero"}, default "mean"
            The mean, which may be quantiles or a relative hazard; the linear predictor; the
            standard deviation, or the t's scale; or the probability of a structural zero.
        extrapolate : {"constant", "linear", "raise"}, default "constant"
            What curves do beyond the fitted range.
        offset, exposure, groups : array_like or Series, optional
            Needed if the fit was given an array, not a column's name; ``groups`` only with a time.
        time : array_like, Series or None, default "auto"
            The same. None leaves out a process in time, which is otherwise added.
        modifier, exog_fixed : array_like, optional
            For a model that was given arrays; ``data`` is then ``exog``.
        random_effects : bool, default True
            If False, the effects of ``re()`` are zero, and their columns are not needed.
        estimable_only : bool, default True
            Give NaN for a row that the training rows say nothing about, such as an empty cell of
            an interaction. If False, its prediction depends on the order of levels and terms.

        Returns
        -------
        pandas.Series, or DataFrame by class
            On the input's index, with NaN for incomplete rows.
        """
        given = Roles(offset=offset, exposure=exposure, time=time, groups=groups)
        if data is None:
            batch = self._training_rows(given, modifier, exog_fixed)
            return replace(batch, random_effects=random_effects).predict(which)
        return predict_new(
            self._estimate,
            new_data(self._estimate.arrays, data, modifier, exog_fixed),
            which=which,
            extrapolate=extrapolate,
            given=given,
            random_effects=random_effects,
            strict=estimable_only,
        )

    @threads()
    def get_prediction(
        self,
        data: Any = None,
        *,
        extrapolate: str = "constant",
        offset: Any = None,
        exposure: Any = None,
        time: Any = "auto",
        groups: Any = None,
        modifier: Any = None,
        exog_fixed: Any = None,
        random_effects: bool = True,
        var_weights: Any = None,
    ) -> PredictionResults:
        """Predict as :meth:`predict` does, with intervals in ``.summary_frame(alpha=0.05)``.

        ``var_weights`` are those of the new observations; by default, the fit's column in ``data``.
        """
        given = Roles(offset=offset, exposure=exposure, time=time, groups=groups)
        given = given._replace(var_weights=var_weights)
        if data is None:
            batch = self._training_rows(given, modifier, exog_fixed)
            batch = replace(batch, random_effects=random_effects)
        else:
            data = new_data(self._estimate.arrays, data, modifier, exog_fixed)
            batch = new_batch(self._estimate, data, extrapolate, given, random_effects)
        return PredictionResults(batch, self._analysis)

    def _training_rows(self, given: Roles, *arrays: Any) -> Batch:
        if self._analysis.fit is None:
            raise ValueError("These results hold no training rows. Pass the data to predict().")
        if not all(value is None or is_auto(value) for value in (*given, *arrays)):
            raise ValueError("These arguments describe new rows, so pass the data too.")
        return training_batch(self._estimate, self._analysis.fit, given.time is not None)

    def _per_row(self, function: Any) -> Any:
        batch = self._training_rows(Roles())
        return batch.on_used_rows(batch.compute(partial(function, batch)))

    @property
    def fittedvalues(self) -> Any:
        """The fitted mean of each row that was used, without any process in time."""
        return self._per_row(Batch.mean)

    @property
    def resid_response(self) -> Any:
        """Observed minus fitted, for each row that was used."""
        return self._per_row(partial(Batch.residuals, kind="response"))

    @property
    def resid_pearson(self) -> Any:
        """Residuals over the standard deviation that the family gives them at scale 1."""
        return self._per_row(partial(Batch.residuals, kind="pearson"))

    @property
    def resid_deviance(self) -> Any:
        """Signed roots of each row's deviance."""
        return self._per_row(partial(Batch.residuals, kind="deviance"))

    @property
    def resid_working(self) -> Any:
        """Residuals on the scale of the link."""
        return self._per_row(partial(Batch.residuals, kind="working"))

    @property
    def resid_quantile(self) -> pd.Series:
        """Normal scores of each response in its fitted distribution, drawn within a tie.

        In every family they are standard normal if the model is right.
        """
        batch = self._training_rows(Roles())
        return batch.on_used_rows(batch.quantile_residuals())

    # Reports

    def summary(self, alpha: float = 0.05) -> Summary:
        """Return tables of the fit, the constant terms and the curves: text, HTML or LaTeX."""
        from varcoef.glm.report.summary import summarize

        return summarize(self, alpha)

    def check(self) -> Diagnostics:
        """Look for faults of the model. Printed, the findings say what to change."""
        return Diagnostics([*self._analysis.warnings, *self._analysis.advice])

    def plot(self, names: str | Iterable[str] | None = None, **options: Any) -> Figure:
        """Draw a panel per curve, with a factor's levels overlaid.

        The options are those of :meth:`plot_curve`, and ``ncols`` and ``figsize``.
        """
        return curve_figures.plot_curves(self._analysis, names, **options)

    def plot_curve(
        self, name: str, ax: Axes | None = None, *, alpha: float = 0.05, ratio: bool = False
    ) -> Any:
        """Draw a curve, a surface or a factor's levels. Return ``ax``, or else a new figure."""
        return curve_figures.plot_curve(self._analysis, name, ax, alpha, ratio)

    def plot_quantiles(
        self, over: str | None = None, ax: Axes | None = None, *, given: Mapping | None = None
    ) -> Any:
        """Draw the fitted quantiles of the response, as in a growth chart.

        Parameters
        ----------
        over : str, optional
            A modifier; needed if there are several.
        ax : matplotlib.axes.Axes, optional
        given : mapping, optional
            One value of each other variable. If there is none, the rows are drawn too.
        """
        return outcome_figures.plot_quantiles(self._analysis, over, given, ax)

    def plot_smoothing(self, ax: Axes | None = None) -> Any:
        """Draw the criterion against each smoothing parameter that was chosen."""
        return choice_figures.plot_smoothing(self._analysis, ax)

    def plot_path(self) -> Figure:
        """After ``fit_regularized``: draw each group's size, and the held-out deviance."""
        return choice_figures.plot_path(self._estimate)

    def plot_diagnostics(self) -> Figure:
        """Draw ``resid_quantile``: against the normal, the fitted values and each modifier."""
        return residual_figures.plot_diagnostics(self._training_rows(Roles()))

    # Keeping

    def remove_data(self) -> None:
        """Drop the training rows. Only what is reported per training row is lost."""
        self._analysis, self.model = self._analysis.finished(), None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file for :func:`varcoef.load`, atomically and with no training rows."""
        save_analysis(self._analysis, path)
