"""A fault that ``check`` found."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """A fault that ``check`` found.

    Attributes
    ----------
    kind : str
        "basis", "overdispersion", "intercept", "concurvity", "no_variation" or "nonlinear".
    term : str
        The curve or column concerned.
    message : str
        What is wrong, and what to change.
    """

    kind: str
    term: str
    message: str
