"""From a document of each released format to the next, as plain data.

This imports nothing from the package, so that no change there can alter what an old file means.
"""

import ast
from typing import Any

import numpy as np


def upgraded(document: dict[str, Any], version: int) -> dict[str, Any]:
    for upgrade in [_from_1][version - 1 :]:
        document = upgrade(document)
    return document


def _from_1(old: dict[str, Any]) -> dict[str, Any]:
    """Format 1 held the fields of the objects of release 0.1.0."""
    estimate, covariance = old["estimate"], old["covariance"]
    encoder, layout, likelihood = estimate["encoder"], estimate["layout"], estimate["likelihood"]
    n_coef, has_parameter = len(estimate["edf"]), ("negative_binomial", "tweedie")
    blocks = zip(encoder["blocks"], layout["design"]["blocks"], strict=True)
    column_at = _columns_by_position(encoder, layout["design"])
    return {
        "written_by": "0.1.0",
        "formula": estimate["formula"],
        "array_columns": estimate["arrays"],
        "response": {
            "variables": estimate["response"]["codes"],
            "levels": estimate["response"]["levels"],
        },
        "family": {
            "name": ("quasi" if likelihood["quasi"] else "") + likelihood["kind"],
            "link": likelihood["link"]["name"],
            "link_power": likelihood["link"]["power"],
            "parameter": likelihood["parameter"] if likelihood["kind"] in has_parameter else None,
            "parameter_estimated": likelihood["estimate_parameter"],
            "settings": [],
        },
        "variables": [_variable(each, encoder) for each in encoder["expressions"].values()],
        "own_functions": [name for name, own in encoder["library"].items() if own],
        "offset": encoder["offsets"].get("offset"),
        "exposure": encoder["offsets"].get("exposure"),
        "blocks": [_block(terms, block["shift"]) for terms, block in blocks],
        "curves": _curves(layout["curves"], encoder["blocks"], column_at),
        "shrunk": {
            name: _columns([column_at[at] for at in positions])
            for name, positions in layout["shrunk"].items()
        },
        "coefficients": estimate["coef"][:n_coef],
        "edf": estimate["edf"],
        "aliased": estimate["aliased"],
        "absorbed": estimate["absorbed"],
        "inestimable": None,
        "variance_weights": None,
        "covariance": covariance["matrix"],
        "band_covariance": covariance["band_matrix"],
        "model_covariance": None,
        "band_shift": np.zeros(n_coef),
        "t_df": covariance["df"],
        "coefficient_t_df": np.full(n_coef, float(covariance["df"])),
        "widens_beyond_range": False,
        "level_effects": encoder["random"] and _level_effects(estimate, covariance, n_coef),
        "process": None,
        "spread": [],
        "survival": None,
        "variance_components": estimate["variances"],
        "random_covariances": None,
        "fit": _fit(estimate, old["statistics"], covariance["corrected_edf"]),
        "tests": {f"p_{name}": found for name, found in old["tests"].items()} | {"p_parallel": {}},
        "roles": {},
        "typical_columns": None,
        "random_covariance_errors": None,
        "smoothing": {
            name: {
                "lam": trace["lam"],
                "criterion": trace["value"],
                "grid": trace["grid"],
                "along_grid": trace["criterion"],
            }
            for name, trace in old["traces"].items()
        },
        "selection": estimate["selection"] and _selection(estimate["selection"]),
        "notes": estimate["notes"],
        "warnings": old["warnings"],
        "advice": old["advice"],
    }


def _variable(expression: dict[str, Any], encoder: dict[str, Any]) -> dict[str, Any]:
    transforms = {}
    for key, transform in expression["transforms"].items():
        name, state = transform["name"], transform["state"]
        own = encoder["library"][name]
        transforms[key] = {"function": name, "learned": state if own else _learned(name, state)}
    kept = ("code", "columns", "constants", "categorical")
    program = ast.unparse(_NumPySums().visit(ast.parse(expression["program"], mode="eval")))
    # Whole numbers were floats, and durations were days.
    as_seen = {"kind": "any" if expression["categorical"] else "real", "categories": None}
    return {key: expression[key] for key in kept} | {
        "program": program,
        "functions": expression["functions"] | ({"add": "np.add"} if "add(" in program else {}),
        "column_types": dict.fromkeys(
            expression["columns"].values(), as_seen | {"timezone": "", "unit": ""}
        ),
        "transforms": transforms,
        "row_by_row": expression["rowwise"],
        "levels": encoder["levels"].get(expression["code"]),
        "width": encoder["widths"].get(expression["code"]),
    }


class _NumPySums(ast.NodeTransformer):
    """In format 1 the sum of two booleans was their logical or, as it is for NumPy."""

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        is_sum = isinstance(node.op, ast.Add)
        return ast.Call(ast.Name("add"), [node.left, node.right], []) if is_sum else node


def _learned(name: str, state: dict[str, Any]) -> dict[str, Any]:
    """Format 1 held the private attributes of patsy's transforms."""
    if name == "center":
        return {
            "count": state["_count"],
            "mean": {"array": state["_sum"]["array"] / state["_count"]},
        }
    if name == "standardize":
        return {"count": state["count"], "mean": state["mean"], "sum_of_squares": state["squares"]}
    learned = {"constraints": state.get("_constraints")}
    if name != "te":
        knots, repeats = state["_all_knots"]["array"], state.get("_degree", 0)
        learned["knots"] = {"array": np.asarray(knots[repeats : len(knots) - repeats], float)}
    return learned


def _columns(columns: list[dict[str, Any]]) -> list[dict[str, Any]]:
    def factor(part: dict[str, Any]) -> dict[str, Any]:
        return {
            "variable": part["code"],
            "position": part["position"],
            "contrast": part["contrast"],
            "origin": 0.0,
        }

    return [{"name": c["name"], "factors": list(map(factor, c["parts"]))} for c in columns]


def _columns_by_position(encoder: dict[str, Any], design: dict[str, Any]) -> dict[int, Any]:
    """Return each column by the position of its first coefficient."""
    found, position = {}, 0
    if not 0 < (n_predictors := design["n_predictors"]) <= 6000:  # that release's limit
        raise ValueError("it has too many classes")
    for terms, block in zip(encoder["blocks"], design["blocks"], strict=True):
        for column in terms["columns"] * n_predictors + terms["shared"]:
            found[position] = column
            position += block["basis"]["pieces"].shape[2]
    return found


def _curves(curves: list[Any], blocks: list[Any], column_at: dict[int, Any]) -> list[Any]:
    """Format 1 listed a curve once for each class."""
    found = []
    for curve in curves:
        terms = blocks[curve["block"]]
        column = (terms["columns"] + terms["shared"]).index(column_at[curve["start"] - 1])
        entry = {"block": curve["block"], "column": column, "shape": curve["shape"]}
        if entry not in found:
            found.append(entry)
    return found


def _block(terms: dict[str, Any], centers: Any) -> dict[str, Any]:
    return {
        "columns": _columns(terms["columns"]),
        "centers": centers,
        "shared_columns": _columns(terms["shared"]),
        "spline": terms["smooth"] and _spline(terms["smooth"]),
        "grouping": terms["group"],
        "submodel": "",
        "over_follow_up": False,
    }


def _spline(smooth: dict[str, Any]) -> dict[str, Any]:
    kept, basis = ("name", "lower", "upper", "ranks", "timezone"), smooth["basis"]
    return {
        "modifiers": [
            {"variable": code, "axis": axis["kind"], "local_clock": False}
            | {key: axis[key] for key in kept}
            for code, axis in zip(smooth["modifiers"], smooth["axes"], strict=True)
        ],
        "knots": basis["knots"],
        "polynomials": basis["pieces"],
        "roughness": basis["roughness"],
        "cyclic": basis["cyclic"],
        "histogram": smooth["density"],
    }


def _level_effects(
    estimate: dict[str, Any], covariance: dict[str, Any], n_coef: int
) -> dict[str, Any]:
    terms = estimate["encoder"]["random"]
    effects = estimate["coef"][n_coef:]
    columns = [
        {"column": c, "spline": None, "correlated": False} for c in _columns(terms["columns"])
    ]
    ends = np.zeros(len(effects) + 1, int)
    return {
        "fixed": False,
        "factors": [{"grouping": terms["group"], "effects": columns}],
        "effects": effects,
        "edf": float(estimate["level_edf"].sum()),
        "regression": covariance["level_regression"].reshape(len(effects), n_coef),
        "level_covariances": [covariance["level_variance"]],
        "links": [{"values": np.zeros(0), "columns": ends[:0], "row_ends": ends}],
        "remaining_covariance": np.zeros((0, 0)),
    }


def _fit(estimate: dict[str, Any], statistics: dict[str, Any], edf: float) -> dict[str, Any]:
    kept = ("scale", "deviance", "method", "penalty", "cov_type", "converged")
    return {key: estimate[key] for key in kept} | {
        "rows": estimate["n_rows"],
        "observations": estimate["nobs"],
        "clusters": estimate["n_groups"],
        "null_deviance": statistics["null_deviance"],
        "log_likelihood": statistics["llf"],
        "null_log_likelihood": np.nan,
        "checksums": {},
        "pearson": statistics["pearson"],
        "pearson_variance": statistics["pearson_variance"],
        "corrected_edf": edf,
        "level_parameters": float(estimate["level_edf"].sum()),  # its likelihood was conditional
        "iterations": estimate["n_iter"],
        "stop_reason": "unrecorded",
    }


def _selection(selection: dict[str, Any]) -> dict[str, Any]:
    path = selection["path"]
    return {
        "structure": selection["structure"],
        "groups": selection["groups"],
        "strengths": path["strength"],
        "norms": path["norms"],
        "held_out_deviance": path["loss"],
        "held_out_deviance_se": path["loss_se"],
        "chosen": path["chosen"],
    }
