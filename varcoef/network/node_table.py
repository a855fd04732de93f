"""Features as users have them, turned into one numeric matrix with a row per node."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from varcoef.network.adjacency import Topology, as_small_csr
from varcoef.network.node_data import Features, FeaturesLike, rows_of
from varcoef.stacking.inputs import all_columns, is_frame
from varcoef.stacking.table_encoder import HELD_KINDS, TableEncoder

MIN_VOCABULARY, MOST_WORDS = 50, 20_000
# Beside counts of words, a column is a measurement if it is seldom zero, or in far larger units.
SELDOM_ZERO, LARGER_UNITS = 0.9, 10
WORDS_OF_TEXT = 3  # on average; fewer are the names of levels
MOST_LISTED = 5


@dataclass(eq=False)
class NodeTable:
    """The first features that it encodes teach it the kind of each column."""

    kinds: dict[Any, str] | None = None  # by a frame's column
    medians: Any = None
    gappy: Any = None  # the numbers that had missing cells
    encoder: TableEncoder | None = None
    vectorizers: dict[Any, CountVectorizer] = field(default_factory=dict)
    is_word: Any = None  # by encoded column

    def encode(self, topology: Topology, features: FeaturesLike) -> Features:
        """Return a finite matrix, which is always a copy."""
        others: list[Any] = []
        if is_frame(features) and not isinstance(features, pd.DataFrame):  # so it has no index
            rows = _rows_in_order(topology, features.shape)
            numbers, *others = self._blocks(all_columns(features).iloc[rows])
        elif isinstance(features, pd.DataFrame):
            rows = rows_of(topology, features.index, "features")
            numbers, *others = self._blocks(features.iloc[rows])
        elif self.kinds is not None and set(self.kinds.values()) != {"numbers"}:
            raise TypeError("features must be a frame, as in the fit.")
        else:
            numbers = _matrix(topology, features)
        if self.is_word is not None and numbers.shape[1] != len(self.medians):
            raise ValueError(f"features had {len(self.medians)} columns, not {numbers.shape[1]}.")
        numbers, gaps = self._filled(numbers)
        blocks = [numbers, gaps, *others]
        if self.is_word is None:
            kinds = (np.full(own.shape[1], sparse.issparse(own)) for own in blocks[1:])
            self.is_word = np.concatenate([_are_words(numbers), *kinds])
        if not len(self.is_word):
            raise ValueError("features has no columns to use. Pass None to do without features.")
        blocks = [block for block in blocks if block.shape[1]]
        if len(blocks) == 1:
            return blocks[0]
        if any(map(sparse.issparse, blocks)):
            return as_small_csr(sparse.hstack([*map(sparse.csr_array, blocks)]))
        return np.hstack(blocks)

    @property
    def description(self) -> str:
        n_words = int(self.is_word[: len(self.medians)].sum())
        counts = {"counts of words": n_words, "numbers": len(self.medians) - n_words}
        parts = [f"{count:,} as {kind}" for kind, count in counts.items() if count]
        for kind in ("levels", "dates", "free text", "ids, and left out"):
            if names := [str(name) for name in self._named(kind)]:
                more = f" and {len(names) - MOST_LISTED} more" if len(names) > MOST_LISTED else ""
                parts.append(f"{', '.join(names[:MOST_LISTED])}{more} as {kind}")
        gaps = " Missing numbers get the median, and are marked." if self.gappy.any() else ""
        return f"Columns of the features are read: {'; '.join(parts)}.{gaps}"

    def _named(self, kind: str) -> list[Any]:
        return [name for name, own in (self.kinds or {}).items() if own == kind]

    def _blocks(self, frame: pd.DataFrame) -> list[Any]:
        learning = self.is_word is None
        if not frame.columns.is_unique:
            names = pd.Series(frame.columns).map(str)
            frame = frame.set_axis(names + names.groupby(names).cumcount().map("_".__mul__), axis=1)
        if learning or self.kinds is None:
            numeric = frame.dtypes.map(pd.api.types.is_numeric_dtype)
            self.kinds = {n: "numbers" if own else _kind(frame[n]) for n, own in numeric.items()}
        if absent := [name for name in self.kinds if name not in frame.columns]:
            raise ValueError(f"features lacks the column {absent[0]!r}, which the fit had.")
        blocks = [_as_numbers(frame[self._named("numbers")])]
        if coded := [*self._named("levels"), *self._named("dates")]:
            own = frame[coded].copy()
            for name in self._named("levels"):  # as text, so that 1 finds "1"
                own[name] = (
                    own[name].astype(object).map(_level_text, na_action="ignore").astype(object)
                )
            own = own.set_axis([*map(str, coded)], axis=1)
            self.encoder = self.encoder or TableEncoder().fit(own)
            blocks.append(self.encoder.transform(own))
        for name in self._named("free text"):
            texts = frame[name].astype(object).fillna("").astype(str)
            if learning:
                vectorizer = CountVectorizer(token_pattern=r"\w+|[^\w\s]", max_features=MOST_WORDS)
                self.vectorizers[name] = vectorizer.fit(texts)
            blocks.append(as_small_csr(self.vectorizers[name].transform(texts).astype(float)))
        return blocks

    def _filled(self, numbers: Features) -> tuple[Features, np.ndarray]:
        """Return the numbers, and marks of where they were missing."""
        cells = numbers.data if sparse.issparse(numbers) else numbers
        complete = np.isfinite(cells).all()
        if not complete and (sparse.issparse(numbers) or np.isinf(cells).any()):
            raise ValueError(
                "features has infinite values, or is sparse and has missing ones. Replace them."
            )
        if self.medians is None:
            self.medians, self.gappy = np.zeros(numbers.shape[1]), np.zeros(numbers.shape[1], bool)
            if not sparse.issparse(numbers):
                sample = pd.DataFrame(numbers[:: 1 + len(numbers) // 500 if complete else 1])
                self.medians, self.gappy = (
                    sample.median().fillna(0).to_numpy(),
                    np.isnan(cells).any(0),
                )
        if complete:
            return numbers, np.zeros((numbers.shape[0], self.gappy.sum()))
        missing = np.isnan(numbers)
        return np.where(missing, self.medians, numbers), 1.0 * missing[:, self.gappy]


def _matrix(topology: Topology, features: Any) -> Features:
    matrix = as_small_csr(features) if sparse.issparse(features) else np.asarray(features)
    if matrix.dtype.kind not in "biuf":
        raise TypeError(
            "features must be a frame indexed by node, or a numeric array or sparse matrix, "
            f"not {type(features).__name__} of {matrix.dtype}."
        )
    rows = _rows_in_order(topology, matrix.shape)
    return matrix[rows].astype(np.float32 if matrix.dtype == np.float32 else float, copy=False)


def _rows_in_order(topology: Topology, shape: tuple[int, ...]) -> np.ndarray:
    n_nodes = len(topology.nodes)
    if topology.from_edges and not topology.nodes.equals(pd.RangeIndex(n_nodes)):
        raise ValueError(
            "An edge list does not say which row of an array belongs to which node, unless the ids "
            "are the rows' numbers. Pass the features as a frame that is indexed by node."
        )
    if len(shape) != 2 or shape[0] != n_nodes:
        raise ValueError(
            f"features must have shape ({n_nodes}, n_features), a row for each node in the "
            f"order of G, not {shape}. A pandas frame is matched by its index instead."
        )
    return np.arange(n_nodes) if topology.from_edges else np.argsort(topology.given_order)


def _as_numbers(frame: pd.DataFrame) -> np.ndarray:
    for name in frame.columns[~frame.dtypes.map(pd.api.types.is_numeric_dtype).to_numpy(bool)]:
        if _kind(frame[name]) != "numbers":
            raise ValueError(f"The column {name!r} held numbers in the fit, but not here.")
    return frame.to_numpy(dtype=float, na_value=np.nan, copy=True)


def _level_text(level: Any) -> str:
    return str(int(level)) if isinstance(level, float) and level.is_integer() else str(level)


def _kind(values: pd.Series) -> str:
    kind, present = pd.api.types.infer_dtype(values), values.dropna()
    if kind == "empty" or HELD_KINDS.get(kind) == "f":
        return "numbers"
    if values.dtype.kind in "mM" or HELD_KINDS.get(kind) in ("m", "M"):
        return "dates"
    if (count := (present := present.astype(str)).nunique()) > TableEncoder().max_levels:
        sample = present.iloc[:1000]
        numbers = pd.to_numeric(sample, errors="coerce").notna().all()
        if kind == "string" and (numbers or sample.str.match(r"\d{4}-\d\d-\d\d").all()):
            raise ValueError(
                f"The column {values.name!r} holds {'numbers' if numbers else 'dates'} as text. "
                "Convert it with pandas.to_numeric or to_datetime; if it holds codes, with "
                "astype('category')."
            )
        if sample.str.split().str.len().mean() >= WORDS_OF_TEXT:
            return "free text"
        if count == len(present):
            return "ids, and left out"
    return "levels"


def _are_words(numbers: Features) -> np.ndarray:
    n_nodes, n_columns = numbers.shape
    if n_columns < MIN_VOCABULARY:
        return np.zeros(n_columns, bool)
    count, negative = (numbers > 0).sum(axis=0), (numbers < 0).sum(axis=0) > 0
    typical = numbers.sum(axis=0) / np.maximum(count, 1)
    words = ~negative & ((count <= SELDOM_ZERO * n_nodes) | (typical == 1))
    if (used := words & (count > 0)).any():
        words &= (count <= n_nodes / 2) | (typical <= LARGER_UNITS * np.median(typical[used]))
    return words & (words.sum() >= MIN_VOCABULARY and count[words].mean() <= n_nodes / 2)
