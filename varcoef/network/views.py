"""Ways to look at a graph and its features that use no label, and so serve every fold."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler, normalize
from sklearn.utils.extmath import randomized_svd

from varcoef.network.adjacency import Topology, as_small_csr
from varcoef.network.node_data import Features, FeaturesLike
from varcoef.network.node_table import NodeTable
from varcoef.network.relational import row_normalised, symmetric_normalised, with_values

MAX_COLUMNS, REDUCED_COLUMNS = 512, 256  # more than the first are reduced to the second
FEW_COLUMNS, LEADING_COLUMNS = 16, 64  # more than the first are put in order of variance
MAX_CELLS = 64_000_000  # in one dense view: large graphs get fewer columns
LANDMARKS = 512
OUTLIER = 6.0  # standard deviations


@dataclass(frozen=True, eq=False)
class Views:
    """Operators and node-by-column matrices in single precision, each made on first use."""

    topology: Topology
    features: Features | None
    seed: int
    learned: dict[str, Any] = field(default_factory=dict)  # which another graph's views can share

    @classmethod
    def of(
        cls, topology: Topology, features: FeaturesLike | None, seed: int, learned: dict
    ) -> Views:
        if features is None:
            return cls(topology, None, seed, learned)
        table = learned.setdefault("table", NodeTable())
        return cls(topology, table.encode(topology, features), seed, learned)

    def learn(self, name: str, find: Callable[[], Any]) -> Any:
        if name not in self.learned:
            self.learned[name] = find()
        return self.learned[name]

    def affordable(self, n_columns: int) -> int:
        """As many of these columns as a dense matrix over all nodes may have."""
        n_nodes = self.learn("n_nodes", lambda: len(self.topology.nodes))
        return min(n_columns, max(MAX_CELLS // n_nodes, LEADING_COLUMNS))

    @cached_property
    def directions(self) -> list[sparse.csr_array]:
        """The arcs out of each node and those into it, if direction counts."""
        outgoing = self.topology.outgoing
        if not self.learn("directed", lambda: outgoing is not None):
            return []
        outgoing = self.adjacency if outgoing is None else _unit_weights(outgoing)
        return [outgoing, as_small_csr(outgoing.T)]

    @cached_property
    def adjacency(self) -> sparse.csr_array:
        return _unit_weights(self.topology.adjacency)

    @cached_property
    def relations(self) -> list[sparse.csr_array]:
        several = self.topology.relations
        return [_unit_weights(one) for one in several] if len(several) > 1 else [self.adjacency]

    @cached_property
    def spreader(self) -> sparse.csr_array:
        return symmetric_normalised(self.adjacency)

    @cached_property
    def averager(self) -> sparse.csr_array:
        return row_normalised(self.adjacency)

    @cached_property
    def looped(self) -> sparse.csr_array:
        """The adjacency matrix with each node as a neighbour of itself."""
        identity = sparse.eye_array(self.adjacency.shape[0], dtype=np.float32, format="csr")
        return as_small_csr(self.adjacency + identity)

    @cached_property
    def terms(self) -> sparse.csr_array | None:
        """TF-IDF rows of unit length, of the features that are like counts of words."""
        if self.features is None:  # a node is described by its neighbours, as a text by its words
            at = self.topology.nodes.get_indexer(self.learn("words", lambda: self.topology.nodes))
            counts = self.looped[:, at] @ sparse.diags_array(1.0 * (at >= 0))
        elif (is_word := self.learned["table"].is_word).any():
            counts = self.features if is_word.all() else self.features[:, is_word]
        else:
            return None
        rows = sparse.csr_array(counts, dtype=float, copy=True)
        rows.eliminate_zeros()
        typical, rarity = self.learn("tf_idf", lambda: _word_weights(rows))
        rows.data = np.sqrt(rows.data.clip(0) / typical[rows.indices]) * rarity[rows.indices]
        return as_small_csr(normalize(rows, copy=False).astype(np.float32))

    @property
    def n_measures(self) -> int:
        """How many features are not words."""
        return 0 if self.features is None else int(np.sum(~self.learned["table"].is_word))

    def _measures(self) -> Features:
        """Those, standardised."""
        assert self.features is not None
        is_word = self.learned["table"].is_word
        matrix = self.features[:, ~is_word] if is_word.any() else self.features
        dense = self.learn(
            "dense", lambda: not sparse.issparse(matrix) or np.prod(matrix.shape) <= MAX_CELLS
        )
        matrix = _dense(matrix) if dense else sparse.csr_array(matrix)
        scaler = make_pipeline(MaxAbsScaler(), StandardScaler(with_mean=dense, copy=False))
        scaled = self.learn("scaler", lambda: scaler.fit(matrix)).transform(matrix)
        if dense:
            np.clip(scaled, -OUTLIER, OUTLIER, out=scaled)
        return scaled.astype(np.float32, copy=False)

    @cached_property
    def lengths(self) -> np.ndarray:
        """What unit rows no longer show: log number and log total of a node's terms, if any."""
        if self.terms is None:
            return np.empty((len(self.topology.nodes), 0), dtype=np.float32)
        sizes = np.column_stack([np.diff(self.terms.indptr), self.terms.sum(axis=1)])
        return np.log1p(sizes).astype(np.float32)

    @cached_property
    def own(self) -> np.ndarray:
        """A node's own features, on a common scale and with few enough columns."""
        if self.terms is None or not self.n_measures:
            return self._reduced("own", self._measures() if self.terms is None else self.terms)
        # Beside words, a measurement counts as much as one of their leading components.
        size = np.sqrt(min(self.n_measures / FEW_COLUMNS, 1))
        blocks = (
            size * self._reduced("measures", self._measures()),
            self._reduced("words", self.terms),
        )
        return self._unit("own", np.hstack(blocks))

    def _reduced(self, name: str, matrix: Any) -> np.ndarray:
        if matrix.shape[1] <= self.affordable(MAX_COLUMNS):
            return self._unit(name, _dense(matrix))
        rank = min(self.affordable(REDUCED_COLUMNS), matrix.shape[0])
        right = self.learn(
            f"svd of {name}",
            lambda: randomized_svd(matrix, rank, n_iter=2, random_state=self.seed)[2],
        )
        return self._unit(name, matrix @ right.T)

    def _unit(self, name: str, matrix: np.ndarray) -> np.ndarray:
        """Centre the columns, and scale the whole so that a row's mean squared length is 1."""
        mean = self.learn(f"mean of {name}", lambda: matrix.mean(axis=0, dtype=float))
        centred = np.subtract(matrix, mean.astype(np.float32), order="C", dtype=np.float32)
        squares = np.einsum("ij,ij->i", centred, centred)
        spread = self.learn(f"spread of {name}", lambda: np.sqrt(squares.mean(dtype=float)))
        centred *= 1 / spread if spread > 1e-6 else 0  # what is left of constants is rounding
        return centred

    @cached_property
    def diffused(self) -> np.ndarray:
        """Features averaged over a node's surroundings, with weights that fall with distance."""
        smoothed = diffuse(symmetric_normalised(self.looped), self.own, 0.85, 8)
        return self._unit("diffused", normalize(smoothed, copy=False))

    def themes(self, n_columns: int) -> np.ndarray:
        """The leading components of ``diffused``, as rows of unit length."""
        wide = min(self.diffused.shape) > n_columns
        return normalize(self._components("themes", self.diffused, n_columns, wide))

    def _components(self, name: str, columns: np.ndarray, count: int, wide: bool) -> np.ndarray:
        """Return the leading principal components of a ``wide`` matrix, or else the matrix."""
        pca = PCA(min(count, *columns.shape), svd_solver="covariance_eigh")
        fitted = self.learn(name, lambda: pca.fit(columns) if wide and columns.any() else None)
        return columns if fitted is None else fitted.transform(columns)

    @cached_property
    def hops(self) -> np.ndarray:
        """The leading components, and their means one and two steps away: (n_nodes, 3, k)."""
        wide = self.own.shape[1] > FEW_COLUMNS
        leading = self._components("pca", self.own, LEADING_COLUMNS, wide)
        near = self.averager @ leading
        steps = enumerate([leading, near, self.averager @ near])
        return np.stack([self._unit(f"hop {i}", own) for i, own in steps], axis=1)

    @cached_property
    def surroundings(self) -> np.ndarray:
        """A few columns for trees: of a node, and of its neighbours by each direction."""
        own = self.hops[:, 0, :FEW_COLUMNS]
        columns = [self.hops[:, :, :FEW_COLUMNS].reshape(len(own), -1), self.degrees]
        columns += [self.lengths, self.averager @ self.lengths]
        if self.terms is None:
            columns += [_largest(self.adjacency, own), _largest(self.adjacency, -own)]
        if self.directions:
            counts = np.log1p([np.diff(each.indptr) for each in self.directions]).T
            local = np.hstack([own, counts, self.lengths])
            columns += [counts, *(row_normalised(each) @ local for each in self.directions)]
        return np.hstack(columns, dtype=np.float32)

    @cached_property
    def degrees(self) -> np.ndarray:
        """Log degree, and its means one and two steps away: (n_nodes, 3)."""
        own = np.log1p(self.topology.degree, dtype=np.float32)
        near = self.averager @ own
        return np.column_stack([own, near, self.averager @ near])

    @cached_property
    def return_probability(self) -> np.ndarray:
        """The chance that a random walk is back at its start after two steps."""
        return with_values(self.spreader, self.spreader.data**2).sum(axis=1)

    def similarities(self, nodes: np.ndarray) -> np.ndarray:
        """A Gaussian kernel on the first two ``hops``, between some nodes and the landmarks."""
        kernel = self.kernel_map
        return rbf_kernel(self._unit_rows(nodes), kernel.components_, kernel.gamma)

    @cached_property
    def kernel_map(self) -> Nystroem:
        landmarks = np.random.default_rng(self.seed).permutation(len(self.own))[:LANDMARKS]
        kernel = Nystroem(gamma=1.5, n_components=landmarks.size, random_state=self.seed)
        return self.learn("kernel", lambda: kernel.fit(self._unit_rows(landmarks)))

    def _unit_rows(self, nodes: np.ndarray) -> np.ndarray:
        return normalize(self.hops[nodes, :2].reshape(nodes.size, -1))


def _unit_weights(adjacency: sparse.csr_array) -> sparse.csr_array:
    """Weights of mean 1 in single precision, so that their units cannot matter."""
    scaled = adjacency.data / (adjacency.data.mean() if adjacency.nnz else 1)
    return with_values(adjacency, np.maximum(scaled, 1e-20).astype(np.float32))


def diffuse(operator: sparse.csr_array, start: np.ndarray, rate: float, steps: int) -> np.ndarray:
    """Repeat ``x = rate * operator @ x + (1 - rate) * start``."""
    state, restart = start, start * ((1 - rate) / rate)
    for _ in range(steps):
        state = operator @ state
        state += restart
        state *= rate
    return state


def _dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def _word_weights(rows: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Dividing by a column's typical entry removes its units, or any weighting already applied."""
    occurrences = np.bincount(rows.indices, minlength=rows.shape[1])
    typical = np.where(occurrences, rows.sum(axis=0), 1) / np.maximum(occurrences, 1)
    return typical, (1 + np.log((1 + rows.shape[0]) / (1 + occurrences))) * (occurrences > 0)


def _largest(adjacency: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """Return each column's maximum over a node's neighbours; without any, its own."""
    linked, found = np.diff(adjacency.indptr) > 0, values.T.copy()
    for column in found:
        column[linked] = np.maximum.reduceat(
            column[adjacency.indices], adjacency.indptr[:-1][linked]
        )
    return found.T
