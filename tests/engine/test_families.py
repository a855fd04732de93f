"""Every family against its own deviance, and a new one against statsmodels."""

from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import varcoef
from tests.fitting import fit
from tests.pages import examples
from varcoef._engine.families import FAMILIES
from varcoef._engine.families.link import LOG
from varcoef._engine.families.zero_inflated_poisson import ZeroInflatedPoisson
from varcoef._engine.rows.block_rows import BlockRows
from varcoef._engine.rows.rows import Rows


def example_rows(family, rng, n=30):
    """Return weighted rows, and an eta whose mean is in range."""
    family = family.with_levels(4)
    if family.n_predictors > 1:
        y, eta = rng.integers(0, 4, n), rng.normal(size=(family.n_predictors, n))
        y = rng.uniform(0.1, 0.9, n) if family.continuous else y
        for submodel in (own for own in family.submodels if not own.takes_formula):
            eta[submodel.predictors] = np.sort(eta[submodel.predictors, :1], axis=0)
    else:
        y, eta = rng.uniform(0.1, 0.9, n), family.link(rng.uniform(0.2, 0.8, n))
    return family, Rows((BlockRows(np.empty((0, n))),), y, weight=rng.uniform(0.5, 2, n)), eta


def score_of(family, rows, eta, step=1e-6):
    def half_deviance(eta):
        if family.submodels:
            return family.derivatives(rows, eta).half_deviance
        return 0.5 * rows.weight * family.unit_deviance(rows.y, family.mean(eta))

    steps = step * np.eye(len(eta))[..., None] if eta.ndim > 1 else [step]
    slopes = [
        (half_deviance(eta - each) - half_deviance(eta + each)) / (2 * step) for each in steps
    ]
    return np.reshape(slopes, eta.shape)


@pytest.mark.parametrize("name", sorted(FAMILIES.keys() - {"cox", "quantile"}))
def test_the_score_is_the_slope_of_the_deviance(name):
    family, rows, eta = example_rows(FAMILIES[name], np.random.default_rng(0))
    assert_allclose(family.score(rows, eta), score_of(family, rows, eta), atol=1e-7)


@pytest.mark.parametrize("name", [name for name, family in FAMILIES.items() if family.submodels])
def test_the_information_is_the_variance_of_the_score(name):
    family, _, eta = example_rows(FAMILIES[name], np.random.default_rng(1), 1)
    y, width = np.arange(4 if name == "ordinal" else 300), 1.0
    if family.continuous:  # on a scale that reaches far into both tails
        x = np.linspace(-30, 30, 20_001)
        y, slope = (expit(x), expit(x) * expit(-x)) if name == "beta" else (np.sinh(x), np.cosh(x))
        width, eta = slope * (x[1] - x[0]), eta + np.array([[0], [2], [0]])[: len(eta)]
    found = family.per_row(y, np.repeat(eta, len(y), axis=1))
    probability = np.exp(-found.half_deviance) * width
    assert probability.sum() == pytest.approx(1)
    information = [found.with_predictor(a) @ probability for a in range(len(eta))]
    # That on the negative binomial's alpha is interpolated.
    assert_allclose(information, (found.score * probability) @ found.score.T, 5e-3, 1e-7)


@pytest.fixture
def geometric(monkeypatch):
    """The family that the page on architecture adds."""
    page = Path(varcoef.__file__).parents[1] / "docs" / "architecture.md"
    (code,) = examples(page)
    exec(code, file := {"__name__": "geometric"})
    for family in file["DEFAULTS"]:
        monkeypatch.setitem(FAMILIES, family.name, family)


@pytest.mark.usefixtures("geometric")
def test_a_new_family_is_one_file(data, tmp_path):
    ours = fit("count ~ x", data, "geometric")
    family = sm.families.NegativeBinomial(alpha=1)
    theirs = sm.GLM.from_formula("count ~ x", data, family=family).fit(tol=1e-13)
    assert_allclose([*ours.params, *ours.bse, ours.llf], [*theirs.params, *theirs.bse, theirs.llf])

    results = fit("count ~ vc(z, u) + re(h)", data, "geometric", var_weights="w", cov_type="HC3")
    results.save(tmp_path / "model")
    loaded = varcoef.load(tmp_path / "model")
    assert "geometric" in str(loaded.summary())
    assert np.isfinite(loaded.get_prediction(data).summary_frame()).all(axis=None)
    assert results.plot_diagnostics().axes


@pytest.mark.parametrize(("rate", "zero"), [(0.2, 0.5), (3, 0.1), (8, 0.8)])
def test_the_kurtosis_of_zero_inflated_counts(rate, zero):
    counts = np.arange(80)
    chance = (1 - zero) * stats.poisson.pmf(counts, rate) + zero * (counts == 0)
    expected = stats.rv_discrete(values=(counts, chance)).stats(moments="k")
    eta = np.log([[rate], [zero / (1 - zero)]])
    assert ZeroInflatedPoisson(LOG).kurtosis(eta) == pytest.approx(expected)
