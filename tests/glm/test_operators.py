"""An operator or argument either does what it seems to, or is refused with what to write."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.fitting import fit
from varcoef import FormulaError, GLMVaryingCoef


@pytest.mark.parametrize(
    ("formula", "remedy"),
    [
        ("y - x ~ z", "I(y - x)"),
        ("y / w ~ z", "I(y / w)"),
        ("y * 100 ~ z", "I(y * 100)"),
        ("y ~ x + x**2", "I(x**2)"),
        ("y ~ x + x * x", "I(x * x)"),
        ("y ~ x:x", "I(x * x)"),
        ("y ~ x - z", "I(x - z)"),
        ("y ~ x / 10", "I(...)"),
        ("y ~ x + 2", "I(...)"),
        ("y ~ x^2", "I(x**2)"),
        ("y ~ vc(z * z, u)", "I(z * z)"),
        ("y ~ vc(z - x, u)", "I(z - x)"),
        ("y ~ re(h + w)", "re(a) + re(b)"),
        ("y ~ x + (1 | h)", "re(h)"),
        ("y ~ x + (1 + x | h)", "re(h, 1 + x)"),
        ("y ~ (x || h)", "re(h, 1 + x, correlated=False)"),
        ("y ~ x | h + g", "x + fe(h) + fe(g)"),
        ("y ~ s(u, h, bs='fs')", "re(h, vc(1, u))"),
        ("y ~ x + fe(h + g)", "fe(a) + fe(b)"),
        ("y ~ (0 + x | h)", "re(h, x)"),
        ("y ~ (1 | g/w)", "re(g/w)"),
        ("y ~ s(u, by=z)", "vc(z, u)"),
        ("y ~ s(u, k=8)", "vc(1, u, k=8)"),
        ("y ~ te(u, v)", "vc(1, u, v)"),
        ("y ~ s(h, bs='re')", "re(h)"),
        ("cbind(count, w) ~ x", "count + w"),
        ("y ~ .", "u + v + g"),
        ("y ~ factor(w)", "C(w)"),
        ("y ~ as.factor(w)", "C(w)"),
        ("y ~ log(w)", "np.log(w)"),
        ("y ~ x + offset(v)", "offset="),
        ("y ~ poly(x, 2)", "I(x**2)"),
        ("y ~ poly(x, 3)", "x + I(x**2) + I(x**3)"),
        ("y ~ log(w, 2)", "np.log(w) / np.log(2)"),
        ("y ~ ns(u, df=6)", "cr(u, df=6, "),
        ("y ~ factor(w, levels=[2, 1, 3])", "C(w, levels=[2, 1, 3])"),
        ("y ~ ifelse(x > 0, x, 0)", "np.where(x > 0, x, 0)"),
        ("y ~ I(w > 1 & w < 3)", "its own brackets"),
        ("y ~ re(1 | h)", "re(g) for (1 | g)"),
        ("y ~ x + fe(h^w)", "write a:b"),
        ("y ~ w %in% g", "a:b"),
    ],
)
def test_a_formula_is_refused_with_the_remedy(data, formula, remedy):
    with pytest.raises(FormulaError, match=re.escape(remedy)):
        fit(formula, data)


@pytest.mark.parametrize("right", ["x + -1", "x - 1", "-1 + x", "x + 0", "(x - 1)", "x + (-1)"])
def test_ways_to_leave_out_the_intercept(data, right):
    assert list(fit(f"y ~ {right}", data).params.index) == ["x"]


@pytest.mark.parametrize(
    ("call", "remedy"),
    [
        (lambda d: GLMVaryingCoef.from_formula("y ~ x", d, weights="w"), "var_weights="),
        (lambda d: GLMVaryingCoef.from_formula("y ~ x", d, cluster="h"), "groups="),
        (lambda d: GLMVaryingCoef.from_formula("y ~ x", d, method="gcv"), "belongs to fit"),
        (lambda d: fit("y ~ vc(z, u)", d, cv=3), "method='cv'"),
        (lambda d: fit("y ~ vc(C(g, Sum), u)", d), "Sum"),
    ],
)
def test_an_idle_argument_is_refused(data, call, remedy):
    with pytest.raises((TypeError, ValueError), match=remedy):
        call(data)


def test_nested_integer_ids_are_not_divided():
    rng, (school, room, _) = np.random.default_rng(0), np.mgrid[1:7, 1:7, :5].reshape(3, -1)
    label = 10 * school + room
    y = rng.normal(size=7)[school] + rng.normal(size=70)[label] + rng.normal(size=180)
    frame = pd.DataFrame({"y": y, "school": school, "room": room, "label": label})
    nested, explicit = fit("y ~ re(school/room)", frame), fit("y ~ re(school) + re(label)", frame)
    assert [len(nested.random_effects[name]) for name in ("school", "school:room")] == [6, 36]
    assert_allclose(nested.predict(frame), explicit.predict(frame), atol=1e-6)


@pytest.mark.parametrize("template", ["y ~ {}", "y ~ shrink({})"])
def test_a_formula_may_have_very_many_terms(template):
    values = np.random.default_rng(0).normal(size=(1500, 1201))
    frame = pd.DataFrame(values).add_prefix("x").rename(columns={"x1200": "y"})
    results = fit(template.format(" + ".join(frame.columns[:-1])), frame)
    assert len(results.params) == 1201
