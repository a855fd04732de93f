"""Gauss and Hermite's rule, for a mean over the standard normal distribution."""

from functools import cache
from itertools import product

import numpy as np

from varcoef._engine.arrays import Matrix, Vector


@cache
def normal_nodes(count: int) -> tuple[Vector, Vector]:
    """Return the nodes, and weights that add up to 1."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(count)
    return nodes, weights / weights.sum()


@cache
def product_nodes(count: int, n_axes: int) -> tuple[Matrix, Vector]:
    """Return the nodes of so many axes, (n_nodes, n_axes), and their log weights."""
    x, weights = normal_nodes(count)
    index = np.array(list(product(range(count), repeat=n_axes)))
    return x[index], np.log(weights)[index].sum(axis=1)
