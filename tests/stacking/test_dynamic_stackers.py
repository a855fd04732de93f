import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import StackingClassifier, StackingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from varcoef.exceptions import VarcoefWarning
from varcoef.stacking import (
    DynamicStackingClassifier,
    DynamicStackingRegressor,
    SoftmaxCombiner,
    out_of_fold_features,
)

BAYES = [("bayes", GaussianNB())]


def views(n, seed):
    """Two readings of a signal: the first is the better one where u is large."""
    rng = np.random.default_rng(seed)
    y, u, v = rng.integers(2, size=n), *rng.uniform(size=(2, n))
    a, b = 3 * np.array([u, 1 - u]) * (y - 0.5) + rng.normal(size=(2, n))
    return pd.DataFrame({"a": a, "b": b, "u": u, "v": v}), y


def readers(model):
    return [
        (f"on_{c}", make_pipeline(make_column_transformer(("passthrough", [c])), model))
        for c in "ab"
    ]


X, y = views(1500, 0)
X_NEW, Y_NEW = views(5000, 1)
MEMBERS = readers(LogisticRegression())


@pytest.fixture(scope="module")
def stack():
    return DynamicStackingClassifier(MEMBERS, modifier="u").fit(X, y)


def test_moving_reliability_beats_scikit_learns_stack(stack):
    static = StackingClassifier(MEMBERS).fit(X, y)
    losses = [log_loss(Y_NEW, model.predict_proba(X_NEW)) for model in (stack, static)]
    assert losses[0] < 0.9 * losses[1]
    assert stack.weights([0.1, 0.9]).idxmax(axis=1).to_dict() == {0.1: "on_b", 0.9: "on_a"}
    assert (stack.results_.curve_table()["p_constant"] < 1e-4).all()
    assert "vc(on_a, u)" in str(stack.results_.summary())


def test_it_is_a_combiner_on_out_of_fold_features_and_members_on_all_rows(stack):
    level1 = out_of_fold_features(MEMBERS, X, y)
    probas = {name: np.column_stack([1 - z, z]) for name, z in level1.items()}
    combiner = SoftmaxCombiner().fit(probas, y, X[["u"]], classes=[0, 1])
    new = {name: clone(member).fit(X, y).predict_proba(X_NEW) for name, member in MEMBERS}
    assert_allclose(stack.predict_proba(X_NEW), combiner.predict_proba(new, X_NEW), atol=1e-6)


def test_regressor_beats_scikit_learns_stack():
    members = readers(LinearRegression())
    target, new_target = (t["u"] * t["a"] + (1 - t["u"]) * t["b"] for t in (X, X_NEW))
    noisy = target + np.random.default_rng(0).normal(scale=0.3, size=len(X))
    assert (
        DynamicStackingRegressor(members, modifier="u").fit(X, noisy).score(X_NEW, new_target)
        > 0.99
    )
    assert StackingRegressor(members).fit(X, noisy).score(X_NEW, new_target) < 0.9


def test_several_modifiers_add_and_an_idle_one_stays_flat():
    stack = DynamicStackingClassifier(MEMBERS, modifier=["u", -1]).fit(X, y)
    weights = stack.weights({"u": [0.1, 0.9, 0.1, 0.9], "v": [0.1, 0.1, 0.9, 0.9]})[
        "on_a"
    ].unstack()
    assert_allclose(weights.diff().iloc[1, 0], weights.diff().iloc[1, 1])
    assert weights.diff().iloc[1, 0] > 1
    assert weights.diff(axis=1).abs().max().max() < 0.3
    assert [ax.get_xlabel() for ax in stack.plot_weights().axes] == ["u", "v"]
    with pytest.raises(ValueError, match="2 panels"):
        stack.plot_weights(plt.subplots()[1])
    with pytest.raises(ValueError, match="a column for each"):
        stack.weights([0.5])


def test_date_modifier_hidden_from_the_members(stack):
    dated = X.assign(u=pd.Timestamp("2020") + pd.to_timedelta(1000 * X["u"], unit="D"))
    by_date = DynamicStackingClassifier(MEMBERS, modifier="u", drop_modifier=True).fit(dated, y)
    assert list(by_date.estimators_[0].feature_names_in_) == ["a", "b", "v"]
    # Stretches of dates count as clusters, so the smoothing differs a little from a number's.
    assert by_date.results_.cov_type == "jackknife"
    assert_allclose(by_date.predict_proba(dated), stack.predict_proba(X), atol=0.05)


def test_plot_draws_the_weights(stack):
    ax = plt.subplots()[1]
    assert stack.plot_weights(ax) is ax
    assert_allclose(np.column_stack([line.get_ydata() for line in ax.lines[1:]]), stack.weights())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["on_a", "on_b"]


def test_constant_weights_are_bars():
    stack = DynamicStackingClassifier(MEMBERS).fit(X, y)
    (ax,) = stack.plot_weights().axes
    assert_allclose([bar.get_height() for bar in ax.patches], stack.weights().iloc[0])


def test_names_in_the_plot_stay_text():
    stack = DynamicStackingClassifier([("_$a^$", GaussianNB())], modifier=r"$\u$")
    figure = stack.fit(X.rename(columns={"u": r"$\u$"}), y).plot_weights()
    figure.canvas.draw()  # as mathematics, either name would raise
    assert len(figure.legends[0].get_texts()) == 1


def test_one_vs_all_has_a_model_and_a_panel_per_class():
    labels = np.array(["p", "q", "r"])[y + (X["v"] + 0.2 * X["a"] > 0.7)]
    stack = DynamicStackingClassifier(BAYES, modifier="u", combiner="one_vs_all").fit(X, labels)
    assert stack.results_["r"].curve_names == ["vc(bayes[p], u)", "vc(bayes[q], u)"]
    assert stack.weights([0.5]).shape == (1, 6)
    assert len(stack.plot_weights().axes) == 3
    assert stack.score(X, labels) >= GaussianNB().fit(X, labels).score(X, labels) - 0.02


def test_member_that_memorises_gets_no_trust():
    rng = np.random.default_rng(0)
    table, labels = rng.normal(size=(400, 5)), rng.integers(2, size=400)
    stack = DynamicStackingClassifier([("tree", DecisionTreeClassifier())], modifier=0)
    assert (
        stack.fit(table, labels).predict_proba(rng.normal(size=(400, 5))).max(axis=1).mean() < 0.56
    )


def test_members_see_the_original_labels():
    stack = DynamicStackingClassifier([("lr", LogisticRegression(class_weight={1: 9}))])
    stack.fit(np.zeros((20, 1)), [1, 2] * 10)
    assert_allclose(stack.named_estimators_.lr.predict_proba([[0]]), [[0.9, 0.1]], atol=1e-3)
    assert_allclose(stack.predict_proba([[0]]), [[0.5, 0.5]], atol=0.01)  # recalibrated


def test_fold_that_lacks_a_class():
    stack = DynamicStackingClassifier([("lr", LogisticRegression())], cv=3)
    with pytest.warns(VarcoefWarning) as caught:
        stack.fit(X[:12], [0] * 6 + [1] * 5 + [2])
    assert "lack a class" in str(caught[0].message)
    proba = stack.predict_proba(X[:12])
    assert proba.shape == (12, 3)
    assert np.isfinite(np.log(proba)).all()


def test_combiner_learns_only_from_rows_that_were_held_out():
    stack = DynamicStackingClassifier(BAYES, cv=TimeSeriesSplit(2)).fit(X[:12], [0, 1] * 6)
    assert stack.results_.nobs == 8


@pytest.mark.parametrize(
    ("options", "table", "error", "message"),
    [
        ({"modifier": "age"}, X, ValueError, "modifier='age'.*a, b, u, v"),
        ({"modifier": 4}, X, ValueError, "modifier=4"),
        ({"modifier": X["u"]}, X, TypeError, "not values"),
        ({"modifier": "u"}, X.assign(u=[[1]] * len(X)), TypeError, "'u' must hold numbers, dates"),
        ({"modifier": "u"}, X.assign(u=X["u"].shift(2)), ValueError, "'u' is missing .* in 2 of"),
        ({"modifier": "u", "drop_modifier": True}, X[["u"]], ValueError, "leaves the members none"),
        ({"modifier": "bayes"}, X.assign(bayes=1), ValueError, "Rename the member"),
        ({"combiner": "vote"}, X, ValueError, "combiner must"),
        ({"k": 2}, X, ValueError, "k must"),
        ({"axis": "sqrt"}, X, ValueError, "axis must"),
    ],
)
def test_bad_input(options, table, error, message):
    with pytest.raises(error, match=message):
        DynamicStackingClassifier(BAYES, **options).fit(table, y)
