"""Learn levels and bases from evaluated factors, and bucket the rows for the engine."""

from dataclasses import replace
from functools import partial
from itertools import compress
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from varcoef._engine.design.kernels import tile_rows
from varcoef._engine.families.family import Family
from varcoef._engine.rows.chunk import Chunk, bucket
from varcoef._engine.rows.in_memory import InMemory
from varcoef._engine.rows.totals import Totals, totals
from varcoef.glm.data.contents import Contents, describe, merge_contents
from varcoef.glm.data.factors import Factors, no_rows
from varcoef.glm.data.labels import level_codes
from varcoef.glm.data.response import Response, learn_response
from varcoef.glm.data.roles import Roles
from varcoef.glm.data.table import Table
from varcoef.glm.fitting.training import Training
from varcoef.glm.formula.formula import Formula
from varcoef.glm.limits import check_design, check_rows
from varcoef.glm.terms.building import build_encoder
from varcoef.glm.terms.encoder import Encoder

WARM_START_ROWS = (8000, 200_000)  # a twelfth of the rows, within these bounds
DIAGNOSTIC_ROWS = 20_000


def prepare(formula: Formula, factors: Factors, family: Family) -> Training:
    described = factors.source.gather(partial(_describe, formula.modifiers))
    found, counts, n_missing, n_given = zip(*described, strict=True)
    sizes, n = [count for count in counts if count], sum(counts)
    if not n:
        raise no_rows()
    factors = replace(factors, source=factors.source.select([count > 0 for count in counts]))
    contents = merge_contents(list(compress(found, counts)), factors.codings)
    response = learn_response(formula.response, contents, family)
    if response.levels is not None:
        family = family.with_levels(len(response.levels))
    _check_roles(factors.roles, family)
    encoder, modifiers, merged = build_encoder(formula, factors, contents, family.predictors)
    in_memory = isinstance(factors.source, InMemory)
    check_design(encoder.design)
    check_rows(encoder.design, n if in_memory else max(sizes))

    clusters = None if factors.roles.groups is None else contents[factors.roles.groups].levels
    if clusters is not None and len(clusters) < 2:
        raise ValueError("groups= needs at least 2 clusters, and some 30 for sound inference.")
    encode = partial(_encode, encoder, response, factors.roles, clusters, family)
    warm_stride = 1 if family.linear else n // np.clip(n // 12, *WARM_START_ROWS)
    first_pass = partial(_first_pass, encode, family, warm_stride, -(-n // DIAGNOSTIC_ROWS))
    encoded = factors.source.map(first_pass, np.cumsum([0, *sizes[:-1]]).tolist())
    summaries, samples = zip(*encoded.gather(itemgetter(1, 2)), strict=True)
    if factors.whole is not None:
        n_missing, n_given = (factors.whole.n_missing,), (len(factors.whole.index),)
    return Training(
        formula=formula,
        family=family,
        encoder=encoder,
        response=response,
        merged=merged,
        modifiers=modifiers,
        growth=(0,) * len(modifiers),
        source=encoded.map(itemgetter(0)) if in_memory else factors.source.map(encode),
        sizes=sizes,
        totals=sum(summaries[1:], summaries[0]),
        n_clusters=0 if clusters is None else len(clusters),
        n_missing=sum(n_missing),
        n_weightless=sum(n_given) - sum(n_missing) - n,
        sample=replace(factors, source=InMemory(list(samples)), codings={}),  # they do not pickle
    )


def _describe(ranged: list[str], table: Table) -> tuple[dict[str, Contents], int, int, int]:
    return describe(table, ranged), len(table), table.n_missing, len(table.index)


def _check_roles(roles: Roles, family: Family) -> None:
    if roles.exposure is not None and not family.link.takes_exposure:
        raise ValueError("exposure= needs a log link. Choose such a family, or give offset=.")
    if roles.offset is not None and family.predictors.stop > 1:
        raise ValueError(f"A {family.name} model takes no offset. Make it a term of the formula.")


def _encode(
    encoder: Encoder,
    response: Response,
    roles: Roles,
    clusters: pd.Index | None,
    family: Family,
    table: Table,
) -> Chunk:
    rows = encoder.rows(table.columns, len(table), "within")
    rows = family.encoded(response.attach(rows, table.columns, roles))
    if clusters is not None:
        codes = level_codes(table.columns[roles.groups], clusters, "groups", allow_new=False)
        rows = rows._replace(cluster=codes.astype(np.int32))
    design = encoder.design
    return bucket(rows, design.blocks[0].basis.n_cells, tile_rows(design.n_local))


def _first_pass(
    encode: Any, family: Family, warm_stride: int, stride: int, table: Table, start: int
) -> tuple[Chunk, Totals, Table]:
    chunk = encode(table)
    rows = np.arange(-start % stride, len(table), stride)  # an index, so that they are copied
    sample = {code: values[rows] for code, values in table.columns.items()}
    found = totals(chunk.rows, family.response_sum(chunk.rows), warm_stride)
    return chunk, found, Table(sample, pd.RangeIndex(len(rows)))
