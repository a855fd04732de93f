"""What the data say of some coefficients once all the others are integrated out."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.solve.factored import Factored
from varcoef._engine.solve.linear_algebra import cholesky
from varcoef._engine.solve.minimum import Minimum
from varcoef._engine.solve.quadratic import Quadratic


@dataclass(frozen=True, eq=False)
class EfficientScore:
    information: Matrix
    score: Vector  # at coefficients of zero
    regression: Matrix  # how all coefficients follow these, (n_coef, size)
    typical: float  # their mean information before the others take their share


def efficient_score(
    quadratic: Quadratic, times: Callable[[Matrix], Matrix], columns: Matrix, index: slice | Vector
) -> EfficientScore:
    """``columns`` are those of ``index`` in the inverse of information plus penalty.

    ``times`` multiplies by that sum, less the penalty of ``index``.
    """
    others = np.ones(len(columns), bool)
    others[index] = False
    follows = Factored(cholesky(columns[index])).solve(columns[others].T)
    regression = np.empty(columns.shape)
    regression[index] = np.eye(columns.shape[1])
    regression[others] = follows.T
    # As a quadratic form this errs only to second order, where V^-1 - P would cancel.
    product = times(regression)
    own = product[index] + follows @ product[others]
    typical = float(quadratic.information.diagonal()[index].mean())
    return EfficientScore(own, quadratic.score_at_zero @ regression, regression, typical)


def efficient_score_at(minimum: Minimum, index: slice | Vector) -> EfficientScore:
    others = np.ones((len(minimum.coef), 1), bool)
    others[index] = False

    def times(matrix: Matrix) -> Matrix:
        pulls = minimum.compact_penalty @ (matrix * others)
        return minimum.quadratic.compact_information @ matrix + pulls * others

    if (key := np.arange(len(others))[index].tobytes()) not in minimum.memo:
        columns = minimum.factored.columns(index)
        minimum.memo[key] = efficient_score(minimum.quadratic, times, columns, index)
    return minimum.memo[key]
