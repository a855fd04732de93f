"""The design matrix that the engine never builds, and Newton's method on it."""

import numpy as np
from scipy import linalg
from scipy.interpolate import BSpline
from scipy.special import expit

KNOTS = [0.1, 0.5, 0.501, 0.8]
TERMS = f"x + vc(z, u, knots={KNOTS})"
MEANS = {"gaussian": lambda eta: eta, "binomial": expit, "poisson": np.exp}
RESPONSES = {"gaussian": "y", "binomial": "binary", "poisson": "count"}


def splines(u):
    """Return the basis at u, and its curvature penalty by Simpson's rule, which is exact."""
    edges = np.r_[u.min(), KNOTS, u.max()]
    basis = BSpline(np.pad(edges, 3, "edge"), np.eye(len(KNOTS) + 4), 3)
    penalty = 0
    for points, weight in (edges[:-1], 1), (edges[1:], 1), ((edges[1:] + edges[:-1]) / 2, 4):
        second = basis(points, 2)
        penalty = penalty + second.T @ (second * (weight * np.diff(edges) / 6)[:, None])
    return basis, penalty


def design(data):
    basis, penalty = splines(data["u"])
    X = np.column_stack([np.ones(len(data)), data["x"], basis(data["u"]) * data[["z"]].to_numpy()])
    return X, linalg.block_diag(0, 0, penalty), basis


def newton(X, y, penalty, family, weight=1):
    coef = np.zeros(X.shape[1])
    for _ in range(12):
        mean = MEANS[family](X @ coef)
        variance = {"gaussian": 1 + 0 * mean, "binomial": mean * (1 - mean), "poisson": mean}[
            family
        ]
        hessian = X.T @ ((weight * variance)[:, None] * X) + 2 * penalty
        coef = coef + np.linalg.solve(hessian, X.T @ (weight * (y - mean)) - 2 * penalty @ coef)
    return coef, np.linalg.inv(hessian)
