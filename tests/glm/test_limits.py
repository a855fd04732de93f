"""Each stated limit is the one enforced, and what would pass it is refused before it is built."""

import re
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import LeaveOneOut, LeavePOut

from tests.fitting import fit
from varcoef import ModelTooLargeError
from varcoef._engine.rows.in_memory import WORKERS
from varcoef.glm import limits, threads

NAMES = [f"x{i}" for i in range(25)]
MOST_BYTES = 100e6


@pytest.fixture(scope="module")
def large():
    rng, n = np.random.default_rng(0), 50_000
    frame = pd.DataFrame(rng.random((n, 25)), columns=NAMES)
    return frame.assign(y=rng.normal(size=n), a=np.arange(n) % 3000, b=np.arange(n) // 17)


@pytest.mark.parametrize(
    ("right", "options"),
    [
        ("cr(x0, df=20000)", {}),
        ("cc(x0, 20000)", {}),
        ("bs(x0, df=20000)", {}),
        ("bs(x0, degree=20000)", {}),
        ("bs(x0, knots=np.linspace(0.1, 0.9, 20000))", {}),
        ("te(cr(x0, df=60), cr(x1, df=60))", {}),
        ("vc(x0, x1, k=1001)", {}),
        ("vc(x0, x1, x2, k=51)", {}),
        ("*".join(NAMES), {}),
        (f"({' + '.join(NAMES)})**9", {}),
        ("C(a):C(b)", {}),
        ("C(a) * C(b)", {}),
        ("C(x0)", {}),
        ("C(x0, Poly)", {}),
        ("vc(C(a), x0)", {}),
        ("vc(x0, x1)", {"method": "cv", "cv": LeaveOneOut()}),
        ("vc(x0, x1)", {"method": "cv", "cv": LeavePOut(2)}),
        ("vc(x0, x1)", {"method": "cv", "cv": 50_000}),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_is_too_large_is_refused_within_little_memory(large, right, options):
    tracemalloc.start()
    try:
        with pytest.raises(ModelTooLargeError) as refusal:
            fit(f"y ~ {right}", large, **options)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < MOST_BYTES
    assert len(str(refusal.value)) < 400


def test_the_page_of_limits_states_each_one():
    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text()
    numbers = {int(text.replace(",", "")) for text in re.findall(r"\d[\d,]*", page)}
    assert {value for name, value in vars(limits).items() if name.startswith("MAX_")} <= numbers


@pytest.mark.parametrize(("variable", "expected"), [("1", None), ("3", 3), ("2,1", 2)])
def test_the_environment_limits_threads_where_no_blas_is_seen(monkeypatch, variable, expected):
    unseen = threads.ThreadpoolController().select(user_api="none")
    monkeypatch.setattr(threads, "_blas", lambda: unseen)
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    with threads.threads():
        assert getattr(WORKERS.get(), "_max_workers", None) == expected
