"""Rows to predict, and where their results belong."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from varcoef._engine.arrays import Array, Vector
from varcoef._engine.design.kernels import linear_predictor
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import Rows
from varcoef._engine.rows.source import Source
from varcoef._engine.time.process_path import ProcessPath
from varcoef.exceptions import warn
from varcoef.glm.checks import check_choice
from varcoef.glm.data.table import Table
from varcoef.glm.record.estimate import Estimate

RESIDUAL_SEED = 1996  # not 0, whose draws may well have made a user's simulated data


@dataclass(frozen=True, eq=False)
class Batch:
    estimate: Estimate
    source: Source  # of tables of evaluated factors, or of chunks
    table: Table
    extrapolate: str = "constant"
    process: ProcessPath | None = None  # that is added to the predictions
    weights: Callable[[], Vector | None] = lambda: None  # the complete rows' var_weights
    estimable_only: bool = False  # whether rows about which the fit says nothing get NaN
    random_effects: bool = True  # whether they are added

    def compute(self, function: Callable[[Rows], Array], distances: bool = False) -> Array:
        """Apply a function of rows, and return its results in the order of the complete rows."""
        encoder = self.estimate.layout.encoder

        def one(part: Table | Chunk) -> Array:
            if isinstance(part, Chunk):
                rows = (
                    part.rows if self.random_effects else encoder.without_random_effects(part.rows)
                )
                return part.unsorted(function(rows))
            rows = encoder.rows(part.columns, len(part), self.extrapolate, self.random_effects)
            if self.process is not None:
                rows = encoder.with_times(rows, part.columns)
            return function(encoder.with_distances(rows, part.columns) if distances else rows)

        results = self.source.gather(one)
        return results[0] if len(results) == 1 else np.concatenate(results, axis=-1)

    @property
    def empty_eta(self) -> Array:
        n_predictors = self.estimate.layout.design.n_predictors
        return np.zeros((n_predictors, 0) if n_predictors > 1 else 0)

    def eta(self, rows: Rows) -> Array:
        beyond = self.extrapolate == "linear"
        eta = linear_predictor(self.estimate.layout.design, self.estimate.coef, rows, beyond)
        return eta if self.process is None else eta + self.process.at(rows)

    def mean(self, rows: Rows) -> Array:
        return self.estimate.family.mean(self.eta(rows))

    def residuals(self, rows: Rows, kind: str) -> Array:
        return self.estimate.family.residuals(rows, self.eta(rows), kind)

    def shares_below(self, rows: Rows) -> Array:
        with np.errstate(all="ignore"):
            return np.array(
                self.estimate.family.shares_below(rows, self.eta(rows), self.estimate.scale)
            )

    def quantile_residuals(self) -> Vector:
        """Dunn and Smyth (1996): where a response has a probability, its place in that is drawn."""
        below, up_to = self.compute(self.shares_below)
        shares = below + np.random.default_rng(RESIDUAL_SEED).random(len(below)) * (up_to - below)
        return special.ndtri(shares.clip(1e-15, 1 - 1e-15))

    def predict(self, which: str) -> Any:
        family, layout = self.estimate.family, self.estimate.layout
        submodels = [own.name for own in family.submodels if own.takes_formula]
        check_choice("which", which, ("mean", "linear", *submodels))
        eta = self.estimable(self.compute(self.eta)) if len(self.table) else self.empty_eta
        if which == "mean":
            return self.labelled(family.mean(self.bounded(eta)))
        if which in submodels:
            return self.labelled(family.submodel_value(which, eta))
        if not family.submodels:
            return self.labelled(eta)
        return self.labelled(eta[0] - layout.to_levels @ self.estimate.coef[: layout.design.n_coef])

    def estimable(self, values: Array) -> Array:
        if not self.estimable_only or self.estimate.inestimable is None:
            return values
        unknown = self.compute(self.estimate.undetermined)
        if unknown.any():
            warn(
                f"{unknown.sum()} rows are predicted as NaN: they have a combination of levels or "
                "values about which the training rows say nothing. Drop the interaction, the "
                "overlapping term that the summary names, or one of two unconnected fe() terms."
            )
        return np.where(unknown, np.nan, values)

    def bounded(self, eta: Array) -> Array:
        family = self.estimate.family
        bounded = eta if family.submodels else family.bounded(eta)
        if bounded is not eta and (count := np.count_nonzero(np.abs(bounded - eta) > 1e-9)):
            warn(
                f"Under the {family.link} link, {count} rows would have a mean that no "
                f"{family.name} response can have. They get the nearest that it can."
            )
        return bounded

    def labelled(self, values: Array, columns: Any = None) -> Any:
        """Put results on the index of all rows given."""
        return self.table.labelled(values, self.estimate.labels if columns is None else columns)

    def on_used_rows(self, values: Array) -> Any:
        table = self.table
        return Table({}, table.kept_index).labelled(values, self.estimate.labels)
