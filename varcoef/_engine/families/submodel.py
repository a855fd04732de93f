"""Linear predictors besides those of the main formula."""

from typing import NamedTuple


class Submodel(NamedTuple):
    name: str  # which prefixes its terms
    predictors: range  # its rows of eta
    takes_formula: bool = False  # if not, it is a constant for each, and no part of ``params``
    ratio: str = "ratio"  # what the exponential of a coefficient is
    precision: float = 0.0  # of a prior that keeps its intercept finite
