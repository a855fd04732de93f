"""Values of the user's, such as levels and a formula's constants, as plain data."""

from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from varcoef.glm.saving.container import DTYPES

_SCALARS = (str, int, float, bool, type(None))
_TYPES = {kind.__name__: kind for kind in (str, int, float, bool)}  # for astype()
_CONTAINERS: dict[str, Any] = {"list": list, "tuple": tuple, "set": set}


def tagged(value: Any) -> Any:
    if isinstance(value, pd.Timestamp):
        return {"timestamp": value.isoformat()}
    if isinstance(value, timedelta | np.timedelta64):
        return {"duration": pd.Timedelta(value).isoformat()}
    if isinstance(value, type) and value in _TYPES.values():
        return {"type": value.__name__}
    if isinstance(value, dict):
        return {"dict": [[tagged(key), tagged(item)] for key, item in value.items()]}
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if isinstance(value, _SCALARS):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind in DTYPES:
        return {"array": value}
    if type(value) in _CONTAINERS.values():
        return {type(value).__name__: [tagged(item) for item in value]}
    raise ValueError(
        f"The model holds a {type(value).__name__}, which cannot be saved. Use numbers and "
        "text in the formula, or pickle the results."
    )


def untagged(value: Any) -> Any:
    if isinstance(value, _SCALARS):
        return value
    ((tag, content),) = value.items()
    if tag == "timestamp":
        return pd.Timestamp(content)
    if tag == "duration":
        return pd.Timedelta(content)
    if tag == "type":
        return _TYPES[content]
    if tag == "dict":
        return {untagged(key): untagged(item) for key, item in content}
    if tag == "array" and isinstance(content, np.ndarray):
        return content
    return _CONTAINERS[tag](map(untagged, content))
