"""Run the fits of all folds, and assemble their held-out predictions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils.parallel import Parallel

from varcoef._progress import Progress, progress_bar
from varcoef.stacking.folds import Fold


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
