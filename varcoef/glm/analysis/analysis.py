"""All that is reported of a fit. While the fit is at hand, each part is worked out on demand."""

from functools import cached_property
from typing import Any

from varcoef._engine.inference.goodness import Goodness, goodness
from varcoef._engine.inference.uncertainty import Uncertainty
from varcoef.glm.analysis.findings import find_advice, find_warnings
from varcoef.glm.analysis.hypotheses import Tests, make_tests
from varcoef.glm.analysis.intervals import make_covariance
from varcoef.glm.analysis.tracing import make_traces
from varcoef.glm.record.covariance import Covariance
from varcoef.glm.record.estimate import Estimate
from varcoef.glm.record.finding import Finding
from varcoef.glm.record.trace import Trace
from varcoef.glm.threads import threads

PARTS = ("covariance", "tests", "traces", "goodness", "warnings", "advice")


class Analysis:
    def __init__(self, estimate: Estimate, fit: Any = None, **parts: Any) -> None:
        """Give either the ``Fit``, or all of ``PARTS``."""
        self.estimate, self.fit = estimate, fit
        vars(self).update(parts)

    def finished(self) -> "Analysis":
        """Work out every part, and let go of the fit and its rows."""
        return Analysis(self.estimate, **{name: getattr(self, name) for name in PARTS})

    @cached_property
    @threads()
    def uncertainty(self) -> Uncertainty:
        return self.fit.options.score_variance.uncertainty(self.fit.solution)

    @cached_property
    @threads()
    def covariance(self) -> Covariance:
        return make_covariance(self.fit, self.uncertainty)

    @cached_property
    @threads()
    def tests(self) -> Tests:
        selected = self.estimate.structure is not None
        return make_tests(self.fit, self.uncertainty, () if selected else self.fit.layout.curves)

    @cached_property
    @threads()
    def traces(self) -> dict[str, Trace]:
        return make_traces(self.fit)

    @cached_property
    @threads()
    def goodness(self) -> Goodness:
        return goodness(self.fit.solution)

    @cached_property
    @threads()
    def warnings(self) -> list[Finding]:
        """The findings that alter the reading of the summary."""
        return find_warnings(self.fit, self.goodness)

    @cached_property
    @threads()
    def advice(self) -> list[Finding]:
        """The other findings."""
        return find_advice(self.fit)
