"""Set fits of the same data side by side."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from varcoef.glm.record.estimate import Estimate
from varcoef.glm.results import GLMVaryingCoefResults


def compare(*results: GLMVaryingCoefResults, names: Sequence[str] | None = None) -> pd.DataFrame:
    """Tabulate fits, with an AIC that pays for having chosen the smoothing.

    Parameters
    ----------
    *results : GLMVaryingCoefResults
        Fits of the same response on the same rows.
    names : sequence of str, optional
        Labels for the rows; by default the formulas.

    Returns
    -------
    pandas.DataFrame
        A row per fit, in the order given: ``family``, ``edf``, ``deviance``, ``llf``, ``aic``,
        ``bic``, ``aic_corrected``, and ``delta``, its excess over the least. The likelihood
        takes rows as independent, so with ``groups`` the criteria favour larger models.

    References
    ----------
    Wood, Pya and Säfken (2016). Smoothing parameter and model selection for general smooth models.
    *Journal of the American Statistical Association* 111, 1548-1563.

    Examples
    --------
    >>> from varcoef import GLMVaryingCoef, compare
    >>> from varcoef.datasets import make_dynamic_stacking
    >>> data = make_dynamic_stacking(3)
    >>> formulas = ["y ~ z1 + z2", "y ~ vc(z1, u) + z2"]
    >>> fits = [GLMVaryingCoef.from_formula(f, data, "binomial").fit() for f in formulas]
    >>> compare(*fits)["delta"].idxmin()
    'y ~ vc(z1, u) + z2'
    """
    if not results or not all(isinstance(fit, GLMVaryingCoefResults) for fit in results):
        raise TypeError("compare takes one or more results of GLMVaryingCoef.fit().")
    if names is not None and len(names) != len(results):
        raise ValueError(f"There are {len(names)} names for {len(results)} fits.")
    estimates = [fit._estimate for fit in results]
    data = [(e.response.name, e.n_rows) for e in estimates]
    if len(set(data)) > 1 or not np.allclose([e.nobs for e in estimates], estimates[0].nobs):
        raise ValueError(
            f"The fits must have the same response and rows, but they have {data}. Drop the rows "
            "that any of the models lacks, and fit again."
        )
    for one, other in combinations(estimates, 2):
        shared = one.checksums.keys() & other.checksums.keys()
        if not all(
            np.isclose(one.checksums[key], other.checksums[key], 1e-10, 0) for key in shared
        ):
            raise ValueError(
                f"The fits of {one.formula!r} and {other.formula!r} have different rows, although "
                "as many. Drop the rows that any of the models lacks, and fit again."
            )
        if one.layout.encoder.baseline != other.layout.encoder.baseline:
            raise ValueError(
                f"The fits of {one.formula!r} and {other.formula!r} have different strata, so "
                "their partial likelihoods cannot be compared. Give both the same strata()."
            )
        if _conditioned_on(one) != _conditioned_on(other):
            raise ValueError(
                f"The likelihoods of {one.formula!r} and {other.formula!r} cannot be compared, "
                "since that of a logistic model is conditional on its largest fe(). Give both "
                "the same."
            )
        if one.family.discrete != other.family.discrete:
            raise ValueError(
                f"The likelihoods of {one.family.name} and {other.family.name} fits cannot be "
                "compared: one is a probability, the other a density. Compare held-out errors."
            )
    rows = []
    for fit, estimate in zip(results, estimates, strict=True):
        correction = 2 * (fit._analysis.covariance.corrected_edf - estimate.total_edf)
        criteria = fit.aic, fit.bic, fit.aic + correction
        rows.append((estimate.family.name, estimate.total_edf, fit.deviance, fit.llf, *criteria))
    columns = ["family", "edf", "deviance", "llf", "aic", "bic", "aic_corrected"]
    table = pd.DataFrame(rows, names or [estimate.formula for estimate in estimates], columns)
    return table.assign(delta=table["aic_corrected"] - table["aic_corrected"].min())


def _conditioned_on(estimate: Estimate) -> str | None:
    """Effects that a likelihood is conditional on are not among its parameters."""
    encoder = estimate.layout.encoder
    conditional = encoder.absorbs and estimate.n_level_parameters < estimate.level_edf
    return encoder.level_columns[0].grouping if conditional else None
