"""Average each curve in turn over its priors, given the penalties of the others."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import lapack

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.smoothing.efficient_score import EfficientScore, efficient_score
from varcoef._engine.smoothing.mixture import mixture
from varcoef._engine.smoothing.prior import Prior
from varcoef._engine.solve.bordered import BORDER, Bordered, by_size, eliminated
from varcoef._engine.solve.linear_algebra import invert, positive_part
from varcoef._engine.solve.minimum import Minimum
from varcoef._engine.solve.quadratic import Quadratic

LEAST_VARIANCE_SHARE = 1e-8  # of what the data alone would leave; it bounds the penalty


def sweep(minimum: Minimum, priors: Sequence[Prior], scales: Vector, fixed: Vector) -> Matrix:
    """Return the penalty after averaging each curve; a ``fixed`` ridge stays in it.

    ``scales`` gives the dispersion at each coefficient.
    """
    if isinstance(minimum.factored, Bordered):
        return _by_blocks(minimum, minimum.factored.blocks, priors, scales, fixed)
    penalty, quadratic = minimum.penalty.copy(), minimum.quadratic
    total = quadratic.information + penalty
    # The inverse, as the penalties change, is the first one plus changes' @ regressions.
    changes, regressions = np.empty((2, len(penalty), len(penalty)))
    done = 0
    for prior in priors:
        index = prior.where
        columns = minimum.inverse[:, index] + changes[:done].T @ regressions[:done, index]
        total[index, index] = quadratic.information[index, index]
        data = efficient_score(quadratic, total.dot, columns, index)
        penalty[index, index], covariance = _averaged(data, prior, scales, fixed)
        if prior is priors[-1]:
            break
        total[index, index] += penalty[index, index]
        new = slice(done, done + len(covariance))
        regressions[new] = data.regression.T
        changes[new] = (covariance - columns[index]) @ data.regression.T
        done = new.stop
    return penalty


def _averaged(
    data: EfficientScore, prior: Prior, scales: Vector, fixed: Vector
) -> tuple[Matrix, Matrix]:
    """Return a curve's penalty, and its covariance under that."""
    ridge, identity = np.diag(fixed[prior.where]), np.eye(len(data.score))
    data = replace(data, information=data.information + ridge)
    covariance = mixture(data, scales[prior.where][0], prior).within()
    covariance += identity * (LEAST_VARIANCE_SHARE / data.typical)
    own = invert(covariance) - data.information
    if lapack.dpotrf(own)[1]:
        # Under an overwhelming signal the penalty is smaller than that bound's effect.
        own = positive_part(own) + identity * (0.1 * LEAST_VARIANCE_SHARE * data.typical)
    return own + ridge, covariance


def _by_blocks(
    minimum: Minimum, blocks: Vector, priors: Sequence[Prior], scales: Vector, fixed: Vector
) -> Matrix:
    """A curve meets the other blocks only through what they take from the border."""
    information, score = minimum.quadratic.information, minimum.quadratic.score_at_zero
    penalty, border = minimum.penalty.copy(), np.flatnonzero(blocks == BORDER)

    def taken_by(index: Matrix) -> Matrix:
        """From the border's information, and in the last column from its score."""
        parts = [(index[:, :, None], columns) for columns in (index[:, None], border)]
        root, cross = eliminated(*(information[part] + penalty[part] for part in parts))
        right = np.concatenate([cross, root @ score[index, None]], axis=2)
        return np.tensordot(cross, right, ([0, 1], [0, 1]))

    taken, n_border = sum(map(taken_by, by_size(blocks))), len(border)
    for prior in priors:
        index = np.arange(len(blocks))[prior.where]
        own = np.flatnonzero(np.isin(blocks, blocks[index]) & (blocks != BORDER))
        near = np.r_[border, own]
        square, others = np.ix_(near, near), taken - taken_by(own[None])
        local, local_score = information[square], score[near]
        local[:n_border, :n_border] -= others[:, :-1]
        local_score[:n_border] -= others[:, -1]
        quadratic = Quadratic(local, local_score, np.zeros(()), 0 * local_score)
        inside = np.equal.outer(index, near).argmax(axis=1)
        total = local + penalty[square]
        columns = invert(total)[:, inside]
        total[np.ix_(inside, inside)] = local[np.ix_(inside, inside)]
        data = efficient_score(quadratic, total.dot, columns, inside)
        data = replace(data, typical=float(information.diagonal()[index].mean()))
        penalty[prior.where, prior.where] = _averaged(data, prior, scales, fixed)[0]
        taken = others + taken_by(own[None])
    return penalty
