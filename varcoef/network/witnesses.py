"""A member for graphs in which a node's features tell how many of its neighbours are in a class.

A tree learns the mean and variance of that count from the features. Each node is then a witness
to a sum over its neighbours, and belief propagation reconciles what the witnesses say.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit
from sklearn.tree import DecisionTreeRegressor

from varcoef.network.node_data import UNKNOWN, Labels
from varcoef.network.relational import with_values
from varcoef.network.rounds import Round
from varcoef.network.views import FEW_COLUMNS, Views

MOST_CLASSES, MOST_WITNESSES, LEAST_LEAF, MOST_LEAVES = 10, 20_000, 60, 24
LEAST_VARIANCE = 0.05  # of a count, since its mean is estimated
# The member earns its time if this share of the nodes know a count twice as well as its mean tells.
SHARP_SHARE = 0.25
N_STEPS, DAMPING = 15, 0.6


class _Testimony(NamedTuple):
    """Moments of a class's share among all neighbours: by leaf, with those of all nodes last."""

    tree: Any
    mean: np.ndarray
    pairs: np.ndarray  # the chance that two neighbours are both in the class

    def counts(self, leaves: Any, degree: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = degree[:, None] * self.mean[leaves]
        variance = (degree * (degree - 1.0))[:, None] * self.pairs[leaves] + mean - mean**2
        return mean, np.maximum(variance, 0) + LEAST_VARIANCE


def _columns(views: Views) -> np.ndarray:
    return np.column_stack([views.hops[:, 0, :FEW_COLUMNS], views.topology.degree])


def _testimony(views: Views, labels: Labels) -> _Testimony | None:
    counts = with_values(views.adjacency, np.ones(views.adjacency.nnz)) @ labels.indicator()
    nodes = np.flatnonzero(counts.sum(axis=1) >= 2)
    nodes = nodes[:: 1 + nodes.size // MOST_WITNESSES]
    if nodes.size < 2 * LEAST_LEAF:
        return None
    X, counts, seen = _columns(views)[nodes], counts[nodes], counts[nodes].sum(axis=1)
    tree = DecisionTreeRegressor(min_samples_leaf=LEAST_LEAF, max_leaf_nodes=MOST_LEAVES)
    leaves = tree.set_params(random_state=0).fit(X, counts / seen[:, None], seen).apply(X)

    def pooled(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        by_leaf = (np.bincount(leaves, own, tree.tree_.node_count) for own in (*values.T, sizes))
        sums = np.array([np.r_[own, own.sum()] for own in by_leaf])
        return (sums[:-1] / np.maximum(sums[-1], 1)).T

    return _Testimony(tree, pooled(counts, seen), pooled(counts * (counts - 1), seen * (seen - 1)))


def are_informative(views: Views, labels: Labels) -> bool:
    if views.terms is not None or len(labels.classes) > MOST_CLASSES:
        return False
    if (testimony := _testimony(views, labels)) is None:
        return False
    degree = views.topology.degree
    mean, variance = testimony.counts(testimony.tree.apply(_columns(views)), degree)
    binomial = mean * (1 - mean / np.maximum(degree, 1)[:, None])
    return bool(np.mean(variance.sum(axis=1) < binomial.sum(axis=1) / 2) > SHARP_SHARE)


def witnesses(this: Round) -> np.ndarray:
    """Each class against the rest, with the sum over a witness's other neighbours as normal."""
    views, labels, degree = this.views, this.labels, this.views.topology.degree
    testimony = this.model("witnesses", lambda: _testimony(views, labels))
    if testimony is None:
        return np.tile(labels.frequencies, (this.targets.size, 1))
    # What the features add is the ratio of their normal distribution to that of any node.
    mean, variance = testimony.counts(testimony.tree.apply(_columns(views)), degree)
    usual, usual_variance = testimony.counts(-1, degree)
    variance = np.minimum(variance, usual_variance)
    precision, pull = 1 / variance - 1 / usual_variance, mean / variance - usual / usual_variance
    witness, node = np.repeat(np.arange(degree.size), degree), views.adjacency.indices
    truth, prior = labels.indicator(), logit(labels.frequencies.clip(1e-6, 1 - 1e-6))
    known, beliefs = (labels.codes != UNKNOWN)[node], np.empty(truth.shape)
    for c, own in enumerate(prior[:1] if prior.size == 2 else prior):
        messages, total = np.zeros(node.size), np.full(degree.size, own)
        for _ in range(N_STEPS):
            p = np.where(known, truth[node, c], expit(total[node] - messages))
            rest, doubt = (np.bincount(witness, v, degree.size)[witness] - v for v in (p, p - p**2))
            sharp = precision[witness, c]
            new = (pull[witness, c] - sharp * (rest + 0.5)) / (1 + sharp * doubt)
            messages += DAMPING * (new - messages)
            total = own + np.bincount(node, messages, degree.size)
        beliefs[:, c] = expit(total)
    if prior.size == 2:
        beliefs[:, 1] = 1 - beliefs[:, 0]
    return labels.shares(beliefs[this.targets])
