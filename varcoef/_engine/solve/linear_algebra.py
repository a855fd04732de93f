"""The factorisations that every solve stands on."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from varcoef._engine.arrays import TINY, Array, Matrix
from varcoef.exceptions import VarcoefWarning

# Shares of the diagonal that are added in turn until a factor exists. The first three are
# within the rounding of sums over rows; the others change the answer, so they warn.
ROUNDING_RIDGES, REPAIR_RIDGES = (1e-13, 1e-11, 1e-9), (1e-7, 1e-5, 1e-3, 1e-1)
LEAST_SPARSE, SPARSE_SHARE = 400, 0.12  # rows, and the share of entries, at which sparsity pays
SAMPLING_STRIDE = 31  # of the rows that tell that share; a prime, to fall in step with no basis


def cholesky(matrix: Matrix) -> Matrix:
    """Return the upper factor of a matrix that should be positive definite."""
    factor, failed = lapack.dpotrf(matrix.T)
    if not failed:
        return factor
    for ridge in ROUNDING_RIDGES + REPAIR_RIDGES:
        factor, failed = lapack.dpotrf(matrix + np.diag(ridge * matrix.diagonal() + TINY))
        if failed:
            continue
        if ridge in REPAIR_RIDGES:
            warnings.warn(
                f"A matrix of information or variance was not positive definite, so {ridge:g} of "
                "its diagonal was added. Estimates and errors may be off by more than that: drop "
                "terms that nearly repeat others, or rescale columns that hold extreme values.",
                VarcoefWarning,
                stacklevel=2,
            )
        return factor
    raise ValueError(
        "The model's information matrix is not finite and positive definite. Rescale columns "
        "that hold extreme values, or choose a link that suits the response."
    )


def compact(matrix: Matrix) -> Any:
    """Return a large matrix that is mostly zeros as a sparse one, and any other as it is."""
    some = matrix[::SAMPLING_STRIDE]
    if len(matrix) < LEAST_SPARSE or np.count_nonzero(some) > SPARSE_SHARE * some.size:
        return matrix
    where = np.divmod(np.flatnonzero(matrix != 0), matrix.shape[1])
    return sparse.csr_array((matrix[where], where), matrix.shape)


def solve_factored(factor: Matrix, right: Array) -> Array:
    return lapack.dpotrs(factor, right)[0]


def invert_factored(factor: Matrix) -> Matrix:
    root = lapack.dtrtri(factor)[0]
    return root @ root.T


def invert(matrix: Matrix) -> Matrix:
    return invert_factored(cholesky(matrix))


def symmetric_root(matrix: Array) -> Array:
    """Square root of the positive part; unlike eigenvectors, it is continuous in the matrix."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.sqrt(np.maximum(values, 0))[..., None, :]) @ vectors.mT


def positive_part(matrix: Matrix) -> Matrix:
    """Set the negative eigenvalues of a symmetric matrix to zero."""
    root = symmetric_root(matrix)
    return root @ root


def invert_blocks(blocks: Array) -> Array:
    return 1 / blocks if blocks.shape[-1] == 1 else np.linalg.inv(blocks)
