"""A column of the design: a product of factors' parts."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from varcoef._engine.arrays import Array
from varcoef.glm.formula.quoting import plain_name
from varcoef.glm.terms.part import Part


@dataclass(frozen=True)
class Column:
    name: str
    parts: tuple[Part, ...]

    @property
    def key(self) -> frozenset[Part]:
        """Equal for columns that are the same however they were written."""
        return frozenset(
            part._replace(code=plain_name(part.code), origin=0.0) for part in self.parts
        )

    @property
    def term(self) -> str:
        return ":".join(plain_name(part.code) for part in self.parts) or "Intercept"

    def fill(self, out: Array, values: Mapping[str, Array], categorical: Collection[str]) -> None:
        """Write the column; a column with a value per class fills (n_predictors, n)."""
        if not self.parts:
            out[:] = 1
        for i, (code, position, contrast, origin) in enumerate(self.parts):
            factor = values[code]
            if code in categorical:
                factor = np.array(contrast)[factor] if contrast else factor == position
            elif factor.ndim == 2:
                factor = factor.T if position < 0 else factor[:, position]
            elif origin:
                factor = factor - origin
            if i:
                out *= factor
            else:
                out[:] = factor

    @property
    def shared(self) -> bool:
        """Whether it has a value for each linear predictor, and so one coefficient for all."""
        return any(part.position < 0 and not part.contrast for part in self.parts)

    @property
    def plain_name(self) -> str:
        """The name, without the Q() that a formula may need around it."""
        bare = len(self.parts) == 1 and self.name == self.parts[0].code
        return self.term if bare else self.name


INTERCEPT = Column("Intercept", ())
