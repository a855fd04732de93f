"""The average over priors, against a Bayesian model average on the n x n covariances of y.

Under prior i, y is normal about the unpenalized terms with covariance scale * I + X C_i X', where X
holds the curve's varying part. That density is the evidence; conditioning on y gives the posterior.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, special
from scipy.interpolate import BSpline

from tests.fitting import fit


def squared_exponential(r):
    return np.exp(-(r**2) / 2)


def matern(r):
    return (1 + np.sqrt(3) * r) * np.exp(-np.sqrt(3) * r)


# Prior weight, correlation, length on the unit axis, and the place around which that is stretched.
N_ROWS, N_SPLINES = 300, 10
SHAPES = [
    (2, squared_exponential, 3.0, None),
    (2, squared_exponential, 0.5, None),
    (1, squared_exponential, 0.25, None),
    (1, squared_exponential, 0.11, None),
    (2, matern, 1.5, None),
    *((0.04 * np.exp(-1500 / N_ROWS), matern, 0.5, eighth / 8) for eighth in range(1, 8)),
]
# A normal bump of this width takes this much of the axis.
STRETCH_WIDTH, STRETCH_SHARE = 0.075, 0.95
POINTS_PER_INTERVAL = 4  # of the midpoint rule that projects a process on the splines

# A strength is the chi-square that the prior expects. They are evenly spaced in the logarithm.
N_STRENGTHS, WEAKEST = 32, 0.3
EDF_POWER = 1.15  # of a prior's edf in its weight, for pointwise intervals


def strongest(observed_chi_square):
    return 1e4 * (observed_chi_square + 10)


OPTIONS = {"method": "reml", "penalty": "auto", "cov_type": "nonrobust", "tol": 1e-13}

AT = np.linspace(0, 1, 21)
CURVES = {
    "constant": lambda u: 1 + 0 * u,
    "line": lambda u: 1.2 * u,
    "wave": lambda u: np.sin(9 * u),
    "peak": lambda u: 3 * np.exp(-(((u - 0.75) / 0.08) ** 2)),
}


def varying_splines():
    """Return the cubic splines that integrate to zero, orthonormal on [0, 1]."""
    edges = np.linspace(0, 1, N_SPLINES - 2)
    knots = np.pad(edges, 3, "edge")
    splines = BSpline(knots, np.eye(N_SPLINES), 3)
    nodes, weights = special.roots_sh_legendre(4)  # exact for products of cubics
    values = splines((edges[:-1, None] + edges[1] * nodes).ravel())
    weights = np.tile(edges[1] * weights, len(edges) - 1)
    centered = linalg.null_space([weights @ values])
    products = centered.T @ (values.T * weights) @ values @ centered
    return BSpline(knots, centered @ linalg.inv(linalg.cholesky(products)), 3)


SPLINES = varying_splines()


def projected(correlation, length, place):
    """Return the covariance of a process's spline coefficients, at a mean variance of 1."""
    n_points = POINTS_PER_INTERVAL * (N_SPLINES - 3)
    x = (np.arange(n_points) + 0.5) / n_points
    least_squares = linalg.pinv(np.c_[np.ones(n_points), SPLINES(x)])[1:]
    if place is not None:
        bump = special.softmax(-(((x - place) / STRETCH_WIDTH) ** 2) / 2)
        x = (1 - STRETCH_SHARE) * x + STRETCH_SHARE * (bump.cumsum() - bump / 2)
    covariance = least_squares @ correlation(abs(x[:, None] - x) / length) @ least_squares.T
    return covariance / covariance.trace()


class Posteriors(NamedTuple):
    """The posterior of a curve's varying part under each prior."""

    weight: np.ndarray  # (n_priors,)
    mean: np.ndarray  # (n_priors, size)
    covariance: np.ndarray  # (n_priors, size, size)

    information: np.ndarray  # (size, size), whatever the prior

    def average(self, values):
        return np.tensordot(self.weight, values, 1)

    @property
    def edf(self):
        return np.einsum("ijk,kj->i", self.covariance, self.information)


def posteriors(y, X, flat, noise, typical):
    """Condition on y ~ N(flat b + X theta, noise), with a flat prior on b.

    ``typical`` is the mean information of the coefficients theta, which turns a strength into a
    variance.
    """
    contrasts = linalg.null_space(flat.T)  # all that y says, whatever b is
    y, X, noise = contrasts.T @ y, contrasts.T @ X, contrasts.T @ noise @ contrasts
    information, score = X.T @ linalg.solve(noise, X), X.T @ linalg.solve(noise, y)
    observed = score @ linalg.solve(information, score)
    strengths = np.geomspace(WEAKEST, strongest(observed), N_STRENGTHS)

    shapes = np.array([projected(*shape) for _, *shape in SHAPES])
    priors = np.concatenate(shapes[:, None] * strengths[:, None, None] / typical)
    prior_weight = np.repeat([weight for weight, *_ in SHAPES], N_STRENGTHS)

    marginal = noise + X @ priors @ X.T
    solved = np.linalg.solve(marginal, np.c_[y, X])
    log_evidence = -(np.linalg.slogdet(marginal)[1] + solved[..., 0] @ y) / 2
    gain = priors @ X.T @ solved
    return Posteriors(
        special.softmax(np.log(prior_weight) + log_evidence),
        gain[..., 0],
        priors - gain[..., 1:] @ priors,
        information,
    )


def draw(curve):
    rng = np.random.default_rng(0)
    u = np.r_[0, 1, rng.beta(1.3, 1, N_ROWS - 2)]
    z, x, noise = rng.normal(size=(3, N_ROWS))
    w = rng.uniform(0.5, 2, N_ROWS)
    z, x = z + 0.5, x + 0.6 * z
    y = 2 + 0.5 * x + CURVES[curve](u) * z + 0.6 * noise / np.sqrt(w)
    return pd.DataFrame({"y": y, "u": u, "z": z, "x": x, "w": w})


def varying_columns(data, multiplier, scale):
    """Return a curve's columns, centred over the rows, and their mean information."""
    X = data[[multiplier]].to_numpy() * (SPLINES(data["u"]) - SPLINES(data["u"]).mean(axis=0))
    return X, np.mean(data["w"].to_numpy() @ X**2) / scale


@pytest.mark.parametrize("curve", CURVES)
def test_a_curve_is_the_posterior_mean_over_all_priors(curve):
    data = draw(curve)
    results = fit(f"y ~ x + vc(z, u, k={N_SPLINES})", data, var_weights="w", **OPTIONS)
    y, w, scale = data["y"].to_numpy(), data["w"].to_numpy(), results.scale
    flat = np.c_[np.ones(N_ROWS), data[["x", "z"]]]
    X, typical = varying_columns(data, "z", scale)

    each = posteriors(y, X, flat, np.diag(scale / w), typical)
    theta, edf = each.average(each.mean), each.average(each.edf)
    flat_covariance = linalg.inv((flat.T * w) @ flat)
    regress = flat_covariance @ (flat.T * w)
    constants = regress @ (y - X @ theta)
    rows = SPLINES(AT) - SPLINES(data["u"]).mean(axis=0)

    table = results.curve("z", AT)
    assert_allclose(table["coef"], constants[2] + rows @ theta, atol=1e-5)
    assert_allclose(results.params[["Intercept", "x", "z"]], constants, atol=1e-5)
    assert_allclose(results.edf, 1 + edf, rtol=1e-5)
    residual = y - flat @ constants - X @ theta
    assert_allclose(scale, w @ residual**2 / (N_ROWS - 3 - edf), rtol=1e-5)

    # Intervals reweight the priors. Their covariance is nowhere below that of the estimate's
    # weights, and they add the spread of the posterior means about the estimate.
    weight = each.weight * each.edf**EDF_POWER
    wary = each._replace(weight=weight / weight.sum())
    plain = each.average(each.covariance)
    values, vectors = linalg.eigh(wary.average(each.covariance) - plain)
    away = each.mean - theta
    covariance = plain + (vectors * values.clip(0)) @ vectors.T + (away.T * wary.weight) @ away
    through = rows - regress[2] @ X  # the curve's mean moves with its varying part
    variance = scale * flat_covariance[2, 2] + np.diag(through @ covariance @ through.T)
    assert_allclose(table["se"], np.sqrt(variance), rtol=1e-4)


@pytest.mark.slow
def test_each_of_two_curves_is_the_average_given_the_other():
    data = draw("wave")
    data["y"] += 2 * data["u"] ** 2 * data["x"]
    results = fit(f"y ~ vc(z + x, u, k={N_SPLINES})", data, var_weights="w", **OPTIONS)
    y, noise = data["y"].to_numpy(), np.diag(results.scale / data["w"])
    flat = np.c_[np.ones(N_ROWS), data[["x", "z"]]]

    # To the other curve, an average stands as the one Gaussian prior that has its covariance.
    found, from_other = {}, 0
    for name in "zx" * 5:
        X, typical = varying_columns(data, name, results.scale)
        each = posteriors(y, X, flat, noise + from_other, typical)
        found[name] = each.average(each.mean)
        precision = linalg.inv(each.average(each.covariance)) - each.information
        from_other = X @ linalg.solve(precision, X.T)

    rows = SPLINES(AT) - SPLINES(data["u"]).mean(axis=0)
    for name, theta in found.items():
        varying = results.curve(name, AT)["coef"] - results.params[name]
        assert_allclose(varying, rows @ theta, atol=1e-5)
