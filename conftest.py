"""Fixtures for the tests and the doctests."""

import doctest
import os
from pathlib import Path

import matplotlib
import pytest
from threadpoolctl import threadpool_limits

import varcoef

matplotlib.use("Agg")


@pytest.fixture
def real_data(monkeypatch):
    """Point the loaders at the folder of real data; without one, skip (but fail in CI)."""
    folder = Path(os.environ.get("VARCOEF_DATA", Path(__file__).parent.parent / "shared" / "data"))
    if not (folder / "tables").is_dir():
        if os.environ.get("VARCOEF_REQUIRE_DATA"):
            pytest.fail(f"No data in {folder}")
        pytest.skip("no folder of real data")
    monkeypatch.setenv("VARCOEF_DATA", str(folder))
    return folder


@pytest.fixture(autouse=True, scope="session")
def one_thread_per_worker():
    import scipy.linalg  # noqa: F401  (a library must be loaded to be limited)

    with threadpool_limits(1):
        yield


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture(scope="session")
def _example():
    """Run the example of the results' class, whose names those of its methods use."""
    names = {}
    for example in doctest.DocTestParser().get_examples(varcoef.GLMVaryingCoefResults.__doc__):
        exec(example.source, names)
    return {name: names[name] for name in ("GLMVaryingCoef", "trial", "results")}


@pytest.fixture(autouse=True)
def _for_doctests(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("doctest_namespace").update(request.getfixturevalue("_example"))
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
