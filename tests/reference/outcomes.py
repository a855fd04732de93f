"""What make_outcomes.R stored."""

import json
from pathlib import Path

import pandas as pd

from varcoef.datasets import load_table

_STORED = json.loads(Path(__file__).with_suffix(".json").read_text())
FITS, SIMULATED = _STORED["fits"], pd.DataFrame(_STORED["data"])


def table(name, request):
    if name is None:
        return SIMULATED
    request.getfixturevalue("real_data")
    return load_table(name)
