"""Match each row's likelihood with a Gaussian site, over a normal distribution of its eta."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.design.design import Design
from varcoef._engine.families.derivatives import Derivatives
from varcoef._engine.families.family import Family
from varcoef._engine.hermite import normal_nodes
from varcoef._engine.rows.rows import Rows, or_one

N_NODES, N_MATCHINGS = 9, 3  # a fixed number of each keeps a site smooth in its row's eta
MIDDLE = N_NODES // 2
LEAST_VARIANCE = 1e-8  # of eta, below which its nodes would differ by little more than rounding
RIDGE = 1e-3  # on the curvature of a matching, since one node may hold all the weight


@dataclass(frozen=True, eq=False)
class Sites:
    """Each is exp(slope x - curvature x² / 2) for one copy of a row, whose eta moves by sd x.

    Matrices have a row for each node.
    """

    sd: Vector
    at_nodes: list[Derivatives]  # the family's own
    slope: Vector
    curvature: Vector
    shares: Matrix  # of the nodes in the posterior, with the likelihood in place of the site
    log_mean: Vector  # of likelihood over site, as a multiple of its value at the middle node

    @classmethod
    def matched(
        cls, design: Design, family: Family, scale: float, rows: Rows, eta: Array, variance: Vector
    ) -> Self:
        sd = np.sqrt(np.maximum(variance, LEAST_VARIANCE))
        found = list(moved(design, family, rows, eta, node_moves(sd)))
        (slope, curvature), log_mean, shares = _matched(relative(found, rows, scale))
        return cls(sd, found, slope, curvature, shares, log_mean)

    @property
    def at_mean(self) -> Derivatives:
        return self.at_nodes[MIDDLE]

    @property
    def score(self) -> Matrix:
        return mean_score(self.at_nodes, self.shares)


def node_moves(sd: Vector) -> Matrix:
    return np.outer(normal_nodes(N_NODES)[0], sd)


def moved(
    design: Design, family: Family, rows: Rows, eta: Array, moves: Iterable[Vector]
) -> Iterator[Derivatives]:
    """Linearise after each of some moves of the predictor that random effects enter."""
    main = design.weight_on(design.predictors.start, rows.n)
    return (family.linearised(rows, eta + move * main) for move in moves)


def relative(found: Iterable[Derivatives], rows: Rows, scale: float) -> Matrix:
    """Return the log-likelihood of one copy of each row, less that at the middle node."""
    halves = np.array([own.half_deviance for own in found])
    return (halves[len(halves) // 2] - halves) / (scale * or_one(rows.frequency))


def mean_score(found: Iterable[Derivatives], shares: Iterable[Vector]) -> Any:
    return sum(share * own.score for share, own in zip(shares, found, strict=True))


def _matched(log_likelihood: Matrix) -> tuple[Matrix, Vector, Matrix]:
    """Find each site exp(a x - b x² / 2), from a log-likelihood at standard normal nodes x.

    It minimises the log of the mean of likelihood over site, less b / 2, which is convex.
    Return (a, b), that log of the mean, and each node's share in it.
    """
    x, weights = normal_nodes(N_NODES)
    features, powers = np.column_stack([x, -x * x / 2]), np.vander(x, 5, increasing=True).T
    below, above = log_likelihood[MIDDLE - 1], log_likelihood[MIDDLE + 1]
    step = x[MIDDLE + 1]
    site = np.array([(above - below) / (2 * step), np.minimum(-(above + below) / step**2, 1)])
    for left in reversed(range(N_MATCHINGS + 1)):
        logarithms = log_likelihood - features @ site
        largest = logarithms.max(axis=0)
        shares = np.exp(logarithms - largest) * weights[:, None]
        total, *sums = powers @ shares
        if not left:
            break
        mean, square, cube, fourth = sums / total
        slope = np.array([mean, (1 - square) / 2])
        first, second = square - mean**2 + RIDGE, (fourth - square**2) / 4 + RIDGE
        between = (mean * square - cube) / 2
        change = np.array([second, first]) * slope - between * slope[::-1]
        change /= first * second - between**2
        site += change / np.sqrt(1 + (change * slope).sum(axis=0))  # damped, far from the answer
    return site, largest + np.log(total), shares / total
