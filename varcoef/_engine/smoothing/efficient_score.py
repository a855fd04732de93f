"""What the data say of some coefficients once all the others are integrated out."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.solve.linear_algebra import invert
from varcoef._engine.solve.minimum import Minimum
from varcoef._engine.solve.quadratic import Quadratic


@dataclass(frozen=True, eq=False)
class EfficientScore:
    information: Matrix
    score: Vector  # at coefficients of zero
    regression: Matrix  # how all coefficients follow these, (n_coef, size)
    typical: float  # their mean information before the others take their share
    memo: dict = field(default_factory=dict, init=False)  # for what others derive from it


def efficient_score(
    quadratic: Quadratic, penalty: Any, columns: Matrix, index: slice | Vector
) -> EfficientScore:
    """Leave out the penalty of ``index``, given its columns of (information + penalty)^-1."""
    regression = columns @ invert(columns[index])
    regression[index] = 0
    # As a quadratic form this errs only to second order, where V^-1 - P would cancel.
    pulls = penalty @ regression
    pulls[index], regression[index] = 0, np.eye(regression.shape[1])
    own = regression.T @ (quadratic.compact_information @ regression + pulls)
    typical = float(quadratic.information.diagonal()[index].mean())
    return EfficientScore(own, quadratic.score_at_zero @ regression, regression, typical)


def efficient_score_at(minimum: Minimum, index: slice | Vector) -> EfficientScore:
    key = np.arange(len(minimum.coef))[index].tobytes()
    if key not in minimum.memo:
        arguments = minimum.compact_penalty, minimum.factored.columns(index), index
        minimum.memo[key] = efficient_score(minimum.quadratic, *arguments)
    return minimum.memo[key]
