"""What describes the rows, apart from the formula."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from varcoef.glm.formula.quoting import grouping_code, quote


class Roles(NamedTuple):
    """For each role, None or what fills it: first the user's argument, then a factor's code."""

    offset: Any = None
    exposure: Any = None
    freq_weights: Any = None
    var_weights: Any = None
    groups: Any = None

    def filled(self) -> dict[str, Any]:
        return {role: value for role, value in self._asdict().items() if value is not None}

    def for_prediction(self) -> "Roles":
        return Roles(offset=self.offset, exposure=self.exposure)

    def coded(self) -> tuple["Roles", dict[str, Any]]:
        """Return each argument's code, and those that were arrays as further columns."""
        codes, arrays = {}, {}
        for role, value in self.filled().items():
            name = value if isinstance(value, str) else array_column(role)
            if not isinstance(value, str):
                arrays[name] = value
            codes[role] = grouping_code(quote(name)) if role in CATEGORICAL_ROLES else quote(name)
        return Roles(**codes), arrays


CATEGORICAL_ROLES = ("groups",)


def array_column(role: str) -> str:
    """Name the column that holds a role which was given as an array."""
    return f"{role}="


def roles_among(arguments: Mapping[str, Any]) -> Roles:
    """Pick the roles, by name, from a function's arguments."""
    return Roles(**{role: arguments[role] for role in Roles._fields})
