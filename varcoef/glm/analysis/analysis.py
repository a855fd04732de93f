"""All that is reported of a fit. While the fit is at hand, each part is worked out on demand."""

from functools import cached_property
from typing import Any

import numpy as np

from varcoef._engine.fitting.spread import Spread
from varcoef._engine.inference.goodness import Goodness, goodness
from varcoef._engine.inference.uncertainty import Uncertainty
from varcoef._engine.solve.level_covariance import LevelCovariance
from varcoef._engine.time.process_path import estimate_path, marginal_llf
from varcoef.glm.analysis.event_times import make_survival
from varcoef.glm.analysis.findings import concurvity, no_variation
from varcoef.glm.analysis.hypotheses import TEST_NAMES, Tests
from varcoef.glm.analysis.intervals import make_covariance
from varcoef.glm.analysis.level_findings import of_variances
from varcoef.glm.analysis.noise import make_spread
from varcoef.glm.analysis.small_bases import small_bases
from varcoef.glm.analysis.testing import make_tests
from varcoef.glm.analysis.tracing import make_traces
from varcoef.glm.analysis.variance_findings import of_prediction_intervals, of_variance
from varcoef.glm.record.covariance import Covariance
from varcoef.glm.record.estimate import Estimate
from varcoef.glm.record.finding import Finding
from varcoef.glm.record.survival import Survival
from varcoef.glm.record.trace import Trace
from varcoef.glm.threads import threads

PARTS = (
    "covariance",
    "level_covariance",
    "tests",
    "traces",
    "goodness",
    "spread",
    "survival",
    "warnings",
    "advice",
)


class Analysis:
    def __init__(self, estimate: Estimate, fit: Any = None, **parts: Any) -> None:
        """Give either the ``Fit``, or all of ``PARTS``."""
        self.estimate, self.fit = estimate, fit
        vars(self).update(parts)

    def fit_for(self, wanted: str) -> Any:
        """Return the fit, for something that cannot do without its rows."""
        if self.fit is None:
            raise ValueError(f"These results hold no training rows, which {wanted} needs.")
        return self.fit

    def finished(self) -> Analysis:
        """Work out every part, and let go of the fit and its rows."""
        return Analysis(self.estimate, **{name: getattr(self, name) for name in PARTS})

    @cached_property
    @threads()
    def uncertainty(self) -> Uncertainty:
        solution = self.fit.solution
        if solution.measured is not None and solution.measured.minimum is solution.minimum:
            return solution.measured
        return self.fit.variance.uncertainty(solution)

    @cached_property
    @threads()
    def covariance(self) -> Covariance:
        return make_covariance(self.fit, self.uncertainty)

    @cached_property
    @threads()
    def level_covariance(self) -> LevelCovariance:
        """That of the level effects, given the coefficients."""
        solution = self.fit.solution
        if not solution.task.design.factors:
            return LevelCovariance()
        return solution.levels.system.exact.covariance(solution.scale)

    @cached_property
    @threads()
    def _tested(self) -> tuple[Tests, list[Finding], list[Finding]]:
        return make_tests(self.fit)

    @cached_property
    def tests(self) -> Tests:
        if self.estimate.structure is not None:  # selection makes them invalid
            return {name: {} for name in TEST_NAMES}
        return self._tested[0]

    @cached_property
    @threads()
    def traces(self) -> dict[str, Trace]:
        return make_traces(self.fit)

    @cached_property
    @threads()
    def goodness(self) -> Goodness:
        found, process, whitened = (
            goodness(self.fit.solution),
            self.estimate.process,
            self.fit.whitened,
        )
        if self.fit.training.sample.roles.sampling_weights is not None:
            return found.without_likelihood()  # the weighted sum is no likelihood
        if process is None or np.isnan(found.llf):
            return found
        if whitened is not self.fit.solution:  # it alone is at the likelihood's maximum
            process = estimate_path(whitened, whitened)
        return found._replace(llf=marginal_llf(process, whitened))

    @cached_property
    @threads()
    def spread(self) -> Spread:
        return make_spread(self.fit, self.estimate)

    @cached_property
    @threads()
    def survival(self) -> Survival | None:
        return make_survival(self.fit) if self.estimate.family.has_risk_sets else None

    @cached_property
    @threads()
    def warnings(self) -> list[Finding]:
        """The findings that alter the reading of the summary."""
        return [
            *of_variance(self.fit, self.goodness, self.uncertainty, self.covariance),
            *of_variances(self.fit),
            *self._tested[1],
            *concurvity(self.fit),
        ]

    @cached_property
    @threads()
    def advice(self) -> list[Finding]:
        """The other findings."""
        return [
            *small_bases(self.fit),
            *no_variation(self.fit),
            *self._tested[2],
            *of_prediction_intervals(self.fit, self.goodness),
        ]
