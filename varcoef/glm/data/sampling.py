"""The design of a survey, which the rows that a model leaves out belong to as well."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd

from varcoef._engine.arrays import Vector
from varcoef._engine.covariances.survey import Survey
from varcoef._engine.rows.source import Source
from varcoef.glm.data.columns import Values, as_labels
from varcoef.glm.data.labels import level_codes
from varcoef.glm.data.roles import Roles
from varcoef.glm.data.table import Table


def count_units(tables: Source, strata: str | None, units: str | None) -> pd.Series:
    """Count the rows in each stratum and primary unit; a column that is None has one value."""
    counts = pd.concat(tables.gather(partial(_count, strata, units)))
    return counts.groupby(level=[0, 1]).sum()


def _count(strata: str | None, units: str | None, table: Table) -> pd.Series:
    columns = []
    for name in strata, units:
        labels = as_labels(np.zeros(len(table)) if name is None else table.columns[name], str(name))
        columns.append(labels.levels[labels.codes])
    return pd.Series(1, pd.MultiIndex.from_arrays(columns)).groupby(level=[0, 1]).sum()


def unit_numbers(
    counts: pd.Series, roles: Roles, values: Mapping[str, Values], n: int
) -> tuple[Vector, Vector]:
    """Return each row's stratum and primary unit, as positions in the design."""
    index, codes = counts.index, []
    for code, levels in zip((roles.sampling_strata, roles.groups), index.levels, strict=True):
        found = np.zeros(n) if code is None else level_codes(values[code], levels, code, False)
        codes.append(found.astype(np.int64))
    width = len(index.levels[1])
    keys = pd.Index(index.codes[0].astype(np.int64) * width + index.codes[1])
    return codes[0], keys.get_indexer(codes[0] * width + codes[1]).astype(np.int32)


def survey_of(counts: pd.Series, roles: Roles) -> Survey:
    strata = np.asarray(counts.index.codes[0], np.intp)
    if roles.groups is None:
        return Survey(sizes=np.bincount(strata, counts))
    return Survey(sizes=np.bincount(strata), strata=strata)
