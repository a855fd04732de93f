"""Partitions of the data, and sums over them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol


class Source(Protocol):
    """Partitions that can be visited repeatably."""

    def map(self, function: Callable[..., Any], *per_partition: Sequence[Any]) -> Source:
        """Transform each partition, with its element of each further sequence."""

    def viewed(self, function: Callable[[Any], Any]) -> Source:
        """Transform each partition anew on each visit, where the results are too large to keep."""

    def select(self, keep: Sequence[bool]) -> Source:
        """Leave out some partitions."""

    def gather(self, function: Callable[[Any], Any]) -> list[Any]:
        """Return a small result for each partition, in order."""

    def stream(self, function: Callable[[Any], Any]) -> Iterator[Any]:
        """Yield a possibly large result for each partition, in order."""

    def reduce(self, function: Callable[[Any], Any]) -> Any:
        """Return the sum of the results."""
