"""The rows over which predictions are averaged."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import Rows, or_one
from varcoef.glm.analysis.analysis import Analysis
from varcoef.glm.data.columns import Values, single_column
from varcoef.glm.data.expression import Expression, evaluated
from varcoef.glm.data.factors import required
from varcoef.glm.data.labels import Labels
from varcoef.glm.data.roles import array_column
from varcoef.glm.data.table import Table, column_names, is_dask, read_table
from varcoef.glm.record.estimate import Estimate

MOST_MATCHED = 100  # columns whose moments a sample is weighted to match


@dataclass(frozen=True, eq=False)
class Population:
    estimate: Estimate
    table: Table  # of the columns as given
    share: Vector  # of each row
    free: frozenset[str]  # columns that every use sets, which the table may lack

    @cached_property
    def _steady(self) -> dict[str, Values]:
        """The factors that no setting can change."""
        return self._evaluated(self.table, lambda names: self.free.isdisjoint(names), "constant")

    def _evaluated(self, table: Table, wanted: Callable[..., bool], extrapolate: str) -> Any:
        encoder = self.estimate.layout.encoder
        expressions = _expressions(self.estimate).items()
        chosen = {code: each for code, each in expressions if wanted(each.columns.values())}
        found = evaluated(chosen, table, encoder.library, extrapolate, on_missing="raise")
        return found.columns

    def rows(self, settings: Mapping[str, Values], extrapolate: str = "constant") -> Rows:
        """Encode the rows with some columns set: each to one value, or to one for each row."""
        n, encoder = len(self.table), self.estimate.layout.encoder
        single = {name for name, values in settings.items() if len(values) == 1}
        alone = Table({name: settings[name] for name in single}, pd.RangeIndex(1))
        once = self._evaluated(alone, single.issuperset, extrapolate)
        whole = {k: _repeated(v, n) if k in single else v for k, v in settings.items()}

        def in_part(names: Any) -> bool:
            return not (self.free.isdisjoint(names) or single.issuperset(names))

        table = self.table.with_columns(self.table.columns | whole)
        values = self._steady | self._evaluated(table, in_part, extrapolate)
        values |= {code: _repeated(own, n) for code, own in once.items()}
        values |= {code: np.full(n, start) for code, start in encoder.follow_up_starts.items()}
        return encoder.rows(values, n, extrapolate)

    def as_given(self) -> Rows:
        return self.rows({name: self.table.columns[name] for name in self.free})


def _repeated(values: Values, n: int) -> Values:
    if isinstance(values, np.ndarray):
        return np.broadcast_to(values, (n, *values.shape[1:]))
    return values[np.zeros(n, int)]


def _expressions(estimate: Estimate) -> dict[str, Expression]:
    """Leave out what only a process in time reads, and the time at risk."""
    encoder = estimate.layout.encoder
    unread = set(encoder.follow_up_starts)
    roles = encoder.roles
    unread |= {roles.time, roles.groups} - encoder.in_terms - {roles.offset, roles.exposure}
    return {code: each for code, each in encoder.expressions.items() if code not in unread}


def variables(estimate: Estimate) -> list[str]:
    """Return the columns of the data that a mean depends on."""
    return estimate.layout.encoder.inputs(_expressions(estimate))


def population(analysis: Analysis, data: Any, free: set[str], most: int | None) -> Population:
    """Take the rows of ``data``, or else training rows; of those, at ``most`` so many."""
    estimate, expressions = analysis.estimate, _expressions(analysis.estimate).values()
    for expression in (each for each in expressions if not each.rowwise):
        raise expression.needs_all_rows()
    role = next((r for r in ("freq_weights", "sampling_weights") if r in estimate.roles), None)
    name = role and (estimate.roles[role] or array_column(role))
    if data is not None:
        table = _read(estimate, data, free, name)
    elif analysis.fit is not None:
        table = _joined(analysis.fit.training.members)
    else:
        raise ValueError("These results hold no training rows. Give rows to average over as data=.")
    share = np.ones(len(table))
    if name in table.columns:
        share = single_column(table.columns[name], str(name), "a weight").astype(float)
    if not (len(table) and share.min() >= 0 and share.any()):
        raise ValueError("data needs complete rows, with weights of zero or more, to average over.")
    if data is None and most is not None and len(table) > most:
        kept = np.sort(np.random.default_rng(0).choice(len(table), most, replace=False))
        table, share = table.take(kept), share[kept]
    found = Population(estimate, table, share / share.sum(), frozenset(free))
    return _matched(found, analysis) if data is None and len(table) < estimate.n_rows else found


def _read(estimate: Estimate, data: Any, free: set[str], weights: str | None) -> Table:
    if is_dask(data):
        raise TypeError("data must be in memory: give a sample of the Dask frame's rows.")
    present, names = column_names(data), variables(estimate)
    for role in (role for role in ("offset", "exposure") if array_column(role) in names):
        raise ValueError(f"The {role} was given as an array, so data lacks it. Fit with a column.")
    names = [name for name in names if name in present or name not in free]
    weighted = [weights] if weights is not None and weights in present else []
    needed = [name for name in required(_expressions(estimate).values()) if name in names]
    table = read_table(data, list(dict.fromkeys(names + weighted)), {})
    return table.complete_in(needed + weighted, "drop").part(slice(None))


def _joined(tables: list[Table]) -> Table:
    def join(first: Any, *others: Any) -> Values:
        if not others:
            return first
        if not isinstance(first, Labels):
            return first.append(others) if isinstance(first, pd.Index) else np.r_[first, *others]
        levels = first.levels.append([other.levels for other in others]).unique()
        codes = [np.r_[levels.get_indexer(own.levels), -1][own.codes] for own in (first, *others)]
        return replace(first, codes=np.concatenate(codes), levels=levels)

    columns = {name: join(*(table.columns[name] for table in tables)) for name in tables[0].columns}
    return Table(columns, pd.RangeIndex(sum(map(len, tables))))


def _matched(sample: Population, analysis: Analysis) -> Population:
    """Weight a sample so that it has the moments of all the training rows."""
    fit, rows = analysis.fit, sample.as_given()
    predictor = None if fit.training.formula.survival else fit.solution.predictor
    own = _features(predictor, rows)
    center = own @ sample.share
    sums = fit.training.source.reduce(partial(_feature_sums, predictor, center))
    own -= center[:, None]
    own = np.vstack([own, own**2])
    means = own @ sample.share
    own -= means[:, None]
    size = np.sqrt(own**2 @ sample.share)
    size[size <= 1e-6 * np.abs(means)] = np.inf  # constant, but for rounding
    own /= size[:, None]
    gap = (sums[1:] / sums[0] - means) / size
    tilt = np.linalg.lstsq((own * sample.share) @ own.T, gap, rcond=1e-9)[0]
    return replace(sample, share=sample.share * (1 + tilt @ own))


def _features(predictor: Callable[[Rows], Array] | None, rows: Rows) -> Matrix:
    # A slot holds whichever level a row has, and its mean is still one to match.
    columns = [z for block in rows.blocks for z in block.z if z.strides[0]][:MOST_MATCHED]
    return np.array([*columns, *(np.atleast_2d(predictor(rows)) if predictor else ())], ndmin=2)


def _feature_sums(predictor: Any, center: Vector, chunk: Chunk) -> Vector:
    rows = chunk.rows
    count = np.broadcast_to(or_one(rows.frequency) * or_one(rows.sampling), rows.n).copy()
    own = _features(predictor, rows)
    own -= center[:, None]
    return np.r_[count.sum(), own @ count, np.square(own, out=own) @ count]
