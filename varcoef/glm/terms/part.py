"""One factor's share in a column of the design."""

from typing import NamedTuple


class Part(NamedTuple):
    """A numeric column, a level's indicator, or a contrast."""

    code: str
    position: int  # of the numeric column or the level; -1 for all of a matrix, or a contrast
    contrast: tuple[float, ...] = ()
    origin: float = 0.0  # which the engine takes from a number first
