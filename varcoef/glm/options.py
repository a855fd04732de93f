"""The options of a fit, checked once."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from varcoef._engine.covariances.clustered import Clustered
from varcoef._engine.covariances.heteroskedastic import Heteroskedastic
from varcoef._engine.covariances.jackknife import Jackknife
from varcoef._engine.covariances.score_variance import ScoreVariance
from varcoef._engine.covariances.serial import Serial
from varcoef.glm.checks import check_choice, check_whole

METHODS = ("reml", "gcv", "cv")
PENALTIES = ("auto", "curvature")
COV_TYPES: dict[str, ScoreVariance] = {
    "nonrobust": ScoreVariance(),
    "HC0": Heteroskedastic(),
    "HC1": Heteroskedastic(corrected=True),
    "HC2": Heteroskedastic(leverage_power=1),
    "HC3": Heteroskedastic(leverage_power=2),
    "HAC": Serial(),
    "cluster": Clustered(),
    "jackknife": Jackknife(),
}
MAX_LAGS = 10_000


@dataclass(frozen=True, eq=False)
class Options:
    method: str
    penalty: str
    shared: bool
    lam: Any
    cv: Any
    cov_type: str
    score_variance: ScoreVariance
    seed: int
    maxiter: int
    tol: float | None


def make_options(
    *,
    clustered: bool,
    method: str | None = None,
    penalty: str = "auto",
    shared: bool = False,
    lam: Any = None,
    cv: Any,
    cov_type: str | None,
    cov_kwds: Mapping[str, Any] | None,
    seed: int,
    maxiter: int,
    tol: float | None,
) -> Options:
    if method is None:
        method = "cv" if clustered else "reml"
    if cov_type is None:
        cov_type = "jackknife" if clustered else "nonrobust"
    check_choice("method", method, METHODS)
    check_choice("penalty", penalty, PENALTIES)
    check_choice("shared", shared, (False, True))
    check_whole("seed", seed, 0)
    check_whole("maxiter", maxiter, 1)
    if isinstance(cv, str) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
        check_whole("cv", cv, 2)
    if tol is not None and not (isinstance(tol, Real) and tol > 0):
        raise ValueError(f"tol must be a positive number, not {tol!r}.")
    return Options(
        method=method,
        penalty="curvature" if lam is not None or shared else penalty,
        shared=bool(shared),
        lam=lam,
        cv=cv,
        cov_type=cov_type,
        score_variance=_score_variance(cov_type, dict(cov_kwds or {}), clustered),
        seed=seed,
        maxiter=maxiter,
        tol=tol,
    )


def _score_variance(cov_type: str, keywords: dict[str, Any], clustered: bool) -> ScoreVariance:
    check_choice("cov_type", cov_type, tuple(COV_TYPES))
    default = COV_TYPES[cov_type]
    if default.needs_clusters and not clustered:
        raise ValueError(f"cov_type={cov_type!r} needs clusters: give groups= to the model.")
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
