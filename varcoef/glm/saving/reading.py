"""From a document in the current format to the analysis of a fit."""

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from varcoef._engine.arrays import Array
from varcoef._engine.design.basis import Basis
from varcoef._engine.design.design import Design
from varcoef._engine.families import FAMILIES
from varcoef._engine.families.family import Family
from varcoef._engine.families.link import Link
from varcoef._engine.fitting.convergence import REASONS, Convergence
from varcoef._engine.fitting.spread import Spread, candidates
from varcoef._engine.inference.goodness import Goodness
from varcoef._engine.rows.timeline import Timeline
from varcoef._engine.smoothing.lasso_path import LassoPath
from varcoef._engine.solve.level_covariance import LevelCovariance
from varcoef._engine.survival.baseline import Baseline
from varcoef._engine.time.process_path import ProcessPath
from varcoef.glm.analysis.analysis import Analysis
from varcoef.glm.data.column_type import ColumnType
from varcoef.glm.data.expression import Expression
from varcoef.glm.data.response import Response
from varcoef.glm.data.roles import Roles
from varcoef.glm.data.transform import Transform
from varcoef.glm.limits import check_coefficients, check_design
from varcoef.glm.record.covariance import Covariance
from varcoef.glm.record.estimate import Estimate
from varcoef.glm.record.finding import Finding
from varcoef.glm.record.survival import Survival
from varcoef.glm.record.trace import Trace
from varcoef.glm.saving.programs import check_program
from varcoef.glm.saving.values import untagged
from varcoef.glm.terms.axis import Axis
from varcoef.glm.terms.block_columns import BlockColumns
from varcoef.glm.terms.column import Column
from varcoef.glm.terms.effect import Effect
from varcoef.glm.terms.encoder import Encoder
from varcoef.glm.terms.layout import Layout, lay_out
from varcoef.glm.terms.level_columns import LevelColumns
from varcoef.glm.terms.part import Part
from varcoef.glm.terms.random_factor import RandomFactor
from varcoef.glm.terms.smooth import Smooth

Document = dict[str, Any]


def from_document(document: Document, library: dict[str, Any]) -> Analysis:
    estimate, fit = _estimate(document, library), document["fit"]
    return Analysis(
        estimate,
        covariance=_covariance(document, estimate.layout),
        level_covariance=_level_covariance(document["level_effects"], estimate.layout.design),
        tests=document["tests"],
        traces={
            name: Trace(
                lam=t["lam"], value=t["criterion"], grid=t["grid"], criterion=t["along_grid"]
            )
            for name, t in document["smoothing"].items()
        },
        goodness=Goodness(
            llf=fit["log_likelihood"],
            llnull=fit["null_log_likelihood"],
            pearson=fit["pearson"],
            pearson_variance=fit["pearson_variance"],
            null_deviance=fit["null_deviance"],
        ),
        spread=_spread(document["spread"], estimate.layout.design),
        survival=document["survival"] and _survival(document["survival"]),
        warnings=_findings(document["warnings"]),
        advice=_findings(document["advice"]),
    )


def _estimate(document: Document, library: dict[str, Any]) -> Estimate:
    fit, effects, selection = document["fit"], document["level_effects"], document["selection"]
    response = Response(
        codes=tuple(document["response"]["variables"]),
        levels=_levels(document["response"]["levels"]),
    )
    family = _family(document, response)
    response = replace(response, survival=family.has_risk_sets)
    encoder = _encoder(document, library, family)
    design, inestimable = encoder.design, document["inestimable"]
    check_design(design)
    n_free = design.n_coef + design.n_level_effects * design.absorbs
    pairs = zip(document["blocks"], design.blocks, strict=True)
    centers = [_shaped(saved["centers"], block.n_columns) for saved, block in pairs]
    coef, layout = (
        _shaped(document["coefficients"], design.n_coef),
        lay_out(encoder, family, response, centers),
    )
    if effects is not None:
        coef = np.r_[coef, _shaped(effects["effects"], design.n_level_effects)]
    if not all(0 <= at < design.n_coef for at in document["aliased"] + document["absorbed"]):
        raise ValueError("it holds a coefficient at zero that it does not have")
    if fit["stop_reason"] not in REASONS:
        raise ValueError(f"the reason {fit['stop_reason']!r} is unknown")
    return Estimate(
        formula=document["formula"],
        arrays=tuple(map(tuple, document["array_columns"])),
        response=response,
        layout=layout,
        family=family,
        coef=coef,
        edf=_shaped(document["edf"], design.n_coef),
        level_edf=0.0 if effects is None else effects["edf"],
        n_level_parameters=fit["level_parameters"],
        variances=document["variance_components"],
        level_priors=_level_priors(document, layout.random),
        aliased=document["aliased"],
        absorbed=document["absorbed"],
        inestimable=None if inestimable is None else _shaped(inestimable, n_free),
        weights_column=document["variance_weights"],
        roles=document["roles"],
        typical=[
            _shaped(own, len(center))
            for own, center in zip(
                document["typical_columns"] or [0 * c for c in centers], centers, strict=True
            )
        ],
        checksums=fit["checksums"],
        scale=fit["scale"],
        deviance=fit["deviance"],
        n_rows=fit["rows"],
        nobs=fit["observations"],
        n_clusters=fit["clusters"],
        method=fit["method"],
        penalty=fit["penalty"],
        cov_type=fit["cov_type"],
        convergence=Convergence(
            converged=fit["converged"], n_iter=fit["iterations"], reason=fit["stop_reason"]
        ),
        notes=document["notes"],
        process=document["process"] and _process(document["process"], design.n_coef),
        structure=selection and selection["structure"],
        path=selection and _path(selection),
    )


def _level_priors(document: Document, factors: tuple[RandomFactor, ...]) -> list[Array]:
    if (saved := document["random_covariances"]) is None:
        variances = document["variance_components"]
        return [np.diag([variances[name] for name, _, _ in f.effects()]) for f in factors]
    return [_shaped(own, *f.transform.shape) for own, f in zip(saved, factors, strict=True)]


def _shaped(array: Array, *shape: int) -> Array:
    if array.shape != shape:
        raise ValueError("its parts do not fit together")
    return array


def _levels(levels: list[Any] | None) -> pd.Index | None:
    return None if levels is None else pd.Index([untagged(level) for level in levels])


def _family(document: Document, response: Response) -> Family:
    saved = document["family"]
    if saved["name"] not in FAMILIES:
        raise ValueError(f"this release has no family called {saved['name']!r}")
    family = replace(
        FAMILIES[saved["name"]],
        link=Link(name=saved["link"], power=saved["link_power"]),
        parameter=saved["parameter"],
        estimates_parameter=saved["parameter_estimated"],
    ).with_settings(saved["settings"])
    for block in document["blocks"]:
        family = family.with_formula(block["submodel"]) or family
    return family if response.levels is None else family.with_levels(len(response.levels))


def _encoder(document: Document, library: dict[str, Any], family: Family) -> Encoder:
    variables = {variable["code"]: variable for variable in document["variables"]}
    levels = {code: _levels(variable["levels"]) for code, variable in variables.items()}
    blocks = tuple(map(_block, document["blocks"]))
    effects = document["level_effects"] or {"factors": [], "fixed": False}
    for block in blocks:
        if block.grouping is not None:  # before a basis of that size is built
            check_coefficients(len(variables[block.grouping]["levels"]), block.grouping)

    roles, clock = Roles(offset=document["offset"], exposure=document["exposure"]), None
    if (process := document["process"]) is not None:
        clock = process["time"]["variable"], _axis(process["time"])
        time = clock[0] if process["time_is_own_variable"] else None
        roles = roles._replace(time=time, groups=process["series"])
    return Encoder(
        expressions={code: _expression(variable) for code, variable in variables.items()},
        levels={code: found for code, found in levels.items() if found is not None},
        widths={code: v["width"] for code, v in variables.items() if v["width"] is not None},
        library=library,
        roles=roles,
        clock=clock,
        blocks=blocks,
        level_columns=tuple(map(_level_columns, effects["factors"])),
        absorbs=effects["fixed"],
        predictors=family.predictors,
        submodels={submodel.name: submodel.predictors for submodel in family.submodels},
        baseline=document["survival"] and document["survival"]["strata"],
        curves={
            (curve["block"], blocks[curve["block"]].columns[curve["column"]]): curve["shape"]
            for curve in document["curves"]
        },
        shrunk={name: list(_columns(columns)) for name, columns in document["shrunk"].items()},
    )


def _expression(variable: Document) -> Expression:
    expression = Expression(
        code=variable["code"],
        program=variable["program"],
        columns=variable["columns"],
        constants=_untagged(variable["constants"]),
        functions=variable["functions"],
        transforms={
            key: Transform(name=transform["function"], state=_untagged(transform["learned"]))
            for key, transform in variable["transforms"].items()
        },
        types={
            name: ColumnType(
                kind=t["kind"],
                categories=_levels(t["categories"]),
                timezone=t["timezone"],
                unit=t["unit"],
            )
            for name, t in variable["column_types"].items()
        },
        categorical=variable["categorical"],
        rowwise=variable["row_by_row"],
    )
    check_program(expression)
    return expression


def _untagged(values: Document) -> dict[str, Any]:
    return {key: untagged(value) for key, value in values.items()}


def _columns(columns: list[Document]) -> tuple[Column, ...]:
    def part(factor: Document) -> Part:
        contrast, origin = tuple(factor["contrast"]), factor["origin"]
        return Part(factor["variable"], factor["position"], contrast=contrast, origin=origin)

    return tuple(Column(name=c["name"], parts=tuple(map(part, c["factors"]))) for c in columns)


def _block(block: Document) -> BlockColumns:
    return BlockColumns(
        own=_columns(block["columns"]),
        shared=_columns(block["shared_columns"]),
        smooth=block["spline"] and _smooth(block["spline"]),
        grouping=block["grouping"],
        submodel=block["submodel"],
        over_follow_up=block["over_follow_up"],
    )


def _level_columns(factor: Document) -> LevelColumns:
    effects = (
        Effect(
            column=_columns([effect["column"]])[0],
            smooth=effect["spline"] and _smooth(effect["spline"]),
            correlated=effect["correlated"],
        )
        for effect in factor["effects"]
    )
    return LevelColumns(grouping=factor["grouping"], effects=tuple(effects))


def _axis(modifier: Document) -> Axis:
    return Axis(
        name=modifier["name"],
        kind=modifier["axis"],
        lower=modifier["lower"],
        upper=modifier["upper"],
        ranks=modifier["ranks"],
        timezone=modifier["timezone"],
        local_clock=modifier["local_clock"],
    )


def _process(saved: Document, n_coef: int) -> ProcessPath:
    n = len(saved["moments"])
    return ProcessPath(
        timeline=Timeline(series=_shaped(saved["series_of_moments"], n), times=saved["moments"]),
        length=saved["length"],
        variance=saved["variance"],
        noise=saved["noise"],
        autocorrelation=saved["autocorrelation"],
        mean=_shaped(saved["mean"], n),
        conditional_variance=_shaped(saved["conditional_variance"], n),
        with_next=_shaped(saved["covariance_with_next"], n - 1),
        regression=_shaped(saved["regression"], n, n_coef),
    )


def _spread(saved: list[Document], design: Design) -> Spread:
    variables = tuple((part["block"], part["column"]) for part in saved)
    if not {*variables} <= {*candidates(design)}:
        raise ValueError("its spread follows a column that it does not have")
    return Spread(variables, tuple(np.array([p["values"], p["log_spread"]]) for p in saved))


def _survival(saved: Document) -> Survival:
    n = len(saved["times"])
    baseline = Baseline(
        stratum=_shaped(saved["stratum_of_steps"], n),
        time=saved["times"],
        means=_shaped(saved["means"], len(saved["means"]), n),
        places=_shaped(saved["places"], len(saved["places"]), n),
        log_hazard=_shaped(saved["log_hazards"], n),
        variance=_shaped(saved["relative_variances"], n),
        end=saved["ends_of_strata"],
    )
    return Survival(baseline, concordance=saved["concordance"], n_events=saved["events"])


def _smooth(spline: Document) -> Smooth:
    axes = map(_axis, spline["modifiers"])
    n_cells, pieces = prod(len(knots) - 1 for knots in spline["knots"]), spline["polynomials"]
    basis = Basis(
        knots=tuple(spline["knots"]),
        pieces=_shaped(pieces, n_cells, 4 ** len(spline["modifiers"]), pieces.shape[-1]),
        roughness=spline["roughness"],
        cyclic=spline["cyclic"],
    )
    codes = tuple(modifier["variable"] for modifier in spline["modifiers"])
    return Smooth(modifiers=codes, axes=tuple(axes), basis=basis, density=spline["histogram"])


def _covariance(document: Document, layout: Layout) -> Covariance:
    design, shapes = layout.design, [factor.transform.shape for factor in layout.random]
    errors = document["random_covariance_errors"] or {
        "by_factor": [np.zeros((0, *shape)) for shape in shapes],
        "coefficients": np.zeros((design.n_coef, 0)),
    }
    k, by_factor = errors["coefficients"].shape[-1], zip(errors["by_factor"], shapes, strict=True)
    n, effects = design.n_coef, document["level_effects"]
    regression = np.zeros((0, n)) if effects is None else effects["regression"]
    of_model = document["model_covariance"]
    return Covariance(
        matrix=_shaped(document["covariance"], n, n),
        band_matrix=_shaped(document["band_covariance"], n, n),
        model_matrix=None if of_model is None else _shaped(of_model, n, n),
        band_shift=_shaped(document["band_shift"], n),
        df=document["t_df"],
        coef_df=_shaped(document["coefficient_t_df"], n),
        widens=document["widens_beyond_range"],
        level_regression=_shaped(regression, design.n_level_effects, n),
        corrected_edf=document["fit"]["corrected_edf"],
        with_variances=_shaped(errors["coefficients"], n, k),
        variance_errors=[_shaped(own, k, *shape) for own, shape in by_factor],
    )


def _level_covariance(effects: Document | None, design: Design) -> LevelCovariance:
    if effects is None:
        return LevelCovariance()
    blocks, links, left = [], [], design.n_level_effects
    stages = zip(effects["level_covariances"], effects["links"], strict=True)
    for factor, (own, saved) in zip(design.factors, stages, strict=False):
        blocks.append(_shaped(own, *factor.shape, factor.n_effects))
        left -= factor.size
        parts = saved["values"], saved["columns"], saved["row_ends"]
        links.append(sparse.csr_array(parts, shape=(factor.size, left)))
        links[-1].check_format(full_check=True)  # its products do not check their indices
    core = _shaped(effects["remaining_covariance"], left, left)
    return LevelCovariance(tuple(blocks), tuple(links), core)


def _path(selection: Document) -> LassoPath:
    return LassoPath(
        groups=selection["groups"],
        strength=selection["strengths"],
        norms=selection["norms"],
        loss=selection["held_out_deviance"],
        loss_se=selection["held_out_deviance_se"],
        chosen=selection["chosen"],
    )


def _findings(findings: list[Document]) -> list[Finding]:
    return [Finding(kind=f["kind"], term=f["term"], message=f["message"]) for f in findings]
