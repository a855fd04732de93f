"""Partitions of a Dask frame. Nothing is kept between passes, so memory stays flat."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any
from uuid import uuid4

import dask
from dask.delayed import Delayed

from varcoef._engine.rows.in_memory import ON_PASS


def _delayed(function: Callable[..., Any]) -> Any:
    def opaque(*arguments: Any) -> Any:
        """Keep Dask from searching, copying or hashing the state that the function carries."""
        return function(*arguments)

    return dask.delayed(opaque, pure=False, traverse=False)


def _apply(steps: tuple[tuple[Callable[..., Any], Any], ...], partition: Any) -> Any:
    for function, arguments in steps:
        partition = function(partition, *arguments)
    return partition


@dataclass(frozen=True, eq=False)
class DaskSource:
    """All the steps on a partition run as one task, so only small results travel."""

    partitions: list[Delayed]
    steps: list[tuple[tuple[Callable[..., Any], Any], ...]]  # per partition

    def map(self, function: Callable[..., Any], *per_partition: Sequence[Any]) -> DaskSource:
        extended = zip(self.steps, *per_partition, strict=True)
        return DaskSource(self.partitions, [(*steps, (function, own)) for steps, *own in extended])

    def viewed(self, function: Callable[[Any], Any]) -> DaskSource:
        return self.map(function)

    def select(self, keep: Sequence[bool]) -> DaskSource:
        return DaskSource(list(compress(self.partitions, keep)), list(compress(self.steps, keep)))

    def _tasks(self, function: Callable[[Any], Any]) -> list[Delayed]:
        pairs = zip(self.map(function).steps, self.partitions, strict=True)
        return [_delayed(partial(_apply, steps))(partition) for steps, partition in pairs]

    def gather(self, function: Callable[[Any], Any]) -> list[Any]:
        return _compute(self._tasks(function))

    def stream(self, function: Callable[[Any], Any]) -> Iterator[Any]:
        return (task.compute() for task in self._tasks(function))

    def reduce(self, function: Callable[[Any], Any]) -> Any:
        tasks, add = self._tasks(function), _delayed(_total)
        while len(tasks) > 1:
            tasks = [add(*tasks[start : start + 8]) for start in range(0, len(tasks), 8)]
        return _compute(tasks)[0]


def _compute(tasks: list[Delayed]) -> list[Any]:
    results = list(dask.compute(*tasks))
    ON_PASS.get()()
    return results


def _total(first: Any, *others: Any) -> Any:
    return sum(others, first)


def partitions(frame: Any, names: list[str]) -> DaskSource:
    """Read only the named columns, which a Parquet file can do cheaply."""
    parts = frame[names].to_delayed()
    return DaskSource(list(parts), [()] * len(parts))


def map_lazily(frame: Any, function: Callable[[Any], Any]) -> Any:
    """Return a Dask collection of a function's results, one partition for each of the frame's."""

    def opaque(partition: Any) -> Any:
        return function(partition)

    # Unlike a collection made from delayed parts, this is assigned back by position, not by label.
    opaque.__dask_tokenize__ = partial(str, uuid4())  # type: ignore[attr-defined]
    return frame.map_partitions(opaque, meta=function(frame._meta), enforce_metadata=False)
