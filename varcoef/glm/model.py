"""The model class."""

import sys
from collections import ChainMap
from collections.abc import Mapping
from copy import copy
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
import pandas as pd

from varcoef._progress import Progress
from varcoef.exceptions import warn
from varcoef.glm.analysis.analysis import Analysis
from varcoef.glm.analysis.estimating import make_estimate
from varcoef.glm.analysis.notes import troubles
from varcoef.glm.analysis.selection import select_model
from varcoef.glm.data.arrays import formula_from_arrays
from varcoef.glm.data.factors import read_factors
from varcoef.glm.data.roles import Roles, roles_among
from varcoef.glm.data.table import column_names
from varcoef.glm.family_argument import family_for
from varcoef.glm.fitting.fit import Fit
from varcoef.glm.fitting.options import make_options
from varcoef.glm.fitting.prepare import prepare
from varcoef.glm.fitting.procedure import fit_model
from varcoef.glm.formula.formula import Formula
from varcoef.glm.formula.parse import parse, with_submodels
from varcoef.glm.formula.r_habits import refuse_unknown_arguments
from varcoef.glm.results import GLMVaryingCoefResults
from varcoef.glm.threads import job


class GLMVaryingCoef:
    """A generalized linear model whose coefficients are smooth functions of other variables.

    Most users start with :meth:`from_formula`. This constructor takes arrays: every column of
    ``exog`` gets a curve in ``modifier``, and there is an intercept.

    Parameters
    ----------
    endog : array_like of shape (n,), or (n, 2) for successes and failures
        The response.
    exog : array_like of shape (n, p)
        Multipliers. Columns without names are called ``x1``, ``x2`` and so on.
    modifier : array_like of shape (n,), or (n, 2) for surfaces
        What the coefficients vary with. Without a name it is called ``u``.
    exog_fixed : array_like of shape (n, q), optional
        Columns with constant coefficients, called ``w1``, ``w2`` and so on.
    family, scale_formula, zero_formula, offset, exposure, freq_weights, var_weights, groups, \
time, sampling_weights, \
sampling_strata, subset, missing, progress
        As in :meth:`from_formula`.
    k, knots, period, axis, shape
        As in ``vc(...)``.
    **refused
        As in :meth:`from_formula`.

    References
    ----------
    Hastie and Tibshirani (1993). Varying-coefficient models. *Journal of the Royal Statistical
    Society B* 55, 757-796.

    Han and Wilson (2016). Dynamic stacked generalization for node classification on networks.
    arXiv:1610.04804.

    Examples
    --------
    >>> from varcoef import GLMVaryingCoef
    >>> from varcoef.datasets import make_dynamic_stacking
    >>> data = make_dynamic_stacking(3)
    >>> model = GLMVaryingCoef(data["y"], data[["z1", "z2"]], data["u"], family="binomial")
    >>> model.fit().curve_names
    ['vc(z1, u)', 'vc(z2, u)']
    """

    def __init__(
        self,
        endog: Any,
        exog: Any,
        modifier: Any,
        *,
        exog_fixed: Any = None,
        family: Any = None,
        scale_formula: str | None = None,
        zero_formula: str | None = None,
        offset: Any = None,
        exposure: Any = None,
        freq_weights: Any = None,
        var_weights: Any = None,
        groups: Any = None,
        time: Any = "auto",
        sampling_weights: Any = None,
        sampling_strata: Any = None,
        subset: Any = None,
        missing: str = "drop",
        progress: Progress = "auto",
        k: Any = None,
        knots: Any = None,
        period: Any = None,
        axis: Any = "auto",
        shape: str | None = None,
        **refused: Any,
    ) -> None:
        refuse_unknown_arguments(refused)
        roles = roles_among(locals())
        options = {"k": k, "knots": knots, "period": period, "axis": axis, "shape": shape}
        formula, data = formula_from_arrays(endog, exog, modifier, exog_fixed, options)
        formula = with_submodels(formula, _submodels(scale_formula, zero_formula), {}, data)
        self._prepare(formula, data, family, roles, {}, missing, progress, time is not None)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        family: Any = None,
        *,
        scale_formula: str | None = None,
        zero_formula: str | None = None,
        offset: Any = None,
        exposure: Any = None,
        freq_weights: Any = None,
        var_weights: Any = None,
        groups: Any = None,
        time: Any = "auto",
        sampling_weights: Any = None,
        sampling_strata: Any = None,
        subset: Any = None,
        missing: str = "drop",
        progress: Progress = "auto",
        eval_env: int | Mapping[str, Any] = 0,
        **refused: Any,
    ) -> Self:
        """Build a model from a formula such as ``"y ~ x + vc(z, u)"``.

        Parameters
        ----------
        formula : str
            A patsy formula, with the further terms ``vc``, ``re``, ``fe``, ``shrink`` and
            ``strata``. Times to an event are ``Surv(time, event)`` or ``Surv(start, stop, event)``.
        data : DataFrame or mapping of columns
            A pandas, polars, Arrow or Dask frame. The model keeps its own copy of the columns that
            it uses, except from Dask, which it reads again on each pass.
        family : str, Quantile or statsmodels family, default "gaussian"
            Also "binomial", "poisson", "gamma", "inverse_gaussian", "quasipoisson",
            "quasibinomial", "negative_binomial", "tweedie", "student_t", "beta", "ordinal",
            "multinomial", "zero_inflated_poisson", "zero_inflated_negative_binomial" or "cox".
        scale_formula : str, optional
            Such as ``"~ vc(1, u) + x"``, for the log standard deviation of a Gaussian response,
            or the log scale of Student's t.
        zero_formula : str, optional
            The same for the log odds of a structural zero; by default ``"~ 1"``.
        offset, exposure : str, array_like or Series, optional
            Added to the linear predictor: the offset as it is, the exposure as its logarithm.
            A named column is read from new data; an array must be given again to predict.
        freq_weights, var_weights : str, array_like or Series, optional
            Counts of identical rows, and inverse variances. Rows of weight zero are dropped.
        groups : str, array_like or Series, optional
            Clusters of rows that are not independent; a list of two for clustering two ways.
            In a sampling design, the primary units.
        time : str, array_like, Series or None, default "auto"
            Numbers or dates over which the errors are correlated, within ``groups`` if given.
            "auto" looks for that along the modifiers; None says that there is none.
        sampling_weights : str, array_like or Series, optional
            Inverse probabilities of selection. Their scale changes nothing.
        sampling_strata : str, array_like or Series, optional
            The strata of a survey. The codes in ``groups`` may repeat across them.
        subset : str, array_like or Series of booleans, optional
            The rows to fit. Unlike dropping the others, this keeps a survey's design.
        missing : {"drop", "raise"}, default "drop"
            What to do with rows that lack a value the model uses.
        progress : bool or "auto", default "auto"
            Show a progress bar while the data are read; "auto" does after three seconds.
        eval_env : int or mapping, default 0
            Where the formula's other names are found: so many frames above the caller, or in
            this mapping.
        **refused
            Any other keyword raises a TypeError. For ``weights`` and the like, it says what to use.

        Returns
        -------
        GLMVaryingCoef
            The model, ready to :meth:`fit`.

        Examples
        --------
        >>> from varcoef import GLMVaryingCoef
        >>> from varcoef.datasets import make_dynamic_stacking
        >>> data = make_dynamic_stacking(3)
        >>> model = GLMVaryingCoef.from_formula("y ~ vc(z1, u) + z2", data, family="binomial")
        >>> model.fit().converged
        True
        """
        refuse_unknown_arguments(refused)
        if isinstance(eval_env, Mapping):
            namespace = eval_env
        else:
            frame = sys._getframe(eval_env + 1)
            namespace = ChainMap(frame.f_locals, frame.f_globals)
        model = cls.__new__(cls)
        roles = roles_among(locals())
        parsed = parse(formula, namespace, column_names(data))
        submodels = _submodels(scale_formula, zero_formula)
        parsed = with_submodels(parsed, submodels, namespace, column_names(data))
        model._prepare(parsed, data, family, roles, namespace, missing, progress, time is not None)
        return model

    def _prepare(
        self,
        formula: Formula,
        data: Any,
        family: Any,
        roles: Roles,
        namespace: Mapping[str, Any],
        missing: str,
        progress: Progress,
        may_have_time: bool,
    ) -> None:
        family = family_for(formula, family)
        with job(progress, "Reading"):
            factors = read_factors(formula, data, family, roles, namespace, missing)
            self._training = prepare(formula, factors, family, may_have_time)
        self.formula, self.endog_names = formula.text, self._training.response.name

    @property
    def exog_names(self) -> list[str]:
        """The names of the constant coefficients, and of each curve's mean."""
        layout = self._training.layout(False)
        return [name for name, at in layout.constants.items() if at not in layout.unlisted]

    def fit(
        self,
        *,
        method: str | None = None,
        penalty: str = "auto",
        shared: bool = False,
        lam: float | Mapping[str, float] | pd.Series | None = None,
        cv: Any = 10,
        cov_type: str | None = None,
        cov_kwds: Mapping[str, Any] | None = None,
        seed: int = 0,
        maxiter: int = 100,
        tol: float | None = None,
        nodes: int | None = None,
        progress: Progress = "auto",
    ) -> GLMVaryingCoefResults:
        """Fit by penalized likelihood.

        Parameters
        ----------
        method : {"reml", "gcv", "cv"}, default "reml"
            How smoothing is chosen.
        penalty : {"auto", "curvature"}, default "auto"
            "auto" can shrink a curve to a constant and grows the basis when needed; with REML it
            averages over priors by their evidence. "curvature" minimises deviance / 2 plus
            ``lam`` times the integral of each curve's squared second derivative.
        shared : bool, default False
            Use one smoothing parameter for all curves. Implies "curvature".
        lam : float or mapping by curve name, optional
            Fixes smoothing parameters; those left out are chosen. Implies "curvature".
        cv : int, splitter or iterable of splits, default 10
            The folds of ``method="cv"``. Positions count the rows that are used.
        cov_type : str, optional
            How the variance of the score is estimated, for smoothing, tests and bands alike:
            "robust", "nonrobust" (the family's own), "HC0" to "HC3", "HAC", "cluster",
            "jackknife", "survey" or "time". By default it follows from how the rows were
            collected. For independent rows it is "robust"; or "nonrobust" if there are no
            curves, or with ``penalty="curvature"``.
        cov_kwds : mapping, optional
            For "HAC": ``maxlags``, and optionally ``kernel`` and ``use_correction``.
        seed : int, default 0
            Seeds the folds.
        maxiter : int, default 100
            Most passes over the rows.
        tol : float, optional
            Stop when the linear predictor has less than this weighted mean square left to change.
            By default 3e-7, or 1e-18 if there is no smoothing to choose.
        nodes : int, optional
            Of the quadrature over one random intercept; by default as many as it needs. 1 is
            Laplace's method, for any random effects.
        progress : bool or "auto", default "auto"
            Show a progress bar; "auto" does once the fit has run for three seconds.

        Returns
        -------
        GLMVaryingCoefResults

        References
        ----------
        Wood (2011). Fast stable restricted maximum likelihood and marginal likelihood estimation of
        semiparametric generalized linear models. *Journal of the Royal Statistical Society B* 73,
        3-36.

        Han and Wilson (2016). Dynamic stacked generalization for node classification on networks.
        arXiv:1610.04804.

        Examples
        --------
        >>> model.fit().converged
        True

        Han and Wilson's estimator has one smoothing parameter, chosen by cross-validation.

        >>> model.fit(method="cv", shared=True).lam.nunique()
        1
        """
        options = make_options(
            self._training,
            method=method,
            penalty=penalty,
            shared=shared,
            lam=lam,
            nodes=nodes,
            cv=cv,
            cov_type=cov_type,
            cov_kwds=cov_kwds,
            seed=seed,
            maxiter=maxiter,
            tol=tol,
        )
        with job(progress, "Fitting"):
            return self._results(fit_model(self._training, options))

    def fit_regularized(
        self,
        *,
        alpha: float | None = None,
        cv: Any = 10,
        cov_type: str | None = None,
        cov_kwds: Mapping[str, Any] | None = None,
        seed: int = 0,
        maxiter: int = 100,
        tol: float | None = None,
        progress: Progress = "auto",
    ) -> GLMVaryingCoefResults:
        """Sort each coefficient into zero, constant or varying, by the adaptive group lasso.

        The candidates are the terms in ``vc(...)`` and ``shrink(...)``; others always stay. The
        structure that is found is fitted as :meth:`fit` would. The results have ``structure``
        and ``plot_path()``, and no p-values.

        Parameters
        ----------
        alpha : float, optional
            The lasso's strength: about the chi-square that a group needs to enter. By default,
            the largest within one standard error of the best in cross-validation, and above
            what noise would reach.
        cv, cov_type, cov_kwds, seed, maxiter, tol, progress
            As in :meth:`fit`.

        Returns
        -------
        GLMVaryingCoefResults

        References
        ----------
        Wang and Leng (2008). A note on adaptive group lasso. *Computational Statistics & Data
        Analysis* 52, 5277-5286.

        Examples
        --------
        >>> from varcoef import GLMVaryingCoef
        >>> from varcoef.datasets import make_dynamic_stacking
        >>> data = make_dynamic_stacking(3)
        >>> model = GLMVaryingCoef.from_formula("y ~ vc(z1 + z2, u)", data, family="binomial")
        >>> model.fit_regularized().structure.to_dict()
        {'vc(z1, u)': 'varying', 'vc(z2, u)': 'constant'}
        """
        if alpha is not None and not (isinstance(alpha, int | float) and 0 < alpha < np.inf):
            raise ValueError(f"alpha must be a positive number, not {alpha!r}.")
        options = make_options(
            self._training,
            uses_folds=True,
            cv=cv,
            cov_type=cov_type,
            cov_kwds=cov_kwds,
            seed=seed,
            maxiter=maxiter,
            tol=tol,
        )
        with job(progress, "Selecting"):
            return self._results(*select_model(self._training, options, alpha))

    def _results(self, fit: Fit, *selection: Any) -> GLMVaryingCoefResults:
        for category, text in troubles(fit):
            warn(text, category)
        estimate, model = make_estimate(fit, *selection), copy(self)
        # statsmodels' tables look here for the names of params, which depend on the fit.
        vars(model)["data"] = SimpleNamespace(param_names=list(estimate.positions))
        return GLMVaryingCoefResults(Analysis(estimate, fit), model)


def _submodels(scale: str | None, zero: str | None) -> dict[str, str]:
    return {name: text for name, text in (("scale", scale), ("zero", zero)) if text is not None}
