"""Move the origin of a variable that lies far from zero, such as a time stamp, inside products.

Otherwise its product with z differs from a multiple of z by less than the sums can resolve.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from varcoef._engine.arrays import Matrix
from varcoef.glm.terms.column import Column
from varcoef.glm.terms.part import Part

Sizes = Mapping[str, int]  # by code, the levels of a factor; a number is not listed


def with_origins(
    columns: list[Column], beside: list[Column], origins: Mapping[str, float], sizes: Sizes
) -> list[Column]:
    """Shift the products whose lower-order terms are in the model, so that it stays the same."""
    moved = [
        replace(c, parts=tuple(p._replace(origin=origins.get(p.code, 0.0)) for p in c.parts))
        if len(c.parts) > 1
        else c
        for c in columns
    ]
    if moved == columns:
        return columns
    _, spanned = expansion(moved, [*columns, *beside], sizes)
    return [new if fits else old for old, new, fits in zip(columns, moved, spanned, strict=True)]


def expansion(
    moved: Sequence[Column], plain: Sequence[Column], sizes: Sizes
) -> tuple[Matrix, list[bool]]:
    """Return what each shift adds, in terms of the ``plain`` columns; and whether they span it."""
    owners, factors, lower = [], [], []
    for i, column in enumerate(moved):
        shifted = [part for part in column.parts if part.origin]
        for left_out in (c for n in range(len(shifted)) for c in combinations(shifted, n + 1)):
            owners.append(i)
            factors.append(np.prod([-part.origin for part in left_out]))
            lower.append([part for part in column.parts if part not in left_out])
    products = _inner_products([*(column.parts for column in plain), *lower], sizes)
    n = len(plain)
    # Rounding removes the solver's own error, which the origin would magnify.
    weights = np.linalg.lstsq(products[:n, :n], products[:n, n:])[0].round(11)
    missed = products.diagonal()[n:] - (weights * products[:n, n:]).sum(axis=0) > 1e-6
    membership = np.equal.outer(owners, range(len(moved)))
    return weights * factors @ membership, list(~(missed @ membership))


def _inner_products(columns: list[Sequence[Part]], sizes: Sizes) -> Matrix:
    """Over all cells, and numbers that are orthogonal to each other and to 1."""
    result = np.ones((len(columns),) * 2)
    for code in {part.code for parts in columns for part in parts}:
        own = [next((part for part in parts if part.code == code), None) for parts in columns]
        if code in sizes:
            values = np.array([_over_levels(part, sizes[code]) for part in own])
            result *= values @ values.T
        else:
            positions = [-2 if part is None else part.position for part in own]
            result *= np.equal.outer(positions, positions)
    return result


def _over_levels(part: Part | None, n_levels: int) -> Sequence[float]:
    if part is None:
        return [1.0] * n_levels
    return part.contrast or [float(level == part.position) for level in range(n_levels)]
