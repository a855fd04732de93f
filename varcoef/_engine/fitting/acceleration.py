"""Anderson's acceleration of a fixed-point iteration."""

from dataclasses import dataclass, field

import numpy as np

from varcoef._engine.arrays import Matrix, Vector

MEMORY = 4
SETBACK = 2.0  # a move so many times the last shows that the history has misled


@dataclass(eq=False)
class Acceleration:
    targets: list[Vector] = field(default_factory=list)
    moves: list[Vector] = field(default_factory=list)

    def forget(self) -> None:
        self.targets, self.moves = [], []

    def next(self, point: Vector, target: Vector, metric: Matrix) -> Vector:
        """Mix the recent targets so that their moves, as ``metric`` measures them, would cancel."""
        self.targets = [*self.targets[-MEMORY:], target]
        self.moves = [*self.moves[-MEMORY:], target - point]
        moves = metric @ np.column_stack(self.moves)
        lengths = np.linalg.norm(moves, axis=0)
        if len(lengths) > 1 and lengths[-1] > SETBACK * lengths[-2]:
            self.forget()
            return (point + target) / 2
        mix = np.linalg.lstsq(np.diff(moves), moves[:, -1], rcond=1e-6)[0]
        return target - np.diff(np.column_stack(self.targets)) @ mix
