"""Weights by the levels of a modifier, as differences from the common ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

MOST_DIFFERENCES = 600  # of members by levels; the rarest levels beyond keep the common weights


@dataclass(frozen=True, eq=False)
class Segments:
    modifier: str
    levels: pd.Index
    centers: dict[str, float]  # of the predictions, so that their origin does not matter

    @classmethod
    def of(cls, name: str, values: pd.Series, predictions: dict[str, np.ndarray]) -> Segments:
        counts = values.value_counts(sort=False).sort_index()
        kept = counts[counts > 0].nlargest(max(MOST_DIFFERENCES // len(predictions), 1))
        levels = pd.Index(counts.index[counts.index.isin(kept.index)].tolist())
        return cls(name, levels, {column: float(z.mean()) for column, z in predictions.items()})

    def names(self, column: str = "") -> list[str]:
        """Without a column, those of the levels' own intercepts."""
        return [f"{column}[{self.modifier} = {level!r}]" for level in self.levels.tolist()]

    def indicators(self, values: Any) -> np.ndarray:
        """Return a row for each level. A new level is in none."""
        given = pd.Index(np.asarray(values, dtype=object))
        codes = self.levels.get_indexer(given)
        if (codes < 0).all():  # as after a trip through a file, which reads "1" as 1
            codes = self.levels.map(str).get_indexer(given.map(str))
        return 1.0 * (codes == np.arange(len(self.levels))[:, None])

    def columns(self, values: Any, predictions: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        indicators = self.indicators(values)
        found = dict(zip(self.names(), indicators, strict=True))
        for column, center in self.centers.items():
            centred = (predictions[column] - center).T
            products = ((centred * own).T for own in indicators)
            found.update(zip(self.names(column), products, strict=True))
        return found
