"""The order of a Cox model's columns: the multipliers over follow-up, and then the rest."""

import numpy as np

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.design.design import Design
from varcoef._engine.design.kernels import basis_values
from varcoef._engine.rows.rows import Rows


def block_order(design: Design) -> list[int]:
    return sorted(range(len(design.blocks)), key=lambda b: not design.blocks[b].over_follow_up)


def columns_of(design: Design, rows: Rows) -> Matrix:
    found = []
    for b in block_order(design):
        block, part = design.blocks[b], rows.blocks[b]
        z = block.centered(part)
        if not block.over_follow_up:
            z = (z[:, None] * basis_values(block, part)).reshape(-1, rows.n)
        found.append(z)
    return np.vstack(found)


def column_of_coef(design: Design) -> Vector:
    """Return which column each coefficient multiplies."""
    found, top = np.empty(design.n_coef, int), 0
    for b in block_order(design):
        block = design.blocks[b]
        repeats = block.basis.size if block.over_follow_up else 1
        count = block.n_columns * block.basis.size // repeats
        found[design.slices[b]] = top + np.arange(count).repeat(repeats)
        top += count
    return found


def along_time(design: Design, places: Matrix) -> tuple[Vector, Matrix]:
    """Return each coefficient's column, and what multiplies that at each time."""
    along = np.ones((design.n_coef, places.shape[1]))
    varying = [b for b, block in enumerate(design.blocks) if block.over_follow_up]
    for b, x in zip(varying, places if places.size else (), strict=False):
        block = design.blocks[b]
        along[design.slices[b]] = np.tile(block.basis.at([x]).T, (block.n_columns, 1))
    return column_of_coef(design), along
