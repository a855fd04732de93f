"""Express a model given as arrays as a formula and its columns."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from varcoef.glm.data.table import column_names
from varcoef.glm.formula.curve_term import curve_terms
from varcoef.glm.formula.formula import Formula
from varcoef.glm.formula.quoting import quoted


def _named_columns(values: Any, argument: str, prefix: str, numbered: bool) -> dict[str, Any]:
    if values is None:
        return {}
    if hasattr(values, "columns"):
        names = column_names(values)
        if len(set(map(str, names))) < len(names):
            raise ValueError(f"{argument} has several columns of the same name. Rename them.")
        return {str(name): values[name] for name in names}
    if hasattr(values, "toarray"):
        raise TypeError(f"{argument} is sparse. Convert it with .toarray().")
    if np.ndim(values) == 1:
        name = getattr(values, "name", None)
        default = f"{prefix}1" if numbered else prefix
        return {default if name in (None, "") else str(name): values}
    if np.ndim(values) != 2:
        raise ValueError(f"{argument} must have one or two axes; its shape is {np.shape(values)}.")
    columns = np.asarray(values).T
    suffixes = range(1, len(columns) + 1) if numbered or len(columns) > 1 else [""]
    return {f"{prefix}{suffix}": column for suffix, column in zip(suffixes, columns, strict=True)}


def formula_from_arrays(
    endog: Any, exog: Any, modifier: Any, exog_fixed: Any, options: dict[str, Any]
) -> tuple[Formula, dict[str, Any]]:
    parts = [
        _named_columns(endog, "endog", "y", False),
        _named_columns(exog, "exog", "x", True),
        _named_columns(modifier, "modifier", "u", False),
        _named_columns(exog_fixed, "exog_fixed", "w", True),
    ]
    if not all(parts[:2]) or len(parts[2]) not in (1, 2):
        raise ValueError("Give endog, at least one column of exog, and one or two of modifier.")
    data: dict[str, Any] = {}
    for part in parts:
        for name, values in part.items():
            if name in data and not pd.Series(np.asarray(values)).equals(
                pd.Series(np.asarray(data[name]))
            ):
                raise ValueError(f"Two different columns are both called {name!r}. Rename one.")
            data[name] = values
    response, multipliers, modifiers, fixed = ([quoted(name) for name in part] for part in parts)
    curves = f"vc({' + '.join(multipliers)}, {', '.join(modifiers)})"
    text = f"{' + '.join(response)} ~ {' + '.join([*fixed, curves])}"
    formula = Formula(text, tuple(response), ((), *((code,) for code in fixed)))
    formula = replace(formula, arrays=tuple(tuple(part) for part in parts[1:]))
    terms = curve_terms([(code,) for code in multipliers], modifiers, options)
    return formula.with_curves(terms), data


def new_data(arrays: tuple[tuple[str, ...], ...], exog: Any, modifier: Any, exog_fixed: Any) -> Any:
    """Name the columns of arrays given for prediction as the fit's were named."""
    if modifier is None and exog_fixed is None:
        if arrays and isinstance(exog, np.ndarray):
            raise TypeError("Give the modifier too, as in the fit: predict(exog, modifier=u).")
        return exog
    if not arrays:
        raise TypeError("This model has a formula, so put all of its columns in the data.")
    data: dict[str, Any] = {}
    given = {"exog": exog, "modifier": modifier, "exog_fixed": exog_fixed}
    for (argument, values), names in zip(given.items(), arrays, strict=True):
        found = _named_columns(values, argument, argument, True)
        if len(found) != len(names) or (
            hasattr(values, "columns") and 0 < len({*found} & {*names}) < len(names)
        ):
            raise ValueError(f"{argument} must have the columns {list(names)}, as in the fit.")
        data |= found if found.keys() == {*names} else dict(zip(names, found.values(), strict=True))
    return data
