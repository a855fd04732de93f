"""Refuse a model of times to an event that the partial likelihood cannot fit."""

from varcoef._engine.rows.in_memory import InMemory
from varcoef.exceptions import FormulaError
from varcoef.glm.data.columns import as_numbers
from varcoef.glm.data.factors import Factors, inputs
from varcoef.glm.formula.formula import Formula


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
            raise FormulaError(f"vc(1, {stop}) is the baseline hazard, which is there. Drop it.")
    # The time at which a row ends is not known while it is at risk.
    followed = {term.margins[0].modifier for term in over_follow_up}
    others = [code for code in formula.modifiers if code not in followed]
    ends = {*inputs([factors.expressions[stop]])}
    for code in (*formula.predictors, *others, *filter(None, [formula.baseline])):
        if ends <= {*inputs([factors.expressions[code]])}:
            raise FormulaError(
                f"{code} reads the time at which each row ends, which would predict the event from "
                f"itself. For an effect that changes over follow-up write vc(z, {stop}), with "
                "axis='log' if need be."
            )
