"""Rows to predict, and where their results belong."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from varcoef._engine.arrays import Array
from varcoef._engine.design.kernels import linear_predictor
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.in_memory import InMemory
from varcoef._engine.rows.rows import Rows
from varcoef._engine.rows.source import Source
from varcoef.glm.checks import check_choice
from varcoef.glm.data.factors import split
from varcoef.glm.data.roles import Roles, array_column
from varcoef.glm.data.table import Table, is_dask, read_table
from varcoef.glm.fitting.fit import Fit
from varcoef.glm.record.estimate import Estimate
from varcoef.glm.terms.axis import EXTRAPOLATIONS


@dataclass(frozen=True, eq=False)
class Batch:
    estimate: Estimate
    source: Source  # of tables of evaluated factors, or of chunks
    table: Table
    extrapolate: str = "constant"

    def compute(self, function: Callable[[Rows], Array]) -> Array:
        """Apply a function of rows, and return its results in the order of the complete rows."""
        encoder = self.estimate.layout.encoder

        def one(part: Table | Chunk) -> Array:
            if isinstance(part, Chunk):
                return part.unsorted(function(part.rows))
            return function(encoder.rows(part.columns, len(part), self.extrapolate))

        results = self.source.gather(one)
        return results[0] if len(results) == 1 else np.concatenate(results, axis=-1)

    @property
    def empty_eta(self) -> Array:
        n_predictors = self.estimate.layout.design.n_predictors
        return np.zeros((n_predictors, 0) if n_predictors > 1 else 0)

    def eta(self, rows: Rows) -> Array:
        beyond = self.extrapolate == "linear"
        return linear_predictor(self.estimate.layout.design, self.estimate.coef, rows, beyond)

    def mean(self, rows: Rows) -> Array:
        return self.estimate.family.mean(self.eta(rows))

    def residuals(self, rows: Rows, kind: str) -> Array:
        return self.estimate.family.residuals(rows, self.eta(rows), kind)

    def predict(self, which: str) -> Any:
        check_choice("which", which, ("mean", "linear"))
        if not len(self.table):
            return self.labelled(self.empty_eta)
        return self.labelled(self.compute(self.mean if which == "mean" else self.eta))

    def labelled(self, values: Array, columns: Any = None) -> Any:
        """Put results on the index of all rows given."""
        levels = self.estimate.response.levels
        return self.table.labelled(values, levels if columns is None else columns)

    def on_used_rows(self, values: Array) -> Any:
        table = self.table
        used = Table({}, table.index if table.kept is None else table.index[table.kept])
        return used.labelled(values, self.estimate.response.levels)


def new_batch(estimate: Estimate, data: Any, extrapolate: str, given: Roles) -> Batch:
    """``given`` holds the offset and exposure passed with the data."""
    check_choice("extrapolate", extrapolate, EXTRAPOLATIONS)
    if is_dask(data):
        raise TypeError(
            "Intervals need rows in memory: call this on each partition, by map_partitions."
        )
    encoder, extra = estimate.layout.encoder, {}
    fitted = encoder.roles.filled()
    if unknown := [role for role in given.filled() if role not in fitted]:
        raise ValueError(f"The model was fitted with no {unknown[0]}, so none can be given.")
    for role, code in fitted.items():
        (name,), value = encoder.inputs([code]), getattr(given, role)
        if value is not None:
            extra[name] = data[value] if isinstance(value, str) and value in data else value
        elif name == array_column(role):
            raise ValueError(f"The {role} was given as an array, so give it again: {role}=...")
    table = read_table(data, encoder.inputs(encoder.expressions), extra)
    parts = []
    if len(table):
        values = encoder.evaluate(table, encoder.expressions, extrapolate)
        parts = split(Table(values, pd.RangeIndex(len(table))))
    return Batch(estimate, InMemory(parts), table, extrapolate)


def predict_new(estimate: Estimate, which: str, extrapolate: str, given: Roles, data: Any) -> Any:
    if not is_dask(data):
        return new_batch(estimate, data, extrapolate, given).predict(which)
    from varcoef.glm.data.dask_source import map_lazily

    if not all(isinstance(value, str) for value in given.filled().values()):
        raise TypeError("With a Dask frame, give an offset or exposure as the name of a column.")
    return map_lazily(data, partial(predict_new, estimate, which, extrapolate, given))


def training_batch(estimate: Estimate, fit: Fit) -> Batch:
    whole = fit.training.sample.whole
    if whole is None:
        raise ValueError(
            "The rows of a Dask frame are not held. Call predict(frame), which is lazy."
        )
    return Batch(estimate, fit.training.source, whole)
