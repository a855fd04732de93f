"""Products with the design matrix on rows in any order, without forming it whole.

A ``weight`` has the shape of eta: with several predictors, their rows are weighted and added.
"""

import numpy as np
from scipy import sparse

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.design.basis import along_runs, monomials
from varcoef._engine.design.block import Block
from varcoef._engine.design.design import Design
from varcoef._engine.design.sparse_rows import to_monomials
from varcoef._engine.rows.block_rows import BlockRows
from varcoef._engine.rows.chunk import stable_order
from varcoef._engine.rows.rows import Rows

CACHE_VALUES = 700_000  # how many floats a tile's work space may hold
TILE_ROWS = (2048, 65_536)
MANY_KEYS = 5000  # beyond these, sums by key stay in the cache only if the rows are sorted
SUM_TILE_ROWS = 16_384


def tile_rows(width: int) -> int:
    """Rows per tile: enough to repay Python's overhead, few enough to stay in the cache."""
    return min(max(CACHE_VALUES // width, TILE_ROWS[0]), TILE_ROWS[1])


def _local(rows: BlockRows, beyond: bool = False) -> Matrix:
    return np.ones((1, rows.z.shape[1])) if rows.t is None else monomials(rows.t, beyond)


def basis_values(block: Block, rows: BlockRows, beyond: bool = False) -> Matrix:
    """Return (size, n) values of a block's basis."""
    local = _local(rows, beyond)
    return local if rows.cell is None else block.basis.values(rows.cell, local).T


def linear_predictor(design: Design, coef: Vector, rows: Rows, beyond: bool = False) -> Array:
    """Return eta: (n,), or (n_predictors, n) if there are several."""
    if design.is_sparse:
        local_coef = design.from_monomials @ coef[: design.n_coef]
        return add_outside(to_monomials(design, rows, 1.0, beyond) @ local_coef, design, coef, rows)
    tables = [design.polynomials(b, coef).T.copy() for b in range(len(design.blocks))]
    eta = np.zeros((design.n_predictors, rows.n))
    start = 0
    for tile in rows.tiles(tile_rows(4 * max(len(table) for table in tables))):
        out = eta[:, start : start + tile.n]
        start += tile.n
        parts = zip(design.blocks, design.entered, tile.blocks, tables, strict=True)
        for block, entered, part, table in parts:
            m = len(entered)
            if part.cell is None:
                curves = np.broadcast_to(table, (len(table), tile.n))
            elif part.t is not None and part.t.strides[1] == 0:  # every row has one modifier
                local = monomials(part.t[:, :1], beyond)
                shared = table[:, part.cell[0]].reshape(-1, len(local)) @ local
                curves = np.broadcast_to(shared, (len(shared), tile.n))
            else:
                curves = _polynomials_at(table, part.cell, _local(part, beyond))
            own = curves[: m * block.n_columns].reshape(m, -1, tile.n)
            z = block.centered(part)
            out[entered.start : entered.stop] += np.einsum("mjn,jn->mn", own, z)
            if part.shared is not None:
                out += np.einsum("jn,jcn->cn", curves[m * block.n_columns :], part.shared)
    return add_outside(eta if design.n_predictors > 1 else eta[0], design, coef, rows)


def _polynomials_at(table: Matrix, cell: Vector, local: Matrix) -> Matrix:
    """``table`` is (n_channels * n_monomials, n_cells); the result is (n_channels, n)."""
    by_channel = table.reshape(-1, len(local), table.shape[1])
    if (found := along_runs(by_channel.T, cell, local)) is not None:
        return found
    gathered = by_channel.take(cell.astype(np.intp), axis=2, mode="clip")
    return np.einsum("han,an->hn", gathered, local)


def add_outside(eta: Array, design: Design, coef: Vector, rows: Rows) -> Array:
    """Add, in place, what no block holds: the offset, and the level effects."""
    if rows.offset is not None:
        np.atleast_2d(eta)[design.main] += rows.offset
    return add_level_effects(eta, design, coef, rows) if design.factors else eta


def add_level_effects(eta: Array, design: Design, coef: Vector, rows: Rows) -> Array:
    own = np.atleast_2d(eta)[design.main]
    parts = zip(design.level_effects(coef), rows.level, design.level_z(rows), strict=True)
    for effects, level, z in parts:
        of_rows = effects.take(level, axis=0).reshape(rows.n, len(own), len(z))
        own += np.einsum("nmj,jn->mn", of_rows, z) * (level >= 0)  # a new level has no effect
    return eta


def loadings(design: Design, b: int, rows: Rows, weight: Array) -> Matrix:
    """Return (n_channels, n): what multiplies each channel of a block in weight * eta."""
    part = rows.blocks[b]
    z = design.blocks[b].centered(part)
    if weight.ndim == 1:
        return z * weight
    own = (weight[design.entered[b], None] * z).reshape(-1, rows.n)
    if part.shared is None:
        return own
    return np.vstack([own, np.einsum("jcn,cn->jn", part.shared, weight)])


def design_rows(design: Design, rows: Rows, weight: Array, beyond: bool = False) -> Matrix:
    """Return dense, weighted rows (n_coef, n) of the design; for one tile at a time."""
    result = np.empty((design.n_coef, rows.n))
    for b, (block, part) in enumerate(zip(design.blocks, rows.blocks, strict=True)):
        out = result[design.slices[b]].reshape(-1, block.basis.size, rows.n)
        values = np.ascontiguousarray(basis_values(block, part, beyond))
        np.multiply(loadings(design, b, rows, weight)[:, None], values, out=out)
    return result


def column_sums(design: Design, rows: Rows, weight: Array, beyond: bool = False) -> Vector:
    """Return the sum of weighted rows of the design."""
    if design.is_sparse:
        return to_monomials(design, rows, weight, beyond).sum(axis=0) @ design.from_monomials
    sums = []
    for b, (block, part) in enumerate(zip(design.blocks, rows.blocks, strict=True)):
        own = loadings(design, b, rows, weight)
        if part.t is not None and part.t.strides[1] == 0:  # every row has one modifier
            first = part._replace(cell=part.cell[:1], t=part.t[:, :1])
            sums.append(np.outer(own.sum(axis=1), basis_values(block, first, beyond)))
        else:
            sums.append(own @ basis_values(block, part, beyond).T)
    return np.concatenate(sums, axis=None)


def sums_by_key(design: Design, rows: Rows, weight: Array, key: Vector, n_keys: int) -> Matrix:
    """Return weighted rows of the design summed by a whole number, (n_keys, n_coef)."""
    if design.is_sparse:
        members = sparse.csr_array((np.ones(rows.n), (key, np.arange(rows.n))), (n_keys, rows.n))
        return (members @ to_monomials(design, rows, weight) @ design.from_monomials).toarray()
    result = np.zeros((n_keys, design.n_coef))
    if n_keys > MANY_KEYS:
        order = stable_order(key, n_keys)[0]
        rows, weight, key = rows.take(order), weight[..., order], key[order]
    for start in range(0, rows.n, SUM_TILE_ROWS):
        piece = slice(start, start + SUM_TILE_ROWS)
        tile, first = rows.part(piece), key[piece].min()
        codes = key[piece] - first
        out = result[first : first + codes.max() + 1]
        for b, (block, part) in enumerate(zip(design.blocks, tile.blocks, strict=True)):
            local = _local(part)
            for channel, loading in enumerate(loadings(design, b, tile, weight[..., piece])):
                if part.cell is None:
                    sums = np.bincount(codes, loading, len(out))[:, None]
                else:
                    sums = block.basis.sums(part.cell, local * loading, codes, len(out))
                out[:, design.channel(b, channel)] += sums
    return result
