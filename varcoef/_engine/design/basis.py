"""Bases as tables of polynomial pieces, in coordinates that make the penalty diagonal."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import linalg, sparse

from varcoef._engine.arrays import Array, Matrix, Vector

_nodes, _weights = np.polynomial.legendre.leggauss(4)
NODES, NODE_WEIGHTS = (_nodes + 1) / 2, _weights / 2  # exact on [0, 1] up to degree 7
_POWERS = np.vander(NODES, 4, increasing=True)
_DERIVATIVE = np.diag([1.0, 2.0, 3.0], k=1)  # monomial coefficients of p to those of p'
_BERNSTEIN = np.array([[3, 0, 0, 0], [3, 1, 0, 0], [3, 2, 1, 0], [3, 3, 3, 3]]) / 3
LEAST_RUN = 300  # rows of one cell, which repay a product of their own


@dataclass(frozen=True, eq=False)
class Basis:
    """Functions that are a polynomial in local coordinates t on each cell of the unit cube.

    A spline's first function is 1, and the others are ordered from smooth to rough.
    """

    knots: tuple[Vector, ...]  # per direction, from 0 to 1; none for constants and levels
    pieces: Array  # (n_cells, 4 ** n_directions, size): monomials of t to functions
    roughness: Matrix  # (n_directions, size): each function's integrated squared curvature
    cyclic: bool = False
    uncentered: Basis | None = None  # the same for all data on these knots, so a key for caches

    @property
    def n_cells(self) -> int:
        return self.pieces.shape[0]

    @property
    def n_local(self) -> int:
        return self.pieces.shape[1]

    @property
    def size(self) -> int:
        return self.pieces.shape[2]

    @cached_property
    def _evenly_spaced(self) -> list[bool]:
        return [bool(np.ptp(np.diff(knots)) < 1e-14) for knots in self.knots]

    def locate(self, x: list[Vector]) -> tuple[Vector, Matrix]:
        """Return the cell of each point and its local coordinates, (n_directions, n)."""
        if len(x[0]) > 1 and not any(each.strides[0] for each in x):  # one point, repeated
            cell, t = self.locate([each[:1] for each in x])
            return np.broadcast_to(cell, len(x[0])), np.broadcast_to(t, (len(x), len(x[0])))
        cell, t = np.empty(0, np.uint16), np.empty((len(x), len(x[0])))
        for direction, knots in enumerate(self.knots):
            n_intervals = len(knots) - 1
            if self._evenly_spaced[direction]:
                scaled = np.multiply(x[direction], n_intervals, out=t[direction])
                interval = scaled.clip(0, n_intervals - 1).astype(np.uint16)
                scaled -= interval
            else:
                found = np.searchsorted(knots[1:-1], x[direction], side="right")
                t[direction] = (x[direction] - knots[found]) / np.diff(knots)[found]
                interval = found.astype(np.uint16)
            cell = cell * np.uint16(n_intervals) + interval if direction else interval
        return cell, t

    def places(self, cell: Vector, t: Matrix) -> list[Vector]:
        """Invert ``locate``."""
        intervals = np.unravel_index(cell, [len(knots) - 1 for knots in self.knots])
        parts = zip(self.knots, intervals, t, strict=True)
        return [knots[i] + np.diff(knots)[i] * local for knots, i, local in parts]

    def sums(self, cell: Vector, local: Matrix, key: Vector, n_keys: int) -> Matrix:
        """Sum by key the functions of rows whose monomials are ``local``: (n_keys, size)."""
        column = cell.astype(np.int32) * self.n_local + np.arange(self.n_local, dtype="i4")[:, None]
        row = np.tile(key.astype(np.int32, copy=False), self.n_local)
        shape = (n_keys, self.n_cells * self.n_local)
        scattered = sparse.coo_array((local.ravel(), (row, column.ravel())), shape=shape)
        return scattered @ self.pieces.reshape(-1, self.size)

    def values(self, cell: Vector, local: Matrix) -> Matrix:
        """Evaluate the functions at rows whose monomials are ``local``: (n, size)."""
        if len(cell) * self.n_local * self.size < 50_000:  # too few to repay a sparse matrix
            return (local.T[:, None, :] @ self.pieces[cell])[:, 0]
        if (found := along_runs(self.pieces, cell, local)) is not None:
            return found.T
        return self.sums(cell, local, np.arange(len(cell), dtype=np.int32), len(cell))

    def at(self, x: list[Vector]) -> Matrix:
        """Evaluate the functions at points: (n, size)."""
        cell, t = self.locate(x)
        return self.values(cell, monomials(t, beyond=True))

    def slopes(self, x: Vector) -> Matrix:
        """Differentiate the functions of one direction: (n, size)."""
        cell, t = self.locate([x])
        local = _DERIVATIVE.T @ monomials(t)
        return self.values(cell, local / np.diff(self.knots[0])[cell])

    def centered(self, means: Vector) -> Basis:
        """Subtract constants from all functions but the first, which no penalty notices."""
        pieces = self.pieces.copy()
        pieces[:, 0, 1:] -= means
        return replace(self, pieces=pieces, uncentered=self)

    def control_points(self) -> Array:
        """Bernstein coefficients (n_cells, n_local, size): a piece lies within their hull."""
        return (_BERNSTEIN if self.n_local == 4 else np.kron(_BERNSTEIN, _BERNSTEIN)) @ self.pieces


def monomials(t: Matrix, beyond: bool = False) -> Matrix:
    """Return (4 ** n_directions, n) products of powers; ``beyond`` [0, 1] they follow a tangent."""
    result = np.ones((1, t.shape[1]))
    for direction, coordinate in enumerate(t):
        inside = coordinate.clip(0, 1) if beyond else coordinate
        powers = np.empty((4, len(inside)))
        powers[0], powers[1] = 1, inside
        np.multiply(inside, inside, out=powers[2])
        np.multiply(powers[2], inside, out=powers[3])
        if beyond:
            powers += (_DERIVATIVE.T @ powers) * (coordinate - inside)
        shape = 4 * len(result), len(inside)
        result = (result[:, None] * powers).reshape(shape) if direction else powers
    return result


def along_runs(pieces: Array, cell: Vector, local: Matrix) -> Matrix | None:
    """Evaluate polynomials at rows that come in long runs of one cell, (n_polynomials, n)."""
    changes = cell[1:] != cell[:-1]
    if (np.count_nonzero(changes) + 1) * LEAST_RUN > len(cell):
        return None
    values = np.empty((pieces.shape[2], len(cell)))
    for start, stop in pairwise([0, *(np.flatnonzero(changes) + 1).tolist(), len(cell)]):
        np.matmul(pieces[cell[start]].T, local[:, start:stop], out=values[:, start:stop])
    return values


CONSTANT = Basis((), np.ones((1, 1, 1)), np.zeros((0, 1)))


def indicators(n_levels: int) -> Basis:
    """Indicators of the levels; one further cell, all zero, serves levels not seen before."""
    return Basis((), np.eye(n_levels + 1, n_levels)[:, None, :], np.zeros((0, n_levels)))


def spline(
    knots: Vector,
    evaluate: Callable[[Vector], Matrix],
    *,
    natural: bool = False,
    cyclic: bool = False,
) -> Basis:
    """Tabulate the cubic splines that ``evaluate`` defines, orthonormal on [0, 1]."""
    width = np.diff(knots)
    x = (knots[:-1, None] + width[:, None] * NODES).ravel()
    values = np.asarray(evaluate(x))
    pieces = np.linalg.solve(_POWERS, values.reshape(len(width), 4, -1))
    second = _DERIVATIVE @ _DERIVATIVE @ pieces / width[:, None, None] ** 2
    root_weight = np.sqrt(width[:, None] * NODE_WEIGHTS).reshape(-1, 1)

    # The functions without curvature are written down exactly: 1, and x unless cyclic.
    free = np.zeros((len(width), 4, 1 if cyclic else 2))
    free[:, 0, 0] = 1
    if not cyclic:
        free[:, 0, 1], free[:, 1, 1] = np.sqrt(12) * (knots[:-1] - 0.5), np.sqrt(12) * width
    conditions = (root_weight**2 * (_POWERS @ free).reshape(len(x), -1)).T @ values
    if natural:
        ends = np.array([second[0, 0], second[-1].sum(axis=0)])
        conditions = np.vstack([conditions, ends / np.linalg.norm(ends, axis=1, keepdims=True)])
    rest = linalg.null_space(conditions)
    root_curvature = np.zeros(0)
    if rest.size:
        # Second derivatives are straight lines, whose squares two orthogonal rows integrate.
        lines = np.stack([second[:, 0] + second[:, 1] / 2, second[:, 1] / np.sqrt(12)], axis=1)
        curvature = (lines * np.sqrt(width)[:, None, None]).reshape(-1, len(rest))
        weighted = sparse.csr_array(root_weight * values)
        lower = np.linalg.cholesky(rest.T @ ((weighted.T @ weighted) @ rest))
        rest = linalg.solve_triangular(lower, rest.T, lower=True).T
        triangle = np.linalg.qr(sparse.csr_array(curvature) @ rest, mode="r")
        _, root_curvature, rotation = np.linalg.svd(triangle, False)
        rest = rest @ rotation[::-1].T
        rest *= np.where(values[0] @ rest < 0, -1, 1)
    bent = sparse.csr_array(pieces.reshape(len(x), -1)) @ rest
    roughness = np.r_[np.zeros(free.shape[2]), root_curvature[::-1] ** 2]
    pieces = np.concatenate([free, bent.reshape(len(width), 4, -1)], axis=2)
    return Basis((knots,), pieces, roughness[None], cyclic)


def tensor(first: Basis, second: Basis) -> Basis:
    """Products of two orthonormal bases, with the exact curvature in each direction."""
    pieces = np.einsum("cak,dbl->cdabkl", first.pieces, second.pieces)
    roughness = [np.repeat(first.roughness, second.size), np.tile(second.roughness[0], first.size)]
    return Basis(
        first.knots + second.knots,
        pieces.reshape(first.n_cells * second.n_cells, 16, -1),
        np.array(roughness),
    )
