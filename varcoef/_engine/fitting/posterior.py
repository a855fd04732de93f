"""The rows' likelihood with the level effects integrated out, as a working model can hold it."""

from dataclasses import dataclass
from typing import Any

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.design.gram import Gram
from varcoef._engine.families.family import Family
from varcoef._engine.families.likelihood import Likelihood


@dataclass(frozen=True, eq=False)
class Posterior(Likelihood):
    """Its working model has the marginal likelihood's score, if eta holds the effects' means."""

    family: Family
    scale: float
    skew: Vector  # the means of the effects, less the values that are reported
    correction: Matrix | None  # to the working model's slope in the prior's variance

    def adjusted(self, gram: Gram) -> Gram:
        """Add to a pass what no single row can hold."""
        return gram

    def log_likelihood(self, solution: Any, family: Family, scale: float) -> float:
        """Return the marginal one, also under a slightly different family or scale."""
        raise NotImplementedError("Fixed effects have no marginal likelihood.")

    def shortfall(self, solution: Any) -> float:
        """Return what ``log_likelihood`` misses, where that is too costly to find in each step."""
        return 0.0
