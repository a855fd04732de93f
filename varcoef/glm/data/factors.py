"""From the user's data to partitions of evaluated factors, with incomplete rows gone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from varcoef._engine.families.family import Family
from varcoef._engine.rows.in_memory import InMemory
from varcoef._engine.rows.source import Source
from varcoef.exceptions import FormulaError
from varcoef.glm.checks import refuse
from varcoef.glm.data.columns import (
    as_labels,
    as_numbers,
    clean,
    missing,
    refuse_disguised,
    single_column,
)
from varcoef.glm.data.expression import Expression
from varcoef.glm.data.labels import Labels
from varcoef.glm.data.learning import learn
from varcoef.glm.data.response import Response
from varcoef.glm.data.roles import Roles
from varcoef.glm.data.sampling import count_units
from varcoef.glm.data.scope import Scope
from varcoef.glm.data.table import Table, column_names, is_dask, read_table
from varcoef.glm.formula.formula import Formula
from varcoef.glm.formula.quoting import plain_name, quoting_hint

PARTITION_ROWS = 131_072


@dataclass(frozen=True, eq=False)
class Factors:
    """The evaluated factors of a formula, and how to evaluate them again."""

    source: Source  # of tables keyed by code
    expressions: dict[str, Expression]
    library: dict[str, Any]
    codings: dict[str, dict[str, Any]]
    roles: Roles  # their codes
    whole: Table | None  # which of the user's rows were kept; None for a Dask frame
    design: pd.Series | None  # of a survey: the number of rows by stratum and primary unit


def read_factors(
    formula: Formula,
    data: Any,
    family: Family,
    arguments: Roles,
    namespace: Mapping[str, Any],
    on_missing: str,
) -> Factors:
    if on_missing not in ("drop", "raise"):
        raise ValueError(f"missing must be 'drop' or 'raise', not {on_missing!r}.")
    available, lazy = column_names(data), is_dask(data)
    roles, extra = arguments.coded()
    framed = not lazy and not isinstance(data, Mapping)
    scope = Scope(dict.fromkeys([*available, *extra]), namespace, len(data) if framed else None)
    codes = [*formula.response, *formula.predictors, *formula.modifiers]
    codes += [*roles.filled().values(), *formula.random]
    try:
        expressions = {code: scope.compile(code) for code in dict.fromkeys(codes)}
    except FormulaError as error:
        raise FormulaError(f"{error}{quoting_hint(formula.text, available)}") from None
    names = list(dict.fromkeys(n for e in expressions.values() for n in e.columns.values()))

    column = {
        role: next(iter(expressions[c].columns.values())) for role, c in roles.filled().items()
    }
    read = partial(_read, data, extra | scope.outside)
    tables = read(names, on_missing)
    if roles.subset is not None:
        tables = tables.map(partial(_in_subset, column["subset"]))
    whole = tables.partitions[0] if isinstance(tables, InMemory) else None
    if whole is not None and not len(whole):
        raise no_rows(_wholly_missing(data, [name for name in names if name in available]))
    design = None
    if roles.surveyed:
        parts = [column.get(role) for role in ("sampling_strata", "groups", "sampling_weights")]
        design = count_units(
            read(list(dict.fromkeys(filter(None, parts))), "drop"), parts[0], parts[1]
        )
    expressions = {c: learn(e, tables, scope.library, whole) for c, e in expressions.items()}
    source = tables.map(partial(_evaluate, formula, expressions, scope.library, roles, family))
    if isinstance(source, InMemory):
        (whole,) = source.partitions
        source, whole = InMemory(split(whole)), replace(whole, columns={})
    return Factors(source, expressions, scope.library, scope.codings, roles, whole, design)


def _read(data: Any, extra: Mapping[str, Any], names: list[str], on_missing: str) -> Source:
    extra = {name: values for name, values in extra.items() if name in names}
    if not is_dask(data):
        return InMemory([read_table(data, names, extra, on_missing)])
    from varcoef.glm.data.dask_source import partitions

    if extra:
        raise TypeError(f"With a Dask frame, give {next(iter(extra))} the name of a column.")
    read = partial(read_table, names=names, extra={}, on_missing=on_missing)
    return partitions(data, names).map(read)


def _in_subset(name: str, table: Table) -> Table:
    marks = single_column(table.columns[name], name, "subset")
    remedy = "Mark the rows to keep, as in subset=data['age'] > 20."
    refuse((marks != 0) & (marks != 1), marks, "subset", name, "true or false", remedy)
    return table.where(marks == 1)


def split(table: Table) -> list[Table]:
    """Cut a table into partitions whose work space stays in the cache."""
    n = len(table)
    if n <= PARTITION_ROWS:
        return [table]
    # Longer partitions make longer calls, during which other threads may run.
    size = np.clip(n // 16, PARTITION_ROWS, 4 * PARTITION_ROWS)
    edges = np.linspace(0, n, 1 - (-n // size)).astype(int).tolist()
    return [table.part(slice(start, stop)) for start, stop in pairwise(edges)]


def no_rows(detail: str = "") -> ValueError:
    return ValueError(f"No row is complete and has weight, so there is nothing to fit.{detail}")


def _wholly_missing(data: Any, names: list[str]) -> str:
    for name in names:
        absent = missing(clean(data[name], name), name)
        if absent is not None and absent.all():
            return f" {name!r} is missing in every row: leave it out of the model."
    return ""


def _evaluate(
    formula: Formula,
    expressions: Mapping[str, Expression],
    library: Mapping[str, Any],
    roles: Roles,
    family: Family,
    table: Table,
) -> Table:
    if not len(table):
        return replace(table, columns={})
    values = {code: expression.evaluate(table, library) for code, expression in expressions.items()}
    for code in formula.predictors:
        if isinstance(labels := values[code], Labels):
            refuse_disguised(labels, code)
        else:
            as_numbers(values[code], code, "a predictor")
    for code in filter(None, (*formula.modifiers, roles.time)):
        if not isinstance(values[code], pd.DatetimeIndex):
            values[code] = single_column(values[code], plain_name(code), "a modifier or time")
    for code in filter(None, (roles.freq_weights, roles.sampling_weights)):
        values[code] = single_column(values[code], plain_name(code), "a weight")
    keep = Response(formula.response).informative(values, roles, family)
    if not family.takes_numbers:
        values[formula.response[0]] = as_labels(values[formula.response[0]], formula.response[0])
    evaluated = replace(table, columns=values)
    return evaluated if np.all(keep) else evaluated.where(keep)
