"""From the user's data to partitions of evaluated factors, with incomplete rows gone."""

from collections.abc import Iterable, Mapping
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
from varcoef.glm.data.columns import as_labels, as_numbers, missing, single_column
from varcoef.glm.data.disguised import refuse_disguised
from varcoef.glm.data.expression import Expression, Library, evaluated
from varcoef.glm.data.labels import Labels
from varcoef.glm.data.learning import learn, with_types
from varcoef.glm.data.response import Response
from varcoef.glm.data.roles import Roles
from varcoef.glm.data.sampling import count_units
from varcoef.glm.data.scope import Scope
from varcoef.glm.data.table import Table, column_names, count_rows, is_dask, read_table
from varcoef.glm.formula.formula import Formula
from varcoef.glm.formula.quoting import grouping_name, plain_name, quoting_hint
lazy from varcoef.glm.data.dask_source import partitions

PARTITION_ROWS = 131_072
AS_GIVEN = "given "  # marks, among evaluated factors, a column of the data that they read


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
    outside: list[str]  # variables of the caller's that served as columns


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
    available, (roles, extra) = column_names(data), arguments.coded()
    scope = Scope(dict.fromkeys([*available, *extra]), namespace, count_rows(data))
    codes = [*formula.response, *formula.predictors, *formula.modifiers]
    codes += [*roles.filled().values(), *formula.groupings, *filter(None, [formula.baseline])]
    try:
        written = {code: scope.compile(code) for code in dict.fromkeys(codes)}
    except FormulaError as error:
        raise FormulaError(f"{error}{quoting_hint(formula.text, available)}") from None
    column = {role: plain_name(grouping_name(code)) for role, code in roles.filled().items()}

    given = _read(data, extra | scope.outside, inputs(written.values()))
    needed = required(written.values())
    tables = given.map(partial(_usable, needed, on_missing, column.get("subset")))
    whole = tables.partitions[0] if isinstance(tables, InMemory) else None
    if whole is not None and not len(whole):
        raise no_rows(_wholly_missing(*given.partitions))  # type: ignore[attr-defined]
    design = None
    if roles.surveyed:
        parts = [column.get(role) for role in ("sampling_strata", "groups", "sampling_weights")]
        sampled = given.map(partial(_usable, list(filter(None, parts)), "drop", None))
        design = count_units(sampled, parts[0], parts[1])

    example = whole or _example(data, tables, written)
    written = {code: with_types(each, example) for code, each in written.items()}
    expressions = {c: learn(e, tables, scope.library, whole) for c, e in written.items()}
    ready = dict(expressions)
    for code in (code for code, each in expressions.items() if not each.rowwise):
        tables, ready[code] = _from_all_rows(written[code], given, tables, scope.library)
    source = tables.map(
        partial(_evaluate, formula, ready, scope.library, roles, family, on_missing)
    )
    if isinstance(source, InMemory):
        (whole,) = source.partitions
        source, whole = InMemory(split(whole)), replace(whole, columns={})
    outside = list(scope.outside)
    return Factors(source, expressions, scope.library, scope.codings, roles, whole, design, outside)


def inputs(expressions: Iterable[Expression]) -> list[str]:
    """Return the columns of the data that some expressions read."""
    return list(dict.fromkeys(name for each in expressions for name in each.columns.values()))


def required(expressions: Iterable[Expression]) -> list[str]:
    """Return those of them without which a row is incomplete."""
    needed = (name for e in expressions for name in e.columns.values() if name in e.required)
    return list(dict.fromkeys(needed))


def _read(data: Any, extra: Mapping[str, Any], names: list[str]) -> Source:
    if not is_dask(data):
        return InMemory([read_table(data, names, extra)])
    if extra:
        raise TypeError(f"With a Dask frame, give {next(iter(extra))} the name of a column.")
    return partitions(data, names).map(partial(read_table, names=names, extra={}))


def _example(data: Any, tables: Source, expressions: Mapping[str, Expression]) -> Table:
    """Return a Dask frame's types: from its schema, unless expressions need its categories too."""
    if all(each.bare for each in expressions.values()):
        return read_table(data._meta, inputs(expressions.values()), {})
    first = next(filter(len, tables.stream(_first_row)), None)
    if first is None:
        raise no_rows()
    return first


def _first_row(table: Table) -> Table:
    return table.part(slice(1))


def _usable(names: list[str], on_missing: str, subset: str | None, table: Table) -> Table:
    table = table.complete_in(names, on_missing)
    if subset is None:
        return table
    marks = single_column(table.columns[subset], subset, "subset")
    remedy = "Mark the rows to keep, as in subset=data['age'] > 20."
    refuse((marks != 0) & (marks != 1), marks, "subset", subset, "true or false", remedy)
    return table.where(marks == 1)


def _from_all_rows(
    written: Expression, given: Any, tables: Any, library: Library
) -> tuple[Source, Expression]:
    """Make a column of what needs the other rows: a lag must see those that will be dropped."""
    (every,), (kept,), code = given.partitions, tables.partitions, written.code
    values = replace(learn(written, given, library, every), rowwise=False).evaluate(every, library)
    column = values if kept.kept is None else values[kept.kept]
    name = f"={code}"  # which no column of the data is likely to be called
    stand_in = Expression(code, "x0", {"x0": name}, rowwise=False)
    return InMemory([kept.with_columns(kept.columns | {name: column})]), stand_in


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


def _wholly_missing(table: Table) -> str:
    for name, values in table.columns.items():
        if (absent := missing(values, name)) is not None and absent.all():
            return f" {name!r} is missing in every row: leave it out of the model."
    return ""


def _evaluate(
    formula: Formula,
    expressions: Mapping[str, Expression],
    library: Library,
    roles: Roles,
    family: Family,
    on_missing: str,
    table: Table,
) -> Table:
    given = table
    if len(table):
        table = evaluated(expressions, table, library, on_missing=on_missing)
    if not len(table):
        return table.with_columns({})
    values = dict(table.columns)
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
    keep = Response(formula.response, survival=formula.survival).informative(values, roles, family)
    if not family.takes_numbers:
        values[formula.response[0]] = as_labels(values[formula.response[0]], formula.response[0])
    if len(table) < len(given):
        given = given.where(table.kept if given.kept is None else table.kept[given.kept])  # type: ignore[arg-type,index]
    others = (each for code, each in expressions.items() if code not in formula.response)
    read = {*inputs(others), *inputs(expressions[code] for code in formula.modifiers)}
    table = table.with_columns(values | {AS_GIVEN + name: given.columns[name] for name in read})
    if np.all(keep):
        return table
    return table.where(keep) if np.any(keep) else table.where(keep).with_columns({})
