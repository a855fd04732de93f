"""All that ``check`` found."""

from varcoef.glm.record.finding import Finding


class Diagnostics(tuple[Finding, ...]):
    """The findings of ``check``: empty if there are none, and plain words when printed.

    Examples
    --------
    >>> findings = results.check()
    >>> len(findings)
    0
    >>> findings
    No problems found.
    """

    def __repr__(self) -> str:
        return "\n".join(f"- {finding.message}" for finding in self) or "No problems found."
