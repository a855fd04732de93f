"""Means, variances and ranges of columns, which add over partitions."""

from dataclasses import dataclass

import numpy as np

from varcoef._engine.arrays import Matrix, Vector


@dataclass(frozen=True, eq=False)
class Moments:
    """Of each column, weighted by frequency."""

    count: float
    mean: Vector
    squares: Vector  # sum of squared deviations from the mean
    lowest: Vector
    highest: Vector

    def __add__(self, other: Moments) -> Moments:
        count, gap = self.count + other.count, other.mean - self.mean
        return Moments(
            count,
            self.mean + gap * (other.count / count),
            self.squares + other.squares + gap * gap * (self.count * other.count / count),
            np.minimum(self.lowest, other.lowest),
            np.maximum(self.highest, other.highest),
        )

    def root_mean_square(self, center: Vector) -> Vector:
        return np.sqrt(self.squares / self.count + (self.mean - center) ** 2)

    def largest(self, center: Vector) -> Vector:
        return np.maximum(self.highest - center, center - self.lowest)


def moments_of_slots(z: Matrix, slots: Matrix, n_columns: int, count: Vector | None) -> Moments:
    """Summarise columns that are zero wherever no slot names them."""
    n, key, values = z.shape[1], slots.ravel(), z.ravel()
    total, weight = (n, np.ones(z.size)) if count is None else (count.sum(), np.tile(count, len(z)))
    mean = np.bincount(key, weight * values, n_columns) / total
    has_zeros = np.bincount(key, minlength=n_columns) < n
    squares = np.bincount(key, weight * (values - mean[key]) ** 2, n_columns)
    squares += has_zeros * (total - np.bincount(key, weight, n_columns)) * mean**2
    lowest, highest = (np.where(has_zeros, 0, start) for start in (np.inf, -np.inf))
    np.minimum.at(lowest, key, values)
    np.maximum.at(highest, key, values)
    varies = highest > lowest
    return Moments(float(total), np.where(varies, mean, lowest), squares * varies, lowest, highest)


def moments(columns: Matrix, count: Vector | None = None) -> Moments:
    """Summarise (n_columns, n) values."""
    total = columns.shape[1] if count is None else count.sum()
    if columns.strides[1] == 0:  # one value, repeated
        columns = columns[:, :1]
    summary = np.empty((4, len(columns)))
    for j, column in enumerate(columns):
        lowest, highest = column.min(), column.max()
        mean, squares = lowest, 0.0
        if highest > lowest:
            mean = (column.sum() if count is None else column @ count) / total
            deviation = column - mean
            squares = np.dot(deviation, deviation if count is None else deviation * count)
        summary[:, j] = mean, squares, lowest, highest
    return Moments(float(total), *summary)
