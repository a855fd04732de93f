"""The Gaussian priors over which a curve is averaged."""

from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import numpy as np

from varcoef._engine.arrays import TINY, Array, Matrix, Vector
from varcoef._engine.design.basis import Basis
from varcoef._engine.solve.linear_algebra import invert, symmetric_root

# The weight, kernel and length of processes on [0, 1], and where their axis is stretched.
SHAPES: tuple[tuple[float, str, float, float | None], ...] = (
    (2.0, "smooth", 3.0, None),
    (2.0, "smooth", 0.5, None),
    (1.0, "smooth", 0.25, None),
    (1.0, "smooth", 0.11, None),
    (2.0, "spline", 1.5, None),
    *((0.04, "spline", 0.5, center) for center in np.arange(1, 8) / 8),
)
# A basis also has each of these smooth shapes that spans so many of its knot intervals.
SHORT_LENGTHS, SHORT_WEIGHT, LEAST_INTERVALS = (0.05, 0.024, 0.012, 0.006, 0.003), 0.04, 1.8
# One that fine may have grown for a sharp bend at one end, as in infancy, so it also has splines
# on an axis that is logarithmic from this near each end.
END_WIDTH, END_CELLS = 0.02, 30
# In few rows a local feature is as likely a few outliers, so the shapes of small weight need
# this much more log evidence, over the number of rows.
FEW_ROWS = 1500.0
STRETCH_WIDTH, STRETCH_SHARE = 0.075, 0.95
# In a basis larger than any default, all shapes but one are cut to the rank of so many landmarks,
# or of enough to be closer than a shape's length.
LARGE_BASIS, N_LANDMARKS = 200, 130
LEAST_EIGENVALUE = 1e-12  # keeps the smoothest shapes of full rank, far above rounding error


@dataclass(frozen=True, eq=False)
class Prior:
    """Shapes of covariance for some coefficients; their strength is left to the data."""

    where: slice | Vector  # a curve's non-constant coefficients
    roughness: Vector  # the diagonal of the single penalty that stands in for the shapes
    roots: Array  # (n_shapes, size, size); root @ root.T has trace 1
    log_weight: Vector
    max_variance: float  # beyond this the curve is implausibly large on the link scale
    ranks: Vector | None = None  # of the roots, if their last columns are zeros
    memo: dict = field(default_factory=dict, init=False)  # for what others derive from it


def single_prior(where: slice | Vector, roughness: Vector, max_variance: float) -> Prior:
    """Return the one shape that a diagonal penalty implies."""
    variance = 1 / roughness
    roots = np.diag(np.sqrt(variance / variance.sum()))[None]
    return Prior(where, roughness, roots, np.zeros(1), max_variance)


def every_shape(
    where: slice, roughness: Vector, max_variance: float, basis: Basis, nobs: float
) -> Prior:
    """Project each of ``SHAPES`` onto the non-constant functions of a spline basis."""
    roots, weight, ranks = _projected(basis.uncentered or basis)
    log_weight = np.log(weight) - (weight < 1) * FEW_ROWS / nobs
    return Prior(where, roughness, roots, log_weight, max_variance, ranks)


@lru_cache(maxsize=32)
def _projected(basis: Basis) -> tuple[Array, Vector, Vector | None]:
    short = (length for length in SHORT_LENGTHS if length * basis.n_cells > LEAST_INTERVALS)
    shapes = (*SHAPES, *((SHORT_WEIGHT, "smooth", length, None) for length in short))
    if basis.n_cells > END_CELLS and not basis.cyclic:
        shapes += tuple((SHORT_WEIGHT, "spline", 1.5, end) for end in (0.0, 1.0))
    knots, large = basis.knots[0], basis.size > LARGE_BASIS
    per_cell = 2 if large else 4
    places = np.arange(per_cell * basis.n_cells + 1) / per_cell
    edges = np.interp(places, np.arange(len(knots)), knots)
    x, width = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
    values = basis.at([x])
    values[:, 1:] -= width @ values[:, 1:]
    weighted = values.T * width
    projection = (invert(weighted @ values) @ weighted)[1:]
    weights = np.array([shape[0] for shape in shapes])
    axes = [_stretched(x, width, shape[3], basis.cyclic) for shape in shapes]
    kernels = [partial(_kernel, kind, length, basis.cyclic) for _, kind, length, _ in shapes]
    if not large:
        pairs = zip(kernels, axes, strict=True)
        covariance = np.array([projection @ kernel(x, x) @ projection.T for kernel, x in pairs])
        covariance /= np.trace(covariance, axis1=1, axis2=2)[:, None, None]
        return symmetric_root(covariance + LEAST_EIGENVALUE * np.eye(basis.size - 1)), weights, None
    roots, ranks = np.zeros((len(shapes), basis.size - 1, basis.size - 1)), []
    for root, shape, kernel, axis in zip(roots, shapes, kernels, axes, strict=True):
        if shape[1::2] == ("spline", None):  # the one that keeps its full rank
            own = np.diag(_spline_variances(basis, kernel, projection[:2], x) ** 0.5)
        else:
            own = projection @ _leading_root(kernel, axis, max(N_LANDMARKS, int(1.3 / shape[2])))
        root[:, : own.shape[1]] = own / np.linalg.norm(own)
        ranks.append(own.shape[1])
    return roots, weights, np.array(ranks)


def _spline_variances(basis: Basis, kernel: Any, first: Matrix, x: Vector) -> Vector:
    """Those of the curvature penalty, matched to a kernel's in the two smoothest functions."""
    roughness, (trend, bend) = basis.roughness[0, 1:], np.vecdot(first @ kernel(x, x), first)
    return np.r_[trend, bend * roughness[1] / roughness[1:]]


def _leading_root(kernel: Any, x: Vector, n_landmarks: int) -> Matrix:
    """Return what a process's values at evenly spaced landmarks tell of it, by Nystroem's rule."""
    landmarks = np.linspace(x.min(), x.max(), n_landmarks)
    values, vectors = np.linalg.eigh(kernel(landmarks, landmarks))
    kept = values > LEAST_EIGENVALUE * values[-1]
    return kernel(x, landmarks) @ (vectors[:, kept] / np.sqrt(values[kept]))


def _apart(difference: Array, cyclic: bool) -> Array:
    return np.abs(np.sin(np.pi * difference) / np.pi if cyclic else difference)


def _stretched(x: Vector, width: Vector, center: float | None, cyclic: bool) -> Vector:
    if center is None:
        return x
    if center in (0, 1):
        return np.log1p(np.abs(x - center) / END_WIDTH) / np.log1p(1 / END_WIDTH)
    bump = width * np.exp(-0.5 * (_apart(x - center, cyclic) / STRETCH_WIDTH) ** 2) + TINY
    return (1 - STRETCH_SHARE) * x + STRETCH_SHARE * (bump.cumsum() - bump / 2) / bump.sum()


def _kernel(kind: str, length: float, cyclic: bool, x: Vector, other: Vector) -> Matrix:
    r = _apart(x[:, None] - other, cyclic) / length
    if kind == "smooth":
        return np.exp(-0.5 * r * r)
    # Matern 3/2: as rough as the prior that the curvature penalty implies.
    return (1 + np.sqrt(3) * r) * np.exp(-np.sqrt(3) * r)
