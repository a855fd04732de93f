"""A fault that ``check`` found."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """A fault that ``check`` found.

    Attributes
    ----------
    kind : str
        Of the mean: "basis", "intercept", "nonlinear", "concurvity" or "no_variation". Of the
        variance: "overdispersion", "trials", "dependence", "few_clusters" or "covariance".
        "skipped" names a check that could not run.
    term : str
        The curve or column concerned.
    message : str
        What is wrong, and what to change.
    """

    kind: str
    term: str
    message: str
