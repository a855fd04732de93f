"""Cross-validation with clusters and random effects, against dense refits of every fold."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GroupKFold, KFold, LeaveOneGroupOut

from tests.fitting import fit
from tests.reference.dense import TERMS, design, newton

OPTIONS = {"method": "cv", "penalty": "curvature", "cov_type": "nonrobust"}
STRENGTHS = np.geomspace(1e-5, 1e3, 9)


def held_out_squares(data, splits, lam):
    X, penalty, _ = design(data)
    y, total = data["y"].to_numpy(), 0
    for train, test in splits:
        coef, _ = newton(X[train], y[train], lam * penalty, "gaussian")
        total += np.sum((y[test] - X[test] @ coef) ** 2)
    return total


def with_clusters(data, n_clusters):
    """Give each cluster a slope of its own, so that it matters which are held out together."""
    cluster = data["h"] % n_clusters
    slopes = np.random.default_rng(1).normal(size=n_clusters)
    return data.assign(cluster=cluster, y=data["y"] + slopes[cluster] * data["z"])


@pytest.mark.parametrize(
    ("cv", "splitter"),
    [(6, LeaveOneGroupOut()), (10, LeaveOneGroupOut()), (GroupKFold(3), GroupKFold(3))],
    ids=["a fold each", "more folds than clusters", "splitter"],
)
def test_clusters_are_held_out_whole(data, cv, splitter):
    data = with_clusters(data, 6)
    splits = list(splitter.split(data, groups=data["cluster"]))
    results = fit(f"y ~ {TERMS}", data, groups="cluster", cv=cv, **OPTIONS)
    expected = held_out_squares(data, splits, results.lam.item())
    assert_allclose(results.criterion, expected, rtol=1e-6)
    assert expected < (1 + 1e-6) * min(held_out_squares(data, splits, lam) for lam in STRENGTHS)


@pytest.mark.parametrize("seed", [0, 1])
def test_clusters_are_shared_evenly_among_the_folds(data, seed):
    data = with_clusters(data, 6)
    results = fit(f"y ~ {TERMS}", data, groups="cluster", cv=2, seed=seed, **OPTIONS)
    halves = (data["cluster"].isin([0, *rest]).to_numpy() for rest in combinations(range(1, 6), 2))
    lam = results.lam.item()
    possible = [held_out_squares(data, [(half, ~half), (~half, half)], lam) for half in halves]
    assert np.isclose(results.criterion, possible, rtol=1e-6).sum() == 1


def test_random_effects_of_held_out_rows_come_from_the_training_rows(data):
    data = data[:240]
    data = data.assign(y=data["y"] + np.random.default_rng(1).normal(size=40)[data["h"]])
    results = fit(f"y ~ {TERMS} + re(h)", data, cv=KFold(4), **OPTIONS)

    X, penalty, _ = design(data)
    y, level = data["y"].to_numpy(), data["h"].to_numpy()
    ratio = results.variance_components.item() / results.scale
    covariance = np.eye(len(y)) + ratio * (level[:, None] == level)

    def held_out(lam):
        """Whiten the errors of the best linear predictions, which rows of a level share."""
        total = 0
        for train, test in KFold(4).split(X):
            precision = np.linalg.inv(covariance[np.ix_(train, train)])
            weighted = X[train].T @ precision
            coef = np.linalg.solve(weighted @ X[train] + 2 * lam * penalty, weighted @ y[train])
            residual, across = y - X @ coef, covariance[np.ix_(test, train)]
            error = residual[test] - across @ precision @ residual[train]
            left = covariance[np.ix_(test, test)] - across @ precision @ across.T
            total += error @ np.linalg.solve(left, error)
        return total

    expected = held_out(results.lam.item())
    assert_allclose(results.criterion, expected, rtol=1e-6)
    assert expected < (1 + 1e-6) * min(map(held_out, STRENGTHS))
