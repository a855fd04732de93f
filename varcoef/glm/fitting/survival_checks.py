"""Refuse a model of times to an event that the partial likelihood cannot fit."""

import numpy as np

from varcoef._engine.rows.in_memory import InMemory
from varcoef.exceptions import FormulaError
from varcoef.glm.data.columns import as_numbers
from varcoef.glm.data.factors import Factors, inputs
from varcoef.glm.formula.formula import Formula

LEAST_IN_ORDER = 8  # distinct values, which chance does not put in the order of the times


def check_survival(formula: Formula, factors: Factors) -> None:
    *_, stop, event = formula.response
    if not isinstance(factors.source, InMemory):
        raise ValueError(
            "Surv() cannot be combined with a Dask frame, since risk sets span its partitions. "
            "Select the columns and call .compute()."
        )
    if not factors.source.reduce(lambda table: as_numbers(table.columns[event], event, "").sum()):
        raise ValueError(f"No row has an event: {event} is 0 in all. It must be 1 for an event.")
    over_follow_up = [term for term in formula.curves if formula.over_follow_up(term.margins)]
    for term in over_follow_up:
        if len(term.margins) > 1:
            raise FormulaError(
                f"A surface cannot have {stop} as a modifier. Write two curves, as in "
                f"vc(z, {stop}) + vc(z, u)."
            )
        if term.margins[0].period or term.margins[0].axis != over_follow_up[0].margins[0].axis:
            raise FormulaError(
                f"All curves in {stop} need the same axis=, and none can have a period. With "
                "knots= the axis is 'linear'."
            )
        if not term.multiplier:
            raise FormulaError(
                f"vc(1, {stop}) is the baseline hazard, which is there. Drop that term, or the "
                f"1 in vc(1 + z, {stop})."
            )
    # The time at which a row ends is not known while it is at risk.
    followed = {term.margins[0].modifier for term in over_follow_up}
    others = [code for code in formula.modifiers if code not in followed]
    ends = {*inputs([factors.expressions[stop]])}
    for code in (*formula.predictors, *others, *filter(None, [formula.baseline])):
        reads = ends <= {*inputs([factors.expressions[code]])}
        # With (start, stop] rows, a column may rightly hold the time.
        if reads or (len(formula.response) == 2 and _in_one_order(factors, code, stop)):
            raise FormulaError(
                f"{code} reads the time at which each row ends, which would predict the event from "
                f"itself. For an effect that changes over follow-up write vc(z, {stop}), with "
                "axis='log' if need be."
            )


def _in_one_order(factors: Factors, code: str, stop: str) -> bool:
    """Whether a column is the time in other units."""
    (values, time), *_ = factors.source.gather(lambda t: (t.columns[code], t.columns[stop]))
    if not all(isinstance(each, np.ndarray) and each.ndim == 1 for each in (values, time)):
        return False
    for own in (values * 1.0, values * -1.0):
        # The first rows rule out nearly every column, without sorting them all.
        parts = ((own[:n], time[:n]) for n in (100, None))
        if all((np.diff(v[np.lexsort((v, t))]) >= 0).all() for v, t in parts):
            return min(len(np.unique(own)), len(np.unique(time))) >= LEAST_IN_ORDER
    return False
