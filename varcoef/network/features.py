"""The data on which a stack of a local and a relational classifier is fitted."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from varcoef._progress import Progress
from varcoef.exceptions import VarcoefWarning
from varcoef.network import pool
from varcoef.network.adjacency import GraphLike, read_topology
from varcoef.network.centrality import ModifierLike
from varcoef.network.collective import RELATIONAL_CLASSIFIERS
from varcoef.network.modifiers import read_modifiers
from varcoef.network.node_data import (
    UNKNOWN,
    FeaturesLike,
    Labels,
    LabelsLike,
    check_seed,
    check_several_classes,
    read_labels,
)
from varcoef.network.rounds import Member, Task, cross_fit, node_folds
from varcoef.network.views import Views
from varcoef.stacking.level0 import level1_frame


def level0_features(
    G: GraphLike,
    labels: LabelsLike,
    features: FeaturesLike | None,
    *,
    local: Any = None,
    relational: str = "ica",
    modifier: ModifierLike = "degree",
    merge: bool = True,
    weight: str | None = "weight",
    cv: Any = 10,
    seed: int = 0,
    progress: Progress = "auto",
) -> pd.DataFrame:
    """Predict every node with a local and a relational classifier, ready for a formula.

    A labelled node is predicted with its whole fold's labels hidden, from both classifiers and
    from the modifier. An unlabelled node is predicted from all labels.

    Parameters
    ----------
    G, labels, weight
        As in :func:`wvrn`.
    features : frame, array, sparse matrix or None
        A frame is matched by its index; the others are in the order of ``G``'s nodes. With None
        there is no local classifier.
    local : scikit-learn classifier, optional
        By default multinomial naive Bayes, or logistic regression if a feature is negative.
    relational : {"ica", "wvrn", "gibbs", "relaxation"}, default "ica"
        The relational classifier.
    modifier : str or pandas.Series, default "degree"
        One of those that :func:`classify_nodes` takes.
    merge : bool, default True
        If False, each relation in a list ``G`` gets its own classifier: ``z_rel0``, ``z_rel1``...
    cv : int or splitter, default 10
        A number means shuffled, stratified folds. A splitter gets the labelled nodes in sorted
        order; one that it never holds out has missing predictions.
    seed : int, default 0
        Fixes the folds and the classifiers.
    progress : bool or "auto", default "auto"
        Show a progress bar; ``"auto"`` does so once the work has taken a few seconds.

    Returns
    -------
    pandas.DataFrame
        By node: ``y`` (missing where unlabelled), ``z_local``, ``z_rel`` and ``u``. With two
        classes each ``z`` is the probability of the second; with more, the columns are
        ``z_local_<class>`` and ``z_rel_<class>``. ``y`` is categorical unless the classes are
        0 and 1.

    References
    ----------
    Han and Wilson (2016). Dynamic stacked generalization for node classification on networks.
    arXiv:1610.04804.

    Examples
    --------
    >>> import networkx as nx
    >>> import numpy as np
    >>> from varcoef.network import level0_features
    >>> G = nx.karate_club_graph()
    >>> level0_features(G, "club", np.eye(34)).columns.tolist()
    ['y', 'z_local', 'z_rel', 'u']
    """
    check_seed(seed)
    if not isinstance(relational, str) or relational not in RELATIONAL_CLASSIFIERS:
        raise ValueError(
            f"relational must be one of {list(RELATIONAL_CLASSIFIERS)}, not {relational!r}."
        )
    topology = read_topology(G, weight, features, labels)
    known = read_labels(G, topology, labels)
    check_several_classes(known)
    if isinstance(cv, int) and cv > known.known.size:
        raise ValueError(f"cv={cv} needs as many labelled nodes, not {known.known.size}. Lower it.")
    views = Views.of(topology, features, seed, {})

    members: dict[str, Member] = {}
    if features is not None or local is not None:
        if local is not None and not hasattr(local, "fit"):
            raise TypeError(f"local must be a scikit-learn classifier, not {local!r}.")
        members["z_local"] = pool.read_member("local" if local is None else local, views, seed)
    for i in [None] if merge else range(len(topology.relations)):
        members["z_rel" if merge else f"z_rel{i}"] = partial(
            pool.relational, relational, relation=i
        )
    folds = node_folds(cv, known, known.known, seed)
    modifiers, notes = read_modifiers([modifier], views, [], seed, progress)
    for note in notes:
        warnings.warn(
            f"{note} For exact values pass modifier=closeness_centrality(G).", VarcoefWarning, 2
        )

    (u,) = modifiers.values()
    outputs = cross_fit(Task(G, views, known, folds, seed), members | {"u": u}, folds, 1, progress)
    probas = {name: outputs[name].astype(float) for name in members}
    frame = level1_frame(probas, known.classes.to_numpy(), topology.nodes)
    frame.insert(0, "y", _response(known))
    return frame.assign(u=outputs["u"].astype(float)).take(topology.given_order)


def _response(labels: Labels) -> np.ndarray | pd.Categorical:
    if labels.classes.tolist() == [0, 1]:
        return np.where(labels.codes == UNKNOWN, np.nan, labels.codes)
    return pd.Categorical.from_codes(labels.codes, labels.classes.rename(None))
