"""Add columns to a solution without refitting it, so that tests can allow for them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import linalg

from varcoef._engine.arrays import NO_INFORMATION, Array, Matrix
from varcoef._engine.design.basis import CONSTANT
from varcoef._engine.design.block import Block
from varcoef._engine.design.kernels import tile_rows
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.rows.block_rows import BlockRows
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import Rows
from varcoef._engine.smoothing.penalties import no_penalties
from varcoef._engine.solve.minimum import solve

HELD = 1e12  # times its information: the penalty that keeps an added column out of the fit

Columns = Callable[[Rows], Matrix]


def widened(solution: Solution, added: Mapping[Columns, int]) -> Solution:
    """Each of ``added`` gives a block of so many columns. Their coefficients come last, at zero."""
    task, n_coef = solution.task, solution.task.design.n_coef
    blocks = (Block(CONSTANT, np.zeros(size)) for size in added.values())
    design = replace(task.design, blocks=(*task.design.blocks, *blocks))
    n_added = design.n_coef - n_coef

    def padded(array: Array) -> Array:
        return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, n_added)])

    penalties = replace(
        no_penalties(design.n_coef),
        fixed=np.r_[~task.penalties.unpenalized, np.ones(n_added)],  # it only marks the penalized
        pinned=padded(task.penalties.pinned),
        center=padded(task.penalties.center),
        level_prior=task.penalties.level_prior,
        n_absorbed=task.penalties.n_absorbed,
    )
    source = task.source.viewed(partial(_with_columns, list(added), tile_rows(design.n_local)))
    task = replace(task, source=source, design=design, penalties=penalties)
    coef = np.r_[padded(solution.coef[:n_coef]), solution.coef[n_coef:]]
    model = replace(solution.model, gram=task.gram(coef), at=coef, penalties=penalties)
    levels = model.reduced(solution.strengths.level_rho)
    held = HELD * model.gram.information.diagonal()[n_coef:] + NO_INFORMATION
    penalty = linalg.block_diag(solution.minimum.penalty, np.diag(held))
    minimum = solve(levels.quadratic[0], penalty)
    return replace(solution, task=task, coef=coef, model=model, levels=levels, minimum=minimum)


def _with_columns(added: list[Columns], size: int, chunk: Chunk) -> Chunk:
    blocks = (*chunk.rows.blocks, *(BlockRows(columns(chunk.rows)) for columns in added))
    return replace(chunk, rows=chunk.rows._replace(blocks=blocks), tile_rows=size)
