"""A Dask frame gives the in-memory fit, however it is cut."""

import itertools

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from benchmarks import simulation
from tests.fitting import fit
from varcoef import GLMVaryingCoef


@pytest.fixture(autouse=True)
def synchronous():
    with dask.config.set(scheduler="synchronous"):
        yield


def cut(frame, *edges):
    parts = [frame[a:b] for a, b in itertools.pairwise([0, *edges, len(frame)])]
    return dd.from_delayed([dask.delayed(part) for part in parts], meta=frame[:0])


@pytest.mark.parametrize(
    ("formula", "family", "options"),
    [
        ("binary ~ g + vc(z, u) + vc(x, np.exp(9 * v))", "binomial", {}),
        ("y ~ standardize(x) + bs(v, df=4) + vc(z:g, u)", "gaussian", {"method": "gcv"}),
        ("count ~ vc(z, u) + re(h)", "negative_binomial", {"method": "cv", "exposure": "w"}),
        ("y ~ vc(z, u, v)", "gaussian", {"groups": "h", "freq_weights": "w"}),
        ("label ~ vc(z, u)", "multinomial", {"cov_type": "HAC", "cov_kwds": {"maxlags": 3}}),
    ],
)
def test_sorted_empty_and_lopsided_partitions(data, formula, family, options):
    data = data.sort_values("u", ignore_index=True)
    data.loc[:99, "g"] = "b"  # the first partition knows one level
    data.loc[100:104, "z"] = np.nan  # and the third has no complete row
    data.loc[300, "g"] = None
    lazy = cut(data, 100, 100, 105, 500)
    results, expected = fit(formula, lazy, family, **options), fit(formula, data, family, **options)
    for name in expected.curve_names:
        assert_allclose(results.curve(name), expected.curve(name), atol=1e-5)
    assert_allclose([results.llf, results.null_deviance], [expected.llf, expected.null_deviance])
    assert results._estimate.notes == expected._estimate.notes
    predictions = results.predict(lazy)
    assert dask.is_dask_collection(predictions)
    assert_allclose(predictions.compute(), expected.predict(data), atol=1e-5)


def test_a_warm_start_from_other_rows_changes_nothing_and_passes_are_few():
    curve = simulation.standardized(simulation.HELD_OUT["two peaks"], 0.7)
    frame = simulation.draw(np.random.default_rng(0), curve, "binomial", 150_000)
    reads = []

    def counted(part):
        reads.append(len(part))
        return part

    lazy = cut(frame.sort_values("u"), 40_000).map_partitions(counted, meta=frame[:0])
    results, expected = (fit("y ~ vc(z1 + z2, u, k=20)", d, "binomial") for d in (lazy, frame))
    # The last Gram is from before the last step, so the smoothing remembers a trace of the start.
    found, curve = results.curve("z1"), expected.curve("z1")
    assert ((found["coef"] - curve["coef"]).abs() < 0.02 * curve["se"]).all()
    assert reads.count(40_000) <= 6


def test_what_needs_all_rows_at_once_is_refused(data):
    lazy = cut(data, 400)
    for formula in "y ~ I(x - x.mean())", "y ~ I(x.rank())":
        with pytest.raises(ValueError, match="depends on other rows"):
            fit(formula, lazy)
    with pytest.raises(TypeError, match="name of a column"):
        fit("y ~ x", lazy, offset=data["z"])
    with pytest.raises(ValueError, match=r"predict\(frame\)"):
        fit("y ~ x", lazy).predict()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_losing_a_worker_changes_nothing(data, tmp_path):
    from benchmarks.cluster import local_client, lose_a_worker_after

    pd.concat([data] * 50).to_parquet(tmp_path / "rows", partition_cols=["h"])
    lazy = dd.read_parquet(tmp_path / "rows")
    with local_client() as client:
        model = GLMVaryingCoef.from_formula("binary ~ vc(z + x, u)", lazy, "binomial")
        expected = model.fit(progress=False)
        with lose_a_worker_after(client, n_tasks=30) as lost:
            results = model.fit(progress=False)
    assert lost
    assert results.params.equals(expected.params)
