"""What a user chose for a figure: its words, and its bands."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from varcoef.glm.checks import check_alpha, check_choice

BANDS: dict[Any, tuple[str, ...]] = {
    "both": ("band", "ci"),
    "pointwise": ("ci",),
    "simultaneous": ("band",),
    "none": (),
}
BANDS |= {True: BANDS["both"], False: (), None: ()}


@dataclass(frozen=True)
class Style:
    labels: Mapping[str, str] | None = None
    bands: Any = "auto"
    alpha: float = 0.05

    def __post_init__(self) -> None:
        if not isinstance(self.labels, Mapping | None):
            raise TypeError("labels must map names to words, as in {'u': 'Age (years)'}.")
        check_choice("bands", self.bands, ("auto", *BANDS))
        check_alpha(self.alpha)

    def word(self, *names: Any, default: Any = None) -> str:
        """Return the label of the first name that has one; else the default, or the last name."""
        given = ((self.labels or {}).get(name) for name in names)
        return str(next(filter(None, given), names[-1] if default is None else default))

    def kinds(self, n_curves: int = 1) -> tuple[str, ...]:
        """Return the prefixes of the columns to shade. Two bands on several curves would blur."""
        return BANDS[
            ("both" if n_curves == 1 else "pointwise") if self.bands == "auto" else self.bands
        ]
