"""Predicted means with their uncertainty."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from varcoef._engine.arrays import Array, Vector
from varcoef._engine.design.kernels import design_rows, loadings, tile_rows
from varcoef._engine.design.level_kernels import level_rows
from varcoef._engine.rows.rows import Rows
from varcoef._engine.solve.level_covariance import LevelCovariance
from varcoef._engine.student import critical_value
from varcoef.exceptions import warn
from varcoef.glm.analysis.analysis import Analysis
from varcoef.glm.checks import check_alpha
from varcoef.glm.prediction.batch import Batch
from varcoef.glm.record.covariance import Covariance


class PredictionResults:
    """Predicted means with their uncertainty, as ``get_prediction`` returns them.

    Attributes
    ----------
    predicted_mean, se_mean : pandas.Series, or DataFrame by class
        On the input's index, with NaN for incomplete rows. ``predicted`` and ``se`` are the same.

    Examples
    --------
    >>> results.get_prediction(trial.head(2)).se_mean.shape
    (2,)
    """

    def __init__(self, batch: Batch, analysis: Analysis) -> None:
        covariance, of_levels = analysis.covariance, analysis.level_covariance
        self._batch, self._analysis, self._df = batch, analysis, covariance.df
        family = batch.estimate.family
        self._eta = self._se = family.mean(batch.empty_eta)
        if len(batch.table):
            found = batch.compute(
                partial(_link_scale, batch, covariance, of_levels), covariance.widens
            )
            self._eta, self._se = batch.estimable(found)
        self._mean, slope = family.link.inverse(batch.bounded(self._eta))
        self._se_mean = self._se * np.abs(slope)
        self._weights = batch.weights() if len(batch.table) else None
        self.predicted_mean = self.predicted = batch.labelled(self._mean)
        self.se_mean = self.se = batch.labelled(self._se_mean)

    def conf_int(self, alpha: float = 0.05, *, obs: bool = False) -> np.ndarray:
        """Give the intervals alone.

        Parameters
        ----------
        alpha : float, default 0.05
            They have level ``1 - alpha``.
        obs : bool, default False
            For a new observation, and not for the mean.

        Returns
        -------
        numpy.ndarray
            With the lower and upper ends along its last axis.

        Examples
        --------
        >>> results.get_prediction(trial.head(3)).conf_int().shape
        (3, 2)
        """
        check_alpha(alpha)
        ends = self._observation_interval(alpha) if obs else self._mean_interval(alpha)
        if not ends:
            name = self._batch.estimate.family.name
            raise ValueError(f"In a {name} model, a new observation has no interval.")
        return np.stack([self._batch.labelled(end).to_numpy() for end in ends], axis=-1)

    def _mean_interval(self, alpha: float) -> list[Array]:
        family, width = self._batch.estimate.family, critical_value(alpha, self._df) * self._se
        one, other = (
            family.link.inverse(family.bounded(self._eta + w))[0] for w in (-width, width)
        )
        return [np.minimum(one, other), np.maximum(one, other)]

    def _observation_interval(self, alpha: float) -> list[Array]:
        batch, estimate, weight = self._batch, self._batch.estimate, self._weights
        family, fitted = estimate.family, self._mean
        scale: Any = estimate.scale if batch.process is None else batch.process.noise
        if len(batch.table) and (spread := self._analysis.spread).variables:
            design = estimate.layout.design
            scale *= batch.compute(lambda rows: spread.relative(design, rows, batch.eta(rows))) ** 2
        if family.submodels:
            fitted = batch.compute(batch.eta) if len(batch.table) else batch.empty_eta
        with np.errstate(all="ignore"):  # a mean at the end of its range has no spread
            ends = family.new_observation(fitted, self._se_mean**2, scale, weight, alpha, self._df)
        if (
            ends
            and weight is None
            and estimate.weights_column is not None
            and len(self._batch.table)
        ):
            warn(
                "The fit had var_weights, but these rows have none, so the intervals are for "
                "observations of weight 1. Give get_prediction(..., var_weights=)."
            )
        return [np.where(np.isnan(self._mean), np.nan, end) for end in ends]

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Tabulate the predictions with intervals for the mean and for a new observation.

        Parameters
        ----------
        alpha : float, default 0.05
            The intervals have level ``1 - alpha``.

        Returns
        -------
        pandas.DataFrame
            ``mean``, ``mean_se``, ``mean_ci_lower`` and ``mean_ci_upper``; then ``obs_ci_lower``
            and ``obs_ci_upper`` for one new observation of the row's weight. Models of classes,
            quantiles and hazards have the first four, with a column for each class or level.

        Examples
        --------
        >>> results.get_prediction(trial.head(3)).summary_frame().columns[:2].tolist()
        ['mean', 'mean_se']
        """
        check_alpha(alpha)
        estimate = self._batch.estimate
        values = [self._mean, self._se_mean, *self._mean_interval(alpha)]
        names = ["mean", "mean_se", "mean_ci_lower", "mean_ci_upper"]
        if self._mean.ndim > 1:
            columns = pd.MultiIndex.from_product([names, estimate.labels])
            return self._batch.labelled(np.concatenate(values), columns)
        values += self._observation_interval(alpha)
        names += ["obs_ci_lower", "obs_ci_upper"]
        return self._batch.labelled(np.array(values), names[: len(values)])


def _link_scale(
    batch: Batch, covariance: Covariance, of_levels: LevelCovariance, rows: Rows
) -> Array:
    """Return each part of the mean on the link's scale, and its standard error."""
    pieces = []
    for tile in rows.tiles(tile_rows(batch.estimate.layout.design.n_coef)):
        eta = batch.eta(tile)
        values, gradients = zip(*batch.estimate.family.linked(eta), strict=True)
        variances = [_variance(batch, covariance, of_levels, tile, g) for g in gradients]
        found = np.array([values, variances])
        pieces.append(found if len(values) > 1 else found[:, 0])
    linked, variance = np.concatenate(pieces, axis=-1)
    return np.array([linked, np.sqrt(np.maximum(variance, 0))])


def _variance(
    batch: Batch, covariance: Covariance, of_levels: LevelCovariance, rows: Rows, weight: Array
) -> Vector:
    """Return the variance of weight * eta, summed over the predictors."""
    estimate, design = batch.estimate, batch.estimate.layout.design
    dense = design_rows(design, rows, weight, batch.extrapolate == "linear")
    variance = np.zeros(rows.n)
    if design.factors:
        z = level_rows(design, rows, weight)
        dense -= (z @ covariance.level_regression).T
        variance += of_levels.forms(z, z)
    if batch.process is not None:
        variance, regression = batch.process.uncertainty(rows)
        dense -= regression
    for factor, prior in zip(estimate.layout.random, estimate.level_priors, strict=True):
        if batch.random_effects:
            variance += factor.variance(design, prior, rows, weight) * factor.is_new(rows)
    for b, (block, part) in enumerate(
        zip(estimate.layout.encoder.blocks, rows.blocks, strict=True)
    ):
        if block.smooth is not None and part.beyond is not None and part.beyond.any():
            own, multipliers = design.slices[b], loadings(design, b, rows, weight)
            moment = covariance.matrix[own, own] + np.outer(estimate.coef[own], estimate.coef[own])
            variance += block.smooth.beyond_variance(
                part.beyond, multipliers, moment, batch.extrapolate
            )
    return variance + np.einsum("pn,pn->n", covariance.matrix @ dense, dense)
