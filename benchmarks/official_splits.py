"""``classify_nodes`` on the official splits, fitted to the training labels alone.

python -m benchmarks.official_splits [NAME ...] [--on val] [--splits 10]

Choose settings with ``--on val``, and never on the test labels.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from varcoef.datasets import load_network, load_splits, split_names
from varcoef.network import classify_nodes


def score(proba, truth):
    """By convention, AUC for two classes and accuracy for more."""
    if proba.shape[1] == 2:
        return 100 * roc_auc_score(truth == proba.columns[1], proba.iloc[:, 1])
    return 100 * (proba.idxmax(axis=1) == truth).mean()


def measure(name, on, n_splits):
    (graph, labels, features), splits, rows = load_network(name), load_splits(name), []
    for train, scored in list(zip(splits.train, getattr(splits, on), strict=True))[:n_splits]:
        start = time.process_time()
        result = classify_nodes(graph, labels[train], features, progress=False)
        rows.append([score(result.proba[scored], labels[scored]), time.process_time() - start])
    return pd.Series([*np.mean(rows, axis=0), len(rows)], ["score", "seconds", "splits"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--on", choices=["val", "test"], default="test")
    parser.add_argument("--splits", type=int, default=10)
    given = parser.parse_args()
    for name in given.names or split_names():
        print(f"{name:20}", measure(name, given.on, given.splits).round(2).to_dict(), flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        main()
