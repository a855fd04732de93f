"""One pass's Gram, with what is needed to choose a penalty on it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.design.gram import Gram
from varcoef._engine.smoothing.criterion import Criterion
from varcoef._engine.smoothing.penalties import Penalties
from varcoef._engine.smoothing.strengths import Strengths
from varcoef._engine.solve.level_effects import LevelEffects, eliminate
from varcoef._engine.solve.minimum import Minimum
from varcoef._engine.solve.quadratic import Quadratic
from varcoef._engine.solve.whitening import whiten

ABSENT_LEVEL_RIDGE = 1e-10  # share of the information; a training set may lack a level


@dataclass(frozen=True, eq=False)
class WorkingModel:
    gram: Gram
    at: Vector  # the coefficients at which it was formed
    penalties: Penalties
    nobs: float  # less the fixed effects
    known_scale: bool
    floor: float  # added to sums of squares, below which they are rounding error
    refitted: tuple[Quadratic, Quadratic] | None = None  # stands in for the Gram's own splits
    timeline: Any = None  # if the Gram's levels are its moments, and level_rho a process's point
    discrete: bool = False  # whether the response is
    restricted: bool = True  # whether the variances of random effects are those of REML
    level_correction: Any = None  # what a marginal likelihood adds to the slope in those

    def reduced(self, level_rho: Vector, folds: Gram | None = None) -> LevelEffects:
        """Eliminate the level effects from all rows, or from the ``folds`` given.

        Folds are scored by their deviance, but an unknown scale comes from Pearson's residuals.
        """
        if self.timeline is not None:
            pinned = self.penalties.pinned
            return whiten(self.gram, self.at, self.timeline, level_rho, self.nobs, pinned)
        gram = self.gram.total() if folds is None else folds
        by_deviance = self.known_scale or folds is not None
        rss = gram.deviance if by_deviance else gram.products[:, -1, -1]
        root = self.penalties.level_prior.root(level_rho) if level_rho.size else None
        return eliminate(gram, self.at, root, rss, self.penalties.pinned)

    def penalty(self, strengths: Strengths) -> Matrix:
        if not strengths.rho.size:
            return strengths.base
        return strengths.base + np.diag(np.exp(strengths.rho) @ self.penalties.components)

    def scale(self, minimum: Minimum) -> float:
        if self.known_scale:
            return 1.0
        rss = max(float(minimum.quadratic(minimum.coef)), 0) + self.floor
        return rss / residual_df(self.nobs, minimum.edf.sum())

    def scales(self, minimum: Minimum) -> Vector:
        """Return the scale at which each coefficient is smoothed."""
        dispersion = self.penalties.dispersion
        if dispersion is None:
            return np.full(len(minimum.coef), self.scale(minimum))
        return np.where(np.isnan(dispersion), self.scale(minimum), dispersion)

    @cached_property
    def batches(self) -> list[tuple[Vector, float]]:
        """The components that are chosen together, and their dispersion; NaN for the model's."""
        components, dispersion = self.penalties.components, self.penalties.dispersion
        if dispersion is None or self.penalties.method == "cv":
            return [(np.arange(len(components)), np.nan)] if len(components) else []
        each = [np.median(dispersion[component > 0]) for component in components]
        values, batch = np.unique(each, return_inverse=True)
        return [(np.flatnonzero(batch == i), value) for i, value in enumerate(values)]

    def splits(self, level_rho: Vector) -> tuple[Quadratic, Quadratic]:
        """Return the training and the held-out working models of cross-validation."""
        if self.refitted is not None:
            return self.refitted

        def of(membership: Matrix) -> Quadratic:
            return self.reduced(level_rho, self.gram.combined(membership)).quadratic

        train, test = self.penalties.train, self.penalties.test
        trained = of(train)
        # Held-out rows are predicted with the level effects that the training rows gave.
        return trained, of(train + test) - trained if self.gram.by_level.within else of(test)

    def criterion(self, strengths: Strengths, whole: Quadratic, method: str) -> Criterion:
        train, test, base = whole, whole, strengths.base
        if method == "cv":
            train, test = self.splits(strengths.level_rho)
            base = base + np.diag(ABSENT_LEVEL_RIDGE * whole.information[0].diagonal())
        return Criterion(
            method=method,
            train=train,
            test=test,
            base=base,
            components=self.penalties.components,
            nobs=self.nobs,
            n_unpenalized=int(self.penalties.unpenalized.sum()),
            known_scale=self.known_scale,
            floor=self.floor,
        )

    def batch_criterion(
        self, strengths: Strengths, whole: Quadratic, batch: Vector, dispersion: float
    ) -> Criterion:
        """Return the criterion for some components, with the others as they are."""
        criterion = self.criterion(strengths, whole, self.penalties.method)
        held = np.exp(strengths.rho)
        held[batch] = 0
        base = criterion.base + np.diag(held @ criterion.components)
        criterion = replace(criterion, base=base, components=criterion.components[batch])
        if np.isnan(dispersion):
            return criterion
        return replace(criterion, known_scale=True, scale=dispersion)


def residual_df(nobs: float, edf: float) -> float:
    """Keep half a degree of freedom, so that a fit through every point has a finite scale."""
    return max(nobs - edf, 0.5)
