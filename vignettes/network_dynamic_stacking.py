"""
Dynamic stacking on citation networks
=====================================

Section 5 of Han and Wilson, "Dynamic Stacked Generalization for Node Classification on Networks":
Tables 2 and 3, and Figures 5 and 6. Naive Bayes reads a paper's words, the iterative
classification algorithm reads its links, and a logistic model combines the two with weights that
vary with the paper's centrality. 20% of the nodes are labelled.

Cora
    Artificial intelligence against the other topics; the modifier is closeness. **The graph is
    close to the paper's, but not the same.** The paper has 11,187 nodes and 33,777 edges.
    ``cora_titles`` has 11,305 nodes and 33,743 directed links, which make 30,583 edges once loops
    are dropped and mutual citations merged. It is not connected, so the nodes of its small
    components have a closeness near zero.
PubMed
    The paper's graph; the modifier is degree. The paper does not say how it made three classes
    into two. Label 1 against the rest gives its accuracies.
"""

import os

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from varcoef import GLMVaryingCoef
from varcoef.datasets import load_network
from varcoef.network import closeness_centrality, level0_features

QUICK = os.environ.get("VARCOEF_QUICK") == "1"
N_SPLITS = 3 if QUICK else 100
if QUICK:
    print(f"Reduced run: {N_SPLITS} splits in place of the paper's 100.")

cora, pubmed = load_network("cora_titles"), load_network("pubmed")
tasks = {
    "Cora": (cora, cora.labels.str.startswith("/Artificial_Intelligence/"), "closeness"),
    "PubMed": (pubmed, pubmed.labels == 1, "degree"),
}
centralities = {
    "Cora": closeness_centrality(cora.graph),
    "PubMed": pd.Series(dict(pubmed.graph.degree)),
}

# %%
# The dynamic stack
# -----------------
# "Proposed" is the paper's estimator: one curvature penalty for both curves, on the modifier's own
# scale, chosen by 10-fold cross-validation. "Default" is what varcoef does when given no options.


def proposed(train):
    formula = "y ~ vc(z_local, u, axis='linear') + vc(z_rel, u, axis='linear')"
    model = GLMVaryingCoef.from_formula(formula, train, family="binomial")
    return model.fit(method="cv", shared=True)


def default(train):
    formula = "y ~ vc(z_local, u) + vc(z_rel, u)"
    return GLMVaryingCoef.from_formula(formula, train, family="binomial").fit()


# %%
# The rivals
# ----------
# Three are static stacks: logistic regression with no penalty, the lasso, or ridge.
#
# The other two are **approximations** of McDowell and Aha (2012) and of Xiang and Neville (2011),
# built from what Han and Wilson say of them. They describe the first as having no
# parameter. Ours multiplies the two probabilities and divides by the prior, and leaves out the
# label regularization of the original. They describe the second as a parametric weighting chosen
# by cross-validation. Ours mixes the two probabilities with a weight that is logistic in the rank
# of the modifier, chosen on a grid by out-of-fold accuracy.

Z = ["z_local", "z_rel"]


def static(train, test, penalty):
    if penalty is None:
        model = GLMVaryingCoef.from_formula("y ~ z_local + z_rel", train, family="binomial")
        return model.fit().predict(test)
    model = LogisticRegression(l1_ratio=float(penalty == "l1"), random_state=0)
    search = GridSearchCV(model, {"alpha": [100, 10, 1, 0.1]}, scoring="neg_log_loss", cv=10)
    return search.fit(train[Z].to_numpy(), train["y"]).predict_proba(test[Z].to_numpy())[:, 1]


def mcdowell(train, test):
    return expit(logit(test[Z].clip(1e-9, 1 - 1e-9)).sum(axis=1) - logit(train["y"].mean()))


def xiang(train, test):
    ladder = np.sort(train["u"])

    def mixtures(frame):
        rank = np.searchsorted(ladder, frame["u"]) / ladder.size - 0.5
        level, slope = np.mgrid[-2:2:9j, -4:4:9j].reshape(2, -1, 1)
        share = expit(level + slope * rank)
        return share * frame["z_rel"].to_numpy() + (1 - share) * frame["z_local"].to_numpy()

    right = (mixtures(train) > 0.5) == train["y"].to_numpy()
    return mixtures(test)[right.mean(axis=1).argmax()]


methods = {
    "Xiang": xiang,
    "McDowell": mcdowell,
    "Lasso": lambda train, test: static(train, test, "l1"),
    "Ridge": lambda train, test: static(train, test, "l2"),
    "Logistic": lambda train, test: static(train, test, None),
    "Proposed": lambda train, test: proposed(train).predict(test),
    "Default": lambda train, test: default(train).predict(test),
}
rivals = list(methods)[:5]

# %%
# The experiment
# --------------
# ``level0_features`` predicts labelled nodes out-of-fold and the others from all labels, so one
# frame holds the training rows and the test rows.

hits, first_split = {}, {}
for task, (data, truth, _) in tasks.items():
    runs = []
    for split in range(N_SPLITS):
        known = truth.sample(frac=0.2, random_state=split)
        frame = level0_features(
            data.graph, known, data.features, modifier=centralities[task], seed=split
        )
        train, test = frame.loc[known.index], frame.drop(known.index)
        first_split.setdefault(task, train)
        proba = {name: np.asarray(method(train, test)) for name, method in methods.items()}
        runs.append((pd.DataFrame(proba, index=test.index) > 0.5).eq(truth[test.index], axis=0))
    hits[task] = pd.concat(runs, keys=range(N_SPLITS), names=["split", "node"])

# %%
# Table 2: mean accuracy, in percent
# ----------------------------------

paper = pd.DataFrame(
    [
        [91.7476, 91.8087, 91.7898, 91.8106, 91.8401, 91.9270],
        [87.9380, 87.9205, 88.9090, 88.9125, 88.9213, 89.1499],
    ],
    index=list(tasks),
    columns=[*rivals, "Proposed"],
)
accuracy = {task: 100 * right.groupby("split").mean() for task, right in hits.items()}
table2 = {}
for task in tasks:
    table2[task, "here"], table2[task, "paper"] = accuracy[task].mean(), paper.loc[task]
print(pd.DataFrame(table2).T[list(methods)].to_string(float_format="%.2f", na_rep=""))

# %%
# Table 3: gain over each rival, in points
# ----------------------------------------
# The p-values are those of one-sided paired t-tests, as in the paper, where all are below 0.01.
# The splits share one graph, so they speak of this graph and not of citation networks at large.

table3 = {}
for task, by_split in accuracy.items():
    for ours in ["Proposed", "Default"]:
        gain = by_split[rivals].rsub(by_split[ours], axis=0)
        p_value = stats.ttest_1samp(gain, 0, alternative="greater").pvalue
        table3[task, ours] = [
            f"{mean:+.2f} (p={p:.0e})" for mean, p in zip(gain.mean(), p_value, strict=True)
        ]
    table3[task, "paper"] = (paper.loc[task, "Proposed"] - paper.loc[task, rivals]).map(
        "{:+.2f}".format
    )
print(pd.DataFrame(table3, index=rivals).T.to_string())

# %%
# Figure 5: the curves
# --------------------
# One split, with pointwise 95% bands. In the paper's figure, for Cora, the relational classifier
# gains weight as closeness rises and the local one loses it.

figure, axes = plt.subplots(2, 2, figsize=(9, 6.5), layout="constrained")
for row, (task, train) in zip(axes, first_split.items(), strict=True):
    at = np.linspace(*train["u"].quantile([0.005, 0.995]), 200)
    for ax, fit in zip(row, [proposed, default], strict=True):
        results = fit(train)
        for z in Z:
            curve = results.curve(z, at=at)
            ax.plot(at, curve["coef"], label=z)
            ax.fill_between(at, curve["ci_lower"], curve["ci_upper"], alpha=0.2)
        ax.set(title=f"{task}, {fit.__name__}", xlabel=tasks[task][2], ylabel="coefficient")
axes[0, 0].legend()

# %%
# Figure 6: where the gain comes from
# -----------------------------------
# For Cora, the number of nodes that the proposed stack gets right minus the number that a rival
# does, in bins of closeness: the mean over splits and its 95% interval. The paper finds the gain
# at the two ends of the range, where nodes are few. Over 100 splits we do not: the gain over the
# static stacks is spread through the middle as well. The bin at zero holds the small components.

closeness, right = centralities["Cora"], hits["Cora"]
edges = np.histogram_bin_edges(closeness, 20)
centres = (edges[:-1] + edges[1:]) / 2
centre = pd.cut(closeness, edges, labels=centres, include_lowest=True).astype(float)
correct = right.groupby(["split", centre[right.index.get_level_values("node")].to_numpy()]).sum()

figure, axes = plt.subplots(2, 3, figsize=(10, 6), sharex=True, layout="constrained")
for ax, rival in zip(axes.flat, rivals, strict=False):
    gain = (correct["Proposed"] - correct[rival]).unstack(fill_value=0)
    margin = stats.t.ppf(0.975, N_SPLITS - 1) * gain.sem()
    ax.errorbar(gain.columns, gain.mean(), margin, fmt="o", markersize=3)
    ax.axhline(0, color="0.6", linewidth=0.8)
    ax.set(title=f"against {rival}", ylabel="more nodes right")
axes[1, 2].hist(closeness, edges)
axes[1, 2].set(title="all nodes", ylabel="nodes")
figure.supxlabel("closeness")
