"""The columns that ``params`` multiply."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from varcoef._engine.design.kernels import design_rows
from varcoef.glm.checks import check_choice
from varcoef.glm.data.table import is_dask
from varcoef.glm.limits import check_table
from varcoef.glm.record.estimate import Estimate
from varcoef.glm.terms.axis import EXTRAPOLATIONS
from varcoef.glm.terms.column import Column
from varcoef.glm.terms.encoder import Encoder


def design_matrix(estimate: Estimate, data: Any, which: str, extrapolate: str) -> pd.DataFrame:
    layout, encoder, family = estimate.layout, estimate.layout.encoder, estimate.family
    parts = {own.name: own.predictors for own in family.submodels if own.takes_formula}
    parts = {"linear": family.predictors} | parts
    check_choice("which", which, tuple(parts))
    check_choice("extrapolate", extrapolate, EXTRAPOLATIONS)
    if is_dask(data):
        raise TypeError("A design matrix needs rows in memory: use map_partitions.")
    # A relative hazard is measured from the engine's centres, and other predictors from zero.
    centered = family.has_risk_sets
    plain = replace(
        encoder, level_columns=(), absorbs=False, roles=type(encoder.roles)(), baseline=None
    )
    plain = plain if centered else _without_origins(plain)
    codes = [c for c in encoder.expressions if c in plain.in_terms - plain.only_in_random_effects]
    table, positions = (
        plain.evaluate(data, codes, {}, extrapolate),
        list(estimate.positions.values()),
    )
    design = replace(layout.design, factors=()) if centered else plain.design
    check_table(len(table) * len(parts[which]), design.n_coef, "Give fewer rows at a time.")
    rows = plain.rows(table.columns, len(table), extrapolate, False) if len(table) else None
    frames = []
    for predictor in parts[which]:
        dense = np.zeros((design.n_coef, len(table)))
        if rows is not None:
            weight = design.weight_on(predictor, rows.n)
            dense = design_rows(design, rows, weight, extrapolate == "linear")
        own: np.ndarray = dense[positions]
        if centered:
            free = [at for at in positions if at not in layout.held]
            own = np.linalg.lstsq(layout.reported(positions)[:, free].T, dense[free])[0]
        frames.append(table.labelled(own, list(estimate.positions)))
    if len(frames) == 1:
        return frames[0]
    return pd.concat(frames, keys=estimate.labels[design.main])


def _without_origins(encoder: Encoder) -> Encoder:
    def raw(column: Column) -> Column:
        return replace(column, parts=tuple(part._replace(origin=0.0) for part in column.parts))

    blocks = (replace(block, own=tuple(map(raw, block.own))) for block in encoder.blocks)
    return replace(encoder, blocks=tuple(blocks))
