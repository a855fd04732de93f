"""Bring the members' predictions, and what goes with them, into one order."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

Predictions = Mapping[str, Any]


def aligned(
    predictions: Predictions, classes: np.ndarray | None, *others: Any
) -> tuple[dict[str, np.ndarray], list[Any]]:
    """Follow the first index among the predictions; arrays alone go by position."""
    given = dict(predictions.items())
    labelled = (each for each in given.values() if isinstance(each, pd.Series | pd.DataFrame))
    index = next((each.index for each in labelled), None)
    arrays = {
        name: np.asarray(_by_class(_by_row(each, index, name), classes, name), dtype=float)
        for name, each in given.items()
    }
    return arrays, [_by_row(each, index, "another argument") for each in others]


def _by_row(values: Any, index: pd.Index | None, name: str) -> Any:
    if index is None or not isinstance(values, pd.Series | pd.DataFrame):
        return values
    if values.index.equals(index):
        return values
    unique = values.index.is_unique and index.is_unique
    if not (unique and len(values) == len(index) and index.isin(values.index).all()):
        raise ValueError(
            f"The index of {name} does not have the same rows as the first member's. Give them "
            "one index, or pass arrays in one order."
        )
    return values.loc[index]


def _by_class(values: Any, classes: np.ndarray | None, name: str) -> Any:
    if classes is None or not isinstance(values, pd.DataFrame):
        return values
    labels = classes.tolist()
    for names in (labels, [*map(str, labels)], [*range(len(labels))]):
        if values.shape[1] == len(names) and set(values.columns) == set(names):
            return values.iloc[:, [values.columns.tolist().index(each) for each in names]]
    raise ValueError(
        f"The columns of {name!r}, {values.columns[:8].tolist()}, are not the classes "
        f"{labels[:8]}. Name them so, or pass an array in that order."
    )


def with_gaps_filled(predictions: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Where a member has no prediction, let the mean of the others stand for it."""
    gaps = {name: np.isnan(values) for name, values in predictions.items()}
    if not any(gap.any() for gap in gaps.values()):
        return predictions
    count = len(gaps) - np.sum([*gaps.values()], axis=0)
    if not np.all(count):
        rows = np.flatnonzero((count == 0).reshape(len(count), -1).any(axis=1))
        raise ValueError(
            f"No member has a finite prediction for {len(rows)} rows, the first at position "
            f"{rows[0]}. Drop those rows."
        )
    mean = sum(np.where(gaps[name], 0, values) for name, values in predictions.items()) / count
    return {name: np.where(gaps[name], mean, values) for name, values in predictions.items()}
