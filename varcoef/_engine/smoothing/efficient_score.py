"""What the data say of some coefficients once all the others are integrated out."""

from typing import NamedTuple

import numpy as np

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.solve.linear_algebra import invert
from varcoef._engine.solve.minimum import Minimum
from varcoef._engine.solve.quadratic import Quadratic


class EfficientScore(NamedTuple):
    information: Matrix
    score: Vector  # at coefficients of zero
    regression: Matrix  # how all coefficients follow these, (n_coef, size)
    typical: float  # their mean information before the others take their share


def efficient_score(
    quadratic: Quadratic, penalty: Matrix, inverse: Matrix, index: slice | Vector
) -> EfficientScore:
    """Leave out the penalty of ``index``; ``inverse`` is that of information plus penalty."""
    information, columns = quadratic.information, inverse[:, index]
    regression = columns @ invert(columns[index])
    regression[index] = 0
    # As a quadratic form this errs only to second order, where V^-1 - P would cancel.
    from_others = regression.T @ (penalty @ regression)
    regression[index] = np.eye(regression.shape[1])
    own = regression.T @ (information @ regression) + from_others
    typical = float(information.diagonal()[index].mean())
    return EfficientScore(own, quadratic.score_at_zero @ regression, regression, typical)


def efficient_score_at(minimum: Minimum, index: slice | Vector) -> EfficientScore:
    return efficient_score(minimum.quadratic, minimum.penalty, minimum.inverse, index)
