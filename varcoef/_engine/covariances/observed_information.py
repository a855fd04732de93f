"""The likelihood's own curvature, which statsmodels and glmmTMB put in their covariances."""

from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from varcoef._engine.arrays import Matrix, Vector
from varcoef._engine.families.derivatives import Derivatives, from_entries
from varcoef._engine.families.family import Family
from varcoef._engine.families.likelihood import Working
from varcoef._engine.fitting.solution import Solution
from varcoef._engine.rows.rows import Rows, in_full


def observed_information(solution: Solution) -> Matrix:
    """Return minus the Hessian, which differs from its expectation for non-canonical links."""
    task, family = solution.task, solution.task.family
    if family.has_observed_information or task.posterior is not None:
        return solution.minimum.quadratic.information
    if task.design.n_predictors > 1:
        gram = task.gram(solution.coef, partial(_hessian, family))
    else:
        # The kernel needs real root weights, so rows that curve the wrong way are a second pass.
        up, down = (task.gram(solution.coef, partial(_curvature, family, s)) for s in (1, -1))
        gram = up + down.combined(-np.ones((1, 1)))
    model = replace(solution.model, gram=gram, at=solution.coef)
    return model.reduced(solution.strengths.level_rho).quadratic.information[0]


def _curvature(family: Family, sign: int, rows: Rows, eta: Vector) -> Working:
    step = 1e-5 * (np.abs(eta) if family.link.in_units_of_response else 1)
    fall = family.score(rows, eta - step) - family.score(rows, eta + step)
    return np.sqrt(np.maximum(sign * fall / (2 * step), 0)), 0 * eta, 0 * eta


def _hessian(family: Family, rows: Rows, eta: Matrix) -> Derivatives:
    found, falls = family.derivatives(rows, eta), []
    unit = (found.own().sum(axis=1) / np.sum(in_full(rows.weight, rows.n))) ** -0.5
    for step in np.diag(1e-4 * np.where(np.arange(len(eta)) > 0, 1, unit)):
        fall = family.score(rows, eta - step[:, None]) - family.score(rows, eta + step[:, None])
        falls.append(fall / (2 * step.sum()))
    own = np.array([fall[a] for a, fall in enumerate(falls)])
    between = {(a, b): falls[a][b] for a, b in combinations(range(len(eta)), 2)}
    return from_entries(found.half_deviance, found.score, own, between)
