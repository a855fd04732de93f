"""The order of a Cox model's columns: the multipliers over follow-up, and then the rest."""

import numpy as np

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.design.design import Design
from varcoef._engine.design.kernels import basis_values
from varcoef._engine.rows.rows import Rows


def columns_of(design: Design, rows: Rows) -> Matrix:
    varying, rest = [], []
    for block, part in zip(design.blocks, rows.blocks, strict=True):
        z = block.centered(part)
        if block.over_follow_up:
            varying.append(z)
        else:
            rest.append((z[:, None] * basis_values(block, part)).reshape(-1, rows.n))
    return np.vstack([*varying, *rest])


def column_of_coef(design: Design) -> Vector:
    """Return which column each coefficient multiplies."""
    varying = sum(block.n_columns for block in design.blocks if block.over_follow_up)
    tops, found = {True: 0, False: varying}, []
    for block in design.blocks:
        repeats = block.basis.size if block.over_follow_up else 1
        count = block.n_columns * block.basis.size // repeats
        found.append(tops[block.over_follow_up] + np.arange(count).repeat(repeats))
        tops[block.over_follow_up] += count
    return np.concatenate(found)


def along_time(design: Design, places: Matrix) -> tuple[Vector, Matrix]:
    """Return each coefficient's column, and what multiplies that at each time."""
    along = np.ones((design.n_coef, places.shape[1]))
    varying = [b for b, block in enumerate(design.blocks) if block.over_follow_up]
    for b, x in zip(varying, places if places.size else (), strict=False):
        block = design.blocks[b]
        along[design.slices[b]] = np.tile(block.basis.at([x]).T, (block.n_columns, 1))
    return column_of_coef(design), along
