from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn.datasets import load_wine
from sklearn.feature_selection import f_classif
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from varcoef.stacking import RelevantColumns, TableEncoder
from varcoef.stacking.weighted_neighbors import WeightedNeighbors

X, y = load_wine(return_X_y=True)


def test_encoder_matches_scikit_learns_scaler_and_one_hot_encoder():
    table = pd.DataFrame(
        {"g": np.array(["c", "a", "b"])[y], "x": np.where(y == 1, np.nan, X[:, 0])}
    )
    scaled = np.nan_to_num(StandardScaler().fit_transform(table[["x"]]))
    indicators = OneHotEncoder().fit_transform(table[["g"]]).toarray()
    encoder = TableEncoder().fit(table)
    assert_allclose(encoder.transform(table), np.hstack([scaled, indicators]))
    assert encoder.get_feature_names_out().tolist() == ["x", "g_a", "g_b", "g_c"]


@pytest.mark.parametrize(
    "column",
    [
        pd.array([1, None, 3], dtype="Int64"),
        pd.array([False, None, True], dtype="boolean"),
        np.array([Decimal(1), None, Decimal(3)]),
        pd.to_datetime(["2020-01-01", None, "2020-01-03"]),
        pd.to_datetime(["2020-01-01", None, "2020-01-03"], utc=True),
        pd.to_timedelta([1, None, 3], unit="D"),
    ],
)
def test_numbers_in_any_storage_stay_one_column(column):
    assert_allclose(TableEncoder().fit_transform(pd.DataFrame({"x": column})), [[-1], [0], [1]])


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_missing_rare_and_new_levels_get_no_indicator(dtype):
    encoder = TableEncoder(max_levels=2).fit(pd.DataFrame({"g": list("bbaac")}, dtype=dtype))
    new = pd.DataFrame({"g": ["b", "c", "z", None]}, dtype=dtype)
    assert encoder.transform(new).tolist() == [[0, 1], [0, 0], [0, 0], [0, 0]]


def test_constant_and_empty_columns_are_zero():
    encoder = TableEncoder().fit(np.tile([0.1, 0, np.nan], (7, 1)))
    assert encoder.transform([[5.0, 5, 5]]).tolist() == [[0, 0, 0]]


def test_frames_lists_and_object_arrays_agree():
    polars = pytest.importorskip("polars")
    rows = [[1.0, "a"], [2.0, "b"], [6.0, "a"]]
    expected = TableEncoder().fit_transform(pd.DataFrame(rows, columns=["x", "g"]))
    for table in (
        rows,
        np.array(rows, dtype=object),
        polars.DataFrame(rows, ["x", "g"], orient="row"),
    ):
        assert_allclose(TableEncoder().fit_transform(table), expected)


@pytest.mark.parametrize("cell", [np.inf, "text"])
def test_bad_cell_names_its_column(cell):
    encoder = TableEncoder().fit(pd.DataFrame({"age": [1, 2]}))
    with pytest.raises(ValueError, match="Column 'age'"):
        encoder.transform(pd.DataFrame({"age": [cell]}))


def test_huge_sparse_table_is_refused_before_it_is_made_dense():
    with pytest.raises(ValueError, match="members that take sparse input"):
        TableEncoder().fit(sparse.eye_array(100_000))


def test_selector_matches_the_f_test_and_levenes_test():
    levene = [stats.levene(*(x[y == c] for c in range(3)), center="mean").pvalue for x in X.T]
    assert_allclose(RelevantColumns().fit(X, y).pvalues_, [f_classif(X, y)[1], levene], rtol=1e-7)


def test_selector_keeps_a_perfect_column_and_drops_a_constant_one():
    table = np.column_stack([0.1 * y, np.full(len(y), 0.1)])
    assert RelevantColumns().fit(table, y).get_support().tolist() == [True, False]


def test_selector_keeps_everything_when_only_an_interaction_matters():
    table = np.random.default_rng(0).normal(size=(400, 10))
    assert RelevantColumns().fit(table, table[:, 0] * table[:, 1] > 0).get_support().all()


def test_neighbours_match_scikit_learns_and_count_weights():
    expected = KNeighborsClassifier().fit(X[::2], y[::2]).predict_proba(X[1::2])
    assert_allclose(WeightedNeighbors().fit(X[::2], y[::2]).predict_proba(X[1::2]), expected)
    model = WeightedNeighbors().fit([[0], [1], [2]], ["a", "a", "b"], sample_weight=[1, 1, 6])
    assert_allclose(model.predict_proba([[0]]), [[0.25, 0.75]])
    assert model.predict([[0]]).tolist() == ["b"]
