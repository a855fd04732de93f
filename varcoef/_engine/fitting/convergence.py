"""Why the fitting loop stopped."""

from dataclasses import dataclass

# Each reason, whether the fit may be trusted after it, and what to tell the user.
REASONS = {
    "exact": (True, "The model is linear, and its smoothing has settled."),
    "tolerance": (True, "The last step was within the tolerance."),
    "rounding": (True, "What was left to gain was below the rounding of the deviance."),
    "maxiter": (
        False,
        "The coefficients were still moving. Raise maxiter, simplify the model, or use a link "
        "that keeps the mean in its range.",
    ),
    "smoothing": (False, "The smoothing was still moving. Raise maxiter, or fix it with lam=."),
    "no_descent": (
        False,
        "No step lowered the penalized deviance. Simplify the model, or use a link that keeps the "
        "mean in its range.",
    ),
    "family_parameter": (
        False,
        "The family's parameter was still moving. Fix it, by giving a statsmodels family.",
    ),
    "separation": (False, "Some outcomes are predicted perfectly. Drop the terms that do so."),
    "unrecorded": (None, "The file that held the fit does not say why it stopped."),
}


@dataclass(frozen=True)
class Convergence:
    """How a fit ended.

    Attributes
    ----------
    converged : bool
        Whether the fitting loop converged.
    n_iter : int
        Iterations of the fitting loop.
    reason : str
        After convergence, "exact", "tolerance" or "rounding". Otherwise what was still moving
        ("maxiter" for the coefficients, "smoothing", "family_parameter"), or "no_descent" or
        "separation". A file of format 1 gives "unrecorded".

    Examples
    --------
    >>> results.convergence.converged
    True
    """

    converged: bool
    n_iter: int
    reason: str

    @property
    def message(self) -> str:
        """The reason in words, with any remedy."""
        return REASONS[self.reason][1]


def stopped(reason: str, n_iter: int) -> Convergence:
    return Convergence(bool(REASONS[reason][0]), n_iter, reason)
