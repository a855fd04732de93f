"""Names for array types, and what all code on arrays shares."""

from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Vector = Array  # one axis
Matrix = Array  # two axes

TINY = 1e-300  # stands in for zero below a fraction or inside a logarithm
NO_INFORMATION = 1e-290  # the same on a diagonal, with room to be scaled down


def consecutive(sizes: Iterable[int]) -> list[slice]:
    """Return the places of parts that follow one another."""
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]
