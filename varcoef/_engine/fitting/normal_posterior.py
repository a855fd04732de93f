"""A posterior that takes all level effects as jointly normal."""

from collections.abc import Callable
from dataclasses import dataclass

from varcoef._engine.design.design import Design
from varcoef._engine.fitting.posterior import Posterior
from varcoef._engine.solve.level_covariance import LevelCovariance


@dataclass(frozen=True, eq=False)
class NormalPosterior(Posterior):
    design: Design
    covariance: LevelCovariance
    log_det: Callable[[], float]  # of the standardized effects' information
    penalty: float  # their sum of squares, at the values that are reported

    def integrated(self, of_rows: float) -> float:
        """Return the marginal log-likelihood, from the rows' part in it."""
        return of_rows - (self.penalty / self.scale + self.log_det()) / 2
