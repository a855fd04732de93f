"""The columns that share a basis: a smooth's, a grouping factor's levels, or the constant."""

from dataclasses import dataclass
from typing import Any

from varcoef.glm.terms.column import Column
from varcoef.glm.terms.smooth import Smooth


@dataclass(frozen=True, eq=False)
class BlockColumns:
    own: tuple[Column, ...]  # with a coefficient for each predictor
    shared: tuple[Column, ...] = ()
    smooth: Smooth | None = None
    grouping: str | None = None  # the factor's code
    centered: bool = False  # whether its slopes are independent of its intercept at their means
    submodel: str = ""  # none for the main formula
    over_follow_up: bool = False

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.own + self.shared


def block_columns(columns: list[Column], **basis: Any) -> BlockColumns:
    own = tuple(column for column in columns if not column.shared)
    return BlockColumns(own, tuple(column for column in columns if column.shared), **basis)
