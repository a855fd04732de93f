"""Between the values that users give, the members' standard units, and the combiner's rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from varcoef.network.level1 import BASIS_SIZE, MIN_ROWS, shuffled_rows
from varcoef.network.node_data import (
    UNKNOWN,
    Values,
)
from varcoef.network.views import Views
from varcoef.stacking.combiners import LinearCombiner


@dataclass(frozen=True, eq=False)
class RegressionRows:
    """The members' predictions and the modifiers, for some nodes."""

    outputs: pd.DataFrame
    modifiers: pd.DataFrame
    y: np.ndarray

    def take(self, rows: np.ndarray) -> RegressionRows:
        return RegressionRows(self.outputs.iloc[rows], self.modifiers.iloc[rows], self.y[rows])

    def fit(self) -> LinearCombiner | None:
        if len(self.y) < MIN_ROWS or not np.ptp(self.y):
            return None
        own = self.take(shuffled_rows(len(self.y)))
        varying = own.modifiers.loc[:, own.modifiers.nunique() > 1]
        return LinearCombiner(axis="rank", k=BASIS_SIZE).fit(own.outputs, own.y, varying)

    def combined(self, combiner: LinearCombiner | None) -> np.ndarray:
        if combiner is None or self.outputs.empty:
            return self.outputs.mean(axis=1).to_numpy()
        return combiner.predict(self.outputs, self.modifiers)


def standardised(by_position: pd.Series, views: Views, units: tuple[float, float]) -> Values:
    (mean, spread), nodes = units, range(len(views.topology.nodes))
    numbers = (by_position.reindex(nodes).to_numpy() - mean) / spread
    return Values(pd.Index([0]), np.where(np.isnan(numbers), UNKNOWN, 0), numbers)


def in_units(outputs: dict[str, np.ndarray], units: tuple[float, float]) -> pd.DataFrame:
    frame = pd.DataFrame({name: own[:, 0] for name, own in outputs.items()}, dtype=float)
    return units[0] + units[1] * frame


def values_of_all(
    combiner: Any, unknown: RegressionRows, by_position: pd.Series, views: Views
) -> pd.Series:
    values = by_position.reindex(range(len(views.topology.nodes))).to_numpy(float, copy=True)
    values[np.isnan(values)] = unknown.combined(combiner)
    return views.topology.series(values, "value")


def as_values(given: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(given.astype(object), errors="coerce").astype(float)
    if wrong := list(given[~np.isfinite(numbers)].items()):
        node, value = wrong[0]
        raise ValueError(
            f"values must be finite numbers, but node {node!r} has {value!r}. For classes use "
            "classify_nodes."
        )
    return numbers
