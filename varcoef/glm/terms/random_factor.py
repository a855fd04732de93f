"""A grouping factor of re(), and the effects of its levels.

The engine eliminates the effects of the largest factor level by level, and holds those of the
others as a block of ordinary coefficients under a ridge. Only this module tells them apart.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from varcoef._engine.arrays import Array, Vector
from varcoef._engine.design.design import Design
from varcoef._engine.design.kernels import loadings
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.rows.rows import Rows
from varcoef.glm.formula.quoting import grouping_name
from varcoef.glm.terms.encoder import Encoder


@dataclass(frozen=True, eq=False)
class RandomFactor:
    name: str
    levels: pd.Index
    effects: dict[str, Vector]  # by name, their positions in the engine's coefficients
    block: int | None  # None if they are eliminated

    @property
    def ridges(self) -> dict[str, Vector]:
        """The effects whose variance is the strength of an ordinary penalty."""
        return {} if self.block is None else self.effects

    def table(self, coef: Vector) -> pd.DataFrame:
        return pd.DataFrame({name: coef[at] for name, at in self.effects.items()}, self.levels)

    def variances(self, solution: Solution) -> dict[str, float]:
        precision = dict(zip(self.effects, solution.levels.precision, strict=False))
        if self.block is not None:
            chosen = zip(solution.task.penalties.chosen, solution.strengths.rho, strict=True)
            precision = {name: np.exp(rho) for names, rho in chosen for name in names}
        return {name: float(solution.scale / precision[name]) for name in self.effects}

    def new_level_variance(
        self, design: Design, variances: Mapping[str, float], rows: Rows, weight: Array
    ) -> Vector:
        """Return what a level that the fit never saw adds to the variance of weight * eta."""
        if self.block is None:
            new, multipliers = rows.level < 0, rows.level_z * weight
        else:
            new = rows.blocks[self.block].cell == len(self.levels)
            multipliers = loadings(design, self.block, rows, weight)
        return np.array([variances[name] for name in self.effects]) @ multipliers**2 * new


def random_factors(encoder: Encoder, suffixes: list[str]) -> tuple[RandomFactor, ...]:
    design, factors = encoder.design, []
    for b, block in [(None, encoder.eliminated), *enumerate(encoder.blocks)]:
        if block is None or block.grouping is None:
            continue
        name = grouping_name(block.grouping)
        terms = [f"re({name}, {c.name})" if c.parts else f"re({name})" for c in block.own]
        names = [term + suffix for suffix in suffixes for term in terms]
        if b is None:
            by_level = np.arange(design.n_levels * design.n_effects).reshape(design.n_levels, -1)
            positions = design.n_coef + by_level.T
        else:
            positions = np.r_[design.slices[b]].reshape(len(names), -1)
        effects = dict(zip(names, positions, strict=True))
        factors.append(RandomFactor(name, encoder.levels[block.grouping], effects, b))
    return tuple(factors)
