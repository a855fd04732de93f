"""Forecasts, segments, copies, fit parameters and other things that practice brings."""

import datetime
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import make_classification
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks import forecasts
from varcoef.stacking import (
    DynamicStackingClassifier,
    DynamicStackingRegressor,
    LinearCombiner,
    OneVsAllCombiner,
    SoftmaxCombiner,
    TableEncoder,
    out_of_fold_features,
)
from varcoef.stacking.folds import make_folds


class Column(RegressorMixin, BaseEstimator):
    """A forecast that is already a column. It records what its fit was given."""

    def __init__(self, name="a"):
        self.name = name

    def fit(self, X, y, sample_weight=None, tag=None):
        assert tag is None or list(tag) == X.index.tolist()
        self.given_ = sample_weight, tag
        return self

    def predict(self, X):
        return X[self.name].to_numpy()


COLUMNS = [("first", Column("a")), ("second", Column("b"))]


@pytest.fixture
def shops():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3000, 3)), columns=[*"abx"])
    X["shop"] = rng.choice(["north", "south", "tiny"], 3000, p=[0.5, 0.499, 0.001])
    share = np.where(X["shop"] == "north", 0.9, 0.2)
    return X, share * X["a"] + (1 - share) * X["b"] + rng.normal(0, 0.5, 3000)


def test_weights_in_time_do_not_chase_correlated_errors():
    steady, moving = (forecasts.simulated(moves, repeats=6) for moves in (False, True))
    assert steady["dynamic"] < 1.05 * steady["constant"]
    assert moving["dynamic"] < 0.9 * moving["constant"]


def test_weights_by_segment_are_each_segments_own_and_fall_back_to_the_common(shops):
    X, y = shops
    stack = DynamicStackingRegressor(COLUMNS, modifier="shop").fit(X, y)
    for shop in ("north", "south"):
        own = LinearRegression().fit(X.loc[X["shop"] == shop, ["a", "b"]], y[X["shop"] == shop])
        assert_allclose(stack.weights().loc[shop], own.coef_, atol=0.005)
    assert_allclose(stack.weights(["new"]).iloc[0], stack.results_.params[["first", "second"]])
    shifted = X.assign(a=X["a"] + 1e3, b=X["b"] + 1e3)
    other = DynamicStackingRegressor(COLUMNS, modifier="shop").fit(shifted, y + 1e3)
    assert_allclose(other.predict(shifted) - 1e3, stack.predict(X), atol=1e-4)
    assert_allclose(stack.plot_weights().axes[0].lines[1].get_ydata(), stack.weights()["first"])


@pytest.mark.parametrize("kind", [SoftmaxCombiner, OneVsAllCombiner])
def test_classes_by_segment_beside_a_curve(shops, kind):
    X, y = shops
    probas = {name: expit(np.outer(X[name], [-2, 2])) for name in "ab"}
    combiner = kind().fit(probas, y > 0, X[["shop", "x"]], classes=[False, True])
    north, south = combiner.weights(pd.DataFrame({"shop": ["north", "south"], "x": 0})).to_numpy()
    assert north[0] > 3 * north[1]
    assert south[1] > 2 * south[0]


def test_passthrough_and_transform(shops):
    X, y = shops
    y = y + 2 * X["x"] + (X["shop"] == "north")
    stack = DynamicStackingRegressor(COLUMNS, passthrough=["x", "shop"]).fit(X, y)
    design = pd.get_dummies(X)
    assert_allclose(stack.predict(X), LinearRegression().fit(design, y).predict(design), atol=0.6)
    assert stack.score(X, y) > 0.9
    frame = stack.set_output(transform="pandas").transform(X)
    assert frame.columns[:4].tolist() == ["first", "second", "x", "shop_north"]
    assert_allclose(frame["second"], X["b"])


def test_a_missing_forecast_is_the_others_mean(shops):
    X, y = shops
    gappy = X.assign(a=X["a"].mask(X.index % 4 == 0))
    filled = gappy.assign(a=gappy["a"].fillna(X["b"]))
    found, expected = (
        DynamicStackingRegressor(COLUMNS).fit(t, y).predict(t) for t in (gappy, filled)
    )
    assert_allclose(found, expected)
    with pytest.raises(ValueError, match="No member has a finite prediction for 750 rows"):
        DynamicStackingRegressor(COLUMNS).fit(gappy.assign(b=gappy["a"]), y)


def test_counts_are_combined_on_the_log_scale(shops):
    X, _ = shops
    mean = np.exp(0.7 * X["a"] + 0.3 * X["b"] + 1)
    y, X = np.random.default_rng(1).poisson(mean), np.exp(X[["a", "b"]] + 1)
    stack = DynamicStackingRegressor(COLUMNS, family="poisson").fit(X, y)
    assert_allclose(stack.weights().iloc[0], [0.7, 0.3], atol=0.02)
    assert stack.predict(-X).min() > 0
    with pytest.raises(ValueError, match="one number for a row"):
        LinearCombiner(family="ordinal").fit(X, y)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_array])
def test_copies_share_a_fold(form):
    X, y = make_classification(300, 5, flip_y=0.4, random_state=0)
    rows = np.random.default_rng(0).integers(0, 300, 900)
    for train, test in make_folds(5, form(X[rows]), y[rows], None, 0, classify=True):
        assert not set(rows[train]) & set(rows[test])
    members = [("lr", LogisticRegression()), ("tree", DecisionTreeClassifier())]
    stack = DynamicStackingClassifier(members).fit(form(X[rows]), y[rows])
    assert stack.weights()["tree"].item() < 0.1


def test_rows_that_are_equal_by_chance_do_not():
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 100, (2000, 1)), rng.random(2000) < 0.05
    train, test = make_folds(5, X, y, None, 0, classify=True)[0]
    assert np.isin(X[test], X[train]).all()


@pytest.mark.parametrize("routing", [False, True])
def test_a_search_gets_the_groups_and_the_weights(shops, routing):
    X, y = shops
    weights, groups = np.resize([1, 2, 3], len(y)), X.index % 7
    with config_context(enable_metadata_routing=routing):
        ridge = Ridge()
        if routing:
            ridge.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        search = GridSearchCV(ridge, {"alpha": [1e3]}, cv=GroupKFold(2))
        members = [("search", search), ("tree", DecisionTreeRegressor(max_depth=2))]
        stack = DynamicStackingRegressor(members, cv=2).fit(X[["a", "b"]], y, weights, groups)
    expected = Ridge(1e3).fit(X[["a", "b"]], y, weights).coef_
    assert_allclose(stack.estimators_[0].best_estimator_.coef_, expected)


def test_fit_parameters_reach_the_members_that_request_them(shops):
    X, y = shops
    with pytest.raises(ValueError, match="only by metadata routing"):
        DynamicStackingRegressor(COLUMNS).fit(X, y, tag=X.index)
    with config_context(enable_metadata_routing=True):
        members = [(n, Column(n).set_fit_request(tag=n == "a")) for n in "ab"]
        stack = DynamicStackingRegressor(members).fit(X, y, tag=X.index.to_numpy())
    assert [own.given_[1] is None for own in stack.estimators_] == [False, True]


@pytest.mark.parametrize("kind", [SoftmaxCombiner, OneVsAllCombiner])
def test_frames_are_aligned_by_label(shops, kind):
    X, y = shops
    y, classes = y.gt(0).map({False: "no", True: "yes"}), ["no", "yes"]
    arrays = {name: expit(np.outer(X[name], [-2, 2])) for name in "ab"}
    frames = {name: pd.DataFrame(own, columns=classes) for name, own in arrays.items()}
    frames["b"] = frames["b"].iloc[::-1, ::-1]
    expected = kind().fit(arrays, y, X[["x"]], classes=classes).predict_proba(arrays, X)
    combiner = kind().fit(frames, y.sample(frac=1), X[["x"]][::-1], classes=classes)
    assert_allclose(combiner.predict_proba(frames, X[::-1]), expected)
    with pytest.raises(ValueError, match="does not have the same rows"):
        combiner.predict_proba(frames, X.set_axis(X.index + 1))
    with pytest.raises(ValueError, match="are not the classes"):
        combiner.predict_proba({n: own.add_prefix("p") for n, own in frames.items()}, X)


def test_a_rare_class_keeps_its_small_probabilities():
    rng = np.random.default_rng(0)
    truth = expit(rng.normal(-8, 2, 100_000))
    probas = {"own": np.column_stack([1 - truth, truth])}
    combiner = SoftmaxCombiner().fit(probas, rng.random(len(truth)) < truth, classes=[False, True])
    low = truth < 0.001
    found = combiner.predict_proba(probas)[low, 1].mean()
    assert found == pytest.approx(truth[low].mean(), rel=0.4)  # 15 events inform it


@pytest.mark.parametrize(
    "convert",
    [
        lambda n: [datetime.date(2020, 1, 1) + datetime.timedelta(int(i)) for i in n],
        lambda n: pd.period_range("2020", periods=99, freq="D")[n],
        lambda n: pd.period_range("2020", periods=99, freq="D")[n].astype(object),
        lambda n: pd.to_timedelta(n, "ms"),
        lambda n: pd.to_datetime(n, unit="us"),
        lambda n: pd.arrays.ArrowExtensionArray(pa.array([decimal.Decimal(int(i)) for i in n])),
        lambda n: pd.arrays.ArrowExtensionArray(pa.array(n.astype("datetime64[D]"))),
    ],
)
def test_every_kind_of_quantity_is_encoded_as_one(convert):
    numbers = np.random.default_rng(0).integers(0, 99, 300)
    found = TableEncoder().fit_transform(pd.DataFrame({"x": convert(numbers)}))
    assert_allclose(found.ravel(), (numbers - numbers.mean()) / numbers.std(), atol=1e-6)


def test_scores_of_pairs_are_not_read_as_classes():
    X, y = make_classification(200, 6, n_informative=4, n_classes=3, random_state=0)
    pairs, classes = SVC(decision_function_shape="ovo"), SVC()
    assert_allclose(*(out_of_fold_features([("svc", each)], X, y) for each in (pairs, classes)))
    with pytest.raises(ValueError, match="scores pairs"):
        out_of_fold_features([("svc", FrozenEstimator(pairs.fit(X, y)))], X, y)


def test_a_modifier_keeps_the_kind_and_units_of_the_fit(shops):
    X, y = shops
    coded = X.assign(shop=X["shop"].map({"north": "01", "south": "02", "tiny": "other"}))
    stack, digits = (
        DynamicStackingRegressor(COLUMNS, modifier="shop").fit(coded, y),
        X["shop"] != "tiny",
    )
    assert_allclose(stack.predict(coded[digits]), stack.predict(coded)[digits])
    lasting = X.assign(x=pd.to_timedelta(X["x"].rank() + 5e3 * (X["shop"] == "north"), "h"))
    stack = DynamicStackingRegressor(COLUMNS, modifier="x").fit(lasting.astype({"x": "m8[ns]"}), y)
    assert stack.score(lasting.astype({"x": "m8[s]"}), y) > 0.7


@pytest.mark.parametrize("request_", [False, "other"])
def test_a_member_can_decline_the_weights(shops, request_):
    (X, y), weights = shops, np.resize([1, 2], 3000)
    params = {"other": 5 * weights} if request_ else {}
    with config_context(enable_metadata_routing=True):
        members = [("own", Column().set_fit_request(sample_weight=request_))]
        given, _ = (
            DynamicStackingRegressor(members).fit(X, y, weights, **params).estimators_[0].given_
        )
    assert np.array_equal(given, params.get("other"))


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_a_search_that_takes_no_weights_sees_each_row_once(in_pipeline):
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(200, 2)), rng.normal(size=200), rng.integers(2, 5, 200)
    folds = KFold(5, shuffle=True, random_state=0)
    search = GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [1, 40]}, cv=folds)
    member = make_pipeline(TableEncoder(), search) if in_pipeline else search
    fitted = DynamicStackingRegressor([("search", member)], cv=2).fit(X, y, weights).estimators_[0]
    best = (fitted[-1] if in_pipeline else fitted).best_estimator_
    assert (best.n_neighbors, best.n_samples_fit_) == (40, weights.sum())  # copies would favour 1
