"""The criterion along one smoothing parameter."""

from dataclasses import dataclass

from varcoef._engine.arrays import Vector


@dataclass(frozen=True, eq=False)
class Trace:
    """The criterion as one smoothing parameter moves and the others stay."""

    lam: float
    value: float  # of the criterion there
    grid: Vector
    criterion: Vector  # on the scale of a deviance
