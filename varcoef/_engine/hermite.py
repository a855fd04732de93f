"""Gauss and Hermite's rule, for a mean over the standard normal distribution."""

from functools import cache

import numpy as np

from varcoef._engine.arrays import Vector


@cache
def normal_nodes(count: int) -> tuple[Vector, Vector]:
    """Return the nodes, and weights that add up to 1."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(count)
    return nodes, weights / weights.sum()
