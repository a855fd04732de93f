"""Whatever stops early, or patches a matrix, says so."""

import numpy as np
import pytest

from tests.fitting import fit
from varcoef import ConvergenceWarning, GLMVaryingCoef, VarcoefWarning
from varcoef._engine.fitting import family_parameter
from varcoef._engine.smoothing import lasso_path
from varcoef._engine.solve import newton
from varcoef._engine.solve.linear_algebra import cholesky
from varcoef.glm import limits


def test_a_matrix_is_patched_in_silence_only_within_rounding():
    singular = np.ones((2, 2))
    factor = cholesky(singular)
    assert np.abs(factor.T @ factor - singular).max() < 1e-9
    with pytest.warns(VarcoefWarning, match="0.001 of its diagonal was added"):
        cholesky(singular - 1e-4 * np.eye(2))
    with pytest.raises(ValueError, match="not finite and positive definite"):
        cholesky(-singular)


def test_reasons_for_converging(data):
    assert fit("y ~ vc(z, u)", data).convergence.reason == "exact"
    assert fit("binary ~ vc(z, u)", data, "binomial").convergence.reason == "tolerance"


@pytest.mark.parametrize(
    ("reason", "family", "options", "limit"),
    [
        ("maxiter", "poisson", {"maxiter": 2}, None),
        ("smoothing", "gaussian", {"maxiter": 3, "method": "gcv"}, (newton, "MAX_STEPS", 0)),
        ("family_parameter", "tweedie", {"lam": 1.0}, (family_parameter, "MAX_ALTERNATIONS", 1)),
    ],
)
def test_reasons_for_not_converging(data, monkeypatch, reason, family, options, limit):
    if limit:
        monkeypatch.setattr(*limit)
    with pytest.warns(ConvergenceWarning) as caught:
        results = fit("count ~ vc(z, u)", data, family, **options)
    assert (results.converged, results.convergence.reason) == (False, reason)
    assert results.convergence.message in str(caught[0].message)


def test_the_lasso_says_when_it_stops_early(data, monkeypatch):
    monkeypatch.setattr(lasso_path, "MAX_PROXIMAL_STEPS", 1)
    with pytest.warns(ConvergenceWarning, match="group lasso"):
        GLMVaryingCoef.from_formula("y ~ vc(z + x, u)", data).fit_regularized()


def test_a_basis_that_may_not_grow_says_so(data, monkeypatch):
    monkeypatch.setattr(limits, "MAX_COEFFICIENTS", 30)
    with pytest.warns(VarcoefWarning, match="may need a larger basis"):
        fit("I(np.sin(40 * u) + x / 9) ~ vc(1, u)", data)
