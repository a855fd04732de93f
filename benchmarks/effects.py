"""Marginal effects: the coverage of their intervals and bands, and their cost beside a fit.

python -m benchmarks.effects level [--repeats 200]
python -m benchmarks.effects speed
"""

import argparse
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy import special
from threadpoolctl import threadpool_limits

from benchmarks.timing import first_time, timed
from varcoef import GLMVaryingCoef
from varcoef.datasets import make_trial

AT = np.linspace(0.05, 0.95, 10)
NODES, WEIGHTS = special.roots_hermitenorm(41)
FORMULA = "y ~ vc(1 + arm, u) + np.log(x)"
# The family, the standard deviation of a random intercept, and whether the rows have weights.
DESIGNS = {
    "gaussian": ("gaussian", 0, False),
    "binomial": ("binomial", 0, False),
    "poisson": ("poisson", 0, False),
    "binomial, sampling weights": ("binomial", 0, True),
    "binomial, re(g) with sd 1.5": ("binomial", 1.5, False),
}
INVERSES = {"gaussian": np.array, "binomial": special.expit, "poisson": np.exp}


def eta(arm, u, x, varies):
    return np.sin(4 * u) - 0.5 + 0.7 * np.log(x) + arm * (1.2 * (1 - u) ** 2 if varies else 0.5)


def trial(rng, n, family, sd, weighted, varies):
    """Return a fit, and a function that gives the true mean at each point."""
    data = pd.DataFrame({"arm": rng.random(n) < 0.5, "u": rng.random(n), "g": np.arange(n) // 8})
    data["x"], data["w"] = rng.lognormal(0, 0.6, n), rng.lognormal(0, 0.7 * weighted, n)
    level = rng.normal(0, sd, n)[data["g"]]
    mean = INVERSES[family](eta(data["arm"], data["u"], data["x"], varies) + level)
    if family == "gaussian":
        data["y"] = rng.normal(mean, 0.5 + data["u"])
    else:
        data["y"] = rng.binomial(1, mean) if family == "binomial" else rng.poisson(mean)

    def true_mean(arm, x=data["x"].to_numpy()):  # noqa: B008
        linear = eta(arm, AT[:, None], x, varies)[..., None] + sd * NODES
        return np.average(INVERSES[family](linear) @ WEIGHTS / WEIGHTS.sum(), 1, data["w"])

    formula, roles = FORMULA + " + re(g)" * bool(sd), {"sampling_weights": "w"} if weighted else {}
    return GLMVaryingCoef.from_formula(formula, data, family, **roles).fit(), true_mean


def covers(table, truth):
    inside = (table["ci_lower"] < truth) & (truth < table["ci_upper"])
    return inside.mean(), ((table["band_lower"] < truth) & (truth < table["band_upper"])).all()


def level(design, repeats, n=1000, seed=1):
    """Return percentages: of coverage where the effect varies, and of rejection where not."""
    rng, rows = np.random.default_rng(seed), []
    for _ in range(repeats):
        results, mean = trial(rng, n, *DESIGNS[design], varies=True)
        effect = covers(results.marginal_effect("arm", "u", at=AT), mean(1) - mean(0))
        treated = covers(results.marginal_mean("u", by="arm", at=AT).loc[True], mean(1))
        parallel = trial(rng, n, *DESIGNS[design], varies=False)[0].p_parallel.item()
        rows.append([*effect, *treated, parallel < 0.05])
    names = ["effect", "its band", "mean", "mean's band", "p_parallel"]
    return 100 * pd.DataFrame(rows, columns=names).mean()


def speed(n):
    """Each call is the first on its fit, so it pays for the covariance."""
    data, row = make_trial(n), {}
    formula = "recovered ~ vc(1 + arm, age) + np.log(dose) + site"
    calls = {
        "effect of arm": lambda results: results.marginal_effect("arm", "age"),
        "slope of dose": lambda results: results.marginal_effect("dose", "age"),
        "means by arm": lambda results: results.marginal_mean("age", by="arm"),
    }
    for name, call in calls.items():
        results, row["fit"] = timed(
            lambda: GLMVaryingCoef.from_formula(formula, data, "binomial").fit(), time.perf_counter
        )
        row[name] = first_time(partial(call, results))
    return pd.Series(row)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["level", "speed"])
    parser.add_argument("--repeats", type=int, default=200)
    given = parser.parse_args()
    if given.what == "level":
        table = {design: level(design, given.repeats) for design in DESIGNS}
    else:
        table = {f"{n:,} rows": speed(n) for n in (10**3, 10**5, 10**6)}
    print(pd.DataFrame(table).T.round(2).to_string())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        main()
