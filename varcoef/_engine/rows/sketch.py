"""A small stand-in for a modifier's distribution that adds over partitions."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.rows.sample import quantiles
from varcoef._engine.rows.source import Source

N_BINS = 1021  # a prime, so that round values rarely sit on an edge
N_SURFACE_BINS = 47
CROWDED = 1 / 99.5  # share of the weight above which a bin is split; just off a round share
N_SPLITS, N_PARTS = 6, 251  # so many splits into so many parts reach the precision of a float
Points = tuple[list[Vector], Vector | None]  # coordinates and frequency weights


@dataclass(frozen=True, eq=False)
class Sketch:
    """The mean position and the weight of each occupied bin. Tied values are kept exactly."""

    points: Matrix  # (n_directions, n_points)
    weight: Vector

    def quantiles(self, shares: Vector) -> Vector:
        return quantiles(self.points[0], self.weight, shares)


def _even_sums(part: Points, lower: Vector, width: Vector, n_bins: int) -> Matrix:
    coordinates, count = part
    scaled = []
    for direction, values in enumerate(coordinates):
        scaled.append(np.subtract(values, lower[direction]))
        scaled[-1] *= 1 / width[direction]
    bins = scaled[0].astype(np.intp)
    for x in scaled[1:]:
        bins = bins * n_bins + x.astype(np.intp)
    size = n_bins ** len(coordinates)
    weights = [count, *(x if count is None else x * count for x in scaled)]
    return np.array([np.bincount(bins, weight, size) for weight in weights])


def even_sketch(source: Source, lower: Vector, upper: Vector) -> Sketch:
    """Bin one or two coordinates evenly between their bounds."""
    n_bins = N_BINS if len(lower) == 1 else N_SURFACE_BINS
    width = np.where(upper > lower, upper - lower, 1) / (n_bins - 0.5)
    sums = source.reduce(partial(_even_sums, lower=lower, width=width, n_bins=n_bins))
    sums = sums[:, sums[0] > 0]
    points = lower[:, None] + width[:, None] * sums[1:] / sums[0]
    return Sketch(points.clip(lower[:, None], upper[:, None]), sums[0])


def _uneven_sums(part: Points, edges: Vector) -> Matrix:
    (values,), count = part
    if count is None:
        values = np.sort(values)  # far faster than searching in random order
    bins = edges.searchsorted(values, side="right") - 1
    offset = (values - edges[bins]) / np.diff(edges)[bins]
    first = offset if count is None else offset * count
    return np.array([np.bincount(bins, w, len(edges) - 1) for w in (count, first, first * offset)])


def fine_sketch(source: Source, lower: float, upper: float) -> Sketch:
    """Split crowded bins until each holds little weight or a single value."""
    edges = lower + (upper - lower) * np.arange(N_BINS + 1) / (N_BINS - 0.5)
    for _ in range(N_SPLITS):
        weight, first, second = source.reduce(partial(_uneven_sums, edges=edges))
        occupied = np.flatnonzero(weight)
        weight = weight[occupied]
        mean, width = first[occupied] / weight, np.diff(edges)[occupied]
        points = edges[occupied] + width * mean
        several_values = second[occupied] / weight - mean**2 > 1e-13  # beyond rounding
        crowded = (weight > CROWDED * weight.sum()) & several_values
        if not crowded.any():
            break
        shares = np.arange(1, N_PARTS) / N_PARTS
        inner = edges[occupied[crowded], None] + width[crowded, None] * shares
        edges = np.union1d(edges, inner)
    return Sketch(points.clip(lower, upper)[None], weight)
