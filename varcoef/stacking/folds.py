"""Folds, the parallel loop over them, and the assembly of their held-out predictions."""

import warnings
import zlib
from collections.abc import Iterator, Sequence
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
from sklearn.utils.parallel import Parallel

from varcoef._progress import Progress, progress_bar
from varcoef.exceptions import VarcoefWarning
from varcoef.stacking.inputs import Table, column_names, is_frame, read_columns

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
        X = read_columns(X, {name: j for j, name in enumerate(column_names(X))})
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


def allow_for_absent_classes(proba: np.ndarray, n_train: int, model: Any) -> np.ndarray:
    """Apply Laplace's rule if the model never saw some class: that does not rule it out."""
    if proba.ndim == 1 or len(model.classes_) == proba.shape[1]:
        return proba
    return (n_train * proba + 1) / (n_train + proba.shape[1])


def run_fits(tasks: Sequence[Any], n_jobs: int | None, progress: Progress) -> list[Any]:
    """Run joblib's delayed calls, with a progress bar if they prove slow."""
    done = []
    with progress_bar(progress, "Fitting members", len(tasks), "fit") as advance:
        for result in Parallel(n_jobs=n_jobs, return_as="generator")(tasks):
            done.append(result)
            advance()
    return done


def assemble(folds: list[Fold], outputs: Sequence[np.ndarray], n_rows: int) -> np.ndarray:
    """Put held-out predictions in row order: averaged if several, NaN if none."""
    total = np.zeros((n_rows, *outputs[0].shape[1:]))
    count = np.zeros(n_rows)
    for (_, test), output in zip(folds, outputs, strict=True):
        total[test] += output
        count[test] += 1
    return (total.T / np.where(count > 0, count, np.nan)).T


def held_out_rows(folds: list[Fold]) -> np.ndarray:
    """Return the rows that have a held-out prediction."""
    return np.flatnonzero(np.bincount(np.concatenate([test for _, test in folds])))
