"""The response and the weights of the training rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from varcoef._engine.arrays import Vector
from varcoef._engine.families.family import Family
from varcoef._engine.rows.rows import Rows
from varcoef._engine.survival.risk_sets import rounded
from varcoef.glm.checks import refuse
from varcoef.glm.data.columns import Values, as_labels, as_numbers, single_column
from varcoef.glm.data.contents import Contents
from varcoef.glm.data.disguised import refuse_disguised
from varcoef.glm.data.labels import Labels, level_codes
from varcoef.glm.data.roles import Roles
from varcoef.glm.formula.quoting import plain_name

WEIGHTS = ("freq_weights", "var_weights", "sampling_weights")


@dataclass(frozen=True, eq=False)
class Response:
    codes: tuple[str, ...]
    levels: pd.Index | None = None  # of a response that is read as labels
    survival: bool = False  # whether the codes are of any start, the stop, and the event

    @property
    def name(self) -> str:
        names = map(plain_name, self.codes)
        return f"Surv({', '.join(names)})" if self.survival else " + ".join(names)

    def attach(
        self, rows: Rows, values: Mapping[str, Values], roles: Roles, mean_sampling: float
    ) -> Rows:
        """Add the response and the weights to encoded rows."""
        trials = None
        if self.survival:
            *start, stop, y = self._times(values)
            rows = rows._replace(start=start[0] if start else None, stop=stop)
        elif self.levels is not None:
            labels = as_labels(values[self.codes[0]], self.name)
            y = level_codes(labels, self.levels, self.name, allow_new=False)
        elif (counts := self._counts(values)) is not None:
            trials = counts[0] + counts[1]
            y = counts[0] / trials
        else:
            y = as_numbers(values[self.codes[0]], self.name, "the response")
        weights = _weights(values, roles)
        if roles.sampling_weights is not None:
            weights["sampling_weights"] = weights["sampling_weights"] / mean_sampling
            rows = rows._replace(sampling=weights["sampling_weights"])
        factors = [*weights.values(), *([] if trials is None else [trials])]
        weight = reduce(np.multiply, factors) if factors else None
        return rows._replace(
            y=y, weight=weight, frequency=weights.get("freq_weights"), trials=trials
        )

    def _times(self, values: Mapping[str, Values]) -> list[Vector]:
        if isinstance(event := values[self.codes[-1]], Labels) and not event.boolean:
            raise ValueError(
                f"The event in {self.name} must be 0 or 1, or a boolean, but it has the labels "
                f"{event.used()[:6].tolist()}. {self._naming_the_event(event.used().tolist()[-1])}"
            )
        columns = (single_column(values[code], plain_name(code), "a time") for code in self.codes)
        return [column.astype(float, copy=False) for column in columns]

    def _naming_the_event(self, code: Any) -> str:
        example = f"Surv({', '.join(self.codes)} == {code!r})"
        return f"Say which is the event, as in {example}; any other then counts as censored."

    def _check_times(self, values: Mapping[str, Values]) -> None:
        *start, stop, event = self._times(values)
        *_, time, name = map(plain_name, self.codes)
        if (other := (event != 0) & (event != 1)).any():
            remedy = self._naming_the_event(int(event.max()))
            refuse(other, event, "The event", name, "0 or 1", remedy)
        if not start:
            refuse(stop < 0, stop, "A time", time, "zero or more", "Correct it.")
            return
        remedy = (
            "Check the order, Surv(start, stop, event). For an event at the time of entry, add a "
            "little to its stop."
        )
        short = rounded(stop, stop) <= rounded(start[0], stop)
        refuse(short, stop, "A stop", time, "after its start", remedy)

    def _counts(self, values: Mapping[str, Values]) -> list[Vector] | None:
        """Return the columns of a response that has several."""
        if len(self.codes) == 1 and getattr(values[self.codes[0]], "ndim", 1) == 1:
            return None
        columns = [as_numbers(values[code], code, "a count") for code in self.codes]
        return list(np.column_stack(columns).astype(float).T)

    def informative(self, values: Mapping[str, Values], roles: Roles, family: Family) -> Any:
        """Check response and weights; mark the rows that have weight, or return True if all do."""
        keep: Any = True
        for role, weights in _weights(values, roles).items():
            name = plain_name(getattr(roles, role))
            refuse(weights < 0, weights, role, name, "zero or more", "Correct it.")
            keep = keep & (weights > 0)
        if self.survival:
            self._check_times(values)
            return keep
        if (counts := self._counts(values)) is None:
            self._check_values(values[self.codes[0]], family)
            return keep
        if not family.takes_trials or len(counts) != 2:
            raise ValueError(
                f"The response {self.name} has {len(counts)} columns. Only a binomial response has "
                "more than one: 'successes + failures'. For a sum, write I(a + b)."
            )
        for column in counts:
            refuse(column < 0, column, "A count", self.name, "zero or more", "Correct it.")
        return keep & (counts[0] + counts[1] > 0)

    def _check_values(self, y: Values, family: Family) -> None:
        if family.takes_order and isinstance(y, Labels):
            self._check_order(y)
        elif isinstance(y, Labels) and not y.boolean and family.most_levels:
            if len(y.levels) > family.most_levels:
                refuse_disguised(y, self.name)
        elif family.takes_numbers:
            numbers = as_numbers(y, self.name, f"a {family.name} response")
            if (found := family.out_of_range(numbers)) is not None:
                bad, allowed, remedy = found
                refuse(bad, numbers, f"A {family.name} response", self.name, allowed, remedy)

    def _check_order(self, y: Labels) -> None:
        """Text is sorted by the alphabet, which is rarely the order of its meanings."""
        alphabetical = y.levels.inferred_type == "string" and y.levels.is_monotonic_increasing
        if y.text or (alphabetical and not y.ordered and "levels=" not in self.codes[0]):
            refuse_disguised(y, self.name)
            raise ValueError(
                f"The levels of {self.name}, {y.levels[:8].tolist()}, have no order. List them "
                f"from the lowest: C({self.codes[0]}, levels=[...]) ~ ..., or make the column "
                "pandas.Categorical(..., categories=[...], ordered=True)."
            )


def _weights(values: Mapping[str, Values], roles: Roles) -> dict[str, Vector]:
    codes = {role: getattr(roles, role) for role in WEIGHTS}
    return {
        role: single_column(values[code], plain_name(code), role).astype(float, copy=False)
        for role, code in codes.items()
        if code is not None
    }


def learn_response(
    codes: tuple[str, ...], contents: Mapping[str, Contents], family: Family
) -> Response:
    levels = contents[codes[0]].levels
    if levels is None or len(codes) > 1:
        return Response(codes, survival=family.has_risk_sets)
    if family.takes_numbers and levels.inferred_type == "boolean":
        return Response(codes, pd.Index([False, True]) if family.most_levels else None)
    if family.takes_order and len(levels) > family.most_levels:
        raise ValueError(
            f"{plain_name(codes[0])} has {len(levels)} levels; the limit of an {family.name} "
            f"response is {family.most_levels}. Group them, or use family=Quantile(...)."
        )
    if not 2 <= len(levels) <= family.most_levels:
        remedy = "It must vary." if len(levels) < 2 else "Use family='multinomial', or recode it."
        raise ValueError(
            f"A {family.name} response needs two levels, but {plain_name(codes[0])} "
            f"has {len(levels)}: {levels[:6].tolist()}. {remedy}"
        )
    return Response(codes, levels)
