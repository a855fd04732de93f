"""Keep the risk sets of a fit, and cut their cells as finely as its curves need."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from varcoef._engine.arrays import Vector
from varcoef._engine.design.design import Design
from varcoef._engine.design.gram import Gram
from varcoef._engine.design.level_sums import LevelSums
from varcoef._engine.rows.in_memory import ON_PASS
from varcoef._engine.rows.rows import Rows, joined
from varcoef._engine.survival.hazards import Hazards
from varcoef._engine.survival.information import partial_products
from varcoef._engine.survival.risk_sets import RiskSets, risk_sets

# A cell is halved if rows that hold this share of its hazard see their log hazard swing so far
# between its nodes. Curves are then within about 0.002 standard errors of the exact ones.
NOTABLE_SHARE, MOST_SWING = 1e-3, 1.2
MOST_CUTS = 200
N_KEPT = 2  # the fit's own risk sets, and those of a sample or of a wider design


@dataclass(frozen=True, eq=False)
class FollowUp:
    cuts: Vector = field(default_factory=lambda: np.zeros(0))
    _kept: list[tuple[Any, Design, Rows, list[RiskSets]]] = field(default_factory=list)

    def arranged(self, source: Any, design: Design) -> tuple[Rows, list[RiskSets]]:
        """Return all rows, their risk sets, and then those of each fold if there are folds."""
        for kept in self._kept:
            if kept[0] is source and kept[1] is design:
                return kept[2:]
        chunks = source.gather(lambda chunk: chunk)
        rows = joined([chunk.rows for chunk in chunks]) if chunks[1:] else chunks[0].rows
        sets = [risk_sets(design, rows, self.cuts)]
        if (n_folds := chunks[0].n_folds) > 1:
            sizes = np.concatenate([np.diff(c.bounds[:: c.n_cells]) for c in chunks])
            fold = np.tile(np.arange(n_folds), len(chunks)).repeat(sizes)
            parts = (rows.take(np.flatnonzero(fold == f)) for f in range(n_folds))
            sets += [risk_sets(design, own, self.cuts) if own.y.any() else None for own in parts]  # type: ignore[misc]
        self._kept[:] = [(source, design, rows, sets), *self._kept][:N_KEPT]
        return rows, sets

    def gram(self, source: Any, design: Design, coef: Vector) -> Gram:
        """A fold has risk sets of its own, and an equal share of what the whole adds to them."""
        none = np.zeros((design.n_coef + 1,) * 2), 0.0
        with np.errstate(all="ignore"):  # a trial step may overflow, which its deviance then shows
            found = [
                none if sets is None else partial_products(Hazards(sets, coef))
                for sets in self.arranged(source, design)[1]
            ]
            products, deviance = (
                own[1:] + (own[0] - own[1:].sum(axis=0)) / (len(own) - 1) if found[1:] else own
                for own in map(np.array, zip(*found, strict=True))
            )
        ON_PASS.get()()
        return Gram(products, deviance, LevelSums(np.zeros((len(products), 0, len(none[0])))))

    def refined(self, source: Any, design: Design, coef: Vector) -> FollowUp | None:
        """Halve the cells in which hazards swing too far, if there are any."""
        sets = self.arranged(source, design)[1][0]
        if not sets.p or len(self.cuts) > MOST_CUTS:
            return None
        z, cuts = sets.columns[1 : 1 + sets.p], []
        farthest = np.sqrt(np.einsum("jn,jn->n", z, z).max())
        for cell, curves in zip(sets.cells, sets.split(coef)[0], strict=True):
            curves = curves[cell.lagrange.any(axis=1)]
            if np.linalg.norm(np.ptp(curves, axis=0)) * farthest < MOST_SWING:
                continue
            eta = curves @ z[:, cell.entries.start :]
            hazard = np.exp(eta.max(axis=0) - eta.max())
            if hazard @ (np.ptp(eta, axis=0) > MOST_SWING) < NOTABLE_SHARE * hazard.sum():
                continue
            if len(times := np.unique(sets.time[cell.entries][cell.last])) > sets.n_nodes:
                cuts.append(times[len(times) // 2])
        return FollowUp(np.r_[self.cuts, cuts]) if cuts else None
