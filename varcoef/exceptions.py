"""Errors and warnings."""

import contextlib
import os
import warnings
from pathlib import Path


class FormulaError(ValueError):
    """A formula cannot be parsed or evaluated.

    It arises when the model is built: from bad syntax, say, or a name that is not in the data.

    Examples
    --------
    >>> from varcoef import FormulaError
    >>> try:
    ...     GLMVaryingCoef.from_formula("score ~ vc(dose, aeg)", trial)
    ... except FormulaError as error:
    ...     print("aeg" in str(error))
    True
    """


class ModelTooLargeError(ValueError):
    """A model would need more memory than the stated limits allow.

    It arises before the memory is taken: from too many coefficients, basis functions or splits,
    or from an array that would be too large. The message says what to reduce.

    Examples
    --------
    >>> from varcoef import ModelTooLargeError
    >>> try:
    ...     GLMVaryingCoef.from_formula("score ~ vc(dose, age, k=5000)", trial).fit()
    ... except ModelTooLargeError as error:
    ...     print("too large" in str(error))
    True
    """


class VarcoefWarning(UserWarning):
    """Base class of this package's warnings.

    It also arises itself when a result needs care, as when a modifier has a single value.

    Examples
    --------
    >>> import warnings
    >>> from varcoef import VarcoefWarning
    >>> with warnings.catch_warnings(action="ignore", category=VarcoefWarning):
    ...     quiet = results.model.fit(maxiter=1)
    """


class ConvergenceWarning(VarcoefWarning):
    """An iteration stopped before it converged.

    It arises in a fit, where the results' ``convergence`` says why the loop stopped, and in
    :func:`~varcoef.network.iterative_classification`.

    Examples
    --------
    >>> import warnings
    >>> from varcoef import ConvergenceWarning
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     stopped = results.model.fit(maxiter=1)
    >>> ConvergenceWarning in [warning.category for warning in caught], stopped.converged
    (True, False)
    """


class SeparationWarning(VarcoefWarning):
    """A term predicts some outcomes perfectly, so the likelihood alone does not bound it.

    A weak prior keeps the fit finite: trust the sign of that effect, not its size. The warning also
    arises when the data set no bound on a term of ``zero_formula`` or ``scale_formula``.

    Examples
    --------
    >>> import warnings
    >>> from varcoef import SeparationWarning
    >>> data = trial.assign(old=1 * (trial["age"] > 50))
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     fit = GLMVaryingCoef.from_formula("old ~ age", data, "binomial").fit()
    >>> SeparationWarning in [warning.category for warning in caught]
    True
    """


def warn(text: str, category: type[Warning] = VarcoefWarning) -> None:
    """Blame the line of the user's code that led here."""
    own = str(Path(__file__).parent) + os.sep, contextlib.__file__.removesuffix(".py")
    warnings.warn(text, category, stacklevel=2, skip_file_prefixes=own)
