"""The current saved format, written out. No name here follows one in the code.

A dictionary lists a record's fields, a list stands for any number of its one item,
``{str: x}`` maps names to x, ``(None, x)`` may be null, and ``VALUE`` is a value of the user's.

Coefficients run by block, then linear predictor, then column (the shared ones after all the
predictors), then basis function. They apply to the columns less their ``centers``.
"""

from numbers import Integral, Real
from typing import Any

import numpy as np

VERSION = 2

# A number, text or null; or one key: timestamp, duration, type, array, list, tuple, set or dict.
VALUE = object
ARRAY = np.ndarray

VARIABLE = {
    "code": str,  # as the formula has it
    "program": str,  # arithmetic on the keys of the next four
    "columns": {str: str},  # of the data
    "constants": {str: VALUE},
    "functions": {str: str},
    "transforms": {str: {"function": str, "learned": {str: VALUE}}},
    # In which the program sees columns: "any", "real", "single", "whole", "category", "ordered",
    # "date" or "duration". One that is not listed is seen as it comes.
    "column_types": {
        str: {"kind": str, "categories": (None, [VALUE]), "timezone": str, "unit": str}
    },
    "categorical": bool,
    "row_by_row": bool,
    "levels": (None, [VALUE]),
    "width": (None, int),  # of one that multiplies a coefficient as a number
}
COLUMN = {
    "name": str,
    # A product: of a variable's column or level at a position, or of a contrast of its levels.
    "factors": [{"variable": str, "position": int, "contrast": [float], "origin": float}],
}
MODIFIER = {
    "variable": str,
    "name": str,
    "axis": str,  # "linear", "log", "rank" or "cyclic": how it is mapped to [0, 1]
    "lower": float,
    "upper": float,
    "ranks": (None, ARRAY),  # values and their places, joined by a monotone cubic
    "timezone": (None, str),  # "" for dates without one; null for numbers
    "local_clock": bool,  # whether dates are counted in days on the zone's own clock, or on UTC's
}
SPLINE = {
    "modifiers": [MODIFIER],
    "knots": [ARRAY],  # on [0, 1], for each modifier
    "polynomials": ARRAY,  # (cell, power of the place within it, basis function)
    "roughness": ARRAY,  # (modifier, basis function)
    "cyclic": bool,
    "histogram": ARRAY,
}
BLOCK = {
    "columns": [COLUMN],
    "centers": ARRAY,
    "shared_columns": [COLUMN],  # with a value for each class, and one coefficient for all
    "spline": (None, SPLINE),  # the columns multiply this,
    "grouping": (None, str),  # or an indicator for each level of this variable, or 1
    "submodel": str,  # "" for the main formula
    "over_follow_up": bool,  # whether the spline's modifier is the time at risk
}
SPARSE = {"values": ARRAY, "columns": ARRAY, "row_ends": ARRAY}
LEVEL_EFFECTS = {  # run by factor, level, linear predictor, effect, and basis function
    "fixed": bool,
    "factors": [
        {
            "grouping": str,
            "effects": [{"column": COLUMN, "spline": (None, SPLINE), "correlated": bool}],
        }
    ],
    "effects": ARRAY,
    "edf": float,
    "regression": ARRAY,  # how the effects fall as the coefficients rise
    # Given the coefficients: for the first factors, the covariance within each level, and how its
    # effects fall as those of later factors rise; and the covariance of all the remaining effects.
    "level_covariances": [ARRAY],
    "links": [SPARSE],
    "remaining_covariance": ARRAY,
}
PROCESS = {  # an AR(1) process in time, which predictions add
    "time": MODIFIER,
    "series": (None, str),  # the variable whose levels each have their own
    "time_is_own_variable": bool,  # and not a modifier
    "length": float,  # over which the correlation falls to 1 / e
    "variance": float,
    "noise": float,
    "autocorrelation": float,
    "series_of_moments": ARRAY,
    "moments": ARRAY,
    "mean": ARRAY,
    "conditional_variance": ARRAY,  # given the coefficients
    "covariance_with_next": ARRAY,
    "regression": ARRAY,
}
SPREAD = {  # the log of a new observation's standard deviation adds these, interpolated
    "block": int,  # -1 for the linear predictor
    "column": int,  # -1 for the block's modifier on its axis, and -2 for a second
    "values": ARRAY,
    "log_spread": ARRAY,
}
SURVIVAL = {  # steps of the cumulative hazard, by stratum and time
    "strata": (None, str),  # the variable
    "stratum_of_steps": ARRAY,
    "times": ARRAY,
    "means": ARRAY,  # over the risk set: multipliers over follow-up, then the rest of the design
    "places": ARRAY,  # of the times, on the axis of each block over follow-up
    "log_hazards": ARRAY,  # at those means
    "relative_variances": ARRAY,
    "ends_of_strata": ARRAY,
    "concordance": float,
    "events": float,
}
FINDING = {"kind": str, "term": str, "message": str}
SELECTION = {
    "structure": {str: str},
    "groups": [str],
    "strengths": ARRAY,
    "norms": ARRAY,
    "held_out_deviance": ARRAY,
    "held_out_deviance_se": ARRAY,
    "chosen": int,
}
MODEL = {
    "written_by": str,  # the release
    "formula": str,
    "array_columns": [[str]],  # of a model given as exog, modifier and exog_fixed
    "response": {"variables": [str], "levels": (None, [VALUE])},
    "family": {
        "name": str,
        "link": str,
        "link_power": float,
        "parameter": (None, float),
        "parameter_estimated": bool,
        "settings": [float],  # the levels of quantiles
    },
    "variables": [VARIABLE],
    "own_functions": [str],  # those that the user must pass to load
    "offset": (None, str),
    "exposure": (None, str),
    "variance_weights": (None, str),  # the column, which intervals for new observations read
    "roles": {str: str},  # by argument, such as groups, the column's name; "" for an array
    "blocks": [BLOCK],
    "typical_columns": (None, [ARRAY]),  # by block; if null, zero
    "curves": [{"block": int, "column": int, "shape": (None, str)}],  # in the formula's order
    "shrunk": {str: [COLUMN]},
    "coefficients": ARRAY,
    "edf": ARRAY,
    "aliased": [int],  # coefficients held at zero
    "absorbed": [int],  # those of them that a curve or the fixed effects hold
    # Over the coefficients and any fixed effects: only a row orthogonal to it can be predicted.
    "inestimable": (None, ARRAY),
    "covariance": ARRAY,
    "band_covariance": ARRAY,
    "model_covariance": (None, ARRAY),  # the family's own, up to a factor, for joint tests
    "band_shift": ARRAY,  # from the coefficients to the centre of the bands
    "t_df": float,  # of predictions
    "coefficient_t_df": ARRAY,
    "widens_beyond_range": bool,  # whether intervals allow for the error of extrapolating
    "level_effects": (None, LEVEL_EFFECTS),
    "process": (None, PROCESS),
    "spread": [SPREAD],
    "survival": (None, SURVIVAL),
    "variance_components": {str: float},
    # Of a level's effects on the columns less their origins or centers, for the factors of
    # level_effects and then of blocks. If null, the effects are independent.
    "random_covariances": (None, [ARRAY]),
    # Independent standard errors of those covariances, (k, r, r), and how the coefficients follow.
    "random_covariance_errors": (None, {"by_factor": [ARRAY], "coefficients": ARRAY}),
    "fit": {
        "rows": int,
        "observations": float,
        "clusters": int,
        "scale": float,
        "deviance": float,
        "null_deviance": float,
        "log_likelihood": float,
        "null_log_likelihood": float,
        "checksums": {str: float},  # which tell whether two fits have the same rows
        "pearson": float,
        "pearson_variance": float,
        "corrected_edf": float,
        "level_parameters": float,  # what the level effects add to the likelihood's parameters
        "method": str,
        "penalty": str,
        "cov_type": str,
        "converged": bool,
        "iterations": int,
        "stop_reason": str,
    },
    "tests": {
        "p_zero": {str: float},
        "p_constant": {str: float},
        "p_equal": {str: float},
        "p_parallel": {str: float},
    },
    "smoothing": {str: {"lam": float, "criterion": float, "grid": ARRAY, "along_grid": ARRAY}},
    "selection": (None, SELECTION),
    "notes": [str],
    "warnings": [FINDING],
    "advice": [FINDING],
}


_NUMBERS: dict[Any, Any] = {float: Real, int: Integral}


def conform(value: Any, schema: Any, where: str = "model") -> None:
    """Refuse a value that does not follow the schema."""
    if isinstance(schema, tuple):
        return None if value is None else conform(value, schema[1], where)
    kind: Any = type(schema) if isinstance(schema, dict | list) else schema
    if not isinstance(value, _NUMBERS.get(kind, kind)):
        raise ValueError(f"{where} is {type(value).__name__}, not {kind.__name__}")
    if isinstance(schema, list):
        for item in value:
            conform(item, schema[0], where)
    elif isinstance(schema, dict):
        if str not in schema and value.keys() != schema.keys():
            raise ValueError(f"{where} has the wrong fields")
        for key, item in value.items():
            conform(item, schema[str if str in schema else key], f"{where}.{key}")
    return None
