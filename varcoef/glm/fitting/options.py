"""The options of a fit, checked once."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from varcoef._engine.covariances.clustered import Clustered
from varcoef._engine.covariances.heteroskedastic import Heteroskedastic
from varcoef._engine.covariances.jackknife import Jackknife
from varcoef._engine.covariances.robust import Robust
from varcoef._engine.covariances.score_variance import ScoreVariance
from varcoef._engine.covariances.serial import Serial
from varcoef._engine.covariances.survey import Survey
from varcoef._engine.time.in_time import InTime
from varcoef.glm.checks import check_choice, check_whole
from varcoef.glm.fitting.training import Training

METHODS = ("reml", "gcv", "cv")
PENALTIES = ("auto", "curvature")
COV_TYPES: dict[str, ScoreVariance] = {
    variance.cov_type: variance
    for variance in (
        ScoreVariance(),
        Robust(),
        Heteroskedastic("HC0"),
        Heteroskedastic("HC1", corrected=True),
        Heteroskedastic("HC2", leverage_power=1),
        Heteroskedastic("HC3", leverage_power=2),
        Serial(),
        Clustered(),
        Jackknife(),
        Survey(),
        InTime(),
    )
}
MAX_LAGS = 10_000
DEFAULT_FOLDS = 10
NODES = (5, 100)  # fewer cannot tell where a posterior lies


@dataclass(frozen=True, eq=False)
class Options:
    method: str
    penalty: str
    shared: bool
    lam: Any
    cv: Any
    score_variance: ScoreVariance
    looks_for_time: bool  # along the modifiers
    as_stated: bool  # whether the user asked for the family's own variance
    seed: int
    maxiter: int
    tol: float | None
    nodes: int | None


def make_options(
    training: Training,
    *,
    method: str | None = None,
    penalty: str = "auto",
    shared: bool = False,
    lam: Any = None,
    uses_folds: bool = False,
    nodes: int | None = None,
    cv: Any,
    cov_type: str | None,
    cov_kwds: Mapping[str, Any] | None,
    seed: int,
    maxiter: int,
    tol: float | None,
) -> Options:
    method = "reml" if method is None else method
    check_choice("method", method, METHODS)
    check_choice("penalty", penalty, PENALTIES)
    check_choice("shared", shared, (False, True))
    check_whole("seed", seed, 0)
    check_whole("maxiter", maxiter, 1)
    if isinstance(cv, str) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
        check_whole("cv", cv, 2)
    if tol is not None and not (isinstance(tol, Real) and tol > 0):
        raise ValueError(f"tol must be a positive number, not {tol!r}.")
    if method != "cv" and not uses_folds and not (isinstance(cv, int) and cv == DEFAULT_FOLDS):
        raise ValueError("cv= would change nothing: it gives the folds of method='cv'.")
    if nodes is not None:
        _check_nodes(training, nodes)
    if lam is not None or shared:
        penalty = "curvature"
    as_stated = cov_type == "nonrobust"
    if cov_type is None:
        cov_type = _default_cov_type(training, penalty)
    _check_time(training, method, cov_type)
    plain = not (training.ways or training.survey or training.formula.groupings)
    plain = plain and training.family.can_be_whitened and penalty == "auto" and method != "cv"
    return Options(
        method=method,
        penalty=penalty,
        shared=bool(shared),
        lam=lam,
        cv=cv,
        score_variance=_score_variance(cov_type, dict(cov_kwds or {}), training),
        looks_for_time=plain and training.may_have_time and cov_type == "robust",
        as_stated=as_stated,
        seed=seed,
        maxiter=maxiter,
        tol=tol,
        nodes=nodes,
    )


def _check_nodes(training: Training, nodes: int) -> None:
    check_whole("nodes", nodes, 1, NODES[1])
    design = training.encoder.design
    if training.family.linear or not design.has_random_effects:
        raise ValueError("nodes= would change nothing: no random effects need to be integrated.")
    if nodes > 1 and not design.one_intercept:
        raise ValueError(
            "nodes= can be set only for one random intercept in one linear predictor. Leave it out."
        )
    if 1 < nodes < NODES[0]:
        raise ValueError(f"nodes must be 1, for Laplace's method, or at least {NODES[0]}.")


def _default_cov_type(training: Training, penalty: str) -> str:
    if training.survey is not None:
        return "survey"
    if training.clock is not None:
        return "time"
    if training.ways:
        return "cluster" if training.formula.absorbed else "jackknife"
    family, weighted = training.family, not training.totals.unweighted
    if family.calibrates or (family.has_risk_sets and weighted):  # which state no variance
        return "robust"
    return "robust" if training.formula.has_curves and penalty == "auto" else "nonrobust"


def _check_time(training: Training, method: str, cov_type: str) -> None:
    if training.clock is None:
        if cov_type == "time":
            raise ValueError("cov_type='time' needs the rows' times: give time= to the model.")
    elif cov_type not in ("time", "cluster"):
        raise ValueError(
            f"time= sets how errors are correlated, so it cannot be combined with "
            f"cov_type={cov_type!r}. Leave out one of them."
        )
    elif method == "cv":
        raise ValueError("time= cannot be combined with method='cv': folds would cut the series.")


def _score_variance(cov_type: str, keywords: dict[str, Any], training: Training) -> ScoreVariance:
    check_choice("cov_type", cov_type, tuple(COV_TYPES))
    default = COV_TYPES[cov_type]
    if isinstance(default, Clustered):
        if not training.ways:
            raise ValueError(f"cov_type={cov_type!r} needs clusters: give groups= to the model.")
        default = replace(default, ways=training.ways)
    if isinstance(default, Survey):
        if training.survey is None:
            raise ValueError("cov_type='survey' needs sampling_weights= or sampling_strata=.")
        default = training.survey
    if unknown := set(keywords) - set(default.keywords):
        raise ValueError(
            f"cov_type={cov_type!r} takes the cov_kwds {default.keywords}, not "
            f"{min(unknown)!r}. Clusters go to the model, as groups=."
        )
    if "maxlags" in default.keywords:
        check_whole("cov_kwds['maxlags']", keywords.get("maxlags"), 0, MAX_LAGS)
    if "kernel" in keywords and not callable(keywords["kernel"]):
        check_choice("cov_kwds['kernel']", keywords["kernel"], ("bartlett", "uniform"))
    return replace(default, **keywords)
