"""What the estimators need in order to hand their data to ``GLMVaryingCoef``."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from varcoef.glm.formula.quoting import quoted


def term_sum(names: Iterable[str]) -> str:
    """Return the formula for the sum of these columns."""
    return " + ".join(map(quoted, names))


def unused_name(name: str, taken: Collection[str]) -> str:
    """Lengthen a name until it is not taken."""
    while name in taken:
        name += "_"
    return name


def weight_options(sample_weight: np.ndarray | None) -> dict[str, Any]:
    """Translate scikit-learn's sample weights to arguments of ``from_formula``."""
    if sample_weight is None:
        return {}
    if np.array_equal(sample_weight, np.round(sample_weight)):
        return {"freq_weights": sample_weight}
    # Weights that sum to 1 would pass for a single row's evidence, and flatten every curve.
    return {"var_weights": sample_weight / sample_weight[sample_weight > 0].mean()}
