"""Stackers against scikit-learn's, as Markdown tables for docs/stacking-measurements.md.

    OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 python -m benchmarks.stacking [part ...]

Times are CPU seconds. The parts ``sequential_time`` and ``overhead`` measure time and want an
idle machine; the others measure accuracy.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn import datasets
from sklearn.base import clone, is_classifier
from sklearn.ensemble import (
    ExtraTreesClassifier,
    RandomForestClassifier,
    StackingClassifier,
    StackingRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import (
    KFold,
    RepeatedStratifiedKFold,
    StratifiedKFold,
    cross_val_score,
)
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from benchmarks.tables import markdown
from varcoef.datasets import load_table
from varcoef.stacking import (
    DynamicStackingClassifier,
    DynamicStackingRegressor,
    SequentialStackingClassifier,
    SoftmaxCombiner,
    TableEncoder,
    default_members,
    out_of_fold_features,
)

UCI = [
    *("iris", "sonar", "glass", "breast-cancer", "ionosphere", "vote", "diabetes", "credit-g"),
    *("segment", "hypothyroid", "waveform-5000", "adult"),
]
FIVE_FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


def show(rows, heading, digits):
    """Print {row: {column: value}} as a Markdown table."""
    table = pd.DataFrame.from_dict(rows, orient="index")
    print(markdown(table.rename_axis(heading), digits), flush=True)


def split_table(name, target="class", drop=(), most=None):
    table = load_table(name)
    if most is not None:
        table = table.sample(min(most, len(table)), random_state=0)
    return table.drop(columns=[target, *drop]), table[target].to_numpy()


def fit_seconds(model, X, y):
    start = time.process_time()
    clone(model).fit(X, y)
    return time.process_time() - start


def classic_stack():
    return StackingClassifier(default_members(), cv=FIVE_FOLDS)


def classic_stack_encoded_once():
    bare = [(name, pipeline[-1]) for name, pipeline in default_members()]
    return make_pipeline(TableEncoder(), StackingClassifier(bare, cv=FIVE_FOLDS))


def accuracy_table(tables, models, repeats):
    """Print cross-validated accuracy, and each model's mean difference from the first."""
    rows = {}
    for name, (X, y) in tables.items():
        folds = RepeatedStratifiedKFold(
            n_splits=5, n_repeats=repeats if len(y) < 10_000 else 1, random_state=1
        )
        rows[name] = {
            label: 100 * cross_val_score(model, X, y, cv=folds, error_score="raise").mean()
            for label, model in models.items()
        }
    table = pd.DataFrame(rows).T
    gains = table.sub(table.iloc[:, 0], axis=0)
    rows["mean"] = table.mean().to_dict()
    rows["gain (s.e.)"] = {c: f"{g.mean():+.2f} ({g.sem():.2f})" for c, g in gains.items()}
    show(rows, "Accuracy, %", 2)


def sequential():
    """Sequential against classic stacking, with the same members."""
    models = {
        "StackingClassifier": classic_stack_encoded_once(),
        "default": SequentialStackingClassifier(),
        "no chain": SequentialStackingClassifier(learning_rate=0),
        "no selector": SequentialStackingClassifier(selector=None),
        "as printed": SequentialStackingClassifier(learning_rate=1, cv="in_sample"),
    }
    accuracy_table({name: split_table(name) for name in UCI}, models, repeats=4)


def learning_rate():
    """The measurement behind the default rate, on tables that ``sequential`` does not use."""
    tables = {
        "wine": datasets.load_wine(return_X_y=True),
        "wdbc": datasets.load_breast_cancer(return_X_y=True),
        "digits": datasets.load_digits(return_X_y=True),
        "saheart": split_table("saheart", "chd"),
        "meuse": split_table("meuse", "ffreq"),
        "california": split_table("california", "ocean_proximity", most=1500),
        "bike_hour": split_table("bike_hour", "weathersit", ["instant", "dteday"], most=1500),
        "datacar": split_table("datacar", "gender", most=1500),
        "clusters": datasets.make_classification(
            1000, 30, n_informative=6, n_classes=3, flip_y=0.05, random_state=0
        ),
        "spheres": datasets.make_hastie_10_2(1000, random_state=0),
    }
    rates = (0, 0.1, 0.25, 0.5, 1)
    accuracy_table(
        tables, {f"{r}": SequentialStackingClassifier(learning_rate=r) for r in rates}, 4
    )


def sequential_time():
    """Fit time on whole tables: the median of seven fits (one for adult)."""
    models = {
        "sequential": SequentialStackingClassifier(),
        "StackingClassifier": classic_stack(),
        "StackingClassifier, encoded once": classic_stack_encoded_once(),
    }
    rows = {}
    for name in UCI:
        X, y = split_table(name)
        runs = [
            [fit_seconds(m, X, y) for m in models.values()]
            for _ in range(7 if len(y) < 10_000 else 1)
        ]
        ours, classic, once = np.median(runs, axis=0)
        rows[name] = dict(zip(models, (ours, classic, once), strict=True))
        rows[name] |= {"ratio": ours / classic, "ratio, encoded once": ours / once}
    rows["median"] = pd.DataFrame(rows).median(axis=1).to_dict()
    show(rows, "Fit, CPU s", 3)


def noisy_views(n, n_classes, varies, rng):
    """Two noisy views of the label. If ``varies``, one gets sharper with u and the other blurs."""
    y, u = rng.integers(n_classes, size=n), rng.uniform(size=n)
    sharpness = (2.4 * u, 2.4 * (1 - u)) if varies else (np.full(n, 1.5), np.full(n, 0.9))
    views = [s[:, None] * np.eye(n_classes)[y] + rng.normal(size=(n, n_classes)) for s in sharpness]
    best = softmax(sum(s[:, None] * view for s, view in zip(sharpness, views, strict=True)), axis=1)
    return np.column_stack([*views, u]), y, best


def view_members(n_classes):
    def view(start):
        return FunctionTransformer(lambda X: X[:, start : start + n_classes])

    starts = {"a": 0, "b": n_classes}
    return [(name, make_pipeline(view(j), LogisticRegression())) for name, j in starts.items()]


def simulation():
    """Held-out log-loss where the members' reliability is constant, and where it moves."""
    rows = {}
    for varies in (False, True):
        for n, n_classes, repeats in ((200, 2, 20), (2000, 2, 10), (2000, 5, 5), (7000, 70, 1)):
            members = view_members(n_classes)
            models = {
                "StackingClassifier": StackingClassifier(members, cv=FIVE_FOLDS),
                "constant weights": DynamicStackingClassifier(members),
                "dynamic": DynamicStackingClassifier(members, modifier=-1),
            }
            losses = []
            for seed in range(repeats):
                rng = np.random.default_rng(seed)
                X, y, _ = noisy_views(n, n_classes, varies, rng)
                X_new, y_new, best = noisy_views(10_000, n_classes, varies, rng)
                probas = [model.fit(X, y).predict_proba(X_new) for model in models.values()]
                losses.append([log_loss(y_new, proba) for proba in (*probas, best)])
            mean = np.mean(losses, axis=0)
            row = dict(zip([*models, "truth"], mean, strict=True))
            row["dynamic against constant"] = f"{mean[2] / mean[1] - 1:+.2%}"
            rows[f"{'moves' if varies else 'constant'}, {n:,} rows, {n_classes} classes"] = row
    show(rows, "Reliability", 4)


def real():
    """Held-out loss on real tables: three folds of shuffled rows."""
    learners = {
        "ridge": Ridge(),
        "tree": DecisionTreeRegressor(min_samples_leaf=10, random_state=0),
        "neighbors": KNeighborsRegressor(10),
    }
    regressors = [(name, make_pipeline(TableEncoder(), m)) for name, m in learners.items()]
    linear = ("logistic", make_pipeline(TableEncoder(), LogisticRegression(max_iter=500)))
    classifiers = [linear, *default_members()[:2]]
    regression = StackingRegressor(regressors, cv=KFold(5, shuffle=True, random_state=0))
    classification = StackingClassifier(classifiers, cv=FIVE_FOLDS)
    bikes = split_table("bike_hour", "cnt", ["instant", "dteday", "casual", "registered"])
    houses, price = split_table("california", "median_house_value")
    tasks = {
        "bike_hour by hour, RMSE": (*bikes, "hr", regression),
        "california by latitude, RMSE in thousands": (houses, price / 1000, "latitude", regression),
        "adult by age, log-loss × 100": (*split_table("adult"), "age", classification),
    }
    rows = {}
    for name, (X, y, modifier, rival) in tasks.items():
        ours = DynamicStackingClassifier if is_classifier(rival) else DynamicStackingRegressor
        models = {
            "scikit-learn": rival,
            "constant weights": ours(rival.estimators),
            "dynamic": ours(rival.estimators, modifier=modifier),
        }
        scoring = "neg_log_loss" if is_classifier(rival) else "neg_root_mean_squared_error"
        folds = KFold(3, shuffle=True, random_state=1)
        scale = -100 if is_classifier(rival) else -1
        rows[name] = {
            label: scale
            * cross_val_score(m, X, y, cv=folds, scoring=scoring, error_score="raise").mean()
            for label, m in models.items()
        }
        change = rows[name]["dynamic"] / rows[name]["constant weights"] - 1
        rows[name]["dynamic against constant"] = f"{change:+.2%}"
    show(rows, "Table", 2)


def overhead():
    """The combiner's cost beside two small forests, at 100,000 rows."""
    X, y = datasets.make_classification(100_000, 10, n_informative=6, random_state=0)
    size = {"n_estimators": 10, "random_state": 0}
    forests = [("random", RandomForestClassifier(**size)), ("extra", ExtraTreesClassifier(**size))]
    classic = fit_seconds(StackingClassifier(forests, cv=FIVE_FOLDS), X, y)
    ours = fit_seconds(DynamicStackingClassifier(forests, modifier=0), X, y)
    held_out = out_of_fold_features(forests, X, y, cv=2)
    probas = {name: np.column_stack([1 - z, z]) for name, z in held_out.items()}
    start = time.process_time()
    SoftmaxCombiner().fit(probas, y, pd.DataFrame({"u": X[:, 0]}), classes=[0, 1])
    seconds = {
        "StackingClassifier": classic,
        "DynamicStackingClassifier": ours,
        "its combiner alone": time.process_time() - start,
    }
    rows = {name: {"CPU s": s, "share": f"{s / classic:.1%}"} for name, s in seconds.items()}
    show(rows, "Fit", 2)


def encoder():
    """Our encoder beside skrub's, which is told to impute and scale numbers as ours does."""
    from skrub import TableVectorizer

    numeric = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler())
    encoders = {"ours": TableEncoder(), "skrub": TableVectorizer(numeric=numeric)}
    members = [*(pipeline[-1] for _, pipeline in default_members()), LogisticRegression()]
    rows = {}
    for name in UCI:
        X, y = split_table(name, most=3000)
        rows[name] = {}
        for label, own in encoders.items():
            models = (make_pipeline(own, member) for member in members)
            scores = [cross_val_score(m, X, y, cv=FIVE_FOLDS, error_score="raise") for m in models]
            rows[name][f"accuracy, {label}"] = 100 * np.mean(scores)
        ours, theirs = (fit_seconds(e, X, y) for e in (TableEncoder(), TableVectorizer()))
        rows[name]["skrub's time / ours"] = theirs / ours
    table = pd.DataFrame(rows)
    show(rows | {"mean": table.mean(axis=1), "median": table.median(axis=1)}, "Table", 1)


PARTS = {
    part.__name__: part
    for part in (simulation, real, overhead, sequential, sequential_time, learning_rate, encoder)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    # Some tables have a class of one or two rows.
    warnings.filterwarnings("ignore", ".*(least populated class|lack a class|Number of classes in)")
    for name in parser.parse_args().parts or PARTS:
        PARTS[name]()
