"""The partial likelihood, with its score and information."""

import numpy as np
from scipy.linalg import lapack

from varcoef._engine.arrays import NO_INFORMATION, Array, Matrix, Vector
from varcoef._engine.solve.linear_algebra import positive_part
from varcoef._engine.survival.hazards import Hazards
from varcoef._engine.survival.risk_sets import RiskSets

LEAST_SHARE = 1e-9  # of its sum of squares: a column that keeps less never varies in a risk set


def partial_products(hazards: Hazards) -> tuple[Matrix, float]:
    """Return the information with the score as its last row and column, and the deviance."""
    sets, p, steady = hazards.sets, hazards.sets.p, hazards.sets.split(hazards.coef)[1]
    rest, nodes = sets.columns[1 + p :], hazards.curves.shape[:2]
    score = np.zeros((*nodes, p + len(rest)))
    of_curves = np.zeros((*nodes, p, p + len(rest)))  # the multipliers' rows of the information
    of_rest, expected, loglike = np.zeros((len(rest),) * 2), np.zeros(len(sets.row)), 0.0
    whole = np.zeros((sets.n_strata, *nodes))  # the hazard of outlasting each cell
    for c, (cell, moments) in enumerate(zip(sets.cells, hazards.moments(), strict=True)):
        columns, shares = sets.columns[1:, cell.entries], cell.lagrange
        mean, tied, (first, cross, last) = moments.mean, moments.tied_part, moments.of_ties
        counted, tied_shares = np.zeros((len(shares), columns.shape[1])), shares[:, cell.tied]
        counted[:, cell.events] = cell.event_weights(sets.weight)
        by_node, by_run = moments.exposure(cell)
        whole[cell.strata, c], expected[cell.entries] = by_run.T, by_node.sum(axis=0)

        observed = counted @ columns.T
        loglike += np.vdot(observed[:, :p], hazards.curves[c]) + observed[:, p:].sum(0) @ steady
        loglike -= np.vdot(shares * cell.weight, np.log(moments.total))
        loglike -= np.vdot(tied_shares, moments.log_kept)
        if sets.offset is not None:
            loglike += counted.sum(axis=0) @ sets.offset[cell.entries]
        score[c] = observed - np.vecdot(mean, (shares * moments.first)[:, None])
        between = moments.less_tied(cell, shares * moments.second, tied_shares * cross) @ mean.mT
        if cell.tied.size:
            score[c] += np.vecdot(tied, (tied_shares * first)[:, None])
            missed = mean[..., cell.tied] * cross[:, None] - tied * last[:, None]
            between -= (missed * tied_shares[:, None]) @ tied.mT
        of_curves[c] = (by_node[:, None] * columns[:p]) @ columns.T - between[:, :p]
        of_rest -= between[:, p:, p:].sum(axis=0)
    if len(sets.cells) > 1:
        later = _outlasting_squares(hazards, whole.reshape(sets.n_strata, -1), expected)
        of_curves += later.reshape(of_curves.shape)
    squares = (rest * expected) @ rest.T
    varies = (squares + of_rest).diagonal() >= LEAST_SHARE * squares.diagonal()
    return _in_design(sets, score, of_curves, squares + of_rest, varies), -2 * loglike


def _outlasting_squares(hazards: Hazards, whole: Matrix, expected: Vector) -> Array:
    """Return their multipliers' products with all columns, and add to their expected events."""
    sets, p, width = hazards.sets, hazards.sets.p, len(hazards.sets.columns) - 1
    one, other = np.triu_indices(p, m=width)
    sums, starts = np.zeros((whole.shape[1], len(one))), np.searchsorted(one, np.arange(p + 1))
    for tile, relative in hazards.outlasting():
        columns, stratum, steady = sets.columns[1:, tile], sets.stratum[tile], hazards.steady[tile]
        hazard = whole[:, : len(relative)]
        if stratum[0] == stratum[-1]:
            hazard = hazard[stratum[0]]
        else:
            relative *= hazard[stratum].T
            hazard = np.ones(len(relative))
        expected[tile] += steady * (hazard @ relative)
        products = np.empty((len(one), len(stratum)))
        for j, weighted in enumerate(columns[:p] * steady):
            np.multiply(columns[j:], weighted, out=products[starts[j] : starts[j + 1]])
        sums[: len(relative)] += hazard[:, None] * (relative @ products.T)
    found = np.zeros((len(sums), p, width))
    found[:, one, other] = sums
    found[:, :, :p] += np.triu(found[:, :, :p], 1).mT
    return found


def _in_design(
    sets: RiskSets, score: Array, of_curves: Array, of_rest: Matrix, varies: Vector
) -> Matrix:
    """Map sums at the nodes to the coefficients."""
    p, n_varying = sets.p, sets.at_nodes.shape[3]
    size, n_local = n_varying + len(of_rest), len(sets.cells) * sets.n_nodes * p
    stacked = sets.at_nodes.reshape(n_local, n_varying)
    right = np.concatenate([of_curves[..., :p] @ sets.at_nodes, of_curves[..., p:]], axis=3)
    found = np.zeros((size + 1, size + 1))
    found[:n_varying, :-1] = stacked.T @ right.reshape(n_local, size)
    found[n_varying:-1, :n_varying] = found[:n_varying, n_varying:-1].T
    found[n_varying:-1, n_varying:-1] = of_rest
    found[-1, :-1] = np.r_[score[..., :p].ravel() @ stacked, score[..., p:].sum(axis=(0, 1))]
    found[:, -1] = found[-1]
    idle = n_varying + np.flatnonzero(~varies)
    found[idle], found[:, idle] = 0, 0
    if p and np.isfinite(found).all():
        found[:-1, :-1] = _definite(found[:-1, :-1])
    back = np.r_[sets.positions.argsort(), size]
    return found[back][:, back]


def _definite(information: Matrix) -> Matrix:
    """The exact one is. Interpolation can miss that for rough functions in tiny risk sets."""
    size = np.abs(information.diagonal())
    if not lapack.dpotrf(information + np.diag(LEAST_SHARE * size + NO_INFORMATION))[1]:
        return information
    units = np.sqrt(np.outer(size, size))
    return positive_part(information / np.where(units > 0, units, 1)) * units
