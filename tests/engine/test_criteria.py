"""Derivatives and scans of the criteria, against their own values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from varcoef._engine.smoothing.criterion import Criterion
from varcoef._engine.solve.aliases import find_aliases
from varcoef._engine.solve.quadratic import Quadratic


def quadratic(rng, n_folds):
    X, r = rng.normal(size=(n_folds, 40, 8)), rng.normal(size=(n_folds, 40))
    return Quadratic(X.mT @ X, np.einsum("fnp,fn->fp", X, r), (r * r).sum(axis=1), np.ones(8))


@pytest.mark.parametrize("known_scale", [False, True])
@pytest.mark.parametrize("method", ["reml", "gcv", "cv"])
def test_derivatives_and_scans(method, known_scale):
    rng = np.random.default_rng(0)
    train = quadratic(rng, 3 if method == "cv" else 1)
    test = quadratic(rng, 3) if method == "cv" else train
    components = rng.random((2, 8)) * [[0, 1, 1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1, 1, 1]]
    criterion = Criterion(method, train, test, np.zeros((8, 8)), components, 40, 1, known_scale, 0)
    rho = np.array([1.0, 2.5])
    here = criterion(rho)
    for i, step in enumerate(1e-5 * np.eye(2)):
        up, down = criterion(rho + step), criterion(rho - step)
        assert_allclose(here.gradient[i], (up.value - down.value) / 2e-5, rtol=1e-6)
        assert_allclose(here.hessian[i], (up.gradient - down.gradient) / 2e-5, rtol=1e-5)
    grid = np.linspace(-6, 10, 5)
    expected = [[criterion(np.where(axis, x, rho)).value for x in grid] for axis in np.eye(2)]
    assert_allclose(criterion.scan(rho, {0: grid, 1: grid}), expected, rtol=1e-8)


def test_aliases_name_their_partners():
    a, b, c = np.random.default_rng(0).normal(size=(3, 50))
    X = np.column_stack([a, 1e-8 * b, 1e8 * (a - b), 0 * a, c, 3 * c])
    assert find_aliases(X.T @ X, np.arange(6), (X**2).sum(axis=0)) == {2: [0, 1], 3: [], 5: [4]}
