"""Other families, terms and designs. No constant of the method was chosen on these."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from benchmarks.conditions.case import Case, autoregression, middle

BOTH = "y ~ vc(1 + z + x, u)"


def columns(rng, n):
    """z is skewed, and x and u are correlated."""
    common, own = rng.normal(size=(2, n))
    z = (rng.gamma(3, size=n) - 3) / np.sqrt(3)
    d = pd.DataFrame({"u": expit(1.3 * common), "z": z, "x": 0.4 * common + 0.9 * own})
    return d.assign(v=rng.random(n), g=rng.choice(list("abc"), n, p=[0.6, 0.3, 0.1]))


def arch(u):
    return 0.1 + 1.2 * u * (1 - u)


def eta(d):
    return 0.4 * np.cos(3 * d["u"]) + arch(d["u"]) * d["z"]


def case(d, y, formula=BOTH, family="gaussian", options=None, **roles):
    """z's coefficient is an arch, and x's is zero."""
    at = middle(d["u"])
    known = {"constant": ("x",), "zero": ("x",), "varying": ("z",), "at": at}
    truth = {"z": arch(at), "x": 0 * at}
    return Case(d.assign(y=y), formula, family, roles, truth=truth, options=options or {}, **known)


def spread(d):
    return np.exp(0.4 * d["x"] - 0.6 * d["u"])


def gamma(rng, family):
    d = columns(rng, 500)
    shape = 2 / spread(d) ** 2
    return case(d, np.exp(eta(d)) * rng.gamma(shape, 1 / shape), family=family)


def zero_inflated(rng, family):
    d = columns(rng, 600)
    return case(d, rng.poisson(4 * np.exp(eta(d))) * (rng.random(600) < 0.6), family=family)


def claims(rng):
    d = columns(rng, 800)
    count = rng.poisson(np.exp(eta(d)) / spread(d))
    return case(d, rng.gamma(2.0 * count, spread(d) / 2), family="tweedie")


def beta_binomial(rng):
    d = columns(rng, 400)
    d["n"], p = rng.integers(5, 60, 400), expit(eta(d))
    y = rng.binomial(d["n"], rng.beta(8 * p, 8 * (1 - p)))
    return case(d, y, "y + I(n - y) ~ vc(1 + z + x, u)", "binomial")


def linear_probability(rng):
    d = columns(rng, 1000).assign(z=lambda d: d["z"].clip(-1, 1))
    return case(d, 1.0 * (rng.random(1000) < 0.5 + arch(d["u"]) * d["z"]))


def classes(rng):
    d = columns(rng, 900)
    p = softmax(np.c_[0 * d["u"], eta(d), 0.5 * d["z"] - 0.5], axis=1)
    d["y"] = np.array(list("pqr"))[(rng.random((900, 1)) > p.cumsum(axis=1)).sum(axis=1)]
    null = ("vc(x, u)[q]", "vc(x, u)[r]")
    return Case(d, BOTH, "multinomial", constant=(*null, "vc(z, u)[r]"), zero=null)


def contaminated(rng):
    d = columns(rng, 300)
    return case(d, eta(d) + rng.normal(size=300) * np.where(rng.random(300) < 0.05, 4, 0.5))


def counted(rng):
    d = columns(rng, 4000).round({"u": 1, "z": 0, "x": 0})
    d["y"] = np.round(eta(d) + 2 * spread(d) * rng.normal(size=4000))
    d = d.value_counts(["u", "z", "x", "y"], sort=False).reset_index()
    found = case(d, d["y"], freq_weights="count")
    found.at = np.arange(1, 10) / 10
    found.truth = {"z": arch(found.at), "x": 0 * found.at}
    return found


def factor(rng, family):
    """The levels share one curve, and the rarest is the noisiest."""
    d = columns(rng, 600)
    noise = d["g"].map({"a": 0.5, "b": 1, "c": 2}) * rng.normal(size=600)
    frailty = rng.gamma(*(d["g"].map({"a": 4**s, "b": 2**s, "c": 1}) for s in (1, -1)))
    d["y"] = eta(d) + noise if family == "gaussian" else rng.poisson(3 * np.exp(eta(d)) * frailty)
    return Case(d, "y ~ vc(g, u) + vc(z, u)", family, equal=("vc(g, u)",), varying=("z",))


def slopes_by_level(rng):
    d = columns(rng, 600)
    d["y"] = eta(d) + 0.3 * d["x"] + spread(d) * rng.normal(size=600)
    levels = tuple(f"x:g[{level}]" for level in "abc")
    return Case(d, "y ~ vc(1 + z, u) + vc(x:g, u)", constant=levels, equal=("vc(x:g, u)",))


def surface(rng):
    d = columns(rng, 700)
    d["y"] = np.sin(3 * d["u"]) * d["v"] + spread(d) * rng.normal(size=700)
    at, null = np.c_[middle(d["u"]), rng.random(25)], ("vc(x, u, v)",)
    truth = {null[0]: np.zeros(25)}
    return Case(d, "y ~ vc(1 + x, u, v)", constant=null, zero=null, truth=truth, at=at)


def two_modifiers(rng):
    d = columns(rng, 500)
    d["y"] = eta(d) + np.sin(5 * d["v"]) + spread(d) * rng.normal(size=500)
    null = ("vc(x, v)",)
    formula = "y ~ vc(1 + z, u) + vc(1 + x, v)"
    return Case(d, formula, constant=null, zero=null, varying=("z",))


def cyclic(rng):
    d = columns(rng, 500).assign(u=lambda d: d["v"])
    d["y"] = np.cos(2 * np.pi * d["u"]) + spread(d) * rng.standard_t(5, 500)
    return Case(d, "y ~ vc(1 + x, u, period=1)", constant=("x",), zero=("x",))


def subjects(rng, term, family="gaussian", **roles):
    """Where the effects of x differ by subject, ``term`` or ``groups`` allows for it."""
    d = columns(rng, 720).assign(s=np.arange(60).repeat(12))
    a = rng.normal(size=(2, 60))[:, d["s"]]
    mean = eta(d) + 0.6 * a[0] + (0.4 * a[1] * d["x"] if roles or "x" in term else 0)
    y = {
        "gaussian": mean + spread(d) * rng.normal(size=720),
        "binomial": 1.0 * (rng.random(720) < expit(mean)),
        "poisson": rng.poisson(np.exp(mean) * rng.gamma(3, 1 / 3, 720)),
    }[family]
    found = case(d, y, f"{BOTH}{term}", family, **roles)
    if family == "binomial" and not term:  # the marginal curve is flatter
        del found.truth["z"]
    if family == "poisson" and not term:  # and here x has a marginal effect
        found.zero, found.truth = (), {}
    return found


def two_ways(rng):
    d = columns(rng, 1200).assign(firm=np.arange(40).repeat(30), year=np.tile(np.arange(30), 40))
    a, b = rng.normal(size=(2, 40))[:, d["firm"]], rng.normal(size=(2, 30))[:, d["year"]]
    d["x"] = (d["x"] + a[0] + b[0]) / np.sqrt(3)
    return case(d, eta(d) + (a[1] + b[1] + rng.normal(size=1200)) / 2, groups=["firm", "year"])


def survey(rng, family, per_stratum):
    """Rows with large responses are oversampled, the more so at large x and u."""
    n_units = 60 if per_stratum else 1
    d = columns(rng, 4800).assign(unit=np.arange(4800) % n_units)
    noise = 0.8 * rng.normal(size=4800) + 0.3 * rng.normal(size=n_units)[d["unit"]]
    y = eta(d) + noise if family == "gaussian" else 1.0 * (rng.random(4800) < expit(eta(d)))
    chance = 0.1 + 0.5 * expit(2 * y * d["x"] * d["u"] - 0.5)
    d, kept = d.assign(w=1 / chance), rng.random(4800) < chance
    roles = {"sampling_weights": "w"}
    if per_stratum:
        d["stratum"] = d["unit"] // per_stratum
        roles |= {"groups": "unit", "sampling_strata": "stratum"}
    return case(d[kept], y[kept], family=family, **roles)


def heavy_weights(rng, **roles):
    """The weights leave about 55 of the 300 rows in effect."""
    d = columns(rng, 300).assign(w=rng.lognormal(0, 1.3, 300), unit=rng.integers(0, 40, 300))
    return case(d, eta(d) + rng.normal(size=300), sampling_weights="w", **roles)


def in_time(rng, errors, n=500):
    d = columns(rng, n).assign(t=np.arange(n), x=autoregression(rng, n, 0.8))
    return d, autoregression(rng, n, *errors)


def declared(rng, options=None, **roles):
    """The modifier is no time, but drifts with it."""
    d, noise = in_time(rng, (0.6,))
    d["u"] = expit(autoregression(rng, 500, 0.9))
    return case(d, eta(d) + 0.7 * noise, options=options, **roles)


def dated(rng, errors, family="gaussian"):
    """Weekdays of two years."""
    d, noise = in_time(rng, errors)
    days = pd.bdate_range("2020-01-01", periods=500)
    d["u"] = (days - days[0]) / (days[-1] - days[0])
    y = (
        eta(d) + 0.7 * noise
        if family == "gaussian"
        else rng.poisson(8 * np.exp(eta(d) + noise / 4))
    )
    found = case(d, y, family=family)
    found.frame["u"], found.at = days, days[0] + (days[-1] - days[0]) * found.at
    return found


def panel(rng, count, term=""):
    length = 720 // count
    d = columns(rng, 720).assign(s=np.arange(count).repeat(length))
    d["u"] = np.tile(np.linspace(0, 1, length), count)
    d["x"], noise = (
        np.concatenate([autoregression(rng, length, 0.7) for _ in range(count)]) for _ in "xe"
    )
    y = eta(d) + 0.7 * noise + (rng.normal(size=count)[d["s"]] if term else 0)
    return case(d, y, f"{BOTH}{term}", time="u", groups="s")


def regions(rng, count, length, share, family="gaussian"):
    """The series join at different times. They share x, and that part of their errors' variance."""
    s, t = np.arange(count).repeat(length), np.tile(np.arange(length), count)
    d = columns(rng, len(s)).assign(s=s, u=t / length, x=autoregression(rng, length, 0.8)[t])
    own = np.concatenate([autoregression(rng, length, 0.4) for _ in range(count)])
    noise = np.sqrt(share) * autoregression(rng, length, 0.5, 0.2)[t] + np.sqrt(1 - share) * own
    y = eta(d) + 0.5 * noise
    y = y if family == "gaussian" else rng.poisson(np.exp(y))
    joined = t >= rng.integers(0, length // 3, count)[s] * (s > 0)
    return case(d[joined], y[joined], family=family, time="u", groups="s")


FAMILIES = {
    **{f"{name}, shape by x": partial(gamma, family=name) for name in ("gamma", "quasipoisson")},
    "zero-inflated Poisson": partial(zero_inflated, family="poisson"),
    "zero-inflated negative binomial": partial(zero_inflated, family="negative_binomial"),
    "Tweedie claims": claims,
    "beta-binomial": beta_binomial,
    "linear probability": linear_probability,
    "multinomial": classes,
    "5% outliers": contaminated,
    "frequency table": counted,
}
TERMS = {
    **{f"factor, {name}": partial(factor, family=name) for name in ("gaussian", "poisson")},
    "slopes by level": slopes_by_level,
    "surface": surface,
    "two modifiers": two_modifiers,
    "cyclic": cyclic,
    **{
        f"re(s), {name}": partial(subjects, term=" + re(s)", family=name)
        for name in ("gaussian", "binomial", "poisson")
    },
    "re(s) + re(s, x)": partial(subjects, term=" + re(s) + re(s, x)"),
}
DESIGNS = {
    "re(s) and groups": partial(subjects, term=" + re(s)", groups="s"),
    **{
        f"groups, {name}": partial(subjects, term="", family=name, groups="s")
        for name in ("binomial", "poisson")
    },
    "two-way clusters": two_ways,
    "sampling weights": partial(survey, family="gaussian", per_stratum=0),
    "30 strata of 2": partial(survey, family="gaussian", per_stratum=2),
    "6 strata of 10, binary": partial(survey, family="binomial", per_stratum=10),
    "heavy weights": heavy_weights,
    "heavy weights, 40 units": partial(heavy_weights, groups="unit"),
    "time=, not the modifier": partial(declared, time="t"),
    "HAC": partial(declared, options={"cov_type": "HAC", "cov_kwds": {"maxlags": 12}}),
    "dates, AR 0.3": partial(dated, errors=(0.3,)),
    "dates, weekly AR": partial(dated, errors=(0.4, 0, 0, 0, 0.3)),
    "dates, Poisson": partial(dated, errors=(0.8,), family="poisson"),
    **{f"time= in {count} series": partial(panel, count=count) for count in (4, 60)},
    "time= with re(s)": partial(panel, count=12, term=" + re(s)"),
}
SHOCKS = {
    "3 series": partial(regions, count=3, length=200, share=0.6),
    "15 series": partial(regions, count=15, length=80, share=0.3),
    "100 series": partial(regions, count=100, length=30, share=0.1),
    "15 series, Poisson": partial(regions, count=15, length=80, share=0.5, family="poisson"),
}
