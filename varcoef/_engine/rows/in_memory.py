"""Partitions that are held in memory, and visited on threads."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import compress
from typing import Any

# Set for the duration of a job by whoever owns the threads and the progress bar.
WORKERS: ContextVar[Executor | None] = ContextVar("workers", default=None)
ON_PASS: ContextVar[Callable[[], None]] = ContextVar("on_pass", default=lambda: None)


@dataclass(frozen=True, eq=False)
class InMemory:
    """Sums run in a fixed order, so the number of threads never changes a result."""

    partitions: list[Any]
    view: Callable[[Any], Any] | None = None  # through which each visit sees a partition

    def _each(self, function: Callable[..., Any], *others: Sequence[Any]) -> Iterator[Any]:
        workers, function = WORKERS.get(), self._through_view(function)
        if workers is None or len(self.partitions) == 1:
            return map(function, self.partitions, *others, strict=True)
        return workers.map(function, self.partitions, *others)

    def map(self, function: Callable[..., Any], *per_partition: Sequence[Any]) -> InMemory:
        return InMemory(list(self._each(function, *per_partition)))

    def _through_view(self, function: Callable[..., Any]) -> Callable[..., Any]:
        view = self.view
        return function if view is None else lambda part, *others: function(view(part), *others)

    def viewed(self, function: Callable[[Any], Any]) -> InMemory:
        return InMemory(self.partitions, self._through_view(function))

    def select(self, keep: Sequence[bool]) -> InMemory:
        return InMemory(list(compress(self.partitions, keep)), self.view)

    def gather(self, function: Callable[[Any], Any]) -> list[Any]:
        results = list(self._each(function))
        ON_PASS.get()()
        return results

    def stream(self, function: Callable[[Any], Any]) -> Iterator[Any]:
        return map(self._through_view(function), self.partitions)

    def reduce(self, function: Callable[[Any], Any]) -> Any:
        results = self._each(function)
        total = sum(results, next(results))
        ON_PASS.get()()
        return total
