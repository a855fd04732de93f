"""Numbers by which ``compare`` tells whether two fits have the same rows."""

from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd

from varcoef.glm.data.labels import Labels
from varcoef.glm.data.table import Table


def checksum_of(values: Any) -> float:
    """Return a sum over the rows that is the same for 1 and True, and whatever their order."""
    if not isinstance(values, Labels):
        flat = np.asarray(values, float).ravel()
        return float(flat @ flat)
    numbers = values.levels
    if not pd.api.types.is_numeric_dtype(numbers):
        numbers = [crc32(str(level).encode()) % 1009 for level in numbers]
    return float(
        np.bincount(values.codes, minlength=len(numbers)) @ np.square(np.array(numbers, float))
    )


def dropped_rows(whole: Table | None) -> dict[str, float]:
    """Two formulas on one frame may drop different rows."""
    if whole is None or whole.kept is None:
        return {}
    hashes = pd.util.hash_pandas_object(whole.index[~whole.kept], index=False) % 1009
    return {f"dropped from {len(whole.index)}": float(hashes.sum())}
