"""How the time grows off the beaten path, beside a target for each case.

python -m benchmarks.corners [--seed 1] [case ...]

Tune on seed 0.
"""

import argparse
import tempfile
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn.ensemble import RandomForestClassifier, StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from benchmarks.speed import fitter, logistic_rows
from benchmarks.timing import first_time, peak_bytes, seconds
from varcoef.stacking import SequentialStackingClassifier


def rows(rng, n, n_levels=1):
    d = pd.DataFrame({"u": rng.random(n), "z": rng.normal(size=n), "g": np.arange(n) % n_levels})
    return d.assign(eta=np.sin(4 * d["u"]) * d["z"])


def with_dummies(rng, n_levels, n=20_000):
    d = rows(rng, n, n_levels)
    d["y"] = d["eta"] + rng.normal(size=n_levels)[d["g"]] + rng.normal(size=n)
    return fitter("y ~ C(g) + vc(z, u)", d, None)


def with_curves_by_level(rng, n_levels, n=24_000):
    d = rows(rng, n, n_levels)
    d["y"] = d["eta"] + np.cos(3 * d["u"] + d["g"]) * d["z"] + rng.normal(size=n)
    return fitter("y ~ vc(z:C(g), u)", d, None)


def with_classes(rng, n_classes, n=10_000, terms="", **options):
    d = rows(rng, n, 40)
    eta = np.sin(4 * d[["u"]].to_numpy() + np.arange(n_classes)) * d[["z"]].to_numpy()
    if terms or options:
        eta += rng.normal(0, 0.5, (40, n_classes))[d["g"]]
    d["y"] = (softmax(eta, axis=1).cumsum(axis=1) < rng.random((n, 1))).sum(axis=1)
    return fitter(f"y ~ vc(z, u){terms}", d, "multinomial", **options)


def growth(model, rng, few, many):
    return seconds(model(rng, many)) / seconds(model(rng, few))


def dummies(rng):
    yield "`C(g) + vc(z, u)`: 2,000 levels / 200", growth(with_dummies, rng, 200, 2000), 15
    yield "The same: GB for 5,000 levels", peak_bytes(with_dummies(rng, 5000)) / 1e9, 1


def levels(rng):
    yield "`vc(z:g, u)`: 120 levels / 12", growth(with_curves_by_level, rng, 12, 120), 25


def classes(rng):
    yield "Multinomial: 30 classes / 3", growth(with_classes, rng, 3, 30), 40
    grouped, random = with_classes(rng, 4, 600, groups="g"), with_classes(rng, 4, 600, " + re(g)")
    yield "4 classes, 600 rows in 40 `groups`: seconds", seconds(lambda: grouped().bse), 1
    yield "The same with `re()`: seconds", seconds(lambda: random().bse), 1


def parameters(rng, n=100_000):
    d = rows(rng, n).assign(x=rng.normal(size=n))
    mean, formula = np.exp(0.5 + 0.4 * d["eta"] + 0.3 * d["u"] * d["x"]), " ~ vc(z + x, u)"
    d["count"], d["burst"] = rng.poisson(mean), rng.poisson(mean * rng.gamma(2, 0.5, n))
    d["cost"] = rng.gamma(2 * rng.poisson(mean**0.6), mean**0.4 / 2)
    poisson = seconds(fitter(f"count{formula}", d, "poisson"))
    for family, y in {"negative_binomial": "burst", "tweedie": "cost"}.items():
        yield (
            f"`{family}` / Poisson, 1e5 rows",
            seconds(fitter(y + formula, d, family)) / poisson,
            3,
        )


def reports(rng):
    for n in 1000, 100_000:
        frame, formula = logistic_rows(n, 2, rng)
        fit = fitter(formula.replace(", k=20", ""), frame)
        with tempfile.TemporaryDirectory() as folder:
            summary = seconds(lambda: str(fit().summary())) / seconds(fit)  # noqa: B023
            saving = seconds(lambda: fit().save(f"{folder}/fit")) / seconds(fit)  # noqa: B023
        yield f"Fit and `summary()` / fit, {n:,} rows", summary, 2.5
        yield f"Fit and `save()` / fit, {n:,} rows", saving, 4


def checks(rng, n=5000):
    d = pd.DataFrame(rng.normal(size=(n, 30))).add_prefix("z")
    d = d.join(pd.DataFrame(rng.random((n, 20))).add_prefix("u"))
    monotone = [f"vc(z{j}, u0, shape='increasing')" for j in range(30)]
    modifiers = [f"vc(z{j}, u{j})" for j in range(20)]
    d["a"] = sum(d[f"z{j}"] * expit(8 * d["u0"] - 4) for j in range(30)) + rng.normal(0, 3, n)
    d["b"] = sum(d[f"z{j}"] * np.sin(3 * d[f"u{j}"]) for j in range(20)) + rng.normal(0, 3, n)
    for name, y, terms in [("30 monotone curves", "a", monotone), ("20 modifiers", "b", modifiers)]:
        fit = fitter(f"{y} ~ {' + '.join(terms)}", d, None)
        checked = seconds(lambda fit=fit: fit().check())
        yield f"`check()` / fit, {name}", checked / seconds(fit) - 1, 3


def large_basis(rng, n=3000):
    d = rows(rng, n)
    d["y"] = np.sin(200 * d["u"]) * d["z"] + rng.normal(size=n)
    yield "`k=1000`, 3,000 rows: seconds", first_time(fitter("y ~ vc(z, u, k=1000)", d, None)), 5


def sequential(rng):
    first = {
        "a tree, naive Bayes": [DecisionTreeClassifier(min_samples_leaf=5), GaussianNB()],
        "a forest, logistic regression": [RandomForestClassifier(20), LogisticRegression()],
    }
    for n in 1000, 5000:
        X = rng.normal(size=(n, 20))
        y = rng.random(n) < expit(X[:, 0] * X[:, 1] + X[:, 2])
        for name, own in first.items():
            members = [(type(each).__name__, each) for each in (*own, KNeighborsClassifier())]
            stacks = SequentialStackingClassifier(members), StackingClassifier(members)
            ours, theirs = (seconds(partial(stack.fit, X, y)) for stack in stacks)
            title = f"Sequential stacking / `StackingClassifier`: {name} and neighbours, {n:,} rows"
            yield title, ours / theirs, 0.5


CASES = [dummies, levels, classes, parameters, reports, checks, large_basis, sequential]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    print("| Case | Measured | Target |\n| --- | --- | --- |")
    for case in CASES:
        if case.__name__ in given.cases or not given.cases:
            for name, found, target in case(np.random.default_rng(given.seed)):
                print(f"| {name} | {found:.3g} | {target} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        main()
