"""The members' held-out predictions, and the combiner that is fitted to them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.utils import gen_batches

from varcoef.network.node_data import UNKNOWN, Labels
from varcoef.network.relational import connected_to
from varcoef.network.views import Views
from varcoef.stacking.combiners import SoftmaxCombiner
from varcoef.stacking.combiners.softmax import FLOOR

MIN_ROWS = 30  # fewer cannot support an intercept per class and a weight per member
BASIS_SIZE = 4
COMBINER_FOLDS = 5
BLOCK = 50_000
PRIOR_ROWS = 150  # imagined labels; between the 100 and 300 tried off the test nodes


@dataclass(frozen=True, eq=False)
class Level1:
    """The members' probabilities and the modifiers, for some nodes."""

    probas: dict[str, np.ndarray]  # each (n_nodes, n_classes)
    modifiers: pd.DataFrame  # may have no columns
    y: np.ndarray  # class codes
    classes: np.ndarray  # what the combiner calls them
    student: str | None = None  # the name of the built-in member, if it is among them

    def take(self, rows: np.ndarray | slice) -> Level1:
        probas = {name: proba[rows] for name, proba in self.probas.items()}
        modifiers = self.modifiers.iloc[rows].reset_index(drop=True)
        return replace(self, probas=probas, modifiers=modifiers, y=self.y[rows])


def inverse_temperature(scores: np.ndarray, y: np.ndarray) -> float:
    """The factor at which the softmax of held-out scores has the least log loss."""

    def loss(log_factor: float) -> float:
        return -log_softmax(scores * np.exp(log_factor), axis=1)[np.arange(y.size), y].mean()

    best = minimize_scalar(loss, bounds=(-3, 4), method="bounded", options={"xatol": 0.01})
    return float(np.exp(best.x))


def as_probabilities(outputs: dict, factors: dict[str, float | None], labels: Labels) -> dict:
    """Convert the scores of the members that have a factor, or that would have one."""
    return outputs | {
        name: softmax(outputs[name] * factor, axis=1)
        if factor
        else labels.shares(np.maximum(outputs[name], 0))
        for name, factor in factors.items()
    }


def informed(views: Views, labels: Labels) -> np.ndarray:
    """Whether a node's component holds any label or feature."""
    evidence = labels.codes != UNKNOWN
    if views.features is not None:
        evidence |= (views.features != 0).sum(axis=1) > 0
    return connected_to(views.topology.adjacency, evidence)


def all_probabilities(
    combiner: SoftmaxCombiner | None, unlabelled: Level1, labels: Labels, reached: np.ndarray
) -> np.ndarray:
    """Labelled nodes keep their class, and those that nothing reaches get the frequencies."""
    proba = labels.clamp(np.tile(labels.frequencies, (labels.codes.size, 1)))
    nodes = np.flatnonzero(labels.codes == UNKNOWN)
    if (wanted := np.flatnonzero(reached[nodes])).size:
        proba[nodes[wanted]] = combine(combiner, unlabelled.take(wanted))
    return proba


def can_fit(y: np.ndarray) -> bool:
    return y.size >= MIN_ROWS and np.unique(y).size > 1


def shuffled_rows(count: int) -> np.ndarray:
    """In the nodes' own order, a modifier that rises with their ids would be taken for time."""
    return np.random.default_rng(0).permutation(count)


def fit_combiner(data: Level1) -> SoftmaxCombiner:
    data, weights = _with_prior(data)
    if data.modifiers.shape[1]:
        order = shuffled_rows(data.y.size)
        data, weights = data.take(order), None if weights is None else weights[order]
    varying = data.modifiers.loc[:, data.modifiers.nunique() > 1]
    return SoftmaxCombiner(axis="rank", k=BASIS_SIZE).fit(
        data.probas,
        data.classes[data.y],
        varying if varying.shape[1] else None,
        classes=data.classes,
        sample_weight=weights,
    )


def lag(data: Level1, member: str) -> float:
    """By how many standard errors a member's log loss is above the best member's."""
    losses = {
        name: -np.log(proba[np.arange(data.y.size), data.y] + FLOOR / data.classes.size)
        for name, proba in data.probas.items()
    }
    excess = losses[member] - min(losses.values(), key=np.mean)
    return float(excess.mean() / excess.std() * np.sqrt(excess.size)) if excess.any() else 0.0


def follows_student(data: Level1) -> bool:
    """Whether labels are few and it leads: their weights would then cost more than they add."""
    few = data.y.size <= 3 * PRIOR_ROWS and not data.modifiers.shape[1]
    return few and data.student is not None and lag(data, data.student) <= 1


def _with_prior(data: Level1) -> tuple[Level1, np.ndarray | None]:
    """Add imagined labels that follow the student."""
    if not follows_student(data):
        return data, None
    n_rows, classes = data.y.size, np.unique(data.y)
    beliefs = data.probas[str(data.student)][:, classes]
    rows, columns = np.nonzero(beliefs > FLOOR)
    weights = np.r_[np.ones(n_rows), beliefs[rows, columns] * PRIOR_ROWS / n_rows]
    both = data.take(np.r_[np.arange(n_rows), rows])
    return replace(both, y=np.r_[data.y, classes[columns]]), weights


def combine(combiner: SoftmaxCombiner | None, data: Level1) -> np.ndarray:
    """The combiner's probabilities; without one, the members' mean."""
    if combiner is None:
        mean = np.mean(list(data.probas.values()), axis=0, dtype=float)
        return mean / mean.sum(axis=1, keepdims=True)
    parts = map(data.take, gen_batches(data.y.size, BLOCK))
    return np.vstack([combiner.predict_proba(part.probas, part.modifiers) for part in parts])


def cross_validated_proba(data: Level1, seed: int) -> np.ndarray:
    """Combine each row with weights that were fitted without it."""
    if not can_fit(data.y):
        return combine(None, data)
    # Dealing the rows out class by class stratifies, however rare a class is.
    shuffled = np.random.default_rng(seed).permutation(data.y.size)
    dealt = shuffled[np.argsort(data.y[shuffled], kind="stable")]
    proba = np.empty((data.y.size, data.classes.size))
    for fold in range(COMBINER_FOLDS):
        test = dealt[fold::COMBINER_FOLDS]
        proba[test] = combine(fit_combiner(data.take(np.setdiff1d(dealt, test))), data.take(test))
    return proba
