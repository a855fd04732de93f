"""The built-in members: linear models on views of the features, and propagation of labels.

Nothing here is tuned to the graph at hand. The views have a fixed scale, so a fixed penalty is a
fixed prior, and the combiner corrects a member's confidence.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.utils import gen_batches

from varcoef.network.node_data import UNKNOWN, Labels
from varcoef.network.relational import symmetric_normalised
from varcoef.network.rounds import Round, Task, once
from varcoef.network.views import Views, diffuse
from varcoef.stacking.members import class_probabilities
from varcoef.stacking.weighted_fit import fit_clone

MAX_TRAINING_NODES = 50_000  # more would hardly change a model with a few hundred columns
BLOCK = 2000  # nodes predicted at once, whose kernel then stays in the cache
PRIOR_NEIGHBOURS, PRIOR_SHARE = 2.0, 0.02  # shrink a mean of few labelled neighbours toward zero
# For the student, chosen on nodes outside the official test sets.
N_THEMES, N_LESSONS, LABELS_SHARE = 32, 2, 1 / 3
TEACHER_PENALTY, STUDENT_PENALTY = 0.7, 0.002
SHARPENING, CONFIDENCE = 3, 6  # a power of its beliefs, and a factor on its scores
MOST_UNLABELLED = 10_000


def training_nodes(labels: Labels, seed: int, limit: int = MAX_TRAINING_NODES) -> np.ndarray:
    """The labelled nodes, or a random sample of them."""
    known = labels.known
    if known.size <= limit:
        return known
    return np.sort(np.random.default_rng(seed).choice(known, limit, replace=False))


def _fit_ridge(this: Round, name: str, rows: Callable, penalty: float) -> tuple[Any, Any]:
    """Least squares on one-hot labels: nearly as accurate as logistic regression, and direct."""

    def fit() -> tuple[np.ndarray, np.ndarray]:
        if name not in this.task.memo:
            nodes = training_nodes(this.task.labels, this.task.seed)
            X = rows(nodes)
            this.task.memo[name] = nodes, X, X.T @ X
        # A fold takes its own rows out of the cross-product of all.
        nodes, X, gram = this.task.memo[name]
        seen, y = this.labels.codes[nodes] != UNKNOWN, _truth(this)[nodes]
        hidden, mean, y_mean = X[~seen], seen.astype(X.dtype) @ X / seen.sum(), y[seen].mean(axis=0)
        gram = gram - hidden.T @ hidden - seen.sum() * np.outer(mean, mean).astype(float)
        gram[np.diag_indices_from(gram)] += penalty
        coef = np.linalg.solve(gram, X.T @ (seen[:, None] * (y - y_mean))).astype(X.dtype)
        return coef, y_mean - mean.astype(X.dtype) @ coef

    return this.model(name, fit)


def means_nearby(views: Views, labels: Labels, values: np.ndarray) -> np.ndarray:
    """Means of the labelled nodes' centred values around each node, without its own."""
    known = (labels.codes != UNKNOWN)[:, None].astype(np.float32)
    marked = np.hstack([known, known * values])
    far = views.averager @ (views.averager @ marked) - views.return_probability[:, None] * marked
    sums = [
        (relation @ marked, PRIOR_NEIGHBOURS) for relation in (*views.relations, *views.directions)
    ]
    sums += [(views.spreader @ marked, PRIOR_SHARE), (far, PRIOR_SHARE)]
    # Trees would find a node's own value in the rounding error that it leaves.
    return np.hstack([own[:, 1:] / (own[:, :1] + prior) for own, prior in sums]).round(4)


@once
def _truth(this: Round) -> np.ndarray:
    return this.labels.indicator(np.float32)


@once
def own_scores(this: Round) -> np.ndarray:
    """Ridge regression on a node's own features, for all nodes."""
    coef, intercept = _fit_ridge(this, "own", this.views.own.__getitem__, 1.0)
    return this.views.own @ coef + intercept


def ridge(this: Round) -> np.ndarray:
    return own_scores(this)[this.targets]


def diffused_ridge(this: Round) -> np.ndarray:
    coef, intercept = _fit_ridge(this, "diffused", this.views.diffused.__getitem__, 1.0)
    return this.views.diffused[this.targets] @ coef + intercept


def kernel_ridge(this: Round) -> np.ndarray:
    similarities, whitening = this.views.similarities, this.views.kernel_map.normalization_.T
    coef, intercept = _fit_ridge(this, "kernel", lambda rows: similarities(rows) @ whitening, 0.1)
    coef, blocks = whitening @ coef, gen_batches(this.targets.size, BLOCK)
    return np.vstack([similarities(this.targets[block]) @ coef for block in blocks]) + intercept


def _logistic(this: Round, name: str, X: np.ndarray, alpha: float, *steps: Any) -> np.ndarray:
    model = make_pipeline(*steps, LogisticRegression(alpha=alpha, tol=1e-3, max_iter=1000))
    train = training_nodes(this.labels, this.task.seed)
    model = this.model(name, lambda: fit_clone(model, X[train], this.labels.codes[train], None, 0))
    return class_probabilities(model, X[this.targets], np.arange(len(this.labels.classes)))


def diffused_logistic(this: Round) -> np.ndarray:
    return _logistic(this, "diffused_logistic", this.views.diffused, 0.1)


@once
def _themes(task: Task) -> np.ndarray:
    return task.views.themes(task.views.affordable(max(N_THEMES, 4 * len(task.labels.classes))))


def student(this: Round) -> np.ndarray:
    """A small linear model, fitted again to its own sharpened beliefs about unlabelled nodes.

    That moves its borders to where the nodes are sparse, which few labels cannot show.
    """
    X, labels, seed = _themes(this.task), this.labels, this.task.seed

    def fit() -> tuple[np.ndarray, np.ndarray]:
        known = training_nodes(labels, seed)
        nodes = np.union1d(known, np.arange(0, len(X), 1 + len(X) // MOST_UNLABELLED))
        rows, is_known = X[nodes], labels.codes[nodes] != UNKNOWN
        truth = _truth(this)[nodes[is_known]]
        teacher = LogisticRegression(alpha=TEACHER_PENALTY, tol=1e-3, max_iter=1000)
        teacher = fit_clone(teacher, X[known], labels.codes[known], None, 0)
        beliefs = class_probabilities(teacher, rows, np.arange(len(labels.classes)))
        weights = np.where(is_known, max(1, LABELS_SHARE / is_known.mean()), 1)
        weighted = rows.T * (weights / weights.sum()).astype(np.float32)
        inverse = np.linalg.inv(weighted @ rows + STUDENT_PENALTY * np.eye(X.shape[1])).astype(
            np.float32
        )
        for _ in range(N_LESSONS):
            target = normalize(beliefs**SHARPENING, "l1").astype(np.float32)
            target[is_known] = truth
            mean = target.mean(axis=0)
            coef = inverse @ (weighted @ (target - mean))
            beliefs = softmax(CONFIDENCE * (rows @ coef + mean), axis=1)
        return coef, mean

    coef, mean = this.model("student", fit)
    return X[this.targets] @ coef + mean


@once
def _spread_labels(this: Round) -> np.ndarray:
    return diffuse(this.views.spreader, _truth(this), 0.9, 20)


def spreading(this: Round) -> np.ndarray:
    """Label spreading (Zhou et al.)."""
    return this.labels.shares(_spread_labels(this)[this.targets])


def near_spreading(this: Round, relation: int | None = None) -> np.ndarray:
    """Label spreading over a short range, along all relations or one."""
    operator = this.views.spreader
    if relation is not None:
        operator = symmetric_normalised(this.views.relations[relation])
    return this.labels.shares(diffuse(operator, _truth(this), 0.5, 6)[this.targets])


def label_mass(this: Round) -> np.ndarray:
    """How much of the known labels reaches a node: a modifier."""
    return _spread_labels(this)[this.targets].sum(axis=1)


@once
def _own_beliefs(this: Round) -> np.ndarray:
    return this.labels.shares(np.maximum(own_scores(this), 0))


@once
def _smoothed_beliefs(this: Round) -> np.ndarray:
    spreader, known, beliefs = this.views.spreader, this.labels.known, _own_beliefs(this)
    error = np.zeros_like(beliefs)
    error[known] = _truth(this)[known] - beliefs[known]
    correction = diffuse(spreader, error, 0.8, 10)
    size = np.abs(correction).sum(axis=1, keepdims=True)
    correction *= np.abs(error[known]).sum() / max(known.size, 1) / (size + 1e-6)
    smoothed = diffuse(spreader, this.labels.clamp(beliefs + correction), 0.8, 10)
    return this.labels.shares(np.maximum(smoothed, 0))


def correct_and_smooth(this: Round) -> np.ndarray:
    """Spread the errors of the ridge member, then the corrected beliefs (Huang et al.)."""
    return _smoothed_beliefs(this)[this.targets]


def self_trained(this: Round) -> np.ndarray:
    """Naive Bayes that also learns from unlabelled nodes, and is then smoothed over the graph."""
    terms = this.views.terms
    assert terms is not None
    counts = this.model(
        "counts", lambda: terms.T @ this.labels.clamp(_smoothed_beliefs(this)) + 0.02
    )
    # A row of unit length holds the evidence of only a few words; doubling it fits best.
    beliefs = softmax(2 * (terms @ np.log(counts / counts.sum(axis=0))), axis=1)
    smoothed = diffuse(this.views.spreader, this.labels.clamp(beliefs), 0.8, 10)
    return this.labels.shares(smoothed[this.targets])


def compatibility(this: Round) -> np.ndarray:
    """Learn which classes lie next to which, so that unlike neighbours can inform too."""
    views, beliefs = this.views, this.labels.clamp(_own_beliefs(this))
    near = views.averager @ beliefs
    # Without the walks that return, a training node's own label is not among its columns.
    far = views.averager @ near - views.return_probability[:, None] * beliefs
    counts = [
        np.log1p(relation @ _truth(this)) for relation in (*views.relations, *views.directions)
    ]
    columns = np.hstack([*counts, near, far, views.degrees[:, :1]])
    return _logistic(this, "compatibility", columns, 1 / 0.03, StandardScaler())
