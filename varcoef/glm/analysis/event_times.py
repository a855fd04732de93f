"""The baseline hazard, the concordance and the expected events of a partial likelihood."""

from dataclasses import replace

import numpy as np

from varcoef._engine.arrays import Vector
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.in_memory import InMemory
from varcoef._engine.rows.rows import Rows, or_one
from varcoef._engine.rows.sample import evenly_spaced
from varcoef._engine.rows.source import Source
from varcoef._engine.survival.baseline import estimate_baseline
from varcoef._engine.survival.concordance import concordance
from varcoef._engine.survival.residuals import expected_events
from varcoef._engine.survival.risk_sets import risk_sets
from varcoef.glm.fitting.fit import Fit
from varcoef.glm.record.survival import Survival


def make_survival(fit: Fit) -> Survival:
    task, (rows, hazards) = fit.solution.task, fit.solution.hazards
    inflation = (
        _design_effect(fit, rows, expected_events(hazards, rows.n)) if fit.training.ways else 1
    )
    sets, sample = hazards.sets, evenly_spaced(task.source, task.totals).rows
    # A sample would break up small strata; and without curves over follow-up none is needed.
    if sets.p and sets.n_strata**2 < sample.n < rows.n and sample.y.any():
        sets = risk_sets(task.design, sample, np.zeros(0))
    return Survival(
        baseline=estimate_baseline(task.design, rows, hazards, inflation),
        concordance=concordance(sets, hazards.coef),
        n_events=float(np.sum(rows.y * or_one(rows.frequency))),
    )


def _design_effect(fit: Fit, rows: Rows, expected: Vector) -> float:
    """Return how much more the clusters' events vary than independent rows' would."""
    weight = or_one(rows.weight)
    sums = [np.bincount(way.key(rows), weight * (rows.y - expected)) for way in fit.training.ways]
    independent = np.sum(weight**2 / or_one(rows.frequency) * expected)
    return max(1.0, *(own @ own / independent for own in sums))


def with_expected_events(fit: Fit) -> Source:
    rows, hazards = fit.solution.hazards
    parts = np.split(expected_events(hazards, rows.n), fit.training.totals.starts[1:])
    assert isinstance(fit.training.source, InMemory)
    return fit.training.source.map(_with_expected, parts)


def _with_expected(chunk: Chunk, expected: Vector) -> Chunk:
    return replace(chunk, rows=chunk.rows._replace(expected=expected))
