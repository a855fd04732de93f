"""How the size of residuals changes with the fitted value, the modifiers and the columns.

Its logarithm is a sum of smooth functions of the few variables that clearly bear on it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from varcoef._engine.arrays import TINY, Matrix, Vector, consecutive
from varcoef._engine.design.design import Design
from varcoef._engine.rows.rows import Rows, or_one
from varcoef._engine.rows.sample import quantiles
from varcoef._engine.smoothing.prior import single_prior
from varcoef._engine.smoothing.sweep import sweep
from varcoef._engine.solve.minimum import solve
from varcoef._engine.solve.quadratic import Quadratic

Variable = tuple[int, int]  # a block and its column, or -1 - its modifier's direction
FITTED = (-1, 0)

LEVEL = 0.02  # at which noise of one size is taken to change with any variable
MOST_VARIABLES, DEGREE, N_BINS = 6, 7, 8
ROWS_PER_VARIABLE = 30
TRIMMED = 0.005  # share of the largest residuals that are drawn in, and of a variable's two ends
LINEAR_SHARE = 0.3  # of a variable's axis; the rest is its rank
N_STEPS = 4


@dataclass(frozen=True, eq=False)
class Spread:
    """With no variables, the residuals have one size."""

    variables: tuple[Variable, ...] = ()
    tables: tuple[Matrix, ...] = ()  # values of each, and its part in the log spread there

    def relative(self, design: Design, rows: Rows, fitted: Vector) -> Vector:
        """Return a multiple of the residuals' standard deviation over all rows."""
        pairs = zip(self.variables, self.tables, strict=True)
        parts = (np.interp(_values(v, design, rows, fitted), *table) for v, table in pairs)
        return np.exp(sum(parts, np.zeros(rows.n)))


def fit_spread(
    design: Design, rows: Rows, fitted: Vector, residual: Vector, count: Vector
) -> Spread:
    """``count`` is how many members of the population each row stands for."""
    size, squared_count = np.abs(residual), count**2 / or_one(rows.frequency)
    size = np.minimum(size, quantiles(size, count, 1 - TRIMMED))
    if not np.ptp(size):
        return Spread()
    size /= np.average(size, weights=count)
    variables = _screened(design, rows, fitted, np.sqrt(size), count, squared_count)
    if not variables:
        return Spread()
    values = [_values(variable, design, rows, fitted) for variable in variables]
    axes = [_axis(x, count) for x in values]
    degrees = [min(DEGREE, axis.shape[1] - 1) for axis in axes]
    parts = zip(values, axes, degrees, strict=True)
    columns = [legendre.legvander(np.interp(x, *axis), degree)[:, 1:] for x, axis, degree in parts]
    places = consecutive(degrees)
    X = np.column_stack([*columns, np.ones(rows.n)])
    coef = _log_size(X, places, size, count, squared_count)

    # Keep the mean square, so that intervals are as wide as before on the whole.
    ratio = residual**2 * np.exp(-2 * X[:, :-1] @ coef[:-1])
    level = np.log((ratio @ count) / (residual**2 @ count)) / 2 / len(variables)
    tables = (
        np.array([nodes, level + legendre.legval(t, np.r_[0, coef[place]])])
        for (nodes, t), place in zip(axes, places, strict=True)
    )
    return Spread(tuple(variables), tuple(tables))


def _values(variable: Variable, design: Design, rows: Rows, fitted: Vector) -> Vector:
    if variable == FITTED:
        return fitted
    block, index = variable
    part = rows.blocks[block]
    if index >= 0:
        return part.column(index)
    return design.blocks[block].basis.places(part.cell, part.t)[-1 - index]


def candidates(design: Design) -> Iterator[Variable]:
    yield FITTED
    for b, block in enumerate(design.blocks):
        yield from ((b, index) for index in range(-len(block.basis.knots), block.n_columns))


def _screened(
    design: Design, rows: Rows, fitted: Vector, size: Vector, count: Vector, squared_count: Vector
) -> list[Variable]:
    """Test each variable for a trend in the size, and for any difference between its bins."""
    excess, share, p_values = size - np.average(size, weights=count), count / count.sum(), {}
    variance, excess = excess**2 @ share, excess * count
    for variable in candidates(design):
        x = _values(variable, design, rows, fitted)
        if x.min() == x.max():
            continue
        x = x - x @ share
        t = np.tanh(x / (1.5 * np.sqrt(x**2 @ share)))
        bins = ((t + 1) * (N_BINS / 2 - 1e-9)).astype(np.intp)
        sums, squares = np.bincount(bins, excess), np.bincount(bins, squared_count)
        t -= t @ share
        trend = (excess @ t) ** 2 / (variance * (squared_count @ t**2) + TINY)
        between = (sums**2 / (variance * squares + TINY)).sum()
        tests = special.chdtrc([1, max(np.count_nonzero(squares) - 1, 1)], [trend, between])
        p_values[variable] = tests.size * tests.min()
    ranked = sorted(p_values, key=p_values.__getitem__)
    if not ranked or p_values[ranked[0]] > LEVEL / len(ranked):
        return []
    most = min(MOST_VARIABLES, int(count.sum() ** 2 / squared_count.sum() / ROWS_PER_VARIABLE))
    return [variable for variable in ranked[:most] if p_values[variable] < LEVEL]


def _axis(x: Vector, count: Vector) -> Matrix:
    """Return nodes, and their places between -1 and 1."""
    shares = np.linspace(TRIMMED, 1 - TRIMMED, 65)
    found = quantiles(x, count, shares)
    if found[0] == found[-1]:  # a rare level
        found[[0, -1]] = x.min(), x.max()
    nodes, each = np.unique(found, return_inverse=True)
    ranks = np.bincount(each, shares) / np.bincount(each)
    places: Any = [(axis - axis[0]) / np.ptp(axis) for axis in (nodes, ranks)]
    return np.array([nodes, 2 * (LINEAR_SHARE * places[0] + (1 - LINEAR_SHARE) * places[1]) - 1])


def _log_size(
    X: Matrix, places: list[slice], size: Vector, count: Vector, squared_count: Vector
) -> Vector:
    """Score a Gamma regression, whose weights never change, and average over its smoothing."""
    priors = [single_prior(at, np.arange(1, 1 + at.stop - at.start) ** 3.0, 25) for at in places]
    information, coef = (X.T * count) @ X, np.zeros(X.shape[1])
    penalty, none = np.diag(np.r_[np.ones(len(coef) - 1), 0]), np.zeros(len(coef))
    for _ in range(N_STEPS):
        residual = np.minimum(size * np.exp(-X @ coef), 1 / TRIMMED**0.5) - 1
        score, dispersion = (residual * count) @ X, residual**2 @ squared_count / count.sum()
        quadratic = Quadratic(information, score, np.zeros(()), coef)
        penalty = sweep(solve(quadratic, penalty), priors, none + dispersion, none)
        coef = solve(quadratic, penalty).coef
    return coef
