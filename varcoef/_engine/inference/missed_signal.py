"""Look in the residuals for signal that lies between a basis's knots."""

import numpy as np

from varcoef._engine.arrays import TINY, Vector
from varcoef._engine.design.kernels import loadings
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.rows.sample import evenly_spaced

PARTS_OF_CELL = 4  # in one direction, or 2 by 2


def missed_signal(solution: Solution, channels: list[tuple[int, int]]) -> Vector:
    """Return, for some blocks and channels, a z-score that the scores of near rows agree."""
    task, found = solution.task, []
    design, rows = task.design, evenly_spaced(task.source, task.totals).rows
    score = task.family.score(rows, solution.predictor(rows))
    by_block = {b: loadings(design, b, rows, score) for b in {b for b, _ in channels}}
    for b, channel in channels:
        own, part = by_block[b][channel], rows.blocks[b]
        bins, n_parts = part.cell.astype(np.intp), PARTS_OF_CELL // len(part.t)
        for t in part.t:
            bins = bins * n_parts + (t * n_parts).astype(np.intp).clip(0, n_parts - 1)
        own = own / (np.abs(own).max() + TINY)
        squared = own * own
        sums, squares = np.bincount(bins, own), np.bincount(bins, squared)
        edf = solution.minimum.edf[design.channel(b, channel)].sum()
        absorbed = edf * (squares @ squares) / (squares.sum() + TINY)
        variance = 2 * max(squares @ squares - squared @ squared, TINY)
        found.append((sums @ sums - squares.sum() + absorbed) / np.sqrt(variance))
    return np.array(found)
