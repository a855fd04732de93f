import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LogisticRegression, PoissonRegressor

from varcoef import GLMVaryingCoef
from varcoef.datasets import make_dynamic_stacking
from varcoef.stacking import VaryingCoefClassifier, VaryingCoefRegressor

DATA = make_dynamic_stacking(3, n=600)
X, y = DATA[["z1", "z2", "u"]], DATA["y"]


def test_classifier_is_the_formula_model_with_its_options():
    options = {"method": "cv", "shared": True}
    expected = GLMVaryingCoef.from_formula("y ~ z2 + vc(z1, np.log(u))", DATA, "binomial").fit(
        **options
    )
    model = VaryingCoefClassifier("z2 + vc(z1, np.log(u))", **options).fit(
        X, y.map({0: "n", 1: "y"})
    )
    assert_allclose(model.predict_proba(X)[:, 1], expected.predict(DATA))
    assert set(model.predict(X)) == {"n", "y"}


def test_constant_terms_match_scikit_learns_unpenalized_models():
    counts = np.random.default_rng(0).poisson(np.exp(X["z1"]))
    weights = np.linspace(0.1, 1, 600)
    poisson = PoissonRegressor(alpha=0, tol=1e-10).fit(X, counts, weights)
    ours = VaryingCoefRegressor("z1 + z2 + u", family="poisson").fit(X, counts, weights)
    assert_allclose(ours.predict(X), poisson.predict(X), rtol=1e-5)
    labels = np.minimum(counts, 2)
    softmax = LogisticRegression(alpha=1e-10, tol=1e-10).fit(X, labels)
    assert_allclose(
        VaryingCoefClassifier("z1 + z2 + u").fit(X, labels).predict_proba(X),
        softmax.predict_proba(X),
        atol=1e-4,
    )


def test_column_called_y_is_not_the_response():
    renamed = X.rename(columns={"u": "y", "z1": "z 1"})
    model = VaryingCoefClassifier("vc(Q('z 1'), y)").fit(renamed, y)
    assert_allclose(
        model.predict_proba(renamed), VaryingCoefClassifier("vc(z1, u)").fit(X, y).predict_proba(X)
    )


def test_only_the_columns_in_the_formula_are_made_dense():
    wide = sparse.hstack([sparse.csr_array(X.to_numpy()), sparse.csr_array((600, 100_000))])
    model = VaryingCoefClassifier("vc(x0, x2)").fit(wide, y)
    assert list(model.columns_) == ["x0", "x2"]
    assert_allclose(
        model.predict_proba(wide), VaryingCoefClassifier("vc(z1, u)").fit(X, y).predict_proba(X)
    )


def test_formula_sees_the_given_functions_and_nothing_else():
    own = VaryingCoefRegressor("vc(z1, root(u))", functions={"root": np.sqrt}).fit(X, y)
    assert_allclose(own.predict(X), VaryingCoefRegressor("vc(z1, np.sqrt(u))").fit(X, y).predict(X))
    with pytest.raises(ValueError, match="no column 'weights'"):
        VaryingCoefRegressor("z1 + weights").fit(X, y, sample_weight=X["u"])


def test_bad_input():
    with pytest.raises(ValueError, match="right side"):
        VaryingCoefRegressor("y ~ z1").fit(X, y)
    with pytest.raises(ValueError, match="'x7'"):
        VaryingCoefRegressor("x7").fit(X.to_numpy(), y)
    with pytest.raises(ValueError, match=r"missing .* \['u'\]"):
        VaryingCoefRegressor("vc(z1, u)").fit(X, y).predict(X.assign(u=X["u"].shift()))
