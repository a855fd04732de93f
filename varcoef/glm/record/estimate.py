"""What is known as soon as a fit ends."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.design.kernels import linear_predictor
from varcoef._engine.families.family import Family
from varcoef._engine.fitting.convergence import Convergence
from varcoef._engine.rows.rows import Rows
from varcoef._engine.smoothing.lasso_path import LassoPath
from varcoef._engine.time.process_path import ProcessPath
from varcoef.glm.data.response import Response
from varcoef.glm.terms.layout import Layout

ESTIMABLE = 1e-3  # of a column's spread; overlapping columns agree to within 1e-5 of it


@dataclass(frozen=True, eq=False, kw_only=True)
class Estimate:
    formula: str
    arrays: tuple[tuple[str, ...], ...]  # of a model that was given arrays
    response: Response
    layout: Layout
    family: Family
    coef: Vector  # the engine's, level effects included
    edf: Vector  # per coefficient
    level_edf: float
    n_level_parameters: float  # what the level effects add to the likelihood's
    variances: dict[str, float]  # of the random effects, as reported
    level_priors: list[Matrix]  # the covariance of each random factor's, as the engine has them
    aliased: list[int]  # positions held at zero because terms overlap
    absorbed: list[int]  # those of them that a curve or the fixed effects hold
    inestimable: Vector | None  # a row that is not orthogonal to it depends on which those are
    weights_column: str | None  # of the var_weights, which new observations have too
    roles: dict[str, str]  # the column that each argument named, such as groups; "" for an array
    typical: list[Vector]  # by block, a usual value of each column: zero if that is one
    checksums: dict[str, float]  # of the rows
    scale: float
    deviance: float
    n_rows: int
    nobs: float  # with frequency weights counted
    n_clusters: int
    method: str
    penalty: str
    cov_type: str
    convergence: Convergence
    notes: list[str]
    process: ProcessPath | None = None  # in time
    structure: dict[str, str] | None = None  # what the group lasso found, if it ran
    path: LassoPath | None = None

    @property
    def total_edf(self) -> float:
        return float(self.edf.sum() + self.level_edf)

    @property
    def labels(self) -> Any:
        """Of the columns of a mean that has several."""
        return self.family.labels(self.response.levels)

    @cached_property
    def values(self) -> Vector:
        """Every reported coefficient, at the engine's positions."""
        return self.layout.transform @ self.coef[: self.layout.design.n_coef]

    @cached_property
    def ordinary(self) -> dict[str, int]:
        """Positions of the constants that belong to no curve."""
        taken = {curve.constant for curve in self.layout.curves} | set(self.absorbed)
        taken |= self.layout.unlisted
        return {name: at for name, at in self.layout.constants.items() if at not in taken}

    @cached_property
    def positions(self) -> dict[str, int]:
        """Positions by the names of ``params``."""
        names = {at: name for name, at in self.layout.constants.items()}
        found = self.ordinary | {names[c.constant]: c.constant for c in self.layout.curves}
        for curve in self.layout.curves:
            varying = enumerate(curve.positions[1:].tolist(), 1)
            found |= {f"{curve.name}[{i}]": at for i, at in varying}
        return found

    def undetermined(self, rows: Rows) -> Vector:
        """Mark the rows whose prediction depends on which coefficient was held at zero."""
        assert self.inestimable is not None
        direction = np.pad(self.inestimable, (0, len(self.coef) - len(self.inestimable)))
        along = linear_predictor(self.layout.design, direction, rows._replace(offset=None))
        return np.any(np.abs(np.atleast_2d(along)) > ESTIMABLE, axis=0)

    def reported_covariance(self, covariance: Matrix, positions: Any) -> Matrix:
        """Turn the covariance of the engine's coefficients into that of some reported ones."""
        rows = self.layout.transform[positions]
        return rows @ covariance @ rows.T
