"""Seeded formulas on seeded frames: the design is patsy's, for fitted rows and for new ones."""

import random

import dask.dataframe as dd
import numpy as np
import pandas as pd
import patsy
import pytest
from numpy.testing import assert_allclose

from tests.fitting import fit

SCORE = {"a": 1.5, "b": -2.0, "c": 7.0}
# Factors by the column that they read. A formula takes one for each, so its design has full rank.
FACTORS = {
    "x": ["x", "I(x**2)", "center(x)", "np.exp(x / 2)", "bs(x, df=4)", "x.clip(-1, 1)", "abs(x)"],
    "k": ["k", "C(k)", "I(k // 2)", "I(k.astype(str) == '1')", "C(k, Poly)", "I(k & 1)"],
    "g": ["g", "C(g, Sum)", "g.map(SCORE)", "I(g == 'b')", "C(g, Treatment('c'))", "g.str.upper()"],
    "c": ["c", "C(c, Treatment(1))", "C(c, Helmert)", "I(c == 'hi')", "c.isin(['lo', 'hi'])"],
    "b": ["b", "I(~b)", "b.astype(int)", "np.where(b, 2.0, -1.0)"],
    "gap": ["gap", "gap.fillna(0)", "gap.isna()", "np.sqrt(gap**2 + 1)"],
    "day": ["day.dt.month", "I(day.dt.hour > 11)", "C(day.dt.quarter)"],
    "wait": ["wait.dt.days", "I(wait.dt.total_seconds() / 3600)"],
    "p, q": ["I(p == q)", "C(p + q)", "I((p == 'u') | (q == 'u'))"],
}


def draw_frame(rng, n=400):
    hours = pd.to_timedelta(rng.integers(0, 8000, n), "h")
    frame = pd.DataFrame(
        {
            "y": rng.normal(size=n),
            "x": rng.normal(size=n).astype(rng.choice(["float64", "float32"])),
            "k": rng.integers(0, 4, n).astype(rng.choice(["int64", "int8", "uint16"])),
            "g": pd.Series(rng.choice([*"abc"], n), dtype=object),
            "c": pd.Categorical(rng.choice(["lo", "mid", "hi"], n), ["mid", "lo", "hi"]),
            "b": rng.random(n) < 0.5,
            "gap": np.where(rng.random(n) < 0.25, np.nan, rng.normal(size=n)),
            "day": pd.Timestamp("2021", tz=rng.choice([None, "America/Lima"])) + hours,
            "wait": pd.to_timedelta(rng.integers(0, 900, n), "h"),
            "p": pd.Series(rng.choice([*"uv"], n), dtype=object),
            "q": pd.Series(rng.choice([*"uv"], n), dtype=object),
        }
    )
    indexes = np.arange(n), rng.permutation(n), np.array([f"row {i}" for i in range(n)])
    return frame.set_axis(indexes[rng.integers(3)])


def draw_formula(rng):
    a, b, c, d = (rng.choice(FACTORS[name]) for name in rng.sample(list(FACTORS), 4))
    shapes = [
        f"{a} + {b} + {c} + {d}",
        f"{a} * {b} + {c}",
        f"{a} + {a}:{b} + {d}",
        f"{a} / {b} + {c}",
        f"({a} + {b}) * {c}",
        f"({a} + {b} + {c})**2 - {a}:{b}",
        f"{a}:{b} + {c}",
    ]
    return "y ~ " + rng.choice(["", "", "0 + ", "-1 + "]) + rng.choice(shapes)


@pytest.mark.parametrize("seed", range(120))
def test_the_design_is_patsys(seed):
    frame, formula = draw_frame(np.random.default_rng(seed)), draw_formula(random.Random(seed))
    # Our transforms learn from the complete rows, and patsy's from all that it is given.
    complete = frame.loc[patsy.dmatrices(formula, frame, return_type="dataframe")[0].index]
    y, design = patsy.dmatrices(formula, complete, return_type="dataframe")
    coef = pd.Series(np.linalg.lstsq(design, y["y"])[0], design.columns)
    on_dask = seed % 6 == 0
    results = fit(formula, dd.from_pandas(frame, npartitions=3) if on_dask else frame)
    assert sorted(results.params.index) == sorted(coef.index)
    # patsy computes in single precision on a column of that type.
    assert_allclose(results.params[coef.index], coef, rtol=1e-3, atol=1e-5)
    assert results.nobs == len(design)

    # A few rows, in another order, hold only some of the levels.
    for rows in design.index[::-40], design.index[:1]:
        predicted = results.predict(frame.loc[rows].drop(columns="y"))
        assert_allclose(predicted, design.loc[rows] @ coef, atol=1e-5)
