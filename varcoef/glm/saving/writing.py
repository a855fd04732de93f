"""From the analysis of a fit to a document in the current format."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from varcoef._engine.arrays import Vector
from varcoef._engine.families.family import Family
from varcoef._engine.fitting.spread import Spread
from varcoef._engine.time.process_path import ProcessPath
from varcoef._version import __version__
from varcoef.glm.analysis.analysis import Analysis
from varcoef.glm.data.expression import Expression
from varcoef.glm.data.operations import standard_function
from varcoef.glm.record.estimate import Estimate
from varcoef.glm.record.finding import Finding
from varcoef.glm.record.survival import Survival
from varcoef.glm.saving.programs import check_program
from varcoef.glm.saving.values import tagged
from varcoef.glm.terms.axis import Axis
from varcoef.glm.terms.block_columns import BlockColumns
from varcoef.glm.terms.column import Column
from varcoef.glm.terms.effect import Effect
from varcoef.glm.terms.encoder import Encoder
from varcoef.glm.terms.smooth import Smooth


def to_document(analysis: Analysis) -> dict[str, Any]:
    estimate, covariance = analysis.estimate, analysis.covariance
    layout, encoder = estimate.layout, estimate.layout.encoder
    blocks = zip(encoder.blocks, layout.design.blocks, strict=True)
    return {
        "written_by": __version__,
        "formula": estimate.formula,
        "array_columns": [list(names) for names in estimate.arrays],
        "response": {
            "variables": list(estimate.response.codes),
            "levels": _levels(estimate.response.levels),
        },
        "family": _family(estimate.family),
        "variables": [_variable(e, encoder) for e in encoder.expressions.values()],
        "own_functions": [n for n, f in encoder.library.items() if standard_function(n) is not f],
        "offset": encoder.roles.offset,
        "exposure": encoder.roles.exposure,
        "variance_weights": estimate.weights_column,
        "blocks": [_block(columns, block.center) for columns, block in blocks],
        "roles": estimate.roles,
        "typical_columns": estimate.typical,
        "curves": [
            {"block": b, "column": encoder.blocks[b].columns.index(column), "shape": shape}
            for (b, column), shape in encoder.curves.items()
        ],
        "shrunk": {name: _columns(columns) for name, columns in encoder.shrunk.items()},
        "coefficients": estimate.coef[: layout.design.n_coef],
        "edf": estimate.edf,
        "aliased": estimate.aliased,
        "absorbed": estimate.absorbed,
        "inestimable": estimate.inestimable,
        "covariance": covariance.matrix,
        "band_covariance": covariance.band_matrix,
        "model_covariance": covariance.model_matrix,
        "band_shift": covariance.band_shift,
        "t_df": covariance.df,
        "coefficient_t_df": covariance.coef_df,
        "widens_beyond_range": covariance.widens,
        "level_effects": _level_effects(analysis),
        "process": estimate.process and _process(estimate.process, encoder),
        "spread": _spread(analysis.spread),
        "survival": analysis.survival and _survival(analysis.survival, encoder),
        "variance_components": estimate.variances,
        "random_covariances": estimate.level_priors,
        "random_covariance_errors": {
            "by_factor": covariance.variance_errors,
            "coefficients": covariance.with_variances,
        },
        "fit": _fit(analysis),
        "tests": analysis.tests,
        "smoothing": {
            name: {"lam": t.lam, "criterion": t.value, "grid": t.grid, "along_grid": t.criterion}
            for name, t in analysis.traces.items()
        },
        "selection": _selection(estimate),
        "notes": estimate.notes,
        "warnings": _findings(analysis.warnings),
        "advice": _findings(analysis.advice),
    }


def _levels(levels: pd.Index | None) -> list[Any] | None:
    return None if levels is None else [tagged(level) for level in levels.tolist()]


def _family(family: Family) -> dict[str, Any]:
    if family.link.custom is not None:
        raise ValueError(f"The link {family.link.name} is code: pickle the results.")
    return {
        "name": family.name,
        "link": family.link.name,
        "link_power": family.link.power,
        "parameter": family.parameter,
        "parameter_estimated": family.estimates_parameter,
        "settings": list(family.settings),
    }


def _variable(expression: Expression, encoder: Encoder) -> dict[str, Any]:
    check_program(expression)
    return {
        "code": expression.code,
        "program": expression.program,
        "columns": expression.columns,
        "constants": {key: tagged(value) for key, value in expression.constants.items()},
        "functions": expression.functions,
        "transforms": {
            key: {"function": t.name, "learned": {k: tagged(v) for k, v in t.state.items()}}
            for key, t in expression.transforms.items()
        },
        "column_types": {
            name: {
                "kind": t.kind,
                "categories": _levels(t.categories),
                "timezone": t.timezone,
                "unit": t.unit,
            }
            for name, t in expression.types.items()
        },
        "categorical": expression.categorical,
        "row_by_row": expression.rowwise,
        "levels": _levels(encoder.levels.get(expression.code)),
        "width": encoder.widths.get(expression.code),
    }


def _columns(columns: Iterable[Column]) -> list[dict[str, Any]]:
    return [
        {
            "name": column.name,
            "factors": [
                {
                    "variable": part.code,
                    "position": part.position,
                    "contrast": list(part.contrast),
                    "origin": part.origin,
                }
                for part in column.parts
            ],
        }
        for column in columns
    ]


def _block(block: BlockColumns, centers: Vector) -> dict[str, Any]:
    return {
        "columns": _columns(block.own),
        "centers": centers,
        "shared_columns": _columns(block.shared),
        "spline": None if block.smooth is None else _spline(block.smooth),
        "grouping": block.grouping,
        "submodel": block.submodel,
        "over_follow_up": block.over_follow_up,
    }


def _spline(smooth: Smooth) -> dict[str, Any]:
    return {
        "modifiers": list(map(_modifier, smooth.modifiers, smooth.axes, strict=True)),
        "knots": list(smooth.basis.knots),
        "polynomials": smooth.basis.pieces,
        "roughness": smooth.basis.roughness,
        "cyclic": smooth.basis.cyclic,
        "histogram": smooth.density,
    }


def _modifier(code: str, axis: Axis) -> dict[str, Any]:
    return {
        "variable": code,
        "name": axis.name,
        "axis": axis.kind,
        "lower": axis.lower,
        "upper": axis.upper,
        "ranks": axis.ranks,
        "timezone": axis.timezone,
        "local_clock": axis.local_clock,
    }


def _process(process: ProcessPath, encoder: Encoder) -> dict[str, Any]:
    assert encoder.clock is not None
    return {
        "time": _modifier(*encoder.clock),
        "series": encoder.roles.groups,
        "time_is_own_variable": encoder.roles.time is not None,
        "length": process.length,
        "variance": process.variance,
        "noise": process.noise,
        "autocorrelation": process.autocorrelation,
        "series_of_moments": process.timeline.series,
        "moments": process.timeline.times,
        "mean": process.mean,
        "conditional_variance": process.conditional_variance,
        "covariance_with_next": process.with_next,
        "regression": process.regression,
    }


def _spread(spread: Spread) -> list[dict[str, Any]]:
    return [
        {"block": block, "column": column, "values": table[0], "log_spread": table[1]}
        for (block, column), table in zip(spread.variables, spread.tables, strict=True)
    ]


def _survival(survival: Survival, encoder: Encoder) -> dict[str, Any]:
    baseline = survival.baseline
    return {
        "strata": encoder.baseline,
        "stratum_of_steps": baseline.stratum,
        "times": baseline.time,
        "means": baseline.means,
        "places": baseline.places,
        "log_hazards": baseline.log_hazard,
        "relative_variances": baseline.variance,
        "ends_of_strata": baseline.end,
        "concordance": survival.concordance,
        "events": survival.n_events,
    }


def _level_effects(analysis: Analysis) -> dict[str, Any] | None:
    estimate, covariance = analysis.estimate, analysis.covariance
    encoder, of_levels = estimate.layout.encoder, analysis.level_covariance
    if not encoder.level_columns:
        return None
    return {
        "fixed": encoder.absorbs,
        "factors": [
            {"grouping": own.grouping, "effects": list(map(_effect, own.effects))}
            for own in encoder.level_columns
        ],
        "effects": estimate.coef[encoder.design.n_coef :],
        "edf": estimate.level_edf,
        "regression": covariance.level_regression,
        "level_covariances": list(of_levels.blocks),
        "links": [
            {"values": links.data, "columns": links.indices, "row_ends": links.indptr}
            for links in of_levels.links
        ],
        "remaining_covariance": of_levels.core,
    }


def _effect(effect: Effect) -> dict[str, Any]:
    return {
        "column": _columns([effect.column])[0],
        "spline": None if effect.smooth is None else _spline(effect.smooth),
        "correlated": effect.correlated,
    }


def _fit(analysis: Analysis) -> dict[str, Any]:
    estimate, goodness = analysis.estimate, analysis.goodness
    return {
        "rows": estimate.n_rows,
        "observations": estimate.nobs,
        "clusters": estimate.n_clusters,
        "scale": estimate.scale,
        "deviance": estimate.deviance,
        "null_deviance": goodness.null_deviance,
        "log_likelihood": goodness.llf,
        "null_log_likelihood": goodness.llnull,
        "checksums": estimate.checksums,
        "pearson": goodness.pearson,
        "pearson_variance": goodness.pearson_variance,
        "corrected_edf": analysis.covariance.corrected_edf,
        "level_parameters": estimate.n_level_parameters,
        "method": estimate.method,
        "penalty": estimate.penalty,
        "cov_type": estimate.cov_type,
        "converged": estimate.convergence.converged,
        "iterations": estimate.convergence.n_iter,
        "stop_reason": estimate.convergence.reason,
    }


def _selection(estimate: Estimate) -> dict[str, Any] | None:
    if (path := estimate.path) is None:
        return None
    return {
        "structure": estimate.structure,
        "groups": path.groups,
        "strengths": path.strength,
        "norms": path.norms,
        "held_out_deviance": path.loss,
        "held_out_deviance_se": path.loss_se,
        "chosen": path.chosen,
    }


def _findings(findings: list[Finding]) -> list[dict[str, str]]:
    return [{"kind": f.kind, "term": f.term, "message": f.message} for f in findings]
