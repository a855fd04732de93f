"""Every family against its own deviance, and a new one against statsmodels."""

import re
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import varcoef
from tests.fitting import fit
from varcoef._engine.families import FAMILIES
from varcoef._engine.rows.block_rows import BlockRows
from varcoef._engine.rows.rows import Rows


def example_rows(family, rng, n=30):
    """Return weighted rows, and an eta whose mean is in range."""
    family = family.with_levels(4)
    if family.predictors.stop > 1:
        y, eta = rng.integers(0, 4, n), rng.normal(size=(4, n))
    else:
        y, eta = rng.uniform(0.1, 0.9, n), family.link(rng.uniform(0.2, 0.8, n))
    return family, Rows((BlockRows(np.empty((0, n))),), y, weight=rng.uniform(0.5, 2, n)), eta


def score_of(family, rows, eta, step=1e-6):
    def half_deviance(eta):
        return 0.5 * rows.weight * family.unit_deviance(rows.y, family.mean(eta))

    steps = step * np.eye(len(eta))[..., None] if eta.ndim > 1 else [step]
    slopes = [
        (half_deviance(eta - each) - half_deviance(eta + each)) / (2 * step) for each in steps
    ]
    return np.reshape(slopes, eta.shape)


@pytest.mark.parametrize("name", FAMILIES)
def test_the_score_is_the_slope_of_the_deviance(name):
    family, rows, eta = example_rows(FAMILIES[name], np.random.default_rng(0))
    assert_allclose(family.score(rows, eta), score_of(family, rows, eta), atol=1e-7)


@pytest.fixture
def geometric(monkeypatch):
    """The family that the page on architecture adds."""
    page = Path(varcoef.__file__).parents[1] / "docs" / "architecture.md"
    (code,) = re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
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
