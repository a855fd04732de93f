"""A fault that ``check`` found."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """A fault that ``check`` found.

    Attributes
    ----------
    kind : str
        Of the mean: "basis", "intercept", "nonlinear", "concurvity" or "no_variation". Of the
        variance: "overdispersion", "trials", "dependence", "few_clusters", "covariance" or, of
        random effects, "variance". "skipped" names a check that could not run.
    term : str
        The curve or column concerned.
    message : str
        What is wrong, and what to change.

    Examples
    --------
    >>> counts = GLMVaryingCoef.from_formula("visits ~ vc(1, age)", trial, "poisson")
    >>> findings = counts.fit(cov_type="nonrobust").check()
    >>> "overdispersion" in [finding.kind for finding in findings]
    True
    """

    kind: str
    term: str
    message: str
