"""A grouping factor of re(), and the effects of its levels.

The engine eliminates the effects, except beside a process in time: there they are a block of
ordinary coefficients under ridges, as are the smaller factors of a file of format 1. Only this
module tells the two apart.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from varcoef._engine.arrays import Array, Matrix, Vector
from varcoef._engine.design.design import Design
from varcoef._engine.design.kernels import loadings
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.rows.rows import Rows
from varcoef.glm.formula.quoting import grouping_name
from varcoef.glm.terms.effect import Effect
from varcoef.glm.terms.encoder import Encoder
from varcoef.glm.terms.level_columns import LevelColumns


@dataclass(frozen=True, eq=False)
class RandomFactor:
    name: str
    levels: pd.Index
    columns: LevelColumns
    suffixes: list[str]  # of the linear predictors
    positions: Matrix  # of the effects in the engine's coefficients, (n_levels, r)
    transform: Matrix  # from a level's effects to those reported, which have no origins
    number: int | None  # among the factors that are eliminated
    block: int | None

    def effects(self) -> Iterator[tuple[str, Effect, slice]]:
        """Yield each with its name, and its place among a level's."""
        width = self.columns.slices[-1].stop
        for predictor, suffix in enumerate(self.suffixes):
            for effect, own in zip(self.columns.effects, self.columns.slices, strict=True):
                place = slice(predictor * width + own.start, predictor * width + own.stop)
                yield effect.name(self.name) + suffix, effect, place

    @property
    def ridges(self) -> dict[str, Vector]:
        """The effects whose variance is the strength of an ordinary penalty."""
        if self.block is None:
            return {}
        return {name: self.positions[:, place.start] for name, _, place in self.effects()}

    def labelled(self, values: Matrix) -> pd.DataFrame:
        names = [
            f"{name}[{i}]" if effect.smooth else name
            for name, effect, place in self.effects()
            for i in range(place.stop - place.start)
        ]
        return pd.DataFrame(values, self.levels, names)

    def values(self, coef: Vector) -> Matrix:
        return coef[self.positions] @ self.transform.T

    def covariance(self, solution: Solution) -> Matrix:
        """Return the prior's, of the engine's effects. What is at its lower bound is zero."""
        if self.number is None:
            chosen = zip(solution.task.penalties.chosen, solution.strengths.rho, strict=True)
            precision = {name: np.exp(rho) for names, rho in chosen for name in names}
            return np.diag([solution.scale / precision[name] for name in self.ridges])
        prior, strengths = solution.task.penalties.level_prior, solution.strengths
        point = np.where(
            strengths.level_rho > strengths.level_bounds[0], strengths.level_rho, -np.inf
        )
        root = prior.root(
            np.r_[point[: prior.n_variances], strengths.level_rho[prior.n_variances :]]
        )
        own = root[self.kinds(solution.task.design)]
        return solution.scale * own @ own.T

    def kinds(self, design: Design) -> slice:
        """Return where its effects stand among those of one level of each factor."""
        start = sum(factor.n_effects for factor in design.factors[: self.number])
        return slice(start, start + len(self.transform))

    def variances(self, covariance: Matrix) -> dict[str, float]:
        """That of a curve is its mean over the rows."""
        reported, found = self.transform @ covariance @ self.transform.T, {}
        for name, effect, place in self.effects():
            own = reported[place, place]
            found[name] = float(own[0, 0])
            if effect.smooth is not None:
                found[name] += float(np.vdot(own[1:, 1:], effect.smooth.mass))
        return found

    def correlations(self, covariance: Matrix) -> pd.DataFrame:
        """Return those of the effects that are no curves; NaN for one without variance."""
        plain = {name: place.start for name, effect, place in self.effects() if not effect.smooth}
        rows = self.transform[list(plain.values())]
        reported = rows @ covariance @ rows.T
        sd = np.sqrt(np.where(reported.diagonal() > 0, reported.diagonal(), np.nan))
        return pd.DataFrame((reported / np.outer(sd, sd)).clip(-1, 1), list(plain), list(plain))

    def variance(self, design: Design, covariance: Matrix, rows: Rows, weight: Array) -> Vector:
        """Return what effects of this covariance add to the variance of weight * eta."""
        if self.block is not None:
            multipliers = loadings(design, self.block, rows, weight)
        else:
            own, z = np.atleast_2d(weight)[design.main], design.level_z(rows)[self.number or 0]
            multipliers = (own[:, None] * z).reshape(-1, rows.n)
        return np.einsum("in,in->n", covariance @ multipliers, multipliers)

    def is_new(self, rows: Rows) -> Vector:
        """Mark the rows of levels that the fit never saw."""
        if self.block is not None:
            return rows.blocks[self.block].cell == len(self.levels)
        return rows.level[self.number] < 0


def random_factors(
    encoder: Encoder, suffixes: list[str], centers: Sequence[Vector]
) -> tuple[RandomFactor, ...]:
    design, factors = encoder.design, []

    def add(columns: LevelColumns, positions: Matrix, origins: Vector, *place: int | None) -> None:
        transform: Matrix = np.eye(len(origins))
        transform[0] -= origins  # only slopes beside an intercept have any
        name, levels = grouping_name(columns.grouping), encoder.levels[columns.grouping]
        transform = np.kron(np.eye(len(suffixes)), transform)
        factors.append(RandomFactor(name, levels, columns, suffixes, positions, transform, *place))

    eliminated = design.level_effects(np.arange(design.n_coef + design.n_level_effects))
    for k, columns in enumerate(() if encoder.absorbs else encoder.level_columns):
        origins = np.zeros(columns.slices[-1].stop)
        for effect, own in zip(columns.effects, columns.slices, strict=True):
            origins[own.start] = sum(part.origin for part in effect.column.parts)
        add(columns, eliminated[k], origins, k, None)
    for b, block in enumerate(encoder.blocks):
        if block.grouping is not None:
            columns = LevelColumns(block.grouping, tuple(map(Effect, block.own)))
            positions = np.r_[design.slices[b]].reshape(design.n_channels[b], -1).T
            add(columns, positions, centers[b], None, b)
    return tuple(factors)
