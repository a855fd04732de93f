"""Look in the residuals for signal that lies between a basis's knots."""

import numpy as np

from varcoef._engine.arrays import TINY, Vector
from varcoef._engine.design.kernels import loadings
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.rows.block_rows import BlockRows
from varcoef._engine.rows.sample import evenly_spaced

PARTS_OF_CELL = (2, 4)  # in each direction; coarse parts have more power, and fine ones see more


def missed_signal(solution: Solution, channels: list[tuple[int, int]]) -> Vector:
    """Return, for some blocks and channels, a z-score that the scores of near rows agree."""
    task, found = solution.task, []
    design, rows = task.design, evenly_spaced(task.source, task.totals).rows
    score = task.family.score(rows, solution.predictor(rows))
    by_block = {b: loadings(design, b, rows, score) for b in {b for b, _ in channels}}
    for b, channel in channels:
        own, edf = by_block[b][channel], solution.minimum.edf[design.channel(b, channel)].sum()
        own = own / (np.abs(own).max() + TINY)
        found.append(max(_agreement(own, rows.blocks[b], count, edf) for count in PARTS_OF_CELL))
    return np.array(found)


def _agreement(score: Vector, part: BlockRows, n_parts: int, edf: float) -> float:
    """Sum the products within bins, and put back what the fit has taken from them."""
    bins, squared = part.cell.astype(np.intp), score * score
    for t in part.t:
        bins = bins * n_parts + (t * n_parts).astype(np.intp).clip(0, n_parts - 1)
    sums, squares = np.bincount(bins, score), np.bincount(bins, squared)
    absorbed = edf * (squares @ squares) / (squares.sum() + TINY)
    variance = 2 * max(squares @ squares - squared @ squared, TINY)
    return (sums @ sums - squares.sum() + absorbed) / np.sqrt(variance)
