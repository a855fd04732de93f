"""The effects of large crossed factors, by conjugate gradients or a sparse factorisation.

The two fail on opposite designs. Levels that are linked at random need few steps, and would fill
a factor; levels that form chains need many, and leave it sparse.
"""

import warnings
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from scipy import linalg
lazy from scipy.sparse.csgraph import reverse_cuthill_mckee
lazy from scipy.sparse.linalg import splu

from varcoef._engine.arrays import TINY, Array, Matrix, Vector
from varcoef._engine.design.level_sums import blockwise
from varcoef._engine.solve.level_covariance import LevelCovariance, unlinked
from varcoef._engine.solve.linear_algebra import invert_blocks
from varcoef.exceptions import ConvergenceWarning

TOLERANCE = 1e-12  # share of a right side's sum of squares that may be left unexplained
QUICK_STEPS, MOST_STEPS = 30, 5000
MOST_OPERATIONS = 1e10  # of a factorisation, as the matrix's envelope bounds them
N_PROBES, PROBE_LOOSENESS = 16, 1e6
LANCZOS_STEPS = 30


class SparseCore:
    """The matrix is ``rest - coupling' links``, which is formed only to be factored."""

    def __init__(self, rest: Any, coupling: Any, links: Any, shapes: list[tuple[int, int]]) -> None:
        self.rest, self.coupling, self.links, self.shapes = rest, coupling, links, shapes
        self.inverses = [invert_blocks(own) for own in self._diagonal_blocks()]
        self.factor: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"factor": None}  # which cannot be pickled, and is found again

    def _diagonal_blocks(self) -> Iterator[Array]:
        start = 0
        for n_levels, r in self.shapes:
            blocks, stop = np.empty((n_levels, r, r)), start + n_levels * r
            for i, j in zip(*np.tril_indices(r), strict=True):
                one, other = slice(start + i, stop, r), slice(start + j, stop, r)
                through = self.coupling[:, one].multiply(self.links[:, other]).sum(axis=0)
                blocks[:, i, j] = blocks[:, j, i] = self.rest[one, other].diagonal() - through
            yield blocks
            start = stop

    def _times(self, x: Matrix) -> Matrix:
        return self.rest @ x - self.coupling.T @ (self.links @ x)

    def _preconditioned(self, x: Matrix) -> Matrix:
        return blockwise(self.inverses, self.shapes, x)

    def solve(self, right: Matrix, sizes: Vector | float) -> tuple[Matrix, Matrix]:
        if self.factor is None:
            steps = self._steps(right, sizes)
            found = next(filter(None, islice(steps, QUICK_STEPS)), None)
            self.factor = None if found else self._factored()
        if self.factor is not None:
            solved = self.factor.solve(right)
            return solved, right.T @ solved
        solved, residual = found or next(filter(None, steps))
        explained = solved.T @ (right + residual)  # which errs only to second order
        return solved, (explained + explained.T) / 2

    def _steps(self, right: Matrix, sizes: Vector | float) -> Iterator[Any]:
        """Yield None for each step of conjugate gradients, then the solution and its residual."""
        solved, residual = np.zeros(right.shape), right.copy()
        direction = self._preconditioned(residual)
        left = np.einsum("qk,qk->k", residual, direction)
        enough = TOLERANCE * (sizes + left)
        for _ in range(MOST_STEPS):
            if not (active := np.flatnonzero(left > enough)).size:
                break
            yield None
            along = np.ascontiguousarray(direction[:, active])
            moved = self._times(along)
            length = left[active] / np.maximum(np.einsum("qk,qk->k", along, moved), TINY)
            solved[:, active] += length * along
            residual[:, active] = remaining = residual[:, active] - length * moved
            scaled = self._preconditioned(remaining)
            now = np.einsum("qk,qk->k", remaining, scaled)
            direction[:, active], left[active] = scaled + now / left[active] * along, now
        else:
            warnings.warn(
                f"The effects of crossed factors had not converged after {MOST_STEPS:,} steps, "
                "since few rows link their levels. Fit the largest connected part of the data.",
                ConvergenceWarning,
                stacklevel=2,
            )
        yield solved, residual

    def _factored(self) -> Any:
        """Return the factorisation, unless it could cost too much."""
        if (np.diff(self.links.indptr).astype(float) ** 2).sum() > MOST_OPERATIONS / 100:
            return None
        matrix = (self.rest - self.coupling.T @ self.links).tocsr()
        place = reverse_cuthill_mckee(matrix, symmetric_mode=True).argsort()
        reach = place - np.minimum.reduceat(place[matrix.indices], matrix.indptr[:-1])
        if (reach.astype(float) ** 2).sum() > MOST_OPERATIONS:
            return None
        options = {"SymmetricMode": True}
        return splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options)

    @cached_property
    def covariance(self) -> LevelCovariance:
        """Without the covariances between these levels."""
        return unlinked(self.inverses)

    @property
    def _probes(self) -> Matrix:
        return np.random.default_rng(0).choice([-1.0, 1.0], (self.rest.shape[0], N_PROBES))

    @cached_property
    def missed(self) -> tuple[Matrix, Matrix]:
        probes = self._probes
        # The probes' own noise is far larger than what a loose solve adds.
        sizes = PROBE_LOOSENESS * np.vecdot(probes.T, self._preconditioned(probes).T)
        return self.solve(probes, sizes)[0] - self._preconditioned(probes), probes / N_PROBES

    @property
    def log_det(self) -> float:
        """Exact if it was factored. Else its blocks', and the rest by Lanczos quadrature."""
        if self.factor is not None:
            return float(np.log(self.factor.U.diagonal()).sum())
        roots = [np.linalg.cholesky(inverse) for inverse in self.inverses]
        size = self.rest.shape[0]
        current, previous, coupling = self._probes / np.sqrt(size), 0.0, np.zeros(N_PROBES)
        steps = []
        for _ in range(LANCZOS_STEPS):
            moved = self._times(blockwise(roots, self.shapes, current))
            moved = blockwise([root.mT for root in roots], self.shapes, moved) - coupling * previous
            own = np.einsum("qk,qk->k", moved, current)
            moved -= own * current
            coupling = np.linalg.norm(moved, axis=0)
            previous, current = current, moved / np.maximum(coupling, TINY)
            steps.append([own, coupling])
        total = 0.0
        for diagonal, beside in np.transpose(steps, (2, 1, 0)):
            values, vectors = linalg.eigh_tridiagonal(diagonal, beside[:-1])
            # The whitened matrix has a trace of its size, so that part of the noise can go.
            total += vectors[0] ** 2 @ (np.log(np.maximum(values, TINY)) - (values - 1))
        of_blocks = -sum(np.linalg.slogdet(inverse)[1].sum() for inverse in self.inverses)
        return float(of_blocks + size * total / N_PROBES)
