import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from varcoef.exceptions import VarcoefWarning
from varcoef.stacking import LinearCombiner, OneVsAllCombiner, SoftmaxCombiner


def simulate(n, n_classes, weights, seed=0):
    """Draw labels from the softmax model itself, with weights that are functions of u."""
    rng = np.random.default_rng(seed)
    u = rng.uniform(size=n)
    probas = {name: softmax(1.5 * rng.normal(size=(n, n_classes)), axis=1) for name in weights}
    scores = sum(
        np.reshape(weights[name](u), (-1, 1)) * np.log(probas[name] + 0.01 / n_classes)
        for name in weights
    )
    y = np.argmax(scores + rng.gumbel(size=scores.shape), axis=1)
    return probas, y, pd.DataFrame({"u": u})


CONSTANT = {"a": lambda u: 0.9, "b": lambda u: 0.3}
CROSSING = {"a": lambda u: 1.5 * u, "b": lambda u: 1.5 * (1 - u)}


@pytest.mark.parametrize("n_classes", [2, 4])
def test_constant_weights_approach_maximum_likelihood(n_classes):
    probas, y, _ = simulate(10_000, n_classes, CONSTANT)
    logs = np.log(np.stack(list(probas.values()), axis=2) + 0.01 / n_classes)

    def log_proba(theta):
        return log_softmax(logs @ theta[:2] + np.r_[0, theta[2:]], axis=1)

    best = minimize(lambda t: -log_proba(t)[np.arange(len(y)), y].mean(), np.zeros(n_classes + 1))
    combiner = SoftmaxCombiner(class_terms=False).fit(probas, y, classes=range(n_classes))
    # The ridge's pull is of order 1 / n.
    assert_allclose(combiner.weights().iloc[0], best.x[:2], atol=0.005)
    assert_allclose(combiner.predict_proba(probas), np.exp(log_proba(best.x)), atol=0.005)


@pytest.mark.parametrize("n_classes", [2, 5, pytest.param(70, marks=pytest.mark.slow)])
def test_crossing_weights_are_recovered(n_classes):
    probas, y, u = simulate(5000, n_classes, CROSSING)
    combiner = SoftmaxCombiner().fit(probas, y, u, classes=range(n_classes))
    at = pd.DataFrame({"u": [0.1, 0.5, 0.9]})
    assert_allclose(
        combiner.weights(at), np.column_stack([f(at["u"]) for f in CROSSING.values()]), atol=0.17
    )
    assert combiner.results_.curve_names == ["vc(a, u)", "vc(b, u)"]


@pytest.mark.parametrize("n", [200, 2000])
def test_useless_modifier_costs_under_one_percent(n):
    losses = []
    for seed in range(6):
        probas, y, u = simulate(n, 3, CONSTANT, seed)
        new, y_new, u_new = simulate(5000, 3, CONSTANT, 100 + seed)
        fits = [SoftmaxCombiner().fit(probas, y, m, classes=range(3)) for m in (None, u)]
        losses.append([log_loss(y_new, fit.predict_proba(new, u_new)) for fit in fits])
    static, dynamic = np.mean(losses, axis=0)
    assert dynamic < 1.01 * static


def test_order_of_rows_members_and_classes_does_not_matter():
    probas, y, u = simulate(800, 3, CROSSING)
    expected = SoftmaxCombiner(class_terms=False).fit(probas, y, u, classes=[0, 1, 2])
    turned = {name: probas[name][::-1, ::-1] for name in "ba"}
    actual = SoftmaxCombiner(class_terms=False).fit(turned, y[::-1], u[::-1], classes=[2, 1, 0])
    assert_allclose(
        actual.predict_proba(turned, u[::-1])[::-1, ::-1],
        expected.predict_proba(probas, u),
        atol=2e-3,
    )


def test_class_terms_undo_a_shared_confusion():
    probas, y, _ = simulate(2000, 4, CONSTANT)
    y = np.array([1, 0, 2, 3])[y]
    fits = [
        SoftmaxCombiner(class_terms=on).fit(probas, y, classes=range(4)) for on in (False, "auto")
    ]
    without, with_terms = (log_loss(y, fit.predict_proba(probas)) for fit in fits)
    assert with_terms < 0.85 * without


def test_class_without_rows_keeps_the_members_mean_probability():
    probas, y, _ = simulate(600, 3, CONSTANT)
    combiner = SoftmaxCombiner().fit(probas, y, classes=range(3), sample_weight=y != 1)
    proba = combiner.predict_proba(probas)
    assert_allclose(proba[:, 1], (probas["a"][:, 1] + probas["b"][:, 1]) / 2)
    assert_allclose(proba.sum(axis=1), 1)


def test_scale_of_fractional_weights_does_not_matter():
    probas, y, u = simulate(600, 2, CROSSING)
    weights = np.random.default_rng(0).uniform(size=600)
    fits = [
        SoftmaxCombiner().fit(probas, y, u, classes=[0, 1], sample_weight=s * weights)
        for s in (1, 1e-4)
    ]
    assert_allclose(fits[0].weights(u), fits[1].weights(u), atol=1e-4)


def test_positive_weights():
    probas, y, u = simulate(2000, 3, {"a": lambda u: 1, "b": lambda u: 2 * u - 1})
    free, positive = (
        SoftmaxCombiner(positive=p).fit(probas, y, u, classes=range(3)).weights(u)["b"]
        for p in (False, True)
    )
    assert free.min() < -0.5
    assert positive.min() > -1e-6
    assert positive.max() > 0.5


@pytest.mark.parametrize("modified", [True, False])
def test_pruning_drops_a_useless_member(modified):
    probas, y, u = simulate(2000, 3, {**CROSSING, "noise": lambda u: 0})
    combiner = SoftmaxCombiner(prune=True).fit(probas, y, u if modified else None, classes=range(3))
    assert (combiner.weights(u) != 0).any().to_dict() == {"a": True, "b": True, "noise": False}


def test_one_vs_all_approaches_a_logistic_regression_per_class():
    probas, y, _ = simulate(10_000, 3, CONSTANT)
    level1 = np.hstack([proba[:, :-1] for proba in probas.values()])
    each = [LogisticRegression(alpha=1e-8, tol=1e-8).fit(level1, y == c) for c in range(3)]
    expected = np.column_stack([model.predict_proba(level1)[:, 1] for model in each])
    combiner = OneVsAllCombiner().fit(probas, y, classes=range(3))
    assert_allclose(
        combiner.predict_proba(probas), expected / expected.sum(1, keepdims=True), atol=0.01
    )
    assert_allclose(combiner.weights()[2], each[2].coef_, atol=0.05)


@pytest.mark.parametrize(("scale", "shift"), [(1e4, 0), (1, 1e3)])
def test_regression_weights_do_not_depend_on_the_responses_units(scale, shift):
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 1000))
    u = rng.uniform(size=1000)
    y, at = u * a + (1 - u) * b + 0.3 * noise, pd.DataFrame({"u": u})
    plain = LinearCombiner().fit({"a": a, "b": b}, y, at).weights(at)
    moved = LinearCombiner().fit(
        {"a": scale * a + shift, "b": scale * b + shift}, scale * y + shift, at
    )
    assert_allclose(plain["a"], u, atol=0.07)
    assert_allclose(moved.weights(at), plain, atol=0.005)


def test_any_names_work():
    probas, y, u = simulate(300, 2, CROSSING)
    named = {"y": probas["a"], "it's a + b": probas["b"]}
    odd = u.set_axis(['"u", $'], axis=1)
    expected = SoftmaxCombiner().fit(probas, y, u, classes=[0, 1]).weights(u)
    actual = SoftmaxCombiner().fit(named, y, odd, classes=[0, 1]).weights(odd)
    assert actual.columns.tolist() == list(named)
    # Curves are updated in the order of their names, which shows at the fit's tolerance.
    assert_allclose(actual, expected, atol=1e-3)


def test_bad_input():
    probas, y, u = simulate(100, 3, CONSTANT)
    with pytest.raises(ValueError, match="2, which is not in classes"):
        SoftmaxCombiner().fit(probas, y, classes=[0, 1])
    with pytest.raises(ValueError, match="predictions of 'a' must be finite"):
        SoftmaxCombiner().fit({"a": probas["a"] + np.inf}, y, classes=range(3))
    with pytest.raises(ValueError, match="needs combiner='softmax'"):
        OneVsAllCombiner(positive=True).fit(probas, y, classes=range(3))
    with pytest.raises(ValueError, match="vary with 'u'"):
        SoftmaxCombiner().fit(probas, y, u, classes=range(3)).predict_proba(probas)


def test_one_vs_all_warns_of_many_classes_before_it_fits():
    probas, y, u = simulate(2000, 70, CONSTANT)
    with (
        warnings.catch_warnings(action="error"),
        pytest.raises(VarcoefWarning, match="9,660 curves"),
    ):
        OneVsAllCombiner().fit(probas, y, u, classes=range(70))
