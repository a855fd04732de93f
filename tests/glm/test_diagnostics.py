"""Each diagnostic fires on its own fault, and on no sound model."""

import numpy as np
import pytest

from tests.fitting import fit, summary_text


def kinds(results):
    return {finding.kind for finding in results.check()}


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ x + vc(z, u)", "gaussian"),
        ("y ~ vc(1 + x + z + v, u)", "gaussian"),
        ("binary ~ vc(x + z, u)", "binomial"),
        ("count ~ x + vc(z:g, u)", "poisson"),
        ("label ~ x + vc(z, u)", "multinomial"),
    ],
)
def test_a_sound_model_passes(data, formula, family):
    assert repr(fit(formula, data, family).check()) == "No problems found."


def test_small_basis(data):
    frame = data.assign(y=np.sin(25 * data["u"]) * data["z"] + data["x"] / 2)
    assert "Set k=" in repr(fit("y ~ vc(z, u, k=6)", frame).check())
    assert "basis" not in kinds(fit("y ~ vc(z, u, k=25)", frame))


def test_overdispersion(data):
    rng = np.random.default_rng(1)
    frame = data.assign(y=rng.negative_binomial(2, 0.3, len(data)))
    frame["s"] = rng.binomial(20, rng.beta(3, 3, len(data)))
    trusting = fit("y ~ vc(z, u)", frame, "poisson", cov_type="nonrobust")
    assert "Overdispersion" in str(trusting.summary())
    default = fit("y ~ vc(z, u)", frame, "poisson")  # whose errors allow for it
    assert "Overdispersion" not in str(default.summary())
    assert "negative_binomial" in repr(default.check())
    assert "cov_type='robust'" in repr(fit("s + I(20 - s) ~ x", frame, "binomial").check())
    assert not kinds(fit("y ~ vc(z, u)", frame, "negative_binomial"))


def test_varying_intercept(data):
    frame = data.assign(y=data["y"] + np.cos(5 * data["u"]))
    assert "Add vc(1, u)" in summary_text(fit("y ~ x + vc(z, u)", frame))
    assert not kinds(fit("y ~ x + vc(1 + z, u)", frame))


def test_concurvity(data):
    frame = data.assign(twin=data["z"] + 0.05 * data["v"])
    assert kinds(fit("y ~ x + vc(z + twin, u)", frame)) == {"concurvity"}
    assert not kinds(fit("y ~ x + vc(z + I(v + 50), u)", data))


def test_range_where_the_multiplier_does_not_vary(data):
    (finding,) = fit("y ~ x + vc(z, u)", data.assign(z=data["z"] * (data["u"] < 0.7))).check()
    assert finding.kind == "no_variation"
    assert "from 0.7 to 1" in finding.message


def test_nonlinear_multiplier(data):
    frame = data.assign(z=data["z"] + 2 * data["u"], y=lambda d: d["z"] ** 2 + d["x"])
    assert "Add vc(1, z)" in repr(fit("y ~ vc(1 + z, u)", frame).check())
    assert "nonlinear" not in kinds(fit("y ~ vc(1 + z, u) + vc(1, z)", frame))
    assert "nonlinear" not in kinds(fit("y ~ vc(1 + z, u) + I(z**2)", frame))
