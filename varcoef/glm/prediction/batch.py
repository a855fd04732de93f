"""Rows to predict, and where their results belong."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from varcoef._engine.arrays import Array, Vector
from varcoef._engine.design.kernels import linear_predictor
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.in_memory import InMemory
from varcoef._engine.rows.rows import Rows, or_one, precision
from varcoef._engine.rows.source import Source
from varcoef._engine.time.process_path import ProcessPath
from varcoef.exceptions import VarcoefWarning
from varcoef.glm.analysis.event_times import with_expected_events
from varcoef.glm.checks import check_choice
from varcoef.glm.data.columns import single_column
from varcoef.glm.data.factors import split
from varcoef.glm.data.roles import Roles, array_column, is_auto
from varcoef.glm.data.table import Table, column_names, is_dask, read_table
from varcoef.glm.fitting.fit import Fit
from varcoef.glm.record.estimate import Estimate
from varcoef.glm.terms.axis import EXTRAPOLATIONS

RESIDUAL_SEED = 1996  # not 0, whose draws may well have made a user's simulated data
ESTIMABLE = 1e-3  # of a column's spread; overlapping columns agree to within 1e-5 of it


@dataclass(frozen=True, eq=False)
class Batch:
    estimate: Estimate
    source: Source  # of tables of evaluated factors, or of chunks
    table: Table
    extrapolate: str = "constant"
    process: ProcessPath | None = None  # that is added to the predictions
    weights: Callable[[], Vector | None] = lambda: None  # the complete rows' var_weights
    new: bool = False  # whether the fit may say nothing about some of the rows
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
        """Blank the rows whose prediction depends on which coefficient was held at zero."""
        if not self.new or (direction := self.estimate.inestimable) is None:
            return values
        design, padding = self.estimate.layout.design, len(self.estimate.coef) - len(direction)
        along = partial(linear_predictor, design, np.pad(direction, (0, padding)))
        parts = self.compute(lambda rows: along(rows._replace(offset=None)))
        unknown = (np.abs(np.atleast_2d(parts)) > ESTIMABLE).any(axis=0)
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


def warn(text: str) -> None:
    warnings.warn(text, VarcoefWarning, stacklevel=6)


def new_batch(
    estimate: Estimate, data: Any, extrapolate: str, given: Roles, random_effects: bool = True
) -> Batch:
    """``given`` holds the roles passed with the data; a time of None leaves out the process."""
    check_choice("extrapolate", extrapolate, EXTRAPOLATIONS)
    if is_dask(data):
        raise TypeError(
            "Intervals need rows in memory: call this on each partition, by map_partitions."
        )
    encoder, process = estimate.layout.encoder, None if given.time is None else estimate.process
    given = given._replace(time=None) if is_auto(given.time) else given
    given, weights = given._replace(var_weights=None), given.var_weights
    fitted, extra = encoder.roles.filled(), {}
    if unknown := [role for role in given.filled() if role not in fitted]:
        raise ValueError(f"The model was fitted with no {unknown[0]}, so none can be given.")
    if encoder.absorbs and not random_effects:
        raise ValueError("random_effects=False would change nothing: fe() is not random.")
    unused = {
        c for c in encoder.only_in_random_effects if c == encoder.baseline or not random_effects
    }
    codes = [code for code in encoder.expressions if code not in unused]
    for role, code in fitted.items():
        (name,), value = encoder.inputs([code]), getattr(given, role)
        of_process = role in ("time", "groups")
        if of_process and process is None:
            codes.remove(code)
        elif value is not None:
            extra[name] = data[value] if isinstance(value, str) and value in data else value
        elif of_process and name not in column_names(data):
            raise ValueError(
                f"Predictions add the process in time, so they need each row's {role}: give "
                f"{role}=, or time=None to leave the process out."
            )
        elif name == array_column(role):
            raise ValueError(f"The {role} was given as an array, so give it again: {role}=...")
    table = encoder.evaluate(data, codes, extra, extrapolate)
    parts = split(table) if len(table) else []
    if weights is None and estimate.weights_column in column_names(data):
        weights = estimate.weights_column
    read = partial(_read_weights, data, weights, table)
    return Batch(estimate, InMemory(parts), table, extrapolate, process, read, True, random_effects)


def _read_weights(data: Any, weights: Any, table: Table) -> Vector | None:
    if weights is None:
        return None
    name = weights if isinstance(weights, str) else array_column("var_weights")
    if not isinstance(weights, str):
        data = pd.DataFrame(index=table.index)
    found = read_table(data, [name], {} if isinstance(weights, str) else {name: weights})
    values = pd.array(single_column(found.columns[name], name, "a weight"), "Float64")
    each = np.broadcast_to(values.to_numpy(float, na_value=np.nan), len(table.index))
    return np.where(each > 0, each, np.nan)[slice(None) if table.kept is None else table.kept]


def _own_weights(rows: Rows) -> Vector:
    return precision(rows) / or_one(rows.trials)


def predict_new(
    estimate: Estimate,
    data: Any,
    *,
    which: str,
    extrapolate: str,
    given: Roles,
    random_effects: bool,
    strict: bool,
) -> Any:
    def predict(frame: Any) -> Any:
        batch = new_batch(estimate, frame, extrapolate, given, random_effects)
        return replace(batch, new=strict).predict(which)

    if not is_dask(data):
        return predict(data)
    from varcoef.glm.data.dask_source import map_lazily

    if not all(isinstance(value, str) for value in given.filled().values()):
        raise TypeError(
            "With a Dask frame, give an offset, exposure or time as the name of a column."
        )
    return map_lazily(data, predict)


def training_batch(estimate: Estimate, fit: Fit | None, with_process: bool) -> Batch:
    if fit is None:
        raise ValueError(
            "These results hold no training rows. Pass the data to predict(); for residuals and "
            "their plots, fit again."
        )
    whole = fit.training.sample.whole
    if whole is None:
        raise ValueError(
            "The rows of a Dask frame are not held. Call predict(frame), which is lazy; for "
            "residuals and their plots, fit a sample in memory."
        )
    source = with_expected_events(fit) if estimate.family.has_risk_sets else fit.training.source
    batch = Batch(estimate, source, whole)
    if estimate.weights_column is not None:
        batch = replace(batch, weights=partial(batch.compute, _own_weights))
    return replace(batch, process=estimate.process if with_process else None)
