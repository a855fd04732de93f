"""Read saved results."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from varcoef.glm.results import GLMVaryingCoefResults
from varcoef.glm.saving.files import load_analysis


def load(
    path: str | os.PathLike[str], *, functions: Mapping[str, Callable[..., Any]] | None = None
) -> GLMVaryingCoefResults:
    """Read results that ``save`` wrote.

    Parameters
    ----------
    path : str or path-like
        The file.
    functions : mapping, optional
        The functions that the formula calls, by name, beyond NumPy's ufuncs and patsy's helpers.

    Returns
    -------
    GLMVaryingCoefResults
        Without the training rows, as after ``remove_data``.

    Raises
    ------
    ValueError
        If the file is cut, altered, over 2 GiB, or from a newer release.

    Examples
    --------
    >>> import tempfile
    >>> from varcoef import GLMVaryingCoef, load
    >>> from varcoef.datasets import make_dynamic_stacking
    >>> results = GLMVaryingCoef.from_formula("y ~ vc(z1, u)", make_dynamic_stacking(3)).fit()
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     results.save(f"{folder}/model.varcoef")
    ...     load(f"{folder}/model.varcoef").curve_names
    ['vc(z1, u)']
    """
    return GLMVaryingCoefResults(load_analysis(path, functions or {}))
