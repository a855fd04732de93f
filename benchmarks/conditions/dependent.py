"""Series and clusters, on which the default was tuned."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit, ndtr

from benchmarks.conditions.case import Case, autoregression, middle

FORMULA = "y ~ vc(1 + z, u)"


def ar(*coefficients):
    return lambda rng, n: autoregression(rng, n, *coefficients)


def white(rng, n):
    return rng.normal(size=n)


def nugget(rng, n):
    return (autoregression(rng, n, 0.9) + rng.normal(size=n)) / np.sqrt(2)


def moving_average(weights):
    def noise(rng, n):
        return np.convolve(rng.normal(size=n + len(weights) - 1), weights, "valid")

    return lambda rng, n: noise(rng, n) / np.linalg.norm(weights)


LONG_MEMORY = np.cumprod(np.r_[1, (np.arange(2999) + 0.3) / np.arange(1, 3000)])


def _case(u, z, y, family="gaussian", first=None, second=None, level=0.0):
    at = middle(u)
    curves = {"1": first, "z": second}
    return Case(
        pd.DataFrame({"y": y, "z": z, "u": u}),
        FORMULA,
        family,
        constant=tuple(name for name, curve in curves.items() if curve is None),
        varying=tuple(name for name, curve in curves.items() if curve is not None),
        truth={
            "1": level + (first(at) if first else 0 * at),
            "z": 0.5 + (second or np.zeros_like)(at),
        },
        at=at,
    )


def series(rng, noise, n=400, first=None, second=None, family="gaussian", spread=None, u=None):
    """The intercept is ``first``, or zero; z's coefficient is 0.5 plus ``second``."""
    z = autoregression(rng, n, 0.7) if u is None else rng.normal(size=n)
    u = np.linspace(0, 1, n) if u is None else u(rng, n)
    eta = (first(u) if first else 0) + (0.5 + (second(u) if second else 0)) * z
    e = noise(rng, n) * (spread(u) if spread else 1)
    if family == "poisson":
        level = 1.0 if e.any() else 0.875
        return _case(u, z, rng.poisson(np.exp(0.875 + eta + e / 2)), family, first, second, level)
    y = 1.0 * (ndtr(e) < expit(eta)) if family == "binomial" else eta + e
    return _case(u, z, y, family, first, second)


def gaps(rng):
    ticks = np.linspace(0, 1, 1200)
    kept = np.sort(rng.choice(np.flatnonzero(np.abs(ticks - 0.45) > 0.075), 400, replace=False))
    z, e = (autoregression(rng, 1200, 0.7)[kept] for _ in range(2))
    return _case(ticks[kept], z, 0.5 * z + e)


def panel(rng):
    z, e = ((autoregression(rng, 80, 0.7).repeat(5) + white(rng, 400)) / np.sqrt(2) for _ in "ze")
    return _case(np.linspace(0, 1, 80).repeat(5), z, 0.5 * z + e)


def overlap(rng, n=400):
    """The errors are sums of five later shocks, which also move z when they come."""
    v = rng.normal(size=n + 505)
    z = autoregression(rng, n, 0.7, innovations=0.7 * v[:-5] + np.sqrt(0.51) * white(rng, n + 500))
    e = lfilter(np.ones(5), [1], v)[-n:] / np.sqrt(5)
    return _case(np.linspace(0, 1, n), z, 0.5 * z + e)


def _peak(u, place, width):
    return np.exp(-0.5 * ((u - place) / width) ** 2)


SINES = {"first": lambda u: np.sin(2 * np.pi * u), "second": lambda u: 0.3 * np.cos(2 * np.pi * u)}
WIGGLY = {
    "bump": lambda u: 3 * _peak(u, 0.4, 0.025),
    "steps": lambda u: 4.0 * (u > 0.3) - 6 * (u > 0.55) + 3 * (u > 0.8),
    "spikes": lambda u: (
        6 * _peak(u, 0.2, 0.008) - 5 * _peak(u, 0.55, 0.008) + 7 * _peak(u, 0.8, 0.008)
    ),
    "Doppler": lambda u: 10 * np.sqrt(u * (1 - u)) * np.sin(2.1 * np.pi / (u + 0.05)),
    "chirp": lambda u: 2 * np.sin(24 * np.pi * u**2),
    "fifteen waves": lambda u: np.sin(30 * np.pi * u),
}
SERIES = {
    **{f"AR {rho}": partial(series, noise=ar(rho)) for rho in (0.2, 0.5, 0.95)},
    **{f"AR 0.5, {n}": partial(series, noise=ar(0.5), n=n) for n in (100, 4000)},
    "nugget": partial(series, noise=nugget),
    "AR2": partial(series, noise=ar(0.4, 0.4)),
    "MA": partial(series, noise=moving_average([1, 0.8])),
    "long memory": partial(series, noise=moving_average(LONG_MEMORY)),
    "long memory, 2000": partial(series, noise=moving_average(LONG_MEMORY), n=2000),
    "gaps": gaps,
    "panel": panel,
    "Poisson series": partial(series, noise=ar(0.7), family="poisson"),
    "binary series": partial(series, noise=nugget, family="binomial"),
    "unequal series": partial(series, noise=ar(0.5), spread=lambda u: 0.2 + 1.4 * u),
    "overlap": overlap,
    "sines, AR 0.5": partial(series, noise=ar(0.5), **SINES),
    "sines, nugget": partial(series, noise=nugget, **SINES),
}
UNCORRELATED = {
    "flat": partial(series, noise=white),
    "sines": partial(series, noise=white, **SINES),
    "sines, random u": partial(series, noise=white, u=lambda rng, n: rng.random(n), **SINES),
    "sines, ties": partial(
        series, noise=white, u=lambda rng, n: rng.integers(0, 80, n) / 79, **SINES
    ),
    "sines, t3": partial(series, noise=lambda rng, n: rng.standard_t(3, n) / np.sqrt(3), **SINES),
    "sines, unequal": partial(series, noise=white, spread=lambda u: 0.2 + 1.4 * u, **SINES),
    "sines, Poisson": partial(series, noise=lambda _, n: np.zeros(n), family="poisson", **SINES),
    "sines, binary": partial(series, noise=white, family="binomial", **SINES),
    **{name: partial(series, noise=white, first=curve) for name, curve in WIGGLY.items()},
}


def few_clusters(rng, count=40, treated=None):
    """Clusters of 20 rows, with their own lines in u. z has no effect."""
    g = np.arange(count).repeat(20)
    u, a = rng.random(len(g)), rng.normal(size=(4, count))[:, g]
    y = np.sin(2 * np.pi * u) + a[0] + a[1] * (2 * u - 1) + white(rng, len(g))
    z = 1.0 * (g < treated) if treated else white(rng, len(g))
    y += 0 if treated else z * (a[2] + a[3] * (2 * u - 1)) / 2
    frame, at = pd.DataFrame({"y": y, "z": z, "u": u, "g": g}), middle(u)
    return Case(
        frame, FORMULA, "gaussian", {"groups": "g"}, ("z",), ("z",), truth={"z": 0 * at}, at=at
    )


def clusters(rng, count, size, kind):
    """z's coefficient is a wave, and x's is zero."""
    g, n = np.arange(count).repeat(size), count * size
    (z, x, e), a, u = rng.normal(size=(3, n)), rng.normal(size=(7, count))[:, g], rng.random(n)
    frame, roles, terms = pd.DataFrame({"g": g}), {"groups": "g"}, "vc(1 + z + x, u)"
    if kind == "dummies":
        z, e, terms = z + a[0], 2 * a[0] + e / 2, f"C(g) + {terms}"
    elif kind == "intercepts":
        e = e + a[0]
    elif kind == "u by cluster":
        u = rng.random(count)[g] + rng.normal(0, 0.01, n)
        z, x, e = (z + a[1]) / np.sqrt(2), (x + a[2]) / np.sqrt(2), e + a[0]
    elif kind == "own curves":
        e = e + a[0] + 0.7 * (a[1] * np.sin(2 * np.pi * u) + a[2] * np.cos(4 * np.pi * u))
        e += (z + x) * (a[3] + a[4] * np.cos(2 * np.pi * u) + a[5] * np.sin(4 * np.pi * u)) / 2
    elif kind == "weighted":
        e, frame["w"] = e + 0.3 * a[0], np.exp(0.9 * white(rng, n) + 0.4 * a[1])
        roles |= {"var_weights": "w"}
    y, at = 0.5 * np.cos(2 * np.pi * u) + 0.3 * z * np.sin(2 * np.pi * u) + e, middle(u)
    truth = {"z": 0.3 * np.sin(2 * np.pi * at), "x": 0 * at}
    frame = frame.assign(y=y, z=z, x=x, u=u)
    return Case(frame, f"y ~ {terms}", "gaussian", roles, ("x",), ("x",), (), ("z",), truth, at)


CLUSTERS = {
    **{f"{k} treated of 40": partial(few_clusters, treated=k) for k in (1, 2, 4)},
    **{f"{count} clusters": partial(few_clusters, count=count) for count in (3, 6, 10, 40)},
    **{
        f"{count} x {size}, {kind}": partial(clusters, count=count, size=size, kind=kind)
        for count, size, kind in [
            (100, 8, "dummies"),
            (40, 20, "intercepts"),
            (60, 15, "u by cluster"),
            (30, 30, "own curves"),
            (8, 100, "none"),
            (30, 50, "weighted"),
        ]
    },
}
