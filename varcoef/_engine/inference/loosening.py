"""Loosen the curves beside the one that is tested, whose smoothing bias would pass for signal."""

import numpy as np

from varcoef._engine.arrays import NO_INFORMATION, Matrix, Vector
from varcoef._engine.inference.uncertainty import NO_INFORMATION_SHARE
from varcoef._engine.solve.linear_algebra import positive_part

N_COMPARED = 3  # of each curve's smoothest functions
LOOSENING = 1000.0  # prior variance of a perfect look-alike's trend, in units of one row's noise
# Of each curve's penalty. The best one for estimation leaves a bias about as large as the noise,
# and a step or a chirp has it all in one place. This share costs a point or two of power.
UNDERSMOOTHING = 0.3


def undersmoothed(penalty: Matrix, curves: list[tuple[slice, Vector]]) -> Matrix:
    penalty = penalty.copy()
    for where, _ in curves:
        penalty[where, where] *= UNDERSMOOTHING
    return penalty


def loosened_penalty(
    information: Matrix, penalty: Matrix, curves: list[tuple[slice, Vector]], nobs: float
) -> Matrix:
    """Add to each curve's prior a variance that grows with the cube of its likeness to another."""
    penalty = penalty.copy()
    for (where, roughness), likeness in zip(curves, _likeness(information, curves), strict=True):
        typical = max(information.diagonal()[where].mean(), NO_INFORMATION)
        root = np.sqrt(LOOSENING * likeness**3 * nobs / typical * roughness.min() / roughness)
        # The inverse of P^-1 + root², by Woodbury's identity, since P may be singular.
        own = penalty[where, where]
        scaled = own * root
        inner = np.eye(len(root)) + root[:, None] * scaled
        penalty[where, where] = positive_part(own - scaled @ np.linalg.solve(inner, scaled.T))
    return penalty


def _likeness(information: Matrix, curves: list[tuple[slice, Vector]]) -> Vector:
    """Return the largest mean squared canonical correlation of each curve with another."""
    whitened = np.zeros((len(information), len(curves), N_COMPARED))
    for j, (where, roughness) in enumerate(curves):
        index = where.start + np.argsort(roughness, kind="stable")[:N_COMPARED]
        values, vectors = np.linalg.eigh(information[index][:, index])
        kept = values > NO_INFORMATION_SHARE * values.max()
        whitened[index, j, : kept.sum()] = vectors[:, kept] / np.sqrt(values[kept])
    flat = whitened.reshape(len(information), -1)
    shape = (len(curves), N_COMPARED) * 2
    shared = ((flat.T @ information @ flat).reshape(shape) ** 2).sum(axis=(1, 3)) / N_COMPARED
    np.fill_diagonal(shared, 0)
    return shared.max(axis=1, initial=0)
