"""What a model of times to an event reports besides its coefficients."""

from dataclasses import dataclass

from varcoef._engine.survival.baseline import Baseline


@dataclass(frozen=True, eq=False)
class Survival:
    baseline: Baseline
    concordance: float
    n_events: float
