import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse
from scipy.special import logit
from sklearn import config_context
from sklearn.datasets import load_iris, make_classification, make_regression
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    RepeatedKFold,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from varcoef.exceptions import VarcoefWarning
from varcoef.stacking import out_of_fold_features

BAYES = [("bayes", GaussianNB())]
X, y = make_classification(120, 5, random_state=0)


def test_classifiers_match_cross_val_predict_on_shuffled_stratified_folds():
    X, y = load_iris(return_X_y=True, as_frame=True)
    X, y = X[~X.duplicated()], y[~X.duplicated()]  # copies would share a fold
    X.index = X.index[::-1]
    labels = np.array(["a b", "c-d", "e"])[y]
    features = out_of_fold_features(BAYES, X, labels)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    assert_allclose(
        features, cross_val_predict(GaussianNB(), X, y, cv=folds, method="predict_proba")
    )
    assert features.columns.tolist() == ["bayes_a_b", "bayes_c_d", "bayes_e"]
    assert features.index.equals(X.index)


def test_regressors_match_cross_val_predict():
    X, y = make_regression(50, 3, noise=1, random_state=0)
    features = out_of_fold_features([("lambda", Ridge())], X, y, cv=KFold(4))
    assert_allclose(features["lambda_"], cross_val_predict(Ridge(), X, y, cv=KFold(4)))


def test_classes_that_look_alike_keep_distinct_columns():
    labels = np.array(["<5", ">5", "=5"])[np.arange(120) % 3]
    assert out_of_fold_features(BAYES, X, labels).columns.is_unique


def test_members_see_the_original_labels():
    member = LogisticRegression(class_weight={1: 9})
    features = out_of_fold_features([("lr", member)], np.zeros((20, 1)), [1, 2] * 10)
    assert_allclose(features["lr"], 0.1, atol=1e-3)


def test_fold_that_lacks_a_class_warns_and_stays_finite_after_a_logit():
    labels = [0] * 6 + [1] * 5 + [2]
    with pytest.warns(VarcoefWarning, match=r"lack a class \(2\)"):
        features = out_of_fold_features([("lr", LogisticRegression())], X[:12], labels, cv=3)
    assert features.columns.tolist() == ["lr_0", "lr_1", "lr_2"]
    assert np.isfinite(logit(features.to_numpy())).all()
    assert_allclose(features.sum(axis=1), 1)


def test_fold_with_a_single_class_does_not_reach_the_member():
    with pytest.warns(VarcoefWarning, match="lack a class"):
        features = out_of_fold_features(
            [("lr", LogisticRegression())], X[:8], [0] * 4 + [1] * 4, cv=KFold(2)
        )
    assert_allclose(features["lr"], [5 / 6] * 4 + [1 / 6] * 4)


def test_rows_never_held_out_are_missing():
    features = out_of_fold_features(BAYES, X[:12], [0, 1] * 6, cv=TimeSeriesSplit(2))
    assert features["bayes"].isna().tolist() == [True] * 4 + [False] * 8


def test_rows_held_out_repeatedly_are_averaged():
    folds = list(RepeatedKFold(n_splits=3, n_repeats=2, random_state=0).split(X))
    first, second = (out_of_fold_features(BAYES, X, y, cv=f) for f in (folds[:3], folds[3:]))
    assert_allclose(out_of_fold_features(BAYES, X, y, cv=folds), (first + second) / 2)


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_groups_keep_copies_of_a_row_together(cv):
    labels = np.random.default_rng(0).integers(2, size=120)
    groups = np.repeat(np.arange(120), 3)
    memory = [("near", KNeighborsClassifier(1))]
    features = out_of_fold_features(memory, X[groups], labels[groups], cv=cv, groups=groups)
    assert np.mean(features["near"] == labels[groups]) < 0.65  # 0.96 if copies were split


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_the_last_step_of_a_pipeline(routing):
    member = make_pipeline(StandardScaler(), DummyClassifier())
    with config_context(enable_metadata_routing=routing):
        features = out_of_fold_features([("m", member)], X, y, sample_weight=0.1 + 0.8 * y)
    assert_allclose(features["m"], 0.9, atol=0.01)


@pytest.mark.parametrize("weights", [1 + 3.0 * y, 0.1 + 0.3 * y, 1000 + 3000.0 * y])
def test_member_without_sample_weights_gets_rows_in_proportion(weights):
    everyone = [("near", KNeighborsClassifier(96))]
    noise = np.random.default_rng(0).normal(size=(120, 1))
    features = out_of_fold_features(everyone, noise, y, sample_weight=weights)
    assert features["near"].mean() == pytest.approx(0.8, abs=0.04)


def test_member_without_probabilities_gives_the_logistic_of_its_score():
    features = out_of_fold_features([("svm", LinearSVC(random_state=0))], X, y, cv=KFold(3))
    scores = cross_val_predict(LinearSVC(), X, y, cv=KFold(3), method="decision_function")
    assert_allclose(logit(features["svm"]), scores, atol=1e-8)


def test_unseeded_members_repeat_in_parallel_and_are_left_untouched():
    members = [("forest", RandomForestClassifier(3))]
    with parallel_config("threading"):
        parallel = out_of_fold_features(members, X, y, n_jobs=2)
    assert_frame_equal(parallel, out_of_fold_features(members, X, y))
    assert members[0][1].random_state is None
    assert not hasattr(members[0][1], "classes_")


def test_sparse_input_with_wide_indices_reaches_a_tree():
    wide = sparse.csr_array(X)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    tree = [("tree", DecisionTreeClassifier(max_depth=1))]
    assert_frame_equal(out_of_fold_features(tree, wide, y), out_of_fold_features(tree, X, y))
    assert wide.indices.dtype == np.int64


@pytest.mark.parametrize("container", [list, pd.Series])
def test_documents(container):
    member = make_pipeline(CountVectorizer(), MultinomialNB())
    features = out_of_fold_features([("m", member)], container(["aa", "bb"] * 10), [0, 1] * 10)
    assert features["m"].round().tolist() == [0, 1] * 10


def test_progress_bar(capsys):
    out_of_fold_features(BAYES, X, y)
    assert not capsys.readouterr().err
    out_of_fold_features(BAYES, X, y, progress=True)
    assert "Fitting members" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"estimators": [GaussianNB()]}, ValueError, "pairs"),
        ({"estimators": BAYES * 2}, ValueError, "cannot be called 'bayes'"),
        ({"estimators": [("a", GaussianNB)]}, TypeError, "instance"),
        ({"estimators": [*BAYES, ("r", Ridge())]}, ValueError, "'r' must be a classifier"),
        ({"cv": 1}, ValueError, "at least 2"),
        ({"cv": []}, ValueError, "no folds"),
        ({"cv": [(np.arange(120), np.arange(120))]}, ValueError, "also trains on"),
        ({"y": np.zeros(120)}, ValueError, "only one class"),
        ({"y": ["a", "b", None] * 40}, ValueError, "missing .* in 40 rows"),
        ({"y": y[:5]}, ValueError, "inconsistent"),
        ({"sample_weight": -np.ones(120)}, ValueError, "not negative"),
    ],
)
def test_bad_input(change, error, message):
    with pytest.raises(error, match=message):
        out_of_fold_features(**{"estimators": BAYES, "X": X, "y": y} | change)


def test_frozen_member_with_other_classes_is_named():
    frozen = FrozenEstimator(GaussianNB().fit(X, np.arange(120) % 3))
    with pytest.raises(ValueError, match=r"predicts the classes \[0, 1, 2\]"):
        out_of_fold_features([("frozen", frozen)], X, y)
