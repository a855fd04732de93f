"""The results of a fit."""

import os
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
lazy from statsmodels.iolib.summary import Summary

from varcoef.glm.analysis.analysis import Analysis
from varcoef.glm.coefficient_results import CoefficientResults
from varcoef.glm.curve_results import CurveResults
from varcoef.glm.data.arrays import new_data
from varcoef.glm.data.roles import Roles, is_auto
from varcoef.glm.effect_results import EffectResults
from varcoef.glm.figure_results import FigureResults
from varcoef.glm.level_results import LevelResults
from varcoef.glm.prediction.batch import Batch
from varcoef.glm.prediction.batching import (
    check_random_effects,
    new_batch,
    predict_new,
    training_batch,
)
from varcoef.glm.prediction.design_matrix import design_matrix
from varcoef.glm.prediction.prediction_results import PredictionResults
from varcoef.glm.record.diagnostics import Diagnostics
from varcoef.glm.report.tables import tidy_table
from varcoef.glm.saving.files import save_analysis
from varcoef.glm.survival_results import SurvivalResults
from varcoef.glm.threads import threads
lazy from varcoef.glm.report.summary import notes_of, summarize


class GLMVaryingCoefResults(
    CoefficientResults, CurveResults, EffectResults, FigureResults, LevelResults, SurvivalResults
):
    """A fitted :class:`GLMVaryingCoef`, in the manner of statsmodels' results.

    A curve is named in full, as ``"vc(z, u)"``, or by its multiplier if that is unambiguous.

    Attributes
    ----------
    curve_names : list of str
        The curves' full names.
    cov_type : str
        The estimate of the score's variance that ran.
    autocorrelation : float or None
        The estimated correlation of the errors of neighbours in time.
    converged : bool
        Whether the fitting loop converged.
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
    The examples of the methods all use these ``results``, and this ``trial``.

    >>> from varcoef import GLMVaryingCoef
    >>> from varcoef.datasets import make_trial
    >>> trial = make_trial()
    >>> formula = "recovered ~ vc(1 + arm + dose, age) + site"
    >>> results = GLMVaryingCoef.from_formula(formula, trial, "binomial").fit()
    >>> results.curve_names
    ['vc(1, age)', 'vc(arm[T.treated], age)', 'vc(dose, age)']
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
        """In an ordinal model, the log odds of each level or a lower one, at eta = 0."""
        estimate = self._estimate
        if not estimate.family.takes_order:
            raise AttributeError("thresholds is for a model of ordered levels.")
        return pd.Series({n: estimate.values[at] for n, at in estimate.layout.auxiliary.items()})

    @property
    def structure(self) -> pd.Series:
        """After ``fit_regularized``, "zero", "constant" or "varying" for each candidate."""
        if self._estimate.structure is None:
            raise AttributeError(
                "structure comes from fit_regularized(); this fit selected nothing."
            )
        return pd.Series(self._estimate.structure)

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

        Examples
        --------
        >>> results.predict({"arm": "treated", "dose": 2, "age": [30, 70], "site": "A"}).shape
        (2,)
        """
        given = Roles(offset=offset, exposure=exposure, time=time, groups=groups)
        if data is None:
            check_random_effects(self._estimate.layout.encoder, random_effects)
            batch = self._training_rows(given, modifier, exog_fixed)
            return replace(batch, random_effects=random_effects).predict(which)
        return predict_new(
            self._estimate,
            new_data(self._estimate.arrays, data, modifier, exog_fixed),
            which=which,
            extrapolate=extrapolate,
            given=given,
            random_effects=random_effects,
            estimable_only=estimable_only,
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
        """Predict with standard errors and intervals.

        Parameters
        ----------
        data, extrapolate, offset, exposure, time, groups, modifier, exog_fixed, random_effects
            As in :meth:`predict`.
        var_weights : str, array_like or Series, optional
            Those of the new observations; by default, the fit's column in ``data``.

        Returns
        -------
        PredictionResults

        Examples
        --------
        >>> results.get_prediction(trial.head(3)).summary_frame().shape
        (3, 6)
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

    def design_matrix(
        self, data: Any, *, which: str = "linear", extrapolate: str = "constant"
    ) -> pd.DataFrame:
        """Code rows as the columns that ``params`` multiply.

        Parameters
        ----------
        data : DataFrame or mapping of columns
            By name, also for a model that was given arrays.
        extrapolate
            As in :meth:`predict`.
        which : {"linear", "scale", "zero"}, default "linear"
            The main formula's predictor, or that of another.

        Returns
        -------
        pandas.DataFrame
            Its product with ``params`` is the linear predictor, without offset or level effects.
            It is on the input's index, under the class or quantile if there are several.

        Examples
        --------
        >>> eta = results.design_matrix(trial) @ results.params
        >>> bool((eta - results.predict(which="linear")).abs().max() < 1e-9)
        True
        """
        return design_matrix(self._estimate, data, which, extrapolate)

    def _training_rows(self, given: Roles, *arrays: Any) -> Batch:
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

    def summary(self, alpha: float = 0.05, *, ratio: bool = False) -> Summary:
        """Tabulate the fit, its curves and its constant terms, with notes on what to know.

        Parameters
        ----------
        alpha : float, default 0.05
            The intervals have level ``1 - alpha``.
        ratio : bool, default False
            Exponentiate, for odds, rate or hazard ratios.

        Returns
        -------
        VaryingCoefSummary
            A statsmodels ``Summary``. It prints as text, and has ``as_html``, ``as_latex`` and
            ``as_csv``.

        Examples
        --------
        >>> "odds ratio" in results.summary(ratio=True).as_latex()
        True
        """
        return summarize(self, alpha, ratio)

    @property
    def notes(self) -> list[str]:
        """The summary's notes."""
        return notes_of(self._analysis)

    def to_frame(self, ratio: bool = False, *, alpha: float = 0.05) -> pd.DataFrame:
        """Put the summary's estimates in one table, for programs.

        Parameters
        ----------
        ratio, alpha
            As in :meth:`summary`.

        Returns
        -------
        pandas.DataFrame
            A row for each curve's mean and each constant term: ``kind``, ``coef``, ``se``,
            ``ci_lower``, ``ci_upper`` and ``pvalue``; for curves also ``edf``, ``p_zero`` and
            ``p_constant``.

        Examples
        --------
        >>> results.to_frame(ratio=True)["kind"].value_counts().to_dict()
        {'curve': 3, 'constant': 2}
        """
        return tidy_table(self._analysis, alpha, ratio)

    def check(self) -> Diagnostics:
        """Look for faults of the model.

        Returns
        -------
        Diagnostics
            A tuple of ``Finding``. Printed, they say what to change.

        Examples
        --------
        >>> results.check()
        No problems found.
        """
        return Diagnostics([*self._analysis.warnings, *self._analysis.advice])

    # Keeping

    def remove_data(self) -> None:
        """Drop the training rows. Only what is reported per training row is lost.

        Examples
        --------
        >>> small = results.model.fit()
        >>> small.remove_data()
        >>> len(small.predict(trial))
        2000
        """
        self._analysis, self.model = self._analysis.finished(), None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file for :func:`varcoef.load`, atomically and with no training rows.

        A process in time and a baseline hazard are saved, and much of the rows can be read from
        those.

        Parameters
        ----------
        path : str or path-like
            The file to write.

        Examples
        --------
        >>> results.save("trial.varcoef")
        """
        save_analysis(self._analysis, path)
