"""``predict`` against refitting, and ``regress_nodes`` against boosting, on real graphs.

python -m benchmarks.node_models
"""

import io
import warnings
from functools import partial

import joblib
import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import r2_score
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from benchmarks.tables import markdown
from benchmarks.timing import timed
from varcoef.datasets import load_network, load_table
from varcoef.network import classify_nodes, regress_nodes

GRAPHS = ["cora", "citeseer", "pubmed", "amazon_photo", "actor", "tolokers"]
N_SPLITS = 3


def arrays(name):
    graph, labels, features = load_network(name)
    return nx.to_scipy_sparse_array(graph, dtype=float), labels.to_numpy(), features


def growth(adjacency, y, features, seed):
    """A fifth of the nodes arrive after the fit, in which a fifth of the others had labels."""
    order = np.random.default_rng(seed).permutation(len(y))
    adjacency, y, features = adjacency[order][:, order], y[order], features[order]
    n_old = len(y) * 4 // 5
    labels, file = pd.Series(y[: n_old // 5]), io.BytesIO()
    first = classify_nodes(adjacency[:n_old, :n_old], labels, features[:n_old], progress=False)
    joblib.dump(first, file)
    kept = joblib.load(io.BytesIO(file.getvalue()))
    proba, quick = timed(partial(kept.predict, adjacency, features))
    refit, slow = timed(partial(classify_nodes, adjacency, labels, features, progress=False))
    return {
        "`predict`": 100 * (proba.idxmax(axis=1) == y)[n_old:].mean(),
        "Refit": 100 * (refit.labels == y)[n_old:].mean(),
        "Times as fast": slow / quick,
        "Saved, MB": file.tell() / 1e6,
    }


def numeric_targets():
    adjacency, _, features = arrays("tolokers")
    columns = features.toarray()
    for j in 0, 1:
        yield f"tolokers, feature {j}", adjacency, columns[:, j], columns[:, 4:]
    places = {
        "california": ("median_house_value", ["longitude", "latitude"]),
        "meuse": ("zinc", ["x", "y"]),
    }
    for name, (target, place) in places.items():
        table = load_table(name).select_dtypes("number").dropna()
        near = sparse.csr_array(kneighbors_graph(table[place], 8))
        rest = table.drop(columns=[target, *place, "cadmium", "copper", "lead"], errors="ignore")
        yield (
            f"{name}, 8 nearest",
            near.maximum(near.T),
            np.log(table[target].to_numpy()),
            rest.to_numpy(),
        )


def boosting_on_aggregates(adjacency, y, X, known):
    """Own features, their neighbours' mean, least and greatest, and the neighbours' mean value."""
    ends = pd.DataFrame(X[adjacency.indices]).groupby(adjacency.tocoo().row)
    extremes = ends.agg(["min", "max"]).reindex(range(len(y)))
    with np.errstate(invalid="ignore"):
        values = (adjacency @ np.where(known, y, 0)) / (adjacency @ known)
    columns = np.column_stack([X, normalize(adjacency, "l1") @ X, extremes, values])
    return (
        HistGradientBoostingRegressor(random_state=0).fit(columns[known], y[known]).predict(columns)
    )


def regression(adjacency, y, X, seed):
    known = np.random.default_rng(seed).random(len(y)) < 0.5
    ours, seconds = timed(partial(regress_nodes, adjacency, pd.Series(y)[known], X, progress=False))
    return {
        "`regress_nodes`": r2_score(y[~known], ours.values[~known]),
        "Boosting": r2_score(y[~known], boosting_on_aggregates(adjacency, y, X, known)[~known]),
        "Seconds": seconds,
    }


def show(measure, cases, digits):
    means = {
        name: pd.DataFrame(measure(*case, seed) for seed in range(N_SPLITS)).mean()
        for name, *case in cases
    }
    print(markdown(pd.DataFrame(means).T, digits), flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        show(regression, numeric_targets(), 3)
        show(growth, ((name, *arrays(name)) for name in GRAPHS), 1)
