"""Node classification in one call: a pool of members, cross-fitted and stacked."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from varcoef._progress import Progress
from varcoef.network.adjacency import GraphLike, read_topology
from varcoef.network.level1 import (
    MIN_ROWS,
    PRIOR_ROWS,
    Level1,
    all_probabilities,
    as_probabilities,
    can_fit,
    fit_combiner,
    follows_student,
    informed,
    inverse_temperature,
    lag,
)
from varcoef.network.members import student
from varcoef.network.node_data import (
    UNKNOWN,
    FeaturesLike,
    Labels,
    LabelsLike,
    check_several_classes,
    read_labels,
)
from varcoef.network.pool import SCORERS, read_pool
from varcoef.network.result import NodeClassification
from varcoef.network.stack import AUTO_MODIFIERS, check_options, run_pool
from varcoef.network.views import Views

HOPELESS_LAG = 4  # standard errors; chosen on validation labels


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
        Self-loops are ignored. The relations in a list are merged, and each also gets a member of
        its own.
    labels : mapping, pandas.Series or str
        Classes by node, or the name of a node attribute. Absent or missing means unlabelled.
    features : frame, array or sparse matrix, optional
        A frame is matched by its index, and may hold numbers, categories, dates, free text and
        missing cells. The others are in the order of ``G``'s nodes. They need no scaling.
    pool : {"auto", "light", "paper"} or list, default "auto"
        ``"light"`` is faster and a little less accurate. ``"paper"`` is Han and Wilson's naive
        Bayes and ICA. A list holds members or ``(name, member)`` pairs. A member is the name of a
        built-in one, or of a pool; a scikit-learn classifier, which is fitted to the features; or a
        function like :func:`wvrn`, from ``(G, labels)`` to a frame of probabilities, which must
        read labels only from its second argument.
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
        With ``labels``, ``proba``, ``report``, ``summary()``, ``plot()`` and ``predict()``.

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
    check_options(seed, n_jobs)
    topology = read_topology(G, weight, features, labels)
    known = read_labels(G, topology, labels)
    check_several_classes(known)
    views = Views.of(topology, features, seed, {})
    members = read_pool(pool, views, known, seed)
    given = pd.Series(known.classes[known.codes[known.known]], topology.nodes[known.known])
    automatic = ("degree",) if pool == "paper" else AUTO_MODIFIERS
    with warnings.catch_warnings():  # scikit-learn doubts what read_labels has settled
        warnings.filterwarnings("ignore", "The number of unique classes is greater")
        found = run_pool(
            G, views, known, given, members, modifier, weight, n_jobs, progress, automatic
        )
    y, notes = known.codes[found.held_out], found.notes
    factors = {
        name: inverse_temperature(found.outputs[name][found.held_out], y) if can_fit(y) else None
        for name, member in members.items()
        if member in SCORERS
    }
    probas = as_probabilities(found.outputs, factors, known)
    students = [name for name, member in members.items() if member is student]
    everyone = Level1(probas, found.places, known.codes, known.target_classes, *students[:1])
    training = everyone.take(found.held_out)
    by_default = len(students) == 1 and "auto" in (pool if isinstance(pool, list) else [pool])
    if by_default and can_fit(y) and lag(training, students[0]) > HOPELESS_LAG:
        for by_member in (members, factors, probas, training.probas):
            del by_member[students[0]]  # its errors repeat the other linear members'
        training = replace(training, student=None)
        notes.append(f"The member {students[0]} is left out: it was far behind the best.")
    combiner = fit_combiner(training) if can_fit(y) else None
    unlabelled = everyone.take(np.flatnonzero(known.codes == UNKNOWN))
    reached = informed(views, known)
    proba = all_probabilities(combiner, unlabelled, known, reached)
    notes += _caveats(training, known, reached)
    return NodeClassification(
        labels=topology.series(known.classes[proba.argmax(axis=1)], "label"),
        proba=topology.frame(proba, known.classes),
        combiner=combiner,
        n_labelled=known.known.size,
        notes=tuple(notes),
        _training=training,
        _held_out=topology.nodes[found.held_out],
        _pool=found.pool,
        _factors=factors,
    )


def _caveats(training: Level1, known: Labels, reached: np.ndarray) -> Iterator[str]:
    if not can_fit(training.y):
        yield (
            f"The members count equally: estimating weights takes {MIN_ROWS} labelled nodes, from "
            "two or more classes that each have at least two."
        )
    elif follows_student(training):
        yield (
            f"Labels are few, so a prior worth {PRIOR_ROWS} of them pulls the weights toward "
            f"{training.student}. The rows and errors in combiner.results_ include it: test "
            "nothing there."
        )
    alone = known.classes[np.bincount(known.codes[known.known]) == 1].tolist()
    if alone and training.y.size:
        yield (
            f"Classes with one label ({len(alone)}, such as {alone[0]!r}) are seldom predicted, "
            "and accuracy and recall leave them out, so both are too high. Label more of them."
        )
    if not reached.all():
        yield (
            f"{np.count_nonzero(~reached)} nodes have no path to a label or a feature, and get "
            "the class frequencies."
        )
