"""What the past does not predict of the residuals of a process in time."""

import numpy as np
import pandas as pd

from varcoef._engine.arrays import Vector
from varcoef._engine.time.process_path import ProcessPath


def innovations(process: ProcessPath, residual: Vector, time: Vector, series: Vector) -> Vector:
    """Filter each moment's mean residual by Kalman's recursion."""
    by_moment = pd.Series(residual).groupby([series, time])
    means, counts = by_moment.mean(), by_moment.size().to_numpy()
    new, gap = (np.diff(means.index.get_level_values(i), prepend=np.nan) for i in range(2))
    carried = np.where(new == 0, np.exp(-np.abs(np.nan_to_num(gap)) / process.length), 0)
    typical = np.median(carried[carried > 0]) if carried.any() else 1.0
    share = min(process.autocorrelation / typical, 0.999)  # of the variance, in the process
    state = doubt = 0.0
    found = np.empty(len(means))
    for i, (mean, count, kept) in enumerate(zip(means, counts, carried, strict=True)):
        state, doubt = kept * state, kept**2 * doubt + (1 - kept**2) * share
        variance = doubt + (1 - share) / count
        found[i] = (mean - state) / np.sqrt(variance)
        state, doubt = state + doubt / variance * (mean - state), doubt - doubt**2 / variance
    return found[by_moment.ngroup()]
