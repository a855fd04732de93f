"""Everything that defines a fit."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.design.design import Design
from varcoef._engine.design.gram import Gram
from varcoef._engine.design.kernels import linear_predictor
from varcoef._engine.design.one_predictor import one_predictor_gram
from varcoef._engine.design.separate_predictors import separate_predictors_gram
from varcoef._engine.design.several_predictors import several_predictors_gram
from varcoef._engine.families.family import Family
from varcoef._engine.families.likelihood import Likelihood
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import Rows
from varcoef._engine.rows.source import Source
from varcoef._engine.rows.totals import Totals
from varcoef._engine.smoothing.choice import Choice, select
from varcoef._engine.smoothing.penalties import Penalties
from varcoef._engine.smoothing.strengths import Strengths
from varcoef._engine.smoothing.working_model import WorkingModel
from varcoef._engine.survival.follow_up import FollowUp

# From rows and their eta to a working model, or with several predictors to derivatives.
Linearise = Callable[[Rows, Array], Any]
# From the working model, the last strengths, two tolerances, and whether to look far afield.
Selector = Callable[[WorkingModel, Strengths, float, float, bool], Choice]


@dataclass(frozen=True, eq=False)
class Task:
    """Vectors run over the coefficients."""

    source: Source  # of chunks
    design: Design
    family: Family
    penalties: Penalties
    totals: Totals
    ones: Matrix  # per predictor, coefficients that add 1 to it; zeros if there are none
    alias_order: Vector  # of overlapping coefficients, the last in this order is dropped
    typical: Vector  # root mean square of each coefficient's column
    largest: Vector  # its largest magnitude
    curves: tuple[tuple[slice, Matrix], ...]  # varying parts to watch, and their mean products
    maxiter: int
    tol: float  # on the mean weighted square change of eta

    selector: Selector = select
    integrates: bool = True  # whether level effects are integrated out of the likelihood
    nodes: int | None = None  # of the quadrature; by default as many as it needs
    posterior: Any = None  # once they are, it takes the family's place in every pass
    follow_up: FollowUp | None = None  # keeps the risk sets of a partial likelihood
    start: Vector | None = None  # from a pilot

    @property
    def likelihood(self) -> Likelihood:
        return self.posterior or self.family

    def predictor(self, coef: Vector) -> Callable[[Rows], Array]:
        """Return a function from rows to eta. It holds no rows, so it can travel to workers."""
        return partial(linear_predictor, self.design, self.with_center(coef))

    def with_center(self, coef: Vector) -> Vector:
        shifted = coef.copy()
        shifted[: self.design.n_coef] += self.penalties.center
        return shifted

    def gram(self, coef: Vector, linearise: Linearise | None = None) -> Gram:
        """Make one pass over the rows; ``linearise`` replaces the family's own working model."""
        coef, likelihood = self.with_center(coef), self.likelihood
        if self.follow_up is not None:
            return self.follow_up.gram(self.source, self.design, coef)
        own = likelihood.derivatives if self.design.n_predictors > 1 else likelihood.working
        gram = self.source.reduce(partial(chunk_gram, self.design, linearise or own, coef))
        if linearise:
            return gram
        return self._damped(gram if self.posterior is None else self.posterior.adjusted(gram))

    def _damped(self, gram: Gram) -> Gram:
        """Keep a submodel's steps under about 1, by a curvature that vanishes with its score.

        As a scale or a probability goes to zero, its expected information falls far below the
        curvature that a step meets.
        """
        if not self.family.submodels or self.family.has_observed_information:
            return gram
        n_coef = len(self.largest)
        of_submodels = self.design.in_submodel[:n_coef]
        free = self.penalties.unpenalized[:n_coef] | self.ones.any(axis=0)
        at, products = np.flatnonzero(of_submodels & free), gram.products.copy()
        score = products[:, at, -1].sum(axis=0)
        products[:, at, at] += np.abs(score) * self.largest[at] / len(products)
        return Gram(products, gram.deviance, gram.by_level)


def chunk_gram(design: Design, linearise: Linearise, coef: Vector, chunk: Chunk) -> Gram:
    # Trial steps may leave the family's domain; the deviance then tells the caller so.
    with np.errstate(all="ignore"):
        if design.n_predictors == 1:
            return one_predictor_gram(design, linearise, coef, chunk)
        if design.predictors.start:
            return several_predictors_gram(design, linearise, coef, chunk)
        return separate_predictors_gram(design, linearise, coef, chunk)
