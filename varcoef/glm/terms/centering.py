"""Which columns the engine centres, so that their origin changes nothing."""

from itertools import compress

import numpy as np

from varcoef._engine.arrays import Vector
from varcoef._engine.rows.totals import Totals
from varcoef.glm.terms.column import INTERCEPT, Column
from varcoef.glm.terms.encoder import Encoder


def intercept_columns(encoder: Encoder, submodel: str = "") -> list[Column]:
    """Return the columns that sum to 1: the levels of a factor with curves, or the intercept."""
    own = [block.submodel == submodel and block.grouping is None for block in encoder.blocks]
    for block, column in encoder.curves:
        if own[block] and encoder.is_factor(column):
            return [c for b, c in encoder.curves if b == block and c.term == column.term]
    present = any(INTERCEPT in block.own for block in compress(encoder.blocks, own))
    return [INTERCEPT] if present else []


def choose_centers(
    encoder: Encoder, totals: Totals, beside_curves: bool, in_slots: bool
) -> list[Vector]:
    """Centre constant terms; and if ``beside_curves``, multipliers beside a varying intercept.

    A large factor's zeros stay zeros unless ``in_slots``.
    """
    centers = []
    for block, own, found in zip(
        encoder.blocks, encoder.design.blocks, totals.columns, strict=True
    ):
        intercept = intercept_columns(encoder, block.submodel)
        centered = [column != INTERCEPT for column in block.own]
        if block.over_follow_up:  # the baseline hazard is such an intercept
            possible = True
        elif block.smooth is None:
            possible = bool(intercept) if block.grouping is None else block.centered
        else:
            possible = beside_curves and intercept == [INTERCEPT] and INTERCEPT in block.own
            centered = [bool(c.parts) and not encoder.has_factor(c) for c in block.own]
        if own.slots and not in_slots:
            centered = list(centered & ~own.in_long_slot)
        centers.append(np.where(centered, found.mean, 0.0) if possible else 0.0 * found.mean)
    return centers
