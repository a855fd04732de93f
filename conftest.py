"""Fixtures for the tests and the doctests."""

import doctest
import os
import pkgutil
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


def _run_example(cls, names):
    for example in doctest.DocTestParser().get_examples(cls.__doc__ or ""):
        exec(example.source, names)
    return names


@pytest.fixture(scope="session")
def shared_names():
    """Run the example of the results' class, whose names any other example may use."""
    names = _run_example(varcoef.GLMVaryingCoefResults, {})
    return {name: names[name] for name in ("GLMVaryingCoef", "trial", "results")}


@pytest.fixture
def names_after_example(shared_names):
    """Give a function that runs a class's example, which those of its methods continue."""

    def run(cls):
        if issubclass(varcoef.GLMVaryingCoefResults, cls):
            return dict(shared_names)
        while ">>>" not in (cls.__doc__ or "") and cls.__subclasses__():
            cls = cls.__subclasses__()[0]
        return _run_example(cls, dict(shared_names))

    return run


@pytest.fixture(autouse=True)
def _for_doctests(request):
    if isinstance(request.node, pytest.DoctestItem):
        fixture, test = request.getfixturevalue, request.node.dtest
        fixture("monkeypatch").chdir(fixture("tmp_path"))
        owner = pkgutil.resolve_name(test.name.rpartition(".")[0] or test.name)
        is_method = isinstance(owner, type)
        test.globs.clear()  # a reader does not have the module's own imports
        test.globs.update(
            fixture("names_after_example")(owner) if is_method else fixture("shared_names")
        )
