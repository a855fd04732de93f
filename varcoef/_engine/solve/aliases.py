"""Find the coefficients that others determine."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from varcoef._engine.arrays import TINY, Matrix, Vector
from varcoef._engine.solve.bordered import bordered, find_blocks
from varcoef._engine.solve.linear_algebra import compact, solve_factored

ALIAS_TOLERANCE = 1e-11  # share of a column's variation that the earlier ones must leave


def find_aliases(information: Matrix, order: Vector, sizes: Vector) -> dict[int, list[int]]:
    """Map each coefficient in ``order`` that earlier ones determine to those earlier ones.

    ``sizes`` are the columns' sums of squares, of which the tolerance is a share.
    """
    scale = np.sqrt(np.maximum(sizes[order], TINY))
    if _surely_none(compact(information), order, scale):
        return {}
    correlation = information[order][:, order] / np.outer(scale, scale)
    aliases: dict[int, list[int]] = {}
    kept = np.arange(len(order))
    while kept.size:
        factor, failed = lapack.dpotrf(correlation[kept][:, kept])
        weak = factor.diagonal() ** 2 < ALIAS_TOLERANCE
        if failed:
            weak[failed - 1] = True
        if not weak.any():
            break
        first = int(weak.argmax())
        earlier, partners = kept[:first], []
        if first:
            weights = solve_factored(factor[:first, :first], correlation[earlier, kept[first]])
            partners = order[earlier[np.abs(weights) > 1e-6]].tolist()
        aliases[int(order[kept[first]])] = partners
        kept = np.delete(kept, first)
    return aliases


def _surely_none(information: Any, order: Vector, scale: Vector) -> bool:
    """Whether it is sparse, and each column keeps enough even beside all the others."""
    if not (sparse.issparse(information) and order.size):
        return False
    own = information[order][:, order]
    if (blocks := find_blocks(own)) is None or (factored := bordered(own, blocks)) is None:
        return False
    return bool(factored.diagonal_with(sparse.diags_array(scale**2)).max() < 1 / ALIAS_TOLERANCE)
