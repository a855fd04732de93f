"""Random graphs with a known structure."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from varcoef.network import forests


@pytest.fixture
def small_forests(monkeypatch):
    monkeypatch.setattr(forests, "N_TREES", 20)


@pytest.fixture
def messy_graph():
    """Make a graph with loops, small components, whole-number weights and some labels."""

    def make(seed, kind=nx.Graph, n_nodes=40):
        rng = np.random.default_rng(seed)
        G = kind()
        G.add_nodes_from(range(n_nodes))
        for source, target in rng.integers(n_nodes - 5, size=(rng.integers(20, 120), 2)).tolist():
            G.add_edge(source, target, weight=int(rng.integers(1, 4)))
        G.add_edge(n_nodes - 1, n_nodes - 2)
        known = rng.choice(n_nodes - 2, 9, replace=False).tolist()
        return G, dict(zip(known, "aaaabbbcc", strict=True))

    return make


@pytest.fixture
def planted():
    """Make a block model: graph, all labels, the labels to reveal, and Gaussian features."""

    def make(seed=0, n_nodes=300, n_classes=3, shift=0, purity=0.8, signal=1.0, share=0.4):
        rng = np.random.default_rng(seed)
        y = np.arange(n_nodes) % n_classes
        source = np.repeat(np.arange(n_nodes), 3)
        target = rng.integers(n_nodes, size=source.size)
        favoured = target - y[target] + (y[source] + shift) % n_classes
        target = np.where(rng.random(source.size) < purity, favoured % n_nodes, target)
        G = nx.empty_graph(n_nodes)
        G.add_edges_from(zip(source.tolist(), target.tolist(), strict=True))
        features = rng.normal(size=(n_nodes, 6)) + signal * np.eye(n_classes, 6)[y]
        truth = pd.Series(np.array(list("abcdefgh"))[y])
        return G, truth, truth.sample(frac=share, random_state=seed), features

    return make
