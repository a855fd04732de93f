"""Readers of the publishers' network files."""

import json
import logging
import pickle
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

logger = logging.getLogger("varcoef.datasets")


@dataclass(frozen=True, eq=False)
class Parts:
    """A network as it is stored."""

    labels: pd.Series  # by node
    edges: pd.DataFrame  # source, target
    features: Any  # dense or sparse, in the order of labels
    vocabulary: list[str] | None = None


def simple_edges(nodes: pd.Index, links: ArrayLike) -> pd.DataFrame:
    """Keep each pair of distinct, known nodes once, whatever its direction."""
    ends = nodes.get_indexer(np.asarray(links).ravel()).reshape(-1, 2)
    dangling = (ends < 0).any(axis=1)
    loop = ~dangling & (ends[:, 0] == ends[:, 1])
    kept = ends[~dangling & ~loop]
    pairs = np.unique(np.sort(kept, axis=1), axis=0)
    logger.info(
        "Kept %d of %d links; dropped %d to absent nodes, %d self-loops and %d repeated pairs.",
        *(len(pairs), len(ends), dangling.sum(), loop.sum(), len(kept) - len(pairs)),
    )
    return pd.DataFrame({"source": nodes[pairs[:, 0]], "target": nodes[pairs[:, 1]]})


def read_linqs(content: Path, cites: Path) -> Parts:
    """Read lines of identifier, word indicators and class, and lines of cited and citing."""
    papers = pd.read_csv(content, sep="\t", header=None, dtype={0: str}, na_filter=False)
    # Sorted as text, which is the order of the widely used gnn-benchmark copies.
    papers = papers.set_index(0).sort_index()
    links = pd.read_csv(cites, sep="\t", header=None, dtype=str, na_filter=False)
    words = papers.iloc[:, :-1].to_numpy(dtype=np.float32)
    return Parts(papers.iloc[:, -1], simple_edges(papers.index, links), words)


def read_cora_json(topics: Path, references: Path, terms: Path, dictionary: Path) -> Parts:
    """Read the Cora papers that have a topic, a term vector and a link."""
    # A paper is also listed under its topic's ancestors, which sort first and are overwritten.
    listed = sorted(_json(topics).items())
    topic = {paper: f"/{name}/" for name, papers in listed for paper in papers}
    vectors = _json(terms)
    labels = pd.Series({paper: topic[paper] for paper in sorted(topic) if str(paper) in vectors})
    links = np.array(_json(references))
    labels = labels[labels.index.isin(links.ravel())]
    edges = simple_edges(labels.index, links)
    return Parts(labels, edges, *_term_matrix(labels.index, vectors, _json(dictionary)))


def read_cora_konect(ids: Path, topics: Path, out: Path, terms: Path, dictionary: Path) -> Parts:
    """Read KONECT's Cora, and join the term vectors by paper."""
    labels = pd.Series(topics.read_text().split(), index=np.loadtxt(ids, dtype=np.int64))
    links = labels.index.to_numpy()[np.loadtxt(out, dtype=np.int64, comments="%") - 1]
    edges = simple_edges(labels.index, links)
    return Parts(labels, edges, *_term_matrix(labels.index, _json(terms), _json(dictionary)))


def read_planetoid(allx: Path, ally: Path, tx: Path, ty: Path, graph: Path, index: Path) -> Parts:
    """Read Planetoid's pickles, whose test rows belong to the nodes that ``index`` lists."""
    features = sparse.vstack([unpickle(allx), unpickle(tx)], format="csr")
    classes = np.vstack([unpickle(ally), unpickle(ty)]).argmax(axis=1)
    test_nodes = np.loadtxt(index, dtype=np.int64)
    node_of_row = np.r_[np.arange(len(classes) - len(test_nodes)), test_nodes]
    # CiteSeer's index skips papers that are only cited. They keep their numbers and edges, and
    # take an extra row of no features and class 0.
    row_of_node = np.full(node_of_row.max() + 1, len(classes))
    row_of_node[node_of_row] = np.arange(len(classes))
    features.resize(len(classes) + 1, features.shape[1])
    labels = pd.Series(np.r_[classes, 0][row_of_node])
    links = [(node, other) for node, others in unpickle(graph).items() for other in others]
    return Parts(labels, simple_edges(labels.index, links), features[row_of_node])


def read_edge_arrays(path: Path) -> Parts:
    """Read the arrays of Platonov et al."""
    with np.load(path) as arrays:
        labels = pd.Series(arrays["node_labels"])
        return Parts(labels, simple_edges(labels.index, arrays["edges"]), arrays["node_features"])


def unpickle(path: Path) -> Any:
    """Load a Python 2 pickle that may hold arrays, CSR matrices and dictionaries only."""
    with path.open("rb") as file:
        return _DataUnpickler(file, encoding="latin-1").load()


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        # Exact names: whole packages would admit numpy.load and the like, which run code.
        admitted = {
            "__builtin__.list": list,
            "collections.defaultdict": defaultdict,
            "numpy.core.multiarray._reconstruct": np.empty(0).__reduce__()[0],
            "numpy.dtype": np.dtype,
            "numpy.ndarray": np.ndarray,
            "scipy.sparse.csr.csr_matrix": sparse.csr_matrix,
        }
        if f"{module}.{name}" not in admitted:
            raise ValueError(f"The file asks for {module}.{name}, which is not a data class.")
        return admitted[f"{module}.{name}"]


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _term_matrix(
    papers: pd.Index, vectors: dict[str, dict[str, float]], dictionary: dict[str, str]
) -> tuple[sparse.csr_array, list[str]]:
    column = {code: position for position, code in enumerate(dictionary)}
    entries = [
        (row, column[code], weight)
        for row, paper in enumerate(papers)
        for code, weight in vectors.get(str(paper), {}).items()
    ]
    rows, columns, weights = zip(*entries, strict=True)
    matrix = sparse.csr_array((weights, (rows, columns)), shape=(len(papers), len(column)))
    return matrix, list(dictionary.values())
