"""The engine against the design matrix that it never builds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from scipy.special import log_softmax, xlogy
from sklearn.model_selection import KFold, TimeSeriesSplit

from tests.fitting import fit
from tests.reference.dense import KNOTS, MEANS, RESPONSES, TERMS, design, newton, splines


@pytest.mark.parametrize("lam", [0, 1e-3, 10])
@pytest.mark.parametrize("family", MEANS)
def test_curves_errors_and_derivatives(data, family, lam):
    X, penalty, basis = design(data)
    coef, covariance = newton(X, data[RESPONSES[family]], lam * penalty, family)
    results = fit(f"{RESPONSES[family]} ~ {TERMS}", data, family, lam=lam)
    covariance = results.scale * covariance[2:, 2:]
    for order, method in enumerate([results.curve, results.derivative]):
        table = method("z")
        rows = basis(table.index, order)
        assert_allclose(table["coef"], rows @ coef[2:], atol=1e-6)
        assert_allclose(table["se"] ** 2, np.diag(rows @ covariance @ rows.T), rtol=1e-5)
    for found, row in [
        (results.contrast("z", 0.2, 0.7), basis(0.2) - basis(0.7)),
        (results.average_effect("z"), basis(data["u"]).mean(axis=0)),
    ]:
        expected = [row @ coef[2:], np.sqrt(row @ covariance @ row)]
        assert_allclose(found[["coef", "se"]], expected, rtol=1e-5, atol=1e-6)


def test_lam_is_in_the_units_of_the_modifier(data):
    wide = data.assign(u=data["u"] * 10)
    expected = fit("y ~ vc(z, u)", data, lam=1e-3).fittedvalues
    assert_allclose(fit("y ~ vc(z, u)", wide, lam=1.0).fittedvalues, expected, atol=1e-9)


def test_log_axis_equals_a_logged_modifier(data):
    expected = fit("y ~ vc(z, np.log(u), axis='linear')", data, lam=0.1).fittedvalues
    assert_allclose(
        fit("y ~ vc(z, u, axis='log')", data, lam=0.1).fittedvalues, expected, atol=1e-9
    )


def test_infinite_lam_gives_a_line(data):
    expected = fit("y ~ z + z:u", data).fittedvalues
    assert_allclose(fit("y ~ vc(z, u)", data, lam=np.inf).fittedvalues, expected, atol=1e-9)


@pytest.mark.parametrize("n", [150, 800])
@pytest.mark.parametrize("splitter", [KFold(10), TimeSeriesSplit(3)], ids=["folds", "time"])
@pytest.mark.parametrize("family", MEANS)
def test_cross_validation_agrees_with_refits(data, family, splitter, n):
    data = data[:n]
    X, penalty, _ = design(data)
    y = data[RESPONSES[family]].to_numpy()

    def held_out_deviance(lam):
        total = 0
        for train, test in splitter.split(X):
            coef, _ = newton(X[train], y[train], lam * penalty, family)
            seen, mean = y[test], MEANS[family](X[test] @ coef)
            if family == "gaussian":
                total += np.sum((seen - mean) ** 2)
            elif family == "binomial":
                total -= 2 * np.sum(xlogy(seen, mean) + xlogy(1 - seen, 1 - mean))
            else:
                total += 2 * np.sum(xlogy(seen, seen / mean) - seen + mean)
        return total

    formula = f"{RESPONSES[family]} ~ {TERMS}"
    results = fit(formula, data, family, method="cv", shared=True, cv=splitter)
    lam = results.lam.iloc[0]
    assert_allclose(results.criterion, held_out_deviance(lam), rtol=0.005)
    least = min(map(held_out_deviance, np.geomspace(1e-5, 1e3, 17)))
    assert held_out_deviance(lam) < 1.005 * least


def test_shared_softmax(data):
    rng = np.random.default_rng(1)
    y = np.searchsorted([*"pqr"], data["label"])
    scores = np.eye(3)[y] * data[["u"]].to_numpy() + rng.normal(size=(len(y), 3))
    basis, penalty = splines(data["u"])
    values, x, w = basis(data["u"]), data["x"].to_numpy(), data["w"].to_numpy()

    def log_probability(coef):
        own = np.r_[0, coef[:2]] + x[:, None] * np.r_[0, coef[2:4]]
        return log_softmax(own + (values @ coef[4:])[:, None] * scores, axis=1)

    def objective(coef):
        return (
            0.01 * coef[4:] @ penalty @ coef[4:] - w @ log_probability(coef)[np.arange(len(y)), y]
        )

    best = optimize.minimize(objective, np.zeros(12), jac="3-point", tol=1e-9)
    columns = {**data, "s": scores}
    formula = f"label ~ x + vc(s, u, knots={KNOTS})"
    results = fit(formula, columns, "multinomial", lam=0.01, var_weights="w")
    assert_allclose(results.predict(columns), np.exp(log_probability(best.x)), atol=1e-5)


@pytest.mark.parametrize("shape", ["increasing", "decreasing", "positive"])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_shapes_hold_and_cost_little(data, family, shape):
    X, penalty, basis = design(data)
    y = data[RESPONSES[family]].to_numpy()
    formula = f"{RESPONSES[family]} ~ x + vc(z, u, knots={KNOTS}, shape={shape!r})"
    results = fit(formula, data, family, lam=1e-3)
    at = np.linspace(data["u"].min(), data["u"].max(), 400)
    order, sign = int(shape != "positive"), -1 if shape == "decreasing" else 1
    curve = results.curve("z", at)["coef"].to_numpy()
    assert (sign * np.diff(curve, order)).min() > -1e-9

    def objective(coef):
        eta = X @ coef
        loss = (y - eta) ** 2 / 2 if family == "gaussian" else np.logaddexp(0, eta) - y * eta
        return loss.sum() + 1e-3 * coef @ penalty @ coef

    on_grid = np.pad(sign * basis(at[::4], order), ((0, 0), (2, 0)))
    limit = optimize.LinearConstraint(on_grid, 0)
    best = optimize.minimize(objective, np.zeros(10), constraints=limit, method="SLSQP")
    ours = np.r_[results.params[["Intercept", "x"]], np.linalg.lstsq(basis(at), curve)[0]]
    # Control points constrain a little more than the shape itself requires.
    assert best.fun - 0.05 < objective(ours) < 1.01 * best.fun
