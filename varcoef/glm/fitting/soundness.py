"""Refuse rows and roles from which a model cannot be estimated."""

import ast
from functools import partial
from operator import attrgetter

import numpy as np

from varcoef._engine.arrays import Matrix
from varcoef._engine.families.family import Family
from varcoef._engine.rows.chunk import Chunk
from varcoef._engine.rows.rows import sums_by_level
from varcoef.glm.data.roles import Roles
from varcoef.glm.fitting.fit import Fit
from varcoef.glm.fitting.training import Training
from varcoef.glm.formula.formula import Formula
from varcoef.glm.formula.quoting import grouping_name, plain_name

ROUNDING = 1e-14  # share of a sum of squares
FAR = 3.0  # standard deviations; a power that is nearer to zero overlaps others only if it must


def check_roles(roles: Roles, family: Family, formula: Formula) -> None:
    if roles.surveyed:
        conflicts = {
            "freq_weights=. List each row that was sampled": roles.freq_weights,
            "two ways of clustering. Give the primary units as groups=": roles.second_groups,
            "time=. The primary units in groups= allow for any correlation": roles.time,
            "re(), whose levels would need weights too. Give it as groups=": formula.random,
            "fe(). Write C(g)": formula.absorbed,
        }
        for text in (text for text, given in conflicts.items() if given):
            raise ValueError(f"A sampling design cannot be combined with {text}.")
    if roles.time is not None and (roles.second_groups or not family.can_be_whitened):
        other = f"the {family.name} family"
        other = f"{next(iter(formula.submodels))}_formula=" if formula.submodels else other
        other = "two ways of clustering" if roles.second_groups else other
        raise ValueError(
            f"time= cannot be combined with {other}. Give stretches of time as groups=."
        )
    _check_groupings(roles, family, formula)
    if roles.exposure is not None and (family.has_risk_sets or not family.link.takes_exposure):
        raise ValueError("exposure= needs a log link, and counts. Otherwise give offset=.")
    if roles.offset is not None and family.predictors.start:
        raise ValueError(f"A {family.name} model takes no offset. Make it a term of the formula.")


def _check_groupings(roles: Roles, family: Family, formula: Formula) -> None:
    if formula.groupings and not family.takes_levels:
        name = grouping_name(formula.groupings[0])
        own = f"strata({name})" if family.has_risk_sets else f"C({name})"
        raise ValueError(
            f"re() and fe() cannot be combined with the {family.name} family. Give "
            f"groups={name!r} for errors that allow for it, or write {own}."
        )
    conflicts = {
        "re()": formula.random,
        "time=": roles.time,
        "scale_formula= or zero_formula=": formula.submodels,
        f"the {family.name} family": family.n_predictors > 1,
    }
    for other in (other for other, given in conflicts.items() if given and formula.absorbed):
        name = grouping_name(formula.absorbed[0])
        raise ValueError(f"fe() cannot be combined with {other}. Write C({name}) or re({name}).")
    if roles.time and any(e.margins for effects in formula.random.values() for e in effects):
        raise ValueError(
            "time= cannot be combined with a curve in re(): both describe a level's own course. "
            "Leave out one of them."
        )


def check_estimable(training: Training) -> None:
    found, family = training.totals, training.family
    if family.has_risk_sets:
        return
    if found.constant_response is not None and "offset" not in found.present:
        raise ValueError(
            f"The response {training.response.name} has one value in all {found.n_rows} rows that "
            "are used, so there is nothing to explain. It must vary."
        )
    if family.continuous or (training.encoder.absorbs and found.binary):
        _check_within_levels(training)
    # Counts have a variance of their own, beside which that of single rows' effects can be seen.
    own_variance = family.known_scale and not family.estimates_parameter
    if (own_variance and not family.variance_is_certain(found)) or not found.unweighted:
        return
    for code in training.formula.random:
        if len(training.encoder.levels[code]) >= found.nobs:
            raise ValueError(
                f"re({grouping_name(code)}) has one row for each level, so its effects cannot be "
                "told from the noise. Drop the term, or group by a factor whose levels repeat."
            )


def _check_within_levels(training: Training) -> None:
    """One row for each level has a refusal of its own."""
    design, found = training.encoder.design, training.totals
    for k, columns in enumerate(training.encoder.level_columns):
        n_levels, name = design.factors[k].n_levels, grouping_name(columns.grouping)
        if n_levels >= found.n_rows or "offset" in found.present:
            continue
        count, total, squares = training.source.reduce(
            partial(_by_level, k, n_levels, np.ravel(found.mean_response)[0])
        )
        if (squares - total**2 / count).sum() < ROUNDING * squares.sum():
            raise ValueError(
                f"{training.response.name} never varies within a level of {name}, so no noise is "
                "left to estimate. Fit one row for each level, without this term."
            )


def _by_level(k: int, n_levels: int, mean: float, chunk: Chunk) -> Matrix:
    y = chunk.rows.y - mean
    return sums_by_level(chunk.rows, k, n_levels, (None, y, y * y))


def check_powers(fit: Fit) -> None:
    """Refuse a power that only rounding has made to overlap others of its variable."""
    layout, encoder = fit.layout, fit.layout.encoder
    for at, others in fit.solution.aliases.items():
        terms = {layout.terms[position] for position in (at, *others)}
        codes = [code for code in encoder.widths if plain_name(code) in terms]
        if len(terms) < 2 or len(codes) < len(terms) or len(names := encoder.inputs(codes)) != 1:
            continue
        powers = [c for c in codes if ast.Pow in map(type, encoder.expressions[c].nodes)]
        if not powers:
            continue
        tables = fit.training.sample.source.gather(attrgetter("columns"))
        values = np.concatenate([columns[powers[0]] for columns in tables])
        if len(np.unique(values)) > len(terms) and abs(values.mean()) > FAR * values.std():
            raise ValueError(
                f"{names[0]} lies so far from zero that its powers cannot be told apart. Write "
                f"center({names[0]}) in them, or fit vc(1, {names[0]})."
            )
