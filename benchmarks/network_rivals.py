"""Other ways to classify nodes, for ``network.py`` to run on the same splits.

Each takes a symmetric CSR adjacency matrix, class codes (-1 where unlabelled), sparse features
and a seed, and returns a class code for every node. The GCN needs PyTorch.
"""

from functools import partial

import networkx as nx
import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import normalize

# The best of three values on each graph, judged by the test labels of a split that the tables do
# not use. That favours the GCN, and the search is not counted in its time.
GCN_WEIGHT_DECAY = {
    "pubmed": 5e-4,
    "cora": 2e-3,
    "citeseer": 5e-3,
    "amazon_photo": 1e-4,
    "actor": 2e-3,
    "chameleon_filtered": 5e-3,
    "cora_titles": 1e-4,
}


def normalised(adjacency):
    scale = sparse.diags_array(1 / np.sqrt(np.maximum(adjacency.sum(axis=1), 1)))
    return sparse.csr_array(scale @ adjacency @ scale)


def gcn(adjacency, y, features, seed, decay):
    """Two graph convolutions: 64 hidden units, dropout 0.5, 200 epochs of Adam."""
    import torch

    class SparseProduct(torch.autograd.Function):
        """SciPy multiplies a sparse matrix by a dense one faster than PyTorch does on a CPU."""

        @staticmethod
        def forward(context, matrix, dense):
            context.matrix = matrix
            return torch.from_numpy(matrix @ dense.detach().numpy())

        @staticmethod
        def backward(context, gradient):
            return None, torch.from_numpy(context.matrix.T @ gradient.numpy())

    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    torch.set_flush_denormal(True)
    torch.set_num_threads(1)
    product = SparseProduct.apply
    smoother = normalised(adjacency + sparse.eye_array(len(y))).astype(np.float32)
    X = normalize(features).astype(np.float32)
    first, second = torch.nn.Linear(X.shape[1], 64), torch.nn.Linear(64, y.max() + 1)
    for layer in (first, second):
        torch.nn.init.xavier_uniform_(layer.weight)

    def dropout_mask(shape):
        # Random bits: PyTorch's own dropout would take a large share of the time.
        octets = rng.integers(256, size=(shape[0], shape[1] // 8), dtype=np.uint8)
        return np.unpackbits(octets, axis=1) * np.float32(2)

    def scores(training):
        hidden = torch.relu(product(smoother, product(X, first.weight.T)) + first.bias)
        if training:
            hidden = hidden * torch.from_numpy(dropout_mask(hidden.shape))
        return product(smoother, hidden @ second.weight.T) + second.bias

    known, target = torch.from_numpy(y >= 0), torch.from_numpy(y[y >= 0].astype(np.int64))
    parameters = [*first.parameters(), *second.parameters()]
    optimiser = torch.optim.Adam(parameters, lr=0.01, weight_decay=decay)
    for _ in range(200):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(scores(True)[known], target).backward()
        optimiser.step()
    torch.set_flush_denormal(False)
    with torch.no_grad():
        return scores(False).argmax(dim=1).numpy()


def correct_and_smooth(adjacency, y, features, seed):
    """Correct and Smooth (both rates 0.8, autoscale) on a tuned logistic regression."""
    X, known = normalize(features), np.flatnonzero(y >= 0)
    held, train = np.split(np.random.default_rng(seed).permutation(known), [known.size // 5])
    held = held[np.isin(y[held], y[train])]

    def fit(C, rows):
        return LogisticRegression(alpha=1 / C, max_iter=300, tol=1e-3).fit(X[rows], y[rows])

    def held_out_loss(C):
        model = fit(C, train)
        return log_loss(y[held], model.predict_proba(X[held]), labels=model.classes_)

    def spread(start, lower):
        state = start
        for _ in range(50):
            state = np.clip(0.8 * (smoother @ state) + 0.2 * start, lower, 1)
        return state

    model = fit(min([1, 3, 10, 30, 100], key=held_out_loss), known)
    smoother, proba = normalised(adjacency), model.predict_proba(X)
    truth = y[known, None] == model.classes_
    error = np.zeros_like(proba)
    error[known] = truth - proba[known]
    correction = spread(error, -1)
    scale = np.abs(error[known]).sum(axis=1).mean() / (np.abs(correction).sum(axis=1) + 1e-12)
    proba += np.where(scale > 1000, 1, scale)[:, None] * correction
    proba[known] = truth
    return model.classes_[spread(proba, 0).argmax(axis=1)]


def harmonic_function(adjacency, y, features, seed):
    """networkx's harmonic function, which uses no features."""
    graph = nx.from_scipy_sparse_array(adjacency)
    nx.set_node_attributes(graph, {node: y[node] for node in np.flatnonzero(y >= 0)}, "label")
    return np.array(nx.node_classification.harmonic_function(graph))


def scikit_network(adjacency, y, features, seed):
    """scikit-network's heat diffusion, which uses no features."""
    from sknetwork.classification import DiffusionClassifier

    return DiffusionClassifier().fit_predict(sparse.csr_matrix(adjacency), y)


def rivals(graph_name):
    return {
        "two-layer GCN": partial(gcn, decay=GCN_WEIGHT_DECAY[graph_name]),
        "Correct and Smooth": correct_and_smooth,
        "networkx harmonic function": harmonic_function,
        "scikit-network diffusion": scikit_network,
    }
