"""What describes the rows, apart from the formula."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from varcoef.glm.formula.quoting import grouping_code, quote

CATEGORICAL_ROLES = ("groups", "second_groups", "sampling_strata")


class Roles(NamedTuple):
    """For each role, None or what fills it: first the user's argument, then a factor's code."""

    offset: Any = None
    exposure: Any = None
    freq_weights: Any = None
    var_weights: Any = None
    sampling_weights: Any = None
    sampling_strata: Any = None
    groups: Any = None
    second_groups: Any = None
    subset: Any = None
    time: Any = None

    def filled(self) -> dict[str, Any]:
        return {role: value for role, value in self._asdict().items() if value is not None}

    @property
    def surveyed(self) -> bool:
        return self.sampling_weights is not None or self.sampling_strata is not None

    @property
    def averaging_weights(self) -> Any:
        """What says how many members of the population a row stands for."""
        return self.freq_weights or self.sampling_weights

    def for_prediction(self) -> Roles:
        """Clusters matter to a prediction only as the series of a process in time."""
        series = self.groups if self.time is not None else None
        return Roles(offset=self.offset, exposure=self.exposure, time=self.time, groups=series)

    def coded(self) -> tuple[Roles, dict[str, Any]]:
        """Return each argument's code, and those that were arrays as further columns."""
        codes, arrays = {}, {}
        for role, value in self.filled().items():
            name = value if isinstance(value, str) else array_column(role)
            if not isinstance(value, str):
                arrays[name] = value
            codes[role] = grouping_code(quote(name)) if role in CATEGORICAL_ROLES else quote(name)
        return Roles(**codes), arrays


def array_column(role: str) -> str:
    """Name the column that holds a role which was given as an array."""
    return f"{role}="


def is_auto(time: Any) -> bool:
    return isinstance(time, str) and time == "auto"


def roles_among(arguments: Mapping[str, Any]) -> Roles:
    """Pick the roles, by name, from a function's arguments."""
    roles = Roles(**{role: arguments.get(role) for role in Roles._fields})
    if is_auto(roles.time):
        roles = roles._replace(time=None)
    groups = roles.groups
    if isinstance(groups, pd.DataFrame):
        ways = [column for _, column in groups.items()]
    elif isinstance(groups, np.ndarray) and groups.ndim == 2:
        ways = list(groups.T)
    elif isinstance(groups, list | tuple) and _lists_columns(groups):
        ways = list(groups)
    else:
        return roles
    if len(ways) > 2:
        raise ValueError(f"groups= takes one or two ways of clustering, not {len(ways)}.")
    return roles._replace(groups=ways[0], second_groups=ways[1] if len(ways) > 1 else None)


def _lists_columns(groups: Sequence[Any]) -> bool:
    """A list is otherwise the cluster of each row, of which a model needs more than three."""
    return 0 < len(groups) <= 3 and all(isinstance(g, str) or np.ndim(g) == 1 for g in groups)
