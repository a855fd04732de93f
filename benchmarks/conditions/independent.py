"""Independent rows, on which the default was tuned: z1's coefficient is a wave, z2's is zero."""

from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from benchmarks.conditions.case import Case, middle, wave
from varcoef import GLMVaryingCoef
from varcoef.datasets.cache import data_folder

FORMULA = "y ~ vc(1 + z1 + z2, u)"


def draw(rng, n, information, respond, family="gaussian", change=None, formula=FORMULA, **known):
    """``change`` alters the columns before, and ``respond`` gives y from them and eta."""
    d = pd.DataFrame({"u": rng.random(n), "z1": rng.normal(size=n), "z2": rng.normal(size=n)})
    d["U"], d["w"] = np.sqrt(12) * (d["u"] - 0.5), np.exp(0.9 * rng.normal(size=n) - 0.405)
    d = d.assign(**change(d)) if change else d
    d["y"] = respond(rng, d, wave(d["u"], n, information) * d["z1"])
    at = middle(d["u"])
    truth = {"z1": wave(at, n, information), "z2": 0 * at}
    known = {"constant": ("z2",), "zero": ("z2",), "truth": truth} | known
    return Case(d, formula, family, varying=("z1",), at=at, **known)


def normal(spread=lambda d: 1, mean=lambda d: 0, noise=lambda rng, n: rng.normal(size=n)):
    return lambda rng, d, eta: eta + mean(d) + spread(d) * noise(rng, len(d))


def binary(base, mean=lambda d: 0, trials=1):
    return lambda rng, d, eta: rng.binomial(trials, expit(eta + mean(d) + logit(base))) / trials


def counts(base, shape=None):
    def respond(rng, d, eta):
        frailty = 1 if shape is None else rng.gamma(shape, 1 / shape, len(d))
        return rng.poisson(base * np.exp(eta) * frailty)

    return respond


def survival(rng, n):
    z, u = rng.normal(size=(2, n, 1)), (np.arange(10) + 0.5) / 10
    wait = rng.exponential(np.exp(-wave(u, n, 0.65) * z[0]))
    event = wait < 0.1
    at_risk = event.cumsum(axis=1) - event == 0
    columns = {"y": 1.0 * event, "t": np.minimum(wait, 0.1), "u": u, "z1": z[0], "z2": z[1]}
    d = pd.DataFrame({k: np.broadcast_to(v, wait.shape)[at_risk] for k, v in columns.items()})
    truth = {"z1": wave(u, n, 0.65), "z2": 0 * u}
    return Case(d, FORMULA, "poisson", {"exposure": "t"}, ("z2",), ("z2",), (), ("z1",), truth, u)


def skewed_noise(rng, n):
    return (np.exp(rng.normal(size=n)) - 1.6487) / 2.161


def fanned(d):
    return {"z2": np.exp(0.6 * d["z2"])}


def correlated(*names):
    return lambda d: {name: 0.7 * d["U"] + np.sqrt(0.51) * d[name] for name in names}


def shifted(d):
    return {"z1": d["z1"] + 1, "z2": d["z2"] + 1}


def setting(n, information, respond, family="gaussian", **others):
    return partial(draw, n=n, information=information, respond=respond, family=family, **others)


WEIGHTED = {"roles": {"var_weights": "w"}}
# The mean is wrong, so z2 has an effect and its curve has no true value.
WRONG_MEAN = {"zero": (), "truth": {}}
TIDY = {
    **{f"Gaussian, {n}": setting(n, 1, normal()) for n in (60, 400, 3000)},
    "binary, 400": setting(400, 0.2, binary(0.3), "binomial"),
    "Poisson, 400": setting(400, 2, counts(2), "poisson"),
    "rare, 3000": setting(3000, 0.021, binary(0.02), "binomial"),
    "low counts, 400": setting(400, 0.1, counts(0.1), "poisson"),
    "survival, 400": partial(survival, n=400),
    "correlated, 400": setting(400, 1, normal(), change=correlated("z1", "z2")),
    "no baseline, 400": setting(400, 1, normal(), change=shifted, formula="y ~ vc(z1 + z2, u)"),
}
UNTIDY = {
    "t3, 400": setting(400, 1, normal(noise=lambda rng, n: rng.standard_t(3, n) / np.sqrt(3))),
    "variance in u, 400": setting(400, 1, normal(lambda d: 10 ** d["u"] / np.sqrt(21.5))),
    **{
        f"variance in z, {n}": setting(n, 1, normal(lambda d: np.sqrt(0.5 + 0.5 * d["z2"] ** 2)))
        for n in (60, 400)
    },
    **{
        f"fan, {n}": setting(n, 1, normal(lambda d: d["z2"] / 1.43), change=fanned)
        for n in (60, 400, 3000)
    },
    "skewed fan, 400": setting(
        400, 1, normal(lambda d: d["z2"] / 1.43, noise=skewed_noise), change=fanned
    ),
    "overdispersed, 400": setting(400, 0.8, counts(5, 1), "poisson"),
    "sparse overdispersed, 400": setting(400, 0.2, counts(0.3, 0.2), "poisson"),
    "proportions, 400": setting(400, 3.5, binary(0.3, trials=20), "binomial"),
    "weighted Gaussian, 400": setting(400, 0.45, normal(), **WEIGHTED),
    "weighted binary, 1000": setting(1000, 0.09, binary(0.3), "binomial", **WEIGHTED),
    "weighted rare, 3000": setting(3000, 0.0095, binary(0.02), "binomial", **WEIGHTED),
    "leak, 1000": setting(
        1000,
        1,
        normal(mean=lambda d: np.sqrt(14 / 1000) * d["U"] ** 2),
        change=lambda d: {"z2": 0.8 * d["U"] + 0.6 * d["z2"]},
    ),
    "nonlinear, 400": setting(
        400, 1, normal(mean=lambda d: 0.2 * d["z2"] ** 2), change=correlated("z2"), **WRONG_MEAN
    ),
    "nonlinear binary, 1000": setting(
        1000,
        0.2,
        binary(0.3, lambda d: 0.4 * (d["z2"] ** 2 - 1)),
        "binomial",
        change=correlated("z2"),
        **WRONG_MEAN,
    ),
    "omitted baseline, 400": setting(
        400,
        1,
        normal(mean=lambda d: 0.5 * np.sin(2 * np.pi * d["u"])),
        change=shifted,
        formula="y ~ vc(z1 + z2, u)",
        truth={},
    ),
}

TABLES = {  # the response, the multiplier and the modifier
    "airquality": ("Ozone", "Wind", "Temp"),
    "cars93": ("MPG_city", "Horsepower", "Weight"),
    "tips": ("tip", "size", "total_bill"),
    "fev": ("FEV", "Ht", "Age"),
    "sacramento": ("price", "sqft", "longitude"),
    "savings": ("sr", "ddpi", "pop15"),
    "ethanol": ("NOx", "C", "E"),
    "rent99": ("rent", "area", "yearc"),
    "heights": ("income", "education", "afqt"),
    "api": ("api00", "ell", "meals"),
}


@cache
def _parts(name, terms):
    table = pd.read_csv(data_folder() / "suite" / f"{name}.csv.gz")
    d = table[list(TABLES[name])].set_axis(["y", "z", "u"], axis=1)
    null, full = (
        GLMVaryingCoef.from_formula(f"y ~ {each}", d).fit(penalty="curvature")
        for each in (terms, "vc(1 + z, u)")
    )
    return d, null.fittedvalues, full.resid_response, null.params.get("z")


def real(rng, name, terms):
    """Keep a table's rows and the sizes of its residuals, about a mean in which nothing varies."""
    d, mean, residuals, slope = _parts(name, terms)
    frame = d.assign(y=mean + residuals * rng.choice([-1, 1], len(d)))
    at = middle(d["u"])
    truth = {} if slope is None else {"z": slope + 0 * at}
    return Case(frame, "y ~ vc(1 + z, u)", constant=("z",), truth=truth, at=at)


REAL = {
    f"{name}, {kind}": partial(real, name=name, terms=terms)
    for kind, terms in {"linear": "vc(1, u) + z", "additive": "vc(1, u) + vc(1, z)"}.items()
    for name in TABLES
}
