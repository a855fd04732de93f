import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, TimeSeriesSplit, cross_val_score
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from varcoef.stacking import (
    DynamicStackingClassifier,
    DynamicStackingRegressor,
    RelevantColumns,
    SequentialBoostedFeatures,
    SequentialStackingClassifier,
    TableEncoder,
    VaryingCoefClassifier,
    VaryingCoefRegressor,
)

CLASSIFIERS = [("lr", LogisticRegression()), ("tree", DecisionTreeClassifier(max_depth=3))]
REGRESSORS = [("ridge", Ridge(tol=1e-12)), ("tree", DecisionTreeRegressor(max_depth=3))]

# The checks' data are tiny and separable, which the estimators rightly report.
tiny_data = pytest.mark.filterwarnings("ignore::varcoef.exceptions.VarcoefWarning")


def inexact(estimator):
    if not isinstance(estimator, DynamicStackingRegressor) or estimator.modifier is None:
        return {}
    reason = "Curves interpolate the nine distinct rows; the fits agree to 2e-6, not to 1e-9."
    return {f"check_sample_weight_equivalence_on_{x}_data": reason for x in ("dense", "sparse")}


def all_checks(estimators):
    return parametrize_with_checks(estimators, expected_failed_checks=inexact)


@tiny_data
@all_checks(
    [
        DynamicStackingClassifier(CLASSIFIERS, cv=2),
        DynamicStackingRegressor(REGRESSORS, modifier=0, cv=2),
        VaryingCoefClassifier(),
        VaryingCoefRegressor(),
        SequentialStackingClassifier(),
        TableEncoder(),
        RelevantColumns(),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@tiny_data
@pytest.mark.slow
@all_checks(
    [
        DynamicStackingClassifier(CLASSIFIERS, modifier=0),
        DynamicStackingClassifier(CLASSIFIERS, combiner="one_vs_all"),
        DynamicStackingRegressor(REGRESSORS),
        SequentialBoostedFeatures(),
        SequentialStackingClassifier(CLASSIFIERS[:1]),
    ]
)
def test_estimator_checks_with_other_options(estimator, check):
    check(estimator)


values, codes = make_classification(150, 4, flip_y=0.2, random_state=0)
X, y = pd.DataFrame(values, columns=["a", "b", "c", "u u"]), np.array(["n", "y"])[codes]
stackers = pytest.mark.parametrize(
    "stack",
    [
        DynamicStackingClassifier(CLASSIFIERS, modifier=3, cv=3),
        SequentialStackingClassifier(CLASSIFIERS),
    ],
    ids=["dynamic", "sequential"],
)


@stackers
def test_grid_search_reaches_a_members_parameter(stack):
    pipeline = make_pipeline(StandardScaler(), stack)
    key = f"{pipeline.steps[-1][0]}__lr__tol"  # so loose a tolerance leaves the member at zero
    search = GridSearchCV(pipeline, {key: [1e3, 1e-4]}, scoring="neg_log_loss", cv=2).fit(X, y)
    assert np.ptp(search.cv_results_["mean_test_score"]) > 0.001
    assert search.best_params_[key] == search.best_estimator_[-1].estimators[0][1].tol
    assert search.predict_proba(X).shape == (150, 2)
    assert set(search.predict(X)) == {"n", "y"}


@stackers
def test_fit_leaves_parameters_alone_and_pickles(stack):
    fitted = clone(stack).fit(X, y)
    assert repr(clone(fitted).get_params()) == repr(stack.get_params())
    assert_allclose(pickle.loads(pickle.dumps(fitted)).predict_proba(X), fitted.predict_proba(X))


@stackers
def test_member_can_be_replaced_or_dropped(stack):
    changed = clone(stack).set_params(lr="drop", tree=BernoulliNB())
    alone = clone(stack).set_params(estimators=[("tree", BernoulliNB())])
    assert_allclose(changed.fit(X, y).predict_proba(X), alone.fit(X, y).predict_proba(X))


@stackers
def test_frames_arrays_and_sparse_matrices_agree(stack):
    polars = pytest.importorskip("polars")
    stack = clone(stack).set_params(tree=BernoulliNB())  # sparse trees break ties differently
    expected = clone(stack).fit(X, y).predict_proba(X)
    for table in values, sparse.csc_array(values), polars.DataFrame(values, list(X.columns)):
        assert_allclose(clone(stack).fit(table, y).predict_proba(table), expected, atol=1e-6)


@stackers
def test_time_series_folds(stack):
    assert clone(stack).set_params(cv=TimeSeriesSplit(3)).fit(X, y).score(X, y) > 0.75


@stackers
def test_groups_are_routed_to_the_inner_splitter(stack):
    with config_context(enable_metadata_routing=True):
        grouped = clone(stack).set_params(cv=GroupKFold(2)).set_fit_request(groups=True)
        groups = {"groups": np.arange(150) // 5}
        scores = cross_val_score(
            grouped, X, y, cv=GroupKFold(2), params=groups, error_score="raise"
        )
    assert scores.mean() > 0.65


@pytest.mark.slow
@stackers
def test_worker_processes_give_the_same_fit(stack):
    parallel = clone(stack).set_params(n_jobs=2).fit(X, y)
    assert_allclose(parallel.predict_proba(X), clone(stack).fit(X, y).predict_proba(X))
