"""Say how the level effects were estimated, and which variances the rows do not determine."""

from collections.abc import Iterator

import numpy as np

from varcoef._engine.fitting.absorbing import is_decided
from varcoef._engine.fitting.conditioning import Conditioning
from varcoef._engine.fitting.propagation import Propagation
from varcoef._engine.fitting.quadrature import Quadrature
from varcoef._engine.fitting.reweighting import Reweighting
from varcoef._engine.inference.level_variances import at_bounds, unidentified
from varcoef.glm.fitting.fit import Fit
from varcoef.glm.formula.quoting import grouping_name
from varcoef.glm.record.finding import Finding


def level_notes(fit: Fit) -> Iterator[str]:
    design, posterior = fit.layout.design, fit.solution.task.posterior
    if isinstance(posterior, Quadrature):
        yield f"The random intercept is integrated out by quadrature, {len(posterior.nodes)} nodes."
    elif isinstance(posterior, Propagation):
        yield "The random effects are integrated out by expectation propagation."
    elif isinstance(posterior, Reweighting):
        yield "The random effects are integrated out by quadrature around their modes."
    elif isinstance(posterior, Conditioning):
        name = grouping_name(fit.layout.encoder.level_columns[0].grouping)
        yield f"The likelihood is conditional on the successes in each level of {name}."
    elif posterior is not None and design.absorbs:
        yield "Coefficients are corrected for the bias that comes of estimating many fixed effects."
    elif posterior is not None:
        yield "The random effects are integrated out by Laplace's method."
    elif design.has_random_effects:
        yield "The variances are REML's. The log-likelihood is that at their maximum likelihood."
    if any(block.centered and len(block.own) > 1 for block in fit.layout.encoder.blocks):
        yield "Beside time=, a level's slopes are independent of its value at their columns' means."
    if design.absorbs and fit.training.family.separable:
        effects = design.level_effects(fit.solution.coef)
        for columns, own in zip(fit.layout.encoder.level_columns, effects, strict=True):
            if count := np.count_nonzero(is_decided(own)):
                yield (
                    f"In {count:,} of the levels of {grouping_name(columns.grouping)} the "
                    "response never leaves an end of its range, so they say nothing about the "
                    "coefficients."
                )


def of_variances(fit: Fit) -> Iterator[Finding]:
    solution, design = fit.solution, fit.layout.design
    if not design.has_random_effects:
        return
    prior, flat = solution.task.penalties.level_prior, unidentified(solution)
    low, high = (marks[: prior.n_variances] @ prior.scaled > 0 for marks in at_bounds(solution))
    for factor in fit.layout.random:
        kinds, covariance = factor.kinds(design), factor.covariance(solution)
        places = {name: place for name, _, place in factor.effects()}
        zero = [name for name, place in places.items() if not covariance[place, place].any()]
        unknown, rising, bound = (
            [name for name, place in places.items() if marks[kinds][place].any()]
            for marks in (flat, high, low)
        )
        if unknown:
            yield _finding(
                unknown,
                "is not identified: other terms, or the noise, can do all that it does, so its "
                "value is arbitrary. Drop one of them.",
            )
        if rising:
            yield _finding(
                rising,
                "is at its upper bound, since the response hardly varies within levels. Analyse "
                "one row for each level, or give the factor as groups=.",
            )
        if zero:
            yield _finding(
                zero, "is at its bound of zero: the levels differ no more than by chance."
            )
        if singular := [name for name in bound if name not in zero]:
            yield _finding(
                singular,
                "is at a bound: a part of it is zero, or is perfectly correlated with another "
                f"effect of {factor.name}. A simpler re() would fit as well.",
            )


def _finding(names: list[str], text: str) -> Finding:
    return Finding("variance", names[0], f"The variance of {' and '.join(names)} {text}")
