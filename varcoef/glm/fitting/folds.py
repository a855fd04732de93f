"""Assign rows to the folds of cross-validation, whatever the partitions."""

from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
lazy from scipy.stats import binom

from varcoef._engine.arrays import TINY, Matrix, Vector
from varcoef._engine.fitting.task import Task
from varcoef._engine.rows.chunk import Chunk, bucket, in_original_order, rebucket
from varcoef._engine.rows.in_memory import InMemory
from varcoef._engine.rows.rows import or_one
from varcoef.glm.fitting.training import Training
from varcoef.glm.limits import check_design, check_splits


def with_folds(task: Task, training: Training, cv: Any, seed: int) -> Task:
    """Return the task with its rows bucketed by fold."""
    starts = task.totals.starts
    if isinstance(cv, Integral):
        counted = bool({"frequency", "trials"} & training.totals.present) and not training.ways
        n_folds = int(cv) if counted else min(int(cv), training.n_clusters or task.totals.n_rows)
        check_splits(n_folds)
        check_design(task.design, n_folds)
        test = np.eye(n_folds)
        train = 1 - test
        assign: Any = partial(_rotated, n_folds, seed)
        if counted:
            task = replace(task, source=task.source.map(partial(_dealt, n_folds, seed), starts))
            assign = _as_dealt
        if training.n_clusters:
            shuffled = np.random.default_rng(seed).permutation(training.n_clusters)
            assign = partial(_by_cluster, shuffled % n_folds)
    else:
        pattern, train, test = _patterns(cv, training)
        n_folds, assign = train.shape[1], partial(_by_row, pattern)
        check_design(task.design, max(train.shape))
    source = task.source.map(partial(_split, assign, n_folds), starts)
    return replace(task, source=source, penalties=replace(task.penalties, train=train, test=test))


def _split(assign: Any, n_folds: int, chunk: Chunk, start: int) -> Chunk:
    return rebucket(chunk, assign(chunk, start), n_folds)


def _rotated(n_folds: int, seed: int, chunk: Chunk, start: int) -> Vector:
    """Deal each run of ``n_folds`` rows round the folds, from a random first one."""
    first, skipped = divmod(start, n_folds)
    generator = np.random.Generator(np.random.PCG64(seed).advance(first))
    turns = (generator.random(chunk.rows.n // n_folds + 2) * n_folds).astype(np.int32)
    dealt = (turns[:, None] + np.arange(n_folds, dtype=np.int32)) % n_folds
    return dealt.ravel()[skipped:][chunk.order]


def _dealt(n_folds: int, seed: int, chunk: Chunk, start: int) -> Chunk:
    """Send each observation that a row counts to a fold at random, as if they were listed."""
    rows, n_uniforms = in_original_order(chunk), 2 * n_folds
    generator = np.random.Generator(np.random.PCG64(seed).advance(start * n_uniforms))
    uniform = generator.random((rows.n, n_uniforms)).T
    count = or_one(rows.frequency) * or_one(rows.trials)
    if rows.trials is None:
        counts = _multinomial(count, uniform[:n_folds])
        y = np.broadcast_to(rows.y, counts.shape)
    else:
        hits = _multinomial((count * rows.y).round(8), uniform[:n_folds])
        counts = hits + _multinomial((count * (1 - rows.y)).round(8), uniform[n_folds:])
        y = hits / np.maximum(counts, TINY)
    fold, row = np.nonzero(counts)
    parts = rows.take(row)
    weight = parts.weight * (counts / count)[fold, row]
    frequency = or_one(parts.frequency) * (counts / count)[fold, row]
    parts = parts._replace(y=y[fold, row], weight=weight, frequency=frequency, cluster=fold)
    return bucket(parts, chunk.n_cells, chunk.tile_rows)


def _multinomial(count: Vector, uniform: Matrix) -> Matrix:
    """Split each count at random, into a part for each of its uniform numbers."""
    parts, left = np.zeros(uniform.shape), np.floor(count)
    for k, own in enumerate(uniform[:-1]):
        some = left > 0
        parts[k, some] = binom.ppf(own[some], left[some], 1 / (len(uniform) - k)).clip(0)
        left -= parts[k]
    parts[-1] = left
    parts[(uniform[-1] * len(uniform)).astype(int), np.arange(len(count))] += count % 1
    return parts


def _as_dealt(chunk: Chunk, _: int) -> Vector:
    return chunk.rows.cluster


def _by_cluster(fold: Vector, chunk: Chunk, _: int) -> Vector:
    return fold[chunk.rows.cluster]


def _by_row(fold: Vector, chunk: Chunk, start: int) -> Vector:
    return fold[start:][chunk.order]


def _patterns(cv: Any, training: Training) -> tuple[Vector, Matrix, Matrix]:
    """Pool rows that play the same role in every split; any splitter then works on the pools."""
    if not isinstance(training.source, InMemory):
        raise TypeError("With a Dask frame, cv must be a number of folds.")
    chunks, n = training.source.partitions, training.totals.n_rows
    if hasattr(cv, "split"):
        y = np.concatenate([chunk.unsorted(chunk.rows.y) for chunk in chunks])
        groups = [chunk.unsorted(chunk.rows.cluster) for chunk in chunks if training.n_clusters]
        arguments = np.empty((n, 1)), y, *([np.concatenate(groups)] if groups else [])
        check_splits(cv.get_n_splits(*arguments) if hasattr(cv, "get_n_splits") else 0)
        cv = cv.split(*arguments)
    pattern, roles = np.zeros(n, int), np.zeros((0, 1), np.int8)
    for split in cv:
        role = np.zeros(n, np.int8)
        try:
            train, test = split
            role[train], role[test] = 1, 2
        except IndexError, TypeError, ValueError:
            raise ValueError(
                f"cv must give pairs of (train, test) positions among the {n} rows that are used."
            ) from None
        distinct, pattern = np.unique(3 * pattern + role, return_inverse=True)
        roles = np.vstack([roles[:, distinct // 3], distinct % 3])
        check_splits(max(roles.shape))
    if not len(roles) or not ((roles == 1).any(axis=1) & (roles == 2).any(axis=1)).all():
        raise ValueError("Every split of cv needs rows to train on and rows to test on.")
    return pattern, 1.0 * (roles == 1), 1.0 * (roles == 2)
