import random

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.fitting import fit
from varcoef import GLMVaryingCoef
from varcoef.exceptions import FormulaError


@pytest.mark.parametrize(
    ("terms", "names"),
    [
        ("vc(z+x, np.log( u ))", ["vc(z, np.log(u))", "vc(x, np.log(u))"]),
        ("vc(1 + z, u, k=5,)", ["vc(1, u)", "vc(z, u)"]),
        ("vc(z, u) + vc(x, v) + vc(v, u)", ["vc(z, u)", "vc(x, v)", "vc(v, u)"]),
        ("vc(z*x, u)", ["vc(z, u)", "vc(x, u)", "vc(z:x, u)"]),
        ("vc(I(z - x), u / 2)", ["vc(I(z - x), u / 2)"]),
        ("vc(z:g, u)", ["vc(z:g[a], u)", "vc(z:g[b], u)", "vc(z:g[c], u)"]),
        ("vc(z, u, v, k=(4, 5), period=(1, None))", ["vc(z, u, v)"]),
    ],
)
def test_curve_names(data, terms, names):
    assert fit(f"y ~ {terms}", data).curve_names == names


def test_the_callers_variables_are_captured(data):
    size, cuts, power, outside = 7, [0.3, 0.6], [2], data["x"].to_numpy()  # noqa: F841

    def cube(values):
        return values**3

    results = fit(
        "y ~ vc(z, u, k=size) + vc(cube(v), u, knots=cuts) + I(w ** power[0]) + outside", data
    )
    assert len(results.params) == 3 + 7 + 6
    power[0] = 5
    assert_allclose(results.predict(data.assign(outside=outside)), results.fittedvalues)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ vc(z - x, u)", r"I\(z - x\)"),
        ("y ~ vc((z / x), u)", r"I\("),
        ("y ~ vc(z ** 2, u)", r"I\("),
        ("y ~ vc(z)", "one or two modifiers"),
        ("y ~ vc(z, u):g", r"vc\(z:g, u\)"),
        ("y ~ np.log(vc(z, u))", "terms of their own"),
        ("y ~ vc(z, u, df=4)", "no option df="),
        ("y ~ vc(z, u, k=2.5)", "k must be a whole number"),
        ("y ~ vc(z, u, k=10**9)", "limit is 1000"),
        ("y ~ vc(z, u, k=5, knots=[0.5])", "remove k="),
        ("y ~ vc(z, u, knots=[2])", "knot 2.0 is not inside"),
        ("y ~ vc(z, x, axis='log')", "needs positive numbers"),
        ("y ~ vc(z, u, period=1, shape='increasing')", "cannot be increasing"),
        ("y ~ vc(z, u) + vc(z, u, k=5)", "already has this curve"),
        ("y ~ vc(z, 3)", "uses no column"),
        ("y ~ x + offset(u)", "offset="),
        ("vc(z, u)", "needs a response"),
        ("y ~ .", "List the columns"),
        ("y ~ vc(z, u", "Cannot parse"),
    ],
)
def test_bad_formulas(data, formula, message):
    with pytest.raises(ValueError, match=message):
        fit(formula, data)


def test_any_formula_builds_or_raises_our_error(data):
    rng = random.Random(0)
    good = ["z", "u", "g", "1", "z:g", "x + v", "k=5", "period=1", "axis='rank'", "knots=[0.5]"]
    bad = [
        *"()[],=:+-*~'\\.",
        "vc(",
        "re(",
        "C(",
        "Q(",
        "I(",
        "k=",
        "None",
        "0",
        "knots=",
        "lambda",
        "\n",
        "*z",
        "shape=",
    ]
    built = 0
    for _ in range(1500):
        pieces = [rng.choice(good) for _ in range(rng.choice([1, 2, 2, 3, 4]))]
        text = f"y ~ {rng.choice(['vc', 'vc', 'vc', 're', 'shrink'])}({', '.join(pieces)})"
        for _ in range(rng.randrange(3)):
            at = rng.randrange(3, len(text) + 1)
            text = text[:at] + rng.choice(bad + good) + text[at + rng.randrange(2) :]
        try:
            GLMVaryingCoef.from_formula(text, data[:60])
            built += 1
        except ValueError as error:
            last = error.__traceback__
            while last.tb_next:
                last = last.tb_next
            assert last.tb_frame.f_globals["__name__"].startswith("varcoef"), text
    assert built > 20


@pytest.mark.parametrize("term", ["bs(t, df=4)", "cr(t, df=4)", "center(t)"])
def test_transforms_refuse_dates(data, term):
    with pytest.raises(FormulaError, match="not dates"):
        fit(f"y ~ {term}", data.assign(t=pd.date_range("2020", periods=len(data))))


def test_a_splines_argument_may_be_named(data):
    named, plain = (fit(f"y ~ bs({argument}, df=4)", data) for argument in ("x=x", "x"))
    assert_allclose(named.params, plain.params)


def test_random_effects_alone_are_refused(data):
    with pytest.raises(FormulaError, match="Keep the intercept"):
        fit("y ~ 0 + re(h)", data)
