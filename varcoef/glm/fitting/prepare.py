"""Learn levels and bases from evaluated factors, and bucket the rows for the engine."""

from collections.abc import Callable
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
from varcoef._engine.rows.rows import Rows
from varcoef._engine.rows.sample import SAMPLE_ROWS
from varcoef._engine.rows.totals import Totals, totals
from varcoef.exceptions import FormulaError
from varcoef.glm.data.checksums import checksum_of, dropped_rows
from varcoef.glm.data.columns import Values
from varcoef.glm.data.contents import describe, merge_contents
from varcoef.glm.data.factors import AS_GIVEN, Factors, no_rows
from varcoef.glm.data.response import learn_response
from varcoef.glm.data.roles import Roles
from varcoef.glm.data.table import Table
from varcoef.glm.fitting.clustering import clustering
from varcoef.glm.fitting.soundness import check_estimable, check_roles
from varcoef.glm.fitting.survival_checks import check_survival
from varcoef.glm.fitting.training import Training
from varcoef.glm.formula.formula import Formula
from varcoef.glm.limits import check_design, check_rows
from varcoef.glm.terms.axis import WITHIN
from varcoef.glm.terms.building import build_encoder
from varcoef.glm.terms.encoder import Encoder

WARM_START_ROWS = (8000, 200_000)  # a twelfth of the rows, within these bounds
GOLDEN = (5**0.5 - 1) / 2  # whose multiples spread most evenly


def prepare(formula: Formula, factors: Factors, family: Family, may_have_time: bool) -> Training:
    ranged = [*formula.modifiers, factors.roles.time]
    described = factors.source.gather(partial(_describe, ranged, factors.roles, formula.response))
    found, counts, n_missing, n_given, sampled, checksums = zip(*described, strict=True)
    sizes, n = [count for count in counts if count], sum(counts)
    if not n:
        raise no_rows()
    factors = replace(factors, source=factors.source.select([count > 0 for count in counts]))
    contents = merge_contents(list(compress(found, counts)), factors.codings)
    response = learn_response(formula.response, contents, family)
    if response.levels is not None:
        family = family.with_levels(len(response.levels))
    check_roles(factors.roles, family, formula)
    if formula.survival:
        check_survival(formula, factors)
    encoder, modifiers, merged = build_encoder(formula, factors, contents, family)
    in_memory = isinstance(factors.source, InMemory)
    if not encoder.design.n_coef:
        raise FormulaError(f"{formula.text!r} has random effects alone. Keep the intercept.")
    check_design(encoder.design)
    check_rows(encoder.design, n if in_memory else max(sizes), family.has_risk_sets)

    ways, survey, number = clustering(factors, contents)
    attach = partial(response.attach, roles=factors.roles, mean_sampling=sum(sampled) / n)
    encode = partial(_encode, encoder, attach, number, family)
    warm_stride = (
        1 if family.linear or family.needs_pilot else n // np.clip(n // 12, *WARM_START_ROWS)
    )
    first_pass = partial(
        _first_pass,
        encode,
        [len(b.own) for b in encoder.blocks],
        family,
        warm_stride,
        -(-n // SAMPLE_ROWS),
    )
    encoded = factors.source.map(first_pass, np.cumsum([0, *sizes[:-1]]).tolist())
    summaries, samples, members = zip(*encoded.gather(itemgetter(1, 2, 3)), strict=True)
    if factors.whole is not None:
        n_missing, n_given = (factors.whole.n_missing,), (len(factors.whole.index),)
    training = Training(
        formula=formula,
        family=family,
        encoder=encoder,
        response=response,
        merged=merged,
        modifiers=modifiers,
        growth=(0,) * len(modifiers),
        source=encoded.map(itemgetter(0)) if in_memory else factors.source.map(encode),
        totals=sum(summaries[1:], summaries[0]),
        ways=ways,
        survey=survey,
        may_have_time=may_have_time,
        checksums={"response": sum(checksums), **dropped_rows(factors.whole)},
        n_missing=sum(n_missing),
        n_weightless=sum(n_given) - sum(n_missing) - n,
        sample=replace(factors, source=InMemory(list(samples)), codings={}),  # they do not pickle
        members=list(members),
    )
    check_estimable(training)
    return training


def _describe(ranged: list[str], roles: Roles, response: tuple[str, ...], table: Table) -> Any:
    """Return the contents; the rows kept, missing and given; their sampling weight; a checksum."""
    sampled = np.asarray(table.columns.get(roles.sampling_weights, 0.0)).sum(dtype=float)
    checksum = sum(checksum_of(table.columns[code]) for code in response) if len(table) else 0.0
    counts = len(table), table.n_missing, len(table.index)
    return describe(table.with_columns(_evaluated(table)), ranged), *counts, sampled, checksum


def _evaluated(table: Table) -> dict[str, Values]:
    return {code: v for code, v in table.columns.items() if not code.startswith(AS_GIVEN)}


def _encode(
    encoder: Encoder,
    attach: Callable[[Rows, Any], Rows],
    number: Callable[[Table], dict[str, Any]],
    family: Family,
    table: Table,
) -> Chunk:
    rows = encoder.rows(table.columns, len(table), WITHIN)
    rows = family.encoded(attach(rows, table.columns))._replace(**number(table))
    rows = rows._replace(time=encoder.times(table.columns))
    design = encoder.design
    return bucket(rows, design.blocks[0].basis.n_cells, tile_rows(design.n_local))


def _first_pass(
    encode: Any,
    n_columns: list[int],
    family: Family,
    warm_stride: int,
    stride: int,
    table: Table,
    start: int,
) -> tuple[Chunk, Totals, Table, Table]:
    chunk = encode(table)
    rows = np.arange(-start % stride, len(table), stride)  # an index, so that they are copied
    sample = {code: values[rows] for code, values in _evaluated(table).items()}
    found = totals(chunk.rows, n_columns, family.response_sum(chunk.rows), warm_stride)
    return chunk, found, Table(sample, pd.RangeIndex(len(rows))), _members(table, stride, start)


def _members(table: Table, stride: int, start: int) -> Table:
    """Take the columns as given from one row of each stride, at a place that follows no cycle."""
    strides = np.arange(start // stride, -(-(start + len(table)) // stride))
    rows = strides * stride + (strides * GOLDEN % 1 * stride).astype(int) - start
    rows = rows[(rows >= 0) & (rows < len(table))]
    given = (code for code in table.columns if code.startswith(AS_GIVEN))
    columns = {code.removeprefix(AS_GIVEN): table.columns[code][rows] for code in given}
    return Table(columns, pd.RangeIndex(len(rows)))
