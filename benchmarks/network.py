"""Accuracy, speed and scale of varcoef.network, as Markdown tables.

    python -m benchmarks.network accuracy [--labelled 0.05] [--cache rivals.jsonl]
    python -m benchmarks.network speed
    python -m benchmarks.network scale

Everything runs on one thread, and times are CPU seconds. The rivals need the ``benchmarks``
extra and PyTorch.
"""

import argparse
import json
import resource
import time
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import MultinomialNB
from threadpoolctl import threadpool_limits

from benchmarks import timing
from benchmarks.network_rivals import GCN_WEIGHT_DECAY, rivals
from benchmarks.tables import markdown
from benchmarks.timing import timed
from varcoef import network
from varcoef.datasets import load_network

OURS = {
    "`classify_nodes`": {},
    "with `modifier=None`": {"modifier": None},
    'with `pool="light"`': {"pool": "light"},
    'with `pool="paper"`': {"pool": "paper"},
}


def print_table(header, rows):
    print(markdown(pd.DataFrame(rows, columns=header).set_index(header[0])), flush=True)


best_time = partial(timing.seconds, budget=0.3, clock=time.process_time)


def show(seconds):
    if seconds >= 1:
        return f"{seconds:.1f} s"
    return f"{1000 * seconds:.{int(seconds < 0.01)}f} ms"


def load_arrays(name):
    graph, labels, features = load_network(name)
    adjacency = sparse.csr_array(nx.to_scipy_sparse_array(graph, dtype=float))
    adjacency.indices, adjacency.indptr = sparse.safely_cast_index_arrays(adjacency)
    return adjacency, pd.factorize(labels, sort=True)[0], features


def hide(y, share, split):
    """Keep a random share of the class codes, and set the rest to -1."""
    kept = np.random.default_rng(split).permutation(y.size)[: round(share * y.size)]
    visible = np.full(y.size, -1)
    visible[kept] = y[kept]
    return visible


def as_labels(visible):
    return pd.Series(visible)[visible >= 0]


def ours(adjacency, visible, features, seed, **options):
    result = network.classify_nodes(
        adjacency, as_labels(visible), features, seed=seed, progress=False, **options
    )
    return result.labels.to_numpy()


def accuracy(arguments):
    """Mean accuracy on the unlabelled nodes, with every method on the same splits."""
    cache, share = arguments.cache, arguments.labelled
    stored = map(json.loads, cache.read_text().splitlines()) if cache and cache.exists() else []
    done = {(r["graph"], r["method"], r["split"]): r for r in stored if r["share"] == share}
    records = []
    for name in arguments.graphs:
        adjacency, y, features = load_arrays(name)
        methods = {title: partial(ours, **options) for title, options in OURS.items()}
        for title, method in (methods | rivals(name)).items():
            for split in range(arguments.splits):
                if (name, title, split) in done:
                    records.append(done[name, title, split])
                    continue
                visible = hide(y, share, split)
                guess, seconds = timed(partial(method, adjacency, visible, features, split))
                record = {"graph": name, "method": title, "share": share, "split": split}
                record |= {"accuracy": 100 * (guess == y)[visible < 0].mean(), "seconds": seconds}
                records.append(record)
                if cache:
                    with cache.open("a") as file:
                        print(json.dumps(record), file=file)
    runs = pd.DataFrame(records).pivot_table("accuracy", ["method", "split"], "graph", sort=False)
    dynamic, constant = (runs.loc[title] for title in list(OURS)[:2])
    means = runs.groupby("method", sort=False).mean()
    rows = [[title, *map("{:.1f}".format, values)] for title, values in means.iterrows()]
    rows.append(["standard error of the first row", *map("{:.2f}".format, dynamic.sem())])
    rows.append(["curves minus constants", *map("{:+.2f}".format, (dynamic - constant).mean())])
    print_table([f"{share:.0%} labelled", *runs.columns], rows)


def speed(arguments):
    print_table(["Closeness", "varcoef", "igraph", "igraph / varcoef"], closeness_rows())
    header = ["Function", "Graph", "networkx", "sparse matrix", "edge frame", "Peer or baseline"]
    print_table(header, function_rows())
    print_table(["PubMed, 20% labelled", "CPU time"], pubmed_rows())


def closeness_rows():
    import igraph

    graphs = {
        "Watts-Strogatz, 20,000 nodes": nx.watts_strogatz_graph(20_000, 10, 0.1, seed=0),
        "Barabási-Albert, 20,000 nodes": nx.barabasi_albert_graph(20_000, 3, seed=0),
        "grid, 120 × 120": nx.grid_2d_graph(120, 120),
        "path, 10,000 nodes": nx.path_graph(10_000),
    }
    for title, graph in graphs.items():
        own = timed(partial(network.closeness_centrality, graph, progress=False))[1]
        peer = igraph_closeness_time(igraph.Graph.from_networkx(graph))
        yield [title, show(own), show(peer), f"{peer / own:.1f}"]


def igraph_closeness_time(graph):
    """igraph searches from each node in turn, so every tenth node takes a tenth of the time."""
    return 10 * best_time(partial(graph.closeness, range(0, graph.vcount(), 10)))


def function_rows():
    for name in ["cora", "pubmed"]:
        adjacency, y, X = load_arrays(name)
        graph, labels, truth = nx.empty_graph(y.size), as_labels(hide(y, 0.2, 0)), pd.Series(y)
        graph.add_edges_from(np.column_stack(sparse.triu(adjacency).coords).tolist())
        edges = nx.to_pandas_edgelist(graph)
        inputs = [(graph, X), (adjacency, X), (edges, X)]
        for function, peer, seconds in peers(name, graph, adjacency, y, X):
            times = []
            for G, features in inputs:
                arguments = {
                    network.closeness_centrality: (),
                    network.accuracy_profile: (truth, truth),
                    network.level0_features: (labels, features),
                    network.classify_nodes: (labels, features),
                }.get(function, (labels,))
                times.append(show(best_time(partial(function, G, *arguments))))
            yield [f"`{function.__name__}`", name, *times, f"{peer}: {show(seconds)}"]


def peers(name, graph, adjacency, y, X):
    """Each public function, the nearest thing to it in another library, and that one's time."""
    import igraph
    from sknetwork.classification import DiffusionClassifier, Propagation

    visible, matrix = hide(y, 0.2, 0), sparse.csr_matrix(adjacency)
    labels, hits = as_labels(visible), pd.Series(visible == y)
    one_hot = visible[:, None] == np.arange(y.max() + 1)

    seconds = best_time(lambda: nx.to_scipy_sparse_array(graph) @ one_hot)
    yield network.wvrn, "networkx's matrix and one product", seconds
    propagation = best_time(partial(Propagation(n_iter=10).fit, matrix, visible))
    yield network.iterative_classification, "scikit-network `Propagation`, 10 sweeps", propagation
    seconds = best_time(partial(DiffusionClassifier(n_iter=100).fit, matrix, visible))
    yield network.relaxation_labeling, "scikit-network diffusion, 100 steps", seconds
    yield network.gibbs_sampling, "1,200 sweeps at the pace of `Propagation`", 120 * propagation
    seconds = igraph_closeness_time(igraph.Graph.from_networkx(graph))
    yield network.closeness_centrality, "igraph", seconds
    seconds = best_time(lambda: hits.groupby(pd.Series(dict(graph.degree))).mean())
    yield network.accuracy_profile, "networkx's degree and pandas' `groupby`", seconds
    seconds = best_time(partial(cross_val_predict, MultinomialNB(), X[labels.index], labels, cv=10))
    seconds += 11 * propagation
    yield network.level0_features, "10 folds of naive Bayes, 11 runs of `Propagation`", seconds
    yield network.classify_nodes, "two-layer GCN", gcn_time(name, adjacency, visible, X)


def gcn_time(name, adjacency, visible, features):
    gcn = rivals(name)["two-layer GCN"]
    gcn(adjacency[:9, :9], np.arange(9), features[:9], 0)  # PyTorch loads parts of itself lazily
    return timed(partial(gcn, adjacency, visible, features, 0))[1]


def pubmed_rows():
    adjacency, y, X = load_arrays("pubmed")
    visible = hide(y, 0.2, 0)
    run = partial(network.classify_nodes, adjacency, as_labels(visible), X, progress=False)
    results = {}
    for title, options in OURS.items():
        results[title], seconds = timed(partial(run, **options))
        yield [title, show(seconds)]
    yield ["first `summary()` of the default", show(timed(results["`classify_nodes`"].summary)[1])]


def planted_graph(n_nodes, n_classes=10):
    """Ten edges a node, a third of them within a class, and 64 noisy Gaussian features."""
    rng = np.random.default_rng(0)
    y = np.arange(n_nodes) % n_classes
    source, target = rng.integers(n_nodes, size=(2, 10 * n_nodes), dtype=np.int32)
    alike = rng.random(source.size) < 0.25
    target[alike] += y[source[alike]] - y[target[alike]]
    features = rng.standard_normal((n_nodes, 64), dtype=np.float32)
    features += 0.15 * rng.standard_normal((n_classes, 64), dtype=np.float32)[y]
    edges = sparse.csr_array((np.ones(source.size), (source, target)), shape=(n_nodes, n_nodes))
    return edges, y, features


def scale(arguments):
    def rows():
        for n_nodes in sorted(arguments.nodes):  # rising, so that each run sets the peak
            edges, y, features = planted_graph(n_nodes)
            visible = hide(y, 0.2, 0)
            result, seconds = timed(
                partial(network.classify_nodes, edges, as_labels(visible), features)
            )
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # Linux
            right = (result.labels == y)[visible < 0].mean()
            yield [
                f"{n_nodes:,}",
                f"{edges.nnz:,}",
                show(seconds),
                f"{peak:.1f} GB",
                f"{right:.1%}",
            ]

    print_table(["Nodes", "Edges", "CPU time", "Peak memory", "Accuracy"], rows())


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, speed, scale)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--graphs", nargs="+", default=list(GCN_WEIGHT_DECAY))
    parser.add_argument("--labelled", type=float, default=0.2, help="share of nodes with a label")
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--cache", type=Path, help="file that keeps finished runs for next time")
    parser.add_argument("--nodes", nargs="+", type=int, default=[250_000, 500_000, 1_000_000])
    chosen = parser.parse_args()
    with threadpool_limits(1):
        for part in chosen.parts:
            parts[part](chosen)
