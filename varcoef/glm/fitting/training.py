"""The training rows, in a copy of their own, and what the formula makes of them."""

from dataclasses import dataclass, replace
from functools import partial

from varcoef._engine.covariances.clusters import Clusters
from varcoef._engine.covariances.survey import Survey
from varcoef._engine.design.basis import Basis
from varcoef._engine.design.kernels import tile_rows
from varcoef._engine.families.family import Family
from varcoef._engine.rows.chunk import Chunk, rebucket
from varcoef._engine.rows.source import Source
from varcoef._engine.rows.totals import Totals
from varcoef.glm.data.factors import Factors
from varcoef.glm.data.response import Response
from varcoef.glm.data.table import Table
from varcoef.glm.formula.formula import Formula
from varcoef.glm.limits import check_design
from varcoef.glm.terms.axis import Axis
from varcoef.glm.terms.centering import choose_centers
from varcoef.glm.terms.encoder import Encoder
from varcoef.glm.terms.layout import Layout, lay_out
from varcoef.glm.terms.modifiers import Modifiers


@dataclass(frozen=True, eq=False)
class Training:
    formula: Formula
    family: Family
    encoder: Encoder
    response: Response
    merged: list[str]  # ordinary terms that are part of a curve
    modifiers: list[Modifiers]  # of the blocks with curves, which come first
    growth: tuple[int, ...]  # how often the basis of each has grown
    source: Source  # of chunks
    totals: Totals
    ways: tuple[Clusters, ...]  # of clustering
    survey: Survey | None
    may_have_time: bool  # unless the user said that there is none
    checksums: dict[str, float]  # which differ between fits to different rows
    n_missing: int
    n_weightless: int
    sample: Factors  # evenly spaced rows, on which diagnostics refit; ``whole`` is of all rows
    members: list[Table]  # as many, with their columns as given, over which effects are averaged

    @property
    def clock(self) -> tuple[str, Axis] | None:
        return self.encoder.clock

    @property
    def n_clusters(self) -> int:
        return self.ways[0].count if self.ways else 0

    def layout(self, center_curves: bool) -> Layout:
        # Hazard ratios are predicted against the mean row, so there every column is centred.
        dense = self.family.has_risk_sets or not self.encoder.design.is_sparse
        centers = choose_centers(self.encoder, self.totals, center_curves, dense)
        return lay_out(self.encoder, self.family, self.response, centers)

    def grown(self, block: int) -> Training:
        """Return the same rows with a larger basis for one block."""
        growth = tuple(count + (b == block) for b, count in enumerate(self.growth))
        blocks = list(self.encoder.blocks)
        old = self.encoder.basis(blocks[block])
        smooth = self.modifiers[block].smooth(growth[block])
        blocks[block] = replace(blocks[block], smooth=smooth)
        encoder = replace(self.encoder, blocks=tuple(blocks))
        check_design(encoder.design)
        size = tile_rows(encoder.design.n_local)
        source = self.source.map(partial(_relocate, block, old, smooth.basis, size))
        found = replace(self.totals, samples=[])
        return replace(self, encoder=encoder, source=source, totals=found, growth=growth)


def _relocate(block: int, old: Basis, new: Basis, size: int, chunk: Chunk) -> Chunk:
    blocks = list(chunk.rows.blocks)
    cell, t = new.locate(old.places(blocks[block].cell, blocks[block].t))
    blocks[block] = blocks[block]._replace(cell=cell, t=t)
    n_cells = chunk.n_cells if block else new.n_cells
    rows = chunk.rows._replace(blocks=tuple(blocks))
    return rebucket(replace(chunk, rows=rows, n_cells=n_cells, tile_rows=size))
