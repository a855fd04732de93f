"""The residuals of a partial likelihood, on the index of the training rows."""

from functools import partial

import numpy as np
import pandas as pd

from varcoef._engine.survival.columns import column_of_coef
from varcoef._engine.survival.residuals import schoenfeld
from varcoef.glm.analysis.analysis import Analysis
from varcoef.glm.fitting.fit import Fit
from varcoef.glm.prediction.batching import training_batch
from varcoef.glm.prediction.survival_curves import check_is_survival


def _fit_of(analysis: Analysis, wanted: str) -> Fit:
    check_is_survival(analysis, wanted)
    return analysis.fit_for(wanted)


def martingale_residuals(analysis: Analysis) -> pd.Series:
    batch = training_batch(analysis.estimate, _fit_of(analysis, "resid_martingale"), False)
    return batch.on_used_rows(batch.compute(partial(batch.residuals, kind="response")))


def schoenfeld_residuals(analysis: Analysis) -> pd.DataFrame:
    fit, layout = _fit_of(analysis, "resid_schoenfeld"), analysis.estimate.layout
    rows, hazards = fit.solution.hazards
    row, residuals = schoenfeld(hazards)
    orders = fit.training.source.gather(lambda chunk: chunk.order)
    pairs = zip(orders, fit.training.totals.starts, strict=True)
    original = np.concatenate([order + start for order, start in pairs])[row]
    by_time = np.lexsort([original, rows.stop[row]])
    named = {n: at for n, at in layout.constants.items() if at not in layout.held}
    own = residuals[column_of_coef(layout.design)[list(named.values())]]
    assert fit.training.sample.whole is not None
    index = fit.training.sample.whole.kept_index[original[by_time]]
    return pd.DataFrame(own.T[by_time], index, list(named))
