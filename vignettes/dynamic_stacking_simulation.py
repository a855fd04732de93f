"""
Dynamic stacking: Han and Wilson's simulation
=============================================

Two classifiers give probabilities ``z1`` and ``z2``. The weight that the first deserves is
constant in case 1, linear in a covariate ``u`` in case 2, and a sine in case 3. This script
repeats Table 1 of Han and Wilson, "Dynamic stacked generalization for node classification on
networks": every row, with 50 repetitions of 1,000 training and 1,000 test rows.
"""

import os

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from varcoef import GLMVaryingCoef
from varcoef.datasets import dynamic_stacking_probability, make_dynamic_stacking

QUICK = os.environ.get("VARCOEF_QUICK") == "1"
REPETITIONS = 2 if QUICK else 50
if QUICK:
    print(f"Reduced run: {REPETITIONS} repetitions instead of 50.")

# %%
# The proposed method
# -------------------
# The paper's estimator has one curvature penalty for all curves, chosen by 10-fold
# cross-validation. The default of ``fit`` has penalties for each curve, and can shrink a curve to
# a constant.


def dynamic_fits(train):
    formula = "y ~ vc(z1 + z2, u, axis='linear')"
    model = GLMVaryingCoef.from_formula(formula, train, family="binomial")
    return {"Proposed": model.fit(method="cv", shared=True), "varcoef's default": model.fit()}


figure, panels = plt.subplots(1, 3, figsize=(10, 3.3), sharey=True, layout="constrained")
u = np.linspace(0, 1, 100)
for case, panel, weight in zip(
    [1, 2, 3], panels, [3 + 0 * u, 3 * u, 3 * np.sin(6 * u)], strict=True
):
    panel.plot(u, weight, "k--", label="simulated")
    for name, results in dynamic_fits(make_dynamic_stacking(case)).items():
        curve = results.curve("z1")
        panel.plot(curve.index, curve["coef"], label=name)
        panel.fill_between(curve.index, curve["ci_lower"], curve["ci_upper"], alpha=0.2)
    panel.set(title=f"Case {case}", xlabel="u")
panels[0].set_ylabel("weight of z1")
panels[0].legend(frameon=False)

# %%
# The simulation adds unobserved noise to the logit, so any logistic fit estimates about 0.85 times
# the simulated weight.
#
# The static rivals
# -----------------
# Version 1 of each rival sees ``z1`` and ``z2``, version 2 also ``u``, and version 3 also the
# products of ``u`` with both. Penalties are chosen by 10-fold cross-validation.

INPUTS = {1: ["z1", "z2"], 2: ["z1", "z2", "u"], 3: ["z1", "z2", "u", "z1_u", "z2_u"]}
SEARCH = {"alphas": np.logspace(2, -2, 5), "cv": 10, "scoring": "neg_log_loss", "random_state": 0}
RIVALS = {
    "Logistic": LogisticRegression(alpha=0),
    "Lasso": LogisticRegressionCV(l1_ratios=[1], **SEARCH),
    "Ridge": LogisticRegressionCV(l1_ratios=[0], **SEARCH),
}


def repetition(case, seed):
    """Return the test AUC of every method."""
    data = make_dynamic_stacking(case, n=2000, seed=seed).eval("z1_u = z1 * u\nz2_u = z2 * u")
    train, test = data[:1000], data[1000:]
    scores = {
        "Random guess": np.random.default_rng([seed, case]).uniform(size=len(test)),
        "z1 only": test["z1"],
        "z2 only": test["z2"],
    }
    for version, columns in INPUTS.items():
        for name, rival in RIVALS.items():
            model = make_pipeline(StandardScaler(), rival).fit(train[columns], train["y"])
            scores[f"{name} {version}"] = model.decision_function(test[columns])
    scores |= {name: results.predict(test) for name, results in dynamic_fits(train).items()}
    scores["True probabilities"] = dynamic_stacking_probability(case, test)
    return {name: roc_auc_score(test["y"], score) for name, score in scores.items()}


# %%
# Table 1
# -------
# Mean test AUC, with its standard deviation over the repetitions, beside the paper's mean.

paper = pd.DataFrame.from_dict(
    {
        "Random guess": [0.49, 0.50, 0.51],
        "z1 only": [0.68, 0.60, 0.54],
        "z2 only": [0.68, 0.68, 0.67],
        "Logistic 1": [0.75, 0.71, 0.67],
        "Lasso 1": [0.75, 0.71, 0.67],
        "Ridge 1": [0.75, 0.71, 0.67],
        "Logistic 2": [0.75, 0.73, 0.75],
        "Lasso 2": [0.75, 0.72, 0.74],
        "Ridge 2": [0.75, 0.72, 0.74],
        "Logistic 3": [0.75, 0.73, 0.76],
        "Lasso 3": [0.74, 0.73, 0.76],
        "Ridge 3": [0.74, 0.73, 0.76],
        "Proposed": [0.75, 0.73, 0.79],
    },
    orient="index",
    columns=[1, 2, 3],
)
auc = {
    case: pd.DataFrame([repetition(case, seed) for seed in range(REPETITIONS)]) for case in paper
}
table = {}
for case, runs in auc.items():
    table[f"Case {case}", "ours"] = runs.apply(lambda a: f"{a.mean():.3f} ({a.std():.2f})")
    table[f"Case {case}", "paper"] = paper[case]
print(pd.DataFrame(table, index=auc[1].columns).to_string(na_rep=""))

# %%
# No method can beat the true probabilities. This is how far the dynamic fits fall short of them,
# and how far our means lie from the paper's.

mean = pd.DataFrame({case: runs.mean() for case, runs in auc.items()})
shortfall = mean.loc["True probabilities"] - mean.loc[["Proposed", "varcoef's default"]]
print(shortfall.add_prefix("Case ").round(4))
distance = (mean.loc[paper.index] - paper).abs().stack()
method, case = distance.idxmax()
print(f"\nLargest difference from the paper: {distance.max():.3f} ({method}, case {case}).")

plt.show()
