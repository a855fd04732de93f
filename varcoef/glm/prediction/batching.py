"""Make a batch of new rows, or of the training rows."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from varcoef._engine.arrays import Vector
from varcoef._engine.rows.in_memory import InMemory
from varcoef._engine.rows.rows import Rows, or_one, precision
from varcoef.glm.analysis.event_times import with_expected_events
from varcoef.glm.checks import check_choice
from varcoef.glm.data.columns import single_column
from varcoef.glm.data.factors import split
from varcoef.glm.data.roles import Roles, array_column, is_auto
from varcoef.glm.data.table import Table, column_names, is_dask, read_table
from varcoef.glm.fitting.fit import Fit
from varcoef.glm.prediction.batch import Batch
from varcoef.glm.record.estimate import Estimate
from varcoef.glm.terms.axis import EXTRAPOLATIONS
from varcoef.glm.terms.encoder import Encoder
lazy from varcoef.glm.data.dask_source import map_lazily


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
    extra: dict[str, Any] = {}
    check_given(encoder, given)
    check_random_effects(encoder, random_effects)
    unused = {
        c for c in encoder.only_in_random_effects if c == encoder.baseline or not random_effects
    }
    codes = [code for code in encoder.expressions if code not in unused]
    for role, code in encoder.roles.filled().items():
        (name,), value = encoder.inputs([code]), getattr(given, role)
        of_process = role in ("time", "groups")
        if of_process and process is None:
            codes.remove(code)
        elif of_process and value is None and name not in column_names(data):
            raise ValueError(
                f"Predictions add the process in time, so they need each row's {role}: give "
                f"{role}=, or time=None to leave the process out."
            )
        else:
            extra |= given_column(data, role, name, value)
    table = encoder.evaluate(data, codes, extra, extrapolate)
    parts = split(table) if len(table) else []
    if weights is None and estimate.weights_column in column_names(data):
        weights = estimate.weights_column
    read = partial(_read_weights, data, weights, table)
    return Batch(estimate, InMemory(parts), table, extrapolate, process, read, True, random_effects)


def check_given(encoder: Encoder, given: Roles) -> None:
    if unknown := [role for role in given.filled() if role not in encoder.roles.filled()]:
        raise ValueError(f"The model was fitted with no {unknown[0]}, so none can be given.")


def check_random_effects(encoder: Encoder, random_effects: bool) -> None:
    if encoder.absorbs and not random_effects:
        raise ValueError("random_effects=False would change nothing: fe() is not random.")


def given_column(data: Any, role: str, name: str, value: Any) -> dict[str, Any]:
    """Return what was given for a role, under the name of the column that it replaces."""
    if value is not None:
        is_column = isinstance(value, str) and value in column_names(data)
        return {name: data[value] if is_column else value}
    if name == array_column(role):
        raise ValueError(f"The {role} was given as an array, so give it again: {role}=...")
    return {}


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
    estimable_only: bool,
) -> Any:
    def predict(frame: Any) -> Any:
        batch = new_batch(estimate, frame, extrapolate, given, random_effects)
        return replace(batch, estimable_only=estimable_only).predict(which)

    if not is_dask(data):
        return predict(data)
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
