"""Node classification in one call: a pool of members, cross-fitted and stacked."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax

from varcoef._progress import Progress
from varcoef.network.adjacency import GraphLike, read_topology
from varcoef.network.level1 import (
    MIN_ROWS,
    Level1,
    can_fit,
    combine,
    fit_combiner,
    inverse_temperature,
)
from varcoef.network.node_data import (
    UNKNOWN,
    FeaturesLike,
    Labels,
    LabelsLike,
    check_seed,
    check_several_classes,
    read_features,
    read_labels,
)
from varcoef.network.pool import SCORERS, read_modifiers, read_pool
from varcoef.network.result import NodeClassification
from varcoef.network.rounds import Task, cross_fit, node_folds
from varcoef.network.views import Views
from varcoef.stacking.folds import Fold

N_FOLDS = 10
ENOUGH_ROWS = 20_000  # held-out nodes; further folds would not change the weights
AUTO_MODIFIERS = ["degree", "similarity"]
ROWS_PER_CURVE = 75  # with fewer held-out nodes, curves predict worse than constant weights


def classify_nodes(
    G: GraphLike,
    labels: LabelsLike,
    features: FeaturesLike | None = None,
    *,
    pool: str | list = "auto",
    modifier: Any = "auto",
    weight: str | None = "weight",
    seed: int = 0,
    n_jobs: int | None = None,
    progress: Progress = "auto",
) -> NodeClassification:
    """Predict the class of every unlabelled node.

    A pool of unlike classifiers predicts each labelled node with its fold's labels hidden. From
    those predictions a :class:`~varcoef.stacking.SoftmaxCombiner` learns how far to
    trust each member, as a smooth function of a node's place in the graph.

    Parameters
    ----------
    G : graph, sparse matrix, edge-list frame, or a list of these
        Direction and self-loops are ignored. The relations in a list are merged, and each also
        gets a member of its own.
    labels : mapping, pandas.Series or str
        Classes by node, or the name of a node attribute. Absent or missing means unlabelled.
    features : frame, array or sparse matrix, optional
        A frame is matched by its index; the others are in the order of ``G``'s nodes. They need
        no scaling.
    pool : {"auto", "light", "paper"} or list, default "auto"
        ``"light"`` is faster and a little less accurate. ``"paper"`` is Han and Wilson's naive
        Bayes and ICA. A list holds members or ``(name, member)`` pairs. A member is the name of a
        built-in one; a scikit-learn classifier, which is fitted to the features; or a function
        like :func:`wvrn`, from ``(G, labels)`` to a frame of probabilities, which must read labels
        only from its second argument.
    modifier : str, pandas.Series, a list of these, or None, default "auto"
        What the weights vary with: ``"degree"``, ``"closeness"``, ``"pagerank"``,
        ``"clustering"``, ``"neighbor_degree"``, ``"label_mass"``, ``"similarity"``, or your own
        number for every node. The effects of several add. None gives constant weights.
        ``"auto"`` takes degree if there are 75 labelled nodes per member, and similarity too if
        there are 150; with fewer, curves would overfit, and the weights are constant.
    weight : str or None, default "weight"
        The edge attribute or column that holds the weights. None counts every edge as 1.
    seed : int, default 0
        Fixes the folds and the members.
    n_jobs : int, optional
        Threads that run folds. The result does not depend on it.
    progress : bool or "auto", default "auto"
        Show a progress bar; ``"auto"`` does so once the work has taken a few seconds.

    Returns
    -------
    NodeClassification
        With ``labels``, ``proba``, ``summary()`` and ``plot()``.

    References
    ----------
    Han and Wilson (2016). Dynamic stacked generalization for node classification on networks.
    arXiv:1610.04804.

    Examples
    --------
    >>> import networkx as nx
    >>> from varcoef.network import classify_nodes
    >>> G = nx.karate_club_graph()
    >>> result = classify_nodes(G, {0: "Mr. Hi", 33: "Officer"})
    >>> result.labels[[1, 32]].tolist()
    ['Mr. Hi', 'Officer']
    """
    check_seed(seed)
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a number of threads, -1 or None, not {n_jobs!r}.")
    topology = read_topology(G, weight)
    known = read_labels(G, topology, labels)
    check_several_classes(known)
    views = Views(topology, None if features is None else read_features(topology, features), seed)
    members = read_pool(pool, views, seed)

    folds = _folds(known, seed)
    used = folds[: np.searchsorted(np.cumsum([test.size for _, test in folds]), ENOUGH_ROWS) + 1]
    held_out = np.sort(np.concatenate([np.empty(0, int), *(test for _, test in used)]))
    chosen = _choose_modifiers(modifier, pool, held_out.size // (ROWS_PER_CURVE * len(members)))
    modifiers, notes = read_modifiers(chosen, views, members, seed, progress)
    outputs = cross_fit(
        Task(G, views, known, folds, seed), members | modifiers, used, n_jobs, progress
    )
    for name in (name for name, member in members.items() if member in SCORERS):
        outputs[name] = _as_probabilities(outputs[name], known, held_out)
    columns = {name: outputs.pop(name).astype(float) for name in modifiers}
    places = pd.DataFrame(columns, index=pd.RangeIndex(known.codes.size))
    everyone = Level1(outputs, places, known.codes, known.target_classes)

    training = everyone.take(held_out)
    combiner = fit_combiner(training) if can_fit(training.y) else None
    proba = known.clamp(np.tile(known.frequencies, (known.codes.size, 1)))
    informed = _informed(views, known)
    wanted = np.flatnonzero(informed & (known.codes == UNKNOWN))
    if wanted.size:
        proba[wanted] = combine(combiner, everyone.take(wanted))
    if combiner is None:
        notes.append(
            f"The members count equally: estimating weights takes {MIN_ROWS} labelled nodes, from "
            "two or more classes that each have at least two."
        )
    if not informed.all():
        notes.append(
            f"{np.count_nonzero(~informed)} nodes have no path to a label or a feature, and get "
            "the class frequencies."
        )
    return NodeClassification(
        labels=topology.series(known.classes[proba.argmax(axis=1)], "label"),
        proba=topology.frame(proba, known.classes),
        combiner=combiner,
        n_labelled=known.known.size,
        notes=tuple(notes),
        _training=training,
        _seed=seed,
    )


def _choose_modifiers(modifier: Any, pool: Any, affordable: int) -> list:
    if isinstance(modifier, str) and modifier == "auto":
        return (["degree"] if pool == "paper" else AUTO_MODIFIERS)[:affordable]
    if modifier is None:
        return []
    return list(modifier) if isinstance(modifier, list | tuple) else [modifier]


def _folds(labels: Labels, seed: int) -> list[Fold]:
    # Hiding the only node of a class would teach the combiner that every member is blind to it.
    known = labels.known
    size = np.bincount(labels.codes[known])[labels.codes[known]]
    if size.max() < 2:
        return []
    return node_folds(min(N_FOLDS, size.max()), labels, known[size > 1], seed)


def _as_probabilities(scores: np.ndarray, labels: Labels, held_out: np.ndarray) -> np.ndarray:
    y = labels.codes[held_out]
    if not can_fit(y):
        return labels.shares(np.maximum(scores, 0))
    return softmax(scores * inverse_temperature(scores[held_out], y), axis=1)


def _informed(views: Views, labels: Labels) -> np.ndarray:
    """Whether a node's component holds any label or feature."""
    evidence = labels.codes != UNKNOWN
    if views.features is not None:
        evidence |= (views.features != 0).sum(axis=1) > 0
    _, component = connected_components(views.topology.adjacency, connection="strong")
    return np.isin(component, component[evidence])
