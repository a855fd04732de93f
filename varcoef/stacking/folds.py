"""Split rows into folds, so that no copy of a row is on both sides."""

import warnings
import zlib
from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    check_cv,
)

from varcoef.exceptions import VarcoefWarning
from varcoef.stacking.inputs import Table, all_columns, is_frame

LEAST_ORIGINALS = 10  # for each fold, without which repeated rows are just a few patterns
COPIES_DISAGREE = 0.1  # at most this often as rows that are equal by chance

Fold = tuple[np.ndarray, np.ndarray]  # training rows, held-out rows


def make_folds(
    cv: Any, X: Table, y: np.ndarray, groups: ArrayLike | None, seed: int, *, classify: bool
) -> list[Fold]:
    """List the folds once, so that every member gets the same ones."""
    if isinstance(cv, str | float) or cv is None or (isinstance(cv, Integral) and int(cv) < 2):
        raise ValueError(
            "cv must be a number of folds (at least 2), a splitter, or a list of (train, test) "
            f"pairs, not {cv!r}."
        )
    codes = np.unique(y, return_inverse=True)[1] if classify else None
    if isinstance(cv, Integral):
        splits = _shuffled(int(cv), X, y, codes, groups, seed)
    else:
        splits = check_cv(cv).split(X, y, groups)
    with warnings.catch_warnings():
        # A rare class matters only if a fold is trained without it, which is reported below.
        warnings.filterwarnings("ignore", "The least populated class", UserWarning)
        rows = np.arange(len(y))
        folds = [(rows[train], rows[test]) for train, test in splits if len(test)]
    if not folds:
        raise ValueError("cv gave no folds. A generator can be used only once: pass a list.")
    for train, test in folds:
        if np.isin(test, train, kind="table").any():
            raise ValueError(
                "cv holds out rows that it also trains on, so a member that memorises them would "
                "get all the weight. Use folds whose two parts are disjoint."
            )
    if codes is not None:
        _warn_of_absent_classes(folds, y, codes)
    return folds


def _shuffled(
    n_folds: int, X: Table, y: np.ndarray, codes: Any, groups: ArrayLike | None, seed: int
) -> Iterator[Fold]:
    """Keep groups whole, or else the copies of a row."""
    original = _originals(X, y, n_folds) if groups is None else np.arange(len(y))
    first = np.unique(original, return_index=True)[1]
    codes = None if codes is None else codes[first]
    stratify = codes is not None and int(np.bincount(codes).max()) >= n_folds
    kinds = (KFold, StratifiedKFold) if groups is None else (GroupKFold, StratifiedGroupKFold)
    splitter = kinds[stratify](n_folds, shuffle=True, random_state=seed)
    for _, test in splitter.split(first, codes, groups):
        held_out = np.isin(original, test, kind="table")
        yield np.flatnonzero(~held_out), np.flatnonzero(held_out)


def _originals(X: Table, y: np.ndarray, n_folds: int) -> np.ndarray:
    """Number the rows so that copies, as oversampling makes them, share a number.

    Rows of a few discrete columns are also equal by chance, but then their responses differ.
    """
    rows, responses = pd.factorize(_fingerprints(X))[0], pd.factorize(y)[0]

    def n_pairs(numbers: np.ndarray) -> float:
        counts = np.bincount(pd.factorize(numbers)[0])
        return float(counts @ (counts - 1.0))

    if (equal := n_pairs(rows)) and rows.max() + 1 >= LEAST_ORIGINALS * n_folds:
        disagreeing = 1 - n_pairs(rows * len(y) + responses) / equal
        if disagreeing <= COPIES_DISAGREE * (1 - n_pairs(responses) / len(y) ** 2):
            return rows
    return np.arange(len(y))


def _fingerprints(X: Table) -> np.ndarray:
    if sparse.issparse(X):
        return X @ np.random.default_rng(0).random(X.shape[1])
    if not is_frame(X) and X.ndim > 1 and X.dtype.kind in "biuf":
        flat = np.ascontiguousarray(X).reshape(len(X), -1)
        return np.fromiter((zlib.crc32(row) << 32 | zlib.adler32(row) for row in flat), np.uint64)
    if is_frame(X) and not isinstance(X, pd.DataFrame):
        X = all_columns(X)
    frame = pd.DataFrame(X)
    # Cells may be lists or other things that have no hash.
    columns = (own.astype(str) if own.dtype == object else own for _, own in frame.items())
    return pd.util.hash_pandas_object(pd.concat(columns, axis=1), index=False).to_numpy()


def _warn_of_absent_classes(folds: list[Fold], y: np.ndarray, codes: np.ndarray) -> None:
    counts = np.array([np.bincount(codes[train], minlength=codes.max() + 1) for train, _ in folds])
    if not counts.all():
        absent = np.unique(y)[~counts.all(axis=0)].tolist()
        warnings.warn(
            f"In {(~counts.all(axis=1)).sum()} of {len(folds)} folds the training rows lack a "
            f"class ({', '.join(map(repr, absent[:10]))}), which gets a small fixed probability "
            "there. Merge rare classes, or collect more rows of them.",
            VarcoefWarning,
            stacklevel=4,
        )
