"""Number the clusters, or a survey's units, to which the training rows belong."""

from collections.abc import Callable, Mapping
from functools import partial
from operator import attrgetter

import numpy as np
import pandas as pd

from varcoef._engine.arrays import Vector
from varcoef._engine.covariances.clusters import Clusters
from varcoef._engine.covariances.survey import Survey
from varcoef.glm.data.contents import Contents
from varcoef.glm.data.factors import Factors
from varcoef.glm.data.labels import level_codes
from varcoef.glm.data.roles import Roles
from varcoef.glm.data.sampling import survey_of, unit_numbers
from varcoef.glm.data.table import Table


def clustering(
    factors: Factors, contents: Mapping[str, Contents]
) -> tuple[tuple[Clusters, ...], Survey | None, Callable[[Table], dict[str, Vector]]]:
    """Return the ways of clustering, any design, and a function that numbers a table's rows."""
    roles = factors.roles
    if factors.design is not None:
        survey = survey_of(factors.design, roles)
        if survey.sizes.max() < 2:
            raise ValueError(
                "No stratum has two primary units, so the design gives no variance. Merge strata, "
                "or check that groups= and sampling_strata= are not swapped."
            )
        units = () if survey.strata is None else (Clusters(len(survey.strata)),)
        return units, survey, partial(_in_design, factors.design, roles)
    fields = {"cluster": roles.groups, "second_cluster": roles.second_groups}
    levels = {f: (code, pd.Index(contents[code].levels)) for f, code in fields.items() if code}
    if any(len(found) < 2 for _, found in levels.values()):
        raise ValueError("groups= needs at least 2 clusters, and some 30 for sound inference.")
    ways = tuple(Clusters(len(found), attrgetter(field)) for field, (_, found) in levels.items())
    return ways, None, partial(_in_clusters, levels)


def _in_design(design: pd.Series, roles: Roles, table: Table) -> dict[str, Vector]:
    stratum, unit = unit_numbers(design, roles, table.columns, len(table))
    return {"stratum": stratum} if roles.groups is None else {"cluster": unit}


def _in_clusters(levels: dict[str, tuple[str, pd.Index]], table: Table) -> dict[str, Vector]:
    return {
        field: level_codes(table.columns[code], found, "groups", allow_new=False).astype(np.int32)
        for field, (code, found) in levels.items()
    }
