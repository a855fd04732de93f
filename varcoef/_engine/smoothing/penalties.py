"""What is penalized, and how its strength is to be found."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.smoothing.prior import Prior


@dataclass(frozen=True, eq=False)
class Penalties:
    """Vectors run over the coefficients."""

    fixed: Vector  # the diagonal of a penalty that is given
    components: Matrix  # diagonals whose strengths the criterion chooses, (n_penalties, n_coef)
    pinned: Vector  # held at their centre
    center: Vector  # what the penalties pull toward
    max_variance: Vector  # the widest prior that is plausible
    constraints: Matrix  # constraints @ coef >= 0
    averaged: dict[str, Prior] = field(default_factory=dict)  # by name, in the order of updates
    given: dict[str, float] = field(default_factory=dict)  # the strengths in ``fixed``, by name
    chosen: list[list[str]] = field(default_factory=list)  # the names that each component serves
    dispersion: Any = None  # of each curve's score, at its coefficients; NaN at the others
    level_prior: Any = None  # of the random effects, once the first pass has given their units
    n_absorbed: int = 0  # fixed effects, less those that repeat others
    method: str = "reml"
    train: Matrix = field(default_factory=lambda: np.ones((1, 1)))  # folds in each training set
    test: Matrix = field(default_factory=lambda: np.ones((1, 1)))

    @cached_property
    def unpenalized(self) -> Vector:
        penalized = self.pinned | (self.fixed > 0) | self.components.any(axis=0)
        for prior in self.averaged.values():
            penalized[prior.where] = True
        return ~penalized

    def without(self, curves: Vector) -> Penalties:
        """Hold the marked coefficients, which make up whole curves, and choose nothing for them."""
        components = self.components * ~curves
        live = np.any(components, axis=1)
        return replace(
            self,
            pinned=self.pinned | curves,
            components=components[live],
            chosen=list(compress(self.chosen, live.tolist())),
            averaged={name: p for name, p in self.averaged.items() if not curves[p.where].any()},
            constraints=self.constraints * ~curves,
        )


def no_penalties(n_coef: int) -> Penalties:
    zero, none = np.zeros(n_coef), np.zeros((0, n_coef))
    return Penalties(
        fixed=zero,
        components=none,
        pinned=zero > 0,
        center=zero,
        max_variance=zero,
        constraints=none,
    )
