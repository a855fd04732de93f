"""Names for array types."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Vector = Array  # one axis
Matrix = Array  # two axes

TINY = 1e-300  # stands in for zero below a fraction or inside a logarithm


NO_INFORMATION = 1e-290  # the same on a diagonal, with room to be scaled down
