"""Regression in which a coefficient is a smooth curve."""

import importlib
from typing import Any

from varcoef._engine.families.quantile import Quantile
from varcoef._engine.fitting.convergence import Convergence
from varcoef._version import __version__
from varcoef.exceptions import (
    ConvergenceWarning,
    FormulaError,
    ModelTooLargeError,
    SeparationWarning,
    VarcoefWarning,
)
from varcoef.glm.compare import compare
from varcoef.glm.loading import load
from varcoef.glm.model import GLMVaryingCoef
from varcoef.glm.results import GLMVaryingCoefResults

__all__ = [
    "Convergence",
    "ConvergenceWarning",
    "FormulaError",
    "GLMVaryingCoef",
    "GLMVaryingCoefResults",
    "ModelTooLargeError",
    "Quantile",
    "SeparationWarning",
    "VarcoefWarning",
    "__version__",
    "compare",
    "load",
]


def __getattr__(name: str) -> Any:
    """Import a subpackage on first use: scikit-learn and networkx are slow to load."""
    if name in ("datasets", "network", "stacking"):
        return importlib.import_module(f"varcoef.{name}")
    raise AttributeError(f"module 'varcoef' has no attribute {name!r}")
