"""Fixed effects: how many they are, and where a fit starts them."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np
lazy from scipy.sparse.csgraph import connected_components

from varcoef._engine.arrays import TINY, Matrix, Vector
from varcoef._engine.design.level_sums import LevelSums
from varcoef._engine.fitting.task import Task
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import in_full, sums_by_level

DECIDED = 100.0  # the effect of a level whose responses all lie at one end of the mean's range


def count_absorbed(sums: LevelSums) -> int:
    """Each part of the data that two factors leave unconnected has one effect too many.

    With three or more factors the count can still be a little high.
    """
    repeats = (part.max() + 1 for _, _, part in _connected_parts(sums))
    return int(sums.cross.shape[1] - sum(repeats))


def unconnected(sums: LevelSums, generator: np.random.Generator) -> Vector:
    """Return a change of the effects that only rows across unconnected parts would feel."""
    change = np.zeros(sums.cross.shape[1])
    for one, other, part in _connected_parts(sums):
        shift = np.arange(part.max() + 1) * generator.uniform(1, 2)
        change[one] += shift[part[: len(one)]]
        change[other] -= shift[part[len(one) :]]
    return change


def _connected_parts(sums: LevelSums) -> Iterator[tuple[Vector, Vector, Vector]]:
    """Pair each factor with the earlier one that splits it most; give their levels' parts."""
    edges = np.cumsum([0, *(n_levels for n_levels, _ in sums.shapes)])
    factors = [np.arange(*ends) for ends in pairwise(edges)]

    def parts(one: Vector, other: Vector) -> tuple[Vector, Vector, Vector]:
        both = np.r_[one, other]
        links = sums.between[0] if len(both) == edges[-1] else sums.between[0][both][:, both]
        return one, other, connected_components(links, directed=False)[1]

    for k, own in enumerate(factors[1:], 1):
        yield max((parts(earlier, own) for earlier in factors[:k]), key=lambda each: each[2].max())


def count_alone(task: Task) -> int:
    """Count the rows that are alone in a level, and so are fitted exactly."""
    factors = task.design.factors if task.design.absorbs else ()
    counts = [task.source.reduce(partial(_counts, k, f.n_levels)) for k, f in enumerate(factors)]
    return task.source.reduce(partial(_alone, counts)) if counts else 0


def _counts(k: int, n_levels: int, chunk: Chunk) -> Vector:
    return np.bincount(chunk.rows.level[k], chunk.rows.frequency, n_levels)


def _alone(counts: list[Vector], chunk: Chunk) -> int:
    pairs = zip(counts, chunk.rows.level, strict=True)
    return int(np.any([(count == 1)[level] for count, level in pairs], axis=0).sum())


def starting_effects(task: Task) -> Vector:
    """Start the largest factor at its levels' means, and put decided levels out of the way."""
    family, overall, parts = task.family, task.totals.mean_response, []
    for k, factor in enumerate(task.design.factors):
        weight, response, exposed = task.source.reduce(partial(_sums, k, factor.n_levels))
        mean, effects = response / np.maximum(weight, TINY), np.zeros(factor.n_levels)
        if not k:
            rows = task.totals.nobs * weight / task.totals.weight
            drawn_in = mean + (overall - mean) / (2 + 2 * rows)  # so that its link is finite
            with np.errstate(all="ignore"):
                effects = family.link(drawn_in) - family.link(overall)
            effects[~np.isfinite(effects)] = 0
            effects -= exposed / np.maximum(weight, TINY) - task.totals.offset / task.totals.weight
        if family.separable:
            effects[mean <= family.mean_range[0]] = -DECIDED
            effects[mean >= family.mean_range[1]] = DECIDED
        parts.append(effects)
    return np.concatenate(parts)


def _sums(k: int, n_levels: int, chunk: Chunk) -> Matrix:
    """Sum by level the weight, and the weighted response and offset."""
    rows = chunk.rows
    weight = in_full(rows.weight, rows.n)
    each = weight, weight * rows.y, weight * (0 if rows.offset is None else rows.offset)
    return sums_by_level(rows, k, n_levels, each)


def is_decided(effects: Vector) -> Vector:
    return np.abs(effects) > DECIDED / 2
