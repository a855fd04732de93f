"""Add up each multiplier's curves at rows of modifiers."""

from typing import Any

import numpy as np
import pandas as pd

from varcoef.glm.record.estimate import Estimate


def total_coefficients(estimate: Estimate, data: Any, extrapolate: str) -> pd.DataFrame:
    layout, encoder = estimate.layout, estimate.layout.encoder
    codes = dict.fromkeys(code for curve in layout.curves for code in curve.smooth.modifiers)
    table = encoder.evaluate(data, codes, {}, extrapolate)
    names = {curve.constant: curve.multiplier for curve in layout.curves}
    shrunk = {at for positions in layout.shrunk.values() for at in positions}
    names |= {at: layout.plain_names[at] for at in sorted(shrunk - set(names))}
    totals = {at: np.full(len(table), estimate.values[at]) for at in names}
    for curve in layout.curves if len(table) else ():
        basis = curve.smooth.values(curve.smooth.read(table.columns), extrapolate)
        totals[curve.constant] += basis[:, 1:] @ estimate.values[curve.varying]
    stacked = np.reshape(list(totals.values()), (len(names), len(table)))
    return table.labelled(stacked, list(names.values()))
