"""The current strength of each penalty."""

from dataclasses import dataclass, replace

import numpy as np

from varcoef._engine.arrays import NO_INFORMATION, Matrix, Vector
from varcoef._engine.design.gram import Gram
from varcoef._engine.smoothing.penalties import Penalties

ROWS_PER_START_EDF = 30  # the first penalties leave a degree of freedom for so many rows
IRRELEVANT = 1e6  # a penalty so many times the information, or so small a part of it, is a bound


@dataclass(frozen=True, eq=False)
class Strengths:
    rho: Vector  # log strength of each component
    bounds: Matrix  # (2, n_penalties)
    base: Matrix  # the fixed and the averaged penalties
    level_rho: Vector  # the point of the random effects' prior, or of a process in time
    level_bounds: Matrix

    def toward(self, other: Strengths, share: float) -> Strengths:
        return replace(
            self,
            rho=self.rho + share * (other.rho - self.rho),
            base=self.base + share * (other.base - self.base),
            level_rho=self.level_rho + share * (other.level_rho - self.level_rho),
        )


def initial_strengths(gram: Gram, penalties: Penalties, nobs: float) -> Strengths:
    """Start with light penalties, and bound each strength where it ceases to matter."""
    n_components, information = len(penalties.components), gram.information.diagonal()
    information = np.maximum(information, NO_INFORMATION)
    budget = nobs / ROWS_PER_START_EDF / max(len(penalties.averaged) + n_components, 1)
    base = penalties.fixed + penalties.pinned
    for prior in penalties.averaged.values():
        typical = information[prior.where].mean()
        base[prior.where] += _light(typical / prior.roughness, budget) * prior.roughness
    rho, bounds = np.zeros(n_components), np.zeros((2, n_components))
    for i, component in enumerate(penalties.components):
        index = np.flatnonzero(component)
        ratio = np.maximum(information[index], 1e-3 * information[index].mean()) / component[index]
        plausible = np.median(1 / (penalties.max_variance[index] * component[index]))
        lowest = max(ratio.min() / IRRELEVANT, plausible)
        bounds[:, i] = np.log([lowest, max(IRRELEVANT * ratio.max(), 10 * lowest)])
        rho[i] = np.log(max(_light(ratio, budget), lowest))
    if (levels := penalties.level_prior) is None:
        return Strengths(rho, bounds, np.diag(base), np.zeros(0), np.zeros((2, 0)))
    return Strengths(rho, bounds, np.diag(base), levels.start, levels.bounds)


def _light(ratio: Vector, budget: float) -> float:
    """A strength that frees half a basis or ``budget`` functions, from information / penalty."""
    if budget < len(ratio) // 2:
        return np.sort(ratio)[::-1][int(budget)] / min(budget, 1)
    return min(np.sort(ratio)[len(ratio) // 2], 1e-3 * ratio.max())
