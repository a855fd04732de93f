"""Mixed models and panels beside two curves: time against lme4 and pyfixest, and calibration.

python -m benchmarks.mixed [speed] [calibration] [--repeats 200] [--pyfixest PYTHON]

The peers have unpenalized splines of ten functions for each curve.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special
from threadpoolctl import threadpool_limits

from benchmarks.r import run_r
from benchmarks.tables import markdown
from benchmarks.timing import peak_bytes
from varcoef import GLMVaryingCoef

CURVES = "y ~ vc(z1 + z2, u)"
LME4 = """
suppressMessages(library(lme4))
fit <- function(d) {
  d$s <- splines::bs(d$u, df = 10, intercept = TRUE)
  system.time(%s)[["elapsed"]]
}
"""
PYFIXEST = """
import sys, time, pandas, patsy, pyfixest
data = pandas.read_pickle(sys.argv[1])
def fit():
    start = time.perf_counter()
    columns = patsy.dmatrix("0 + bs(u, df=10, include_intercept=True):(z1 + z2)", data)
    columns = pandas.DataFrame(columns).add_prefix("s")
    pyfixest.feols(f"y ~ {' + '.join(columns)} | a + b", data.join(columns), vcov={"CRV1": "a"})
    return time.perf_counter() - start
print(min(fit(), fit()))
"""


def crossed(n, n_a, n_b, binary=False):
    rng = np.random.default_rng(0)
    (z1, z2, noise), u = rng.normal(size=(3, n)), rng.random(n)
    a, b = rng.integers(0, n_a, n), rng.integers(0, n_b, n)
    eta = np.sin(6 * u) * z1 + (u - 0.5) * z2 + rng.normal(0, 0.5, n_b)[b] * (n_b > 1)
    eta += rng.normal(0, 1.5 if binary else 0.7, n_a)[a]
    y = 1.0 * (rng.random(n) < special.expit(eta)) if binary else eta + noise
    return pd.DataFrame({"y": y, "z1": z1, "z2": z2, "u": u, "a": a, "b": b})


def by_lme4(call):
    return lambda frame, _: run_r(LME4 % call, [frame]).item()


def by_pyfixest(frame, python):
    with tempfile.TemporaryDirectory() as folder:
        frame.to_pickle(path := Path(folder, "data"))
        return float(subprocess.check_output([python, "-c", PYFIXEST, path]).split()[-1])


SPLINES = "y ~ s:z1 + s:z2 + (1 | a)"
# The rows, our terms and options, and the peer.
MODELS = {
    "crossed, 5e4 rows, 1e4 x 1e3 levels": (
        (50_000, 10_000, 1000),
        ("re(a) + re(b)", {}),
        by_lme4(f"lmer({SPLINES} + (1 | b), d)"),
    ),
    "binary, 2e4 rows, 4e3 levels": (
        (20_000, 4000, 1, True),
        ("re(a)", {"family": "binomial"}),
        by_lme4(f"glmer({SPLINES}, d, binomial)"),
    ),
    "absorbed, 1e6 rows, 1e5 x 1e4 levels": (
        (10**6, 10**5, 10**4),
        ("fe(a) + fe(b)", {"groups": "a"}),
        by_pyfixest,
    ),
    "crossed, 1e6 rows, 1e5 x 1e4 levels": ((10**6, 10**5, 10**4), ("re(a) + re(b)", {}), None),
}


def ours(frame, terms, options):
    """Return the seconds to a fit, and to its errors."""
    start = time.perf_counter()
    results = GLMVaryingCoef.from_formula(f"{CURVES} + {terms}", frame, **options).fit(
        progress=False
    )
    fitted = time.perf_counter()
    assert np.isfinite(results.bse["z1"])
    return fitted - start, time.perf_counter() - start


def speed(python):
    rows = {}
    for name, (sizes, model, peer) in MODELS.items():
        frame = crossed(*sizes)
        with threadpool_limits(1):
            fit, errors = np.min([ours(frame, *model) for _ in range(2)], axis=0)
            peak = peak_bytes(partial(ours, frame, *model))
        theirs = peer(frame, python) if peer else np.nan
        rows[name] = fit, errors, peak / 1e9, theirs, theirs / fit, theirs / errors
    columns = ["fit, s", "with errors, s", "GB", "peer, s", "peer / fit", "peer / with errors"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns)


def one_study(family, terms, size, sd, seed):
    """z has a curve, x a constant of 1, and the group-level w no effect."""
    rng, n = np.random.default_rng([seed, size, sd, len(family + terms)]), 2000
    g = np.arange(n // size).repeat(size)
    (z, x, noise), u, own = (
        rng.normal(size=(3, n)),
        rng.random(n),
        rng.normal(size=(4, n // size))[:, g],
    )
    eta = np.sin(6 * u) * z + x + sd * own[0]
    eta += ("1 + x" in terms) * sd / 4 * (own[0] + own[1]) * x
    eta += ("vc" in terms) * sd / 2 * (own[1] * np.cos(3 * u) + own[2] * np.sin(6 * u))
    eta += ("/" in terms) * sd / 2 * rng.normal(size=n // 4)[np.arange(n) // 4]
    shrink = 0.5 if family == "poisson" else 1
    y = {
        "gaussian": lambda: eta + noise,
        "binomial": lambda: 1 * (rng.random(n) < special.expit(eta)),
        "poisson": lambda: rng.poisson(np.exp(shrink * eta - 0.5)),
    }[family]()
    frame = {"y": y, "z": z, "x": x, "u": u, "g": g, "h": np.arange(n) // 4, "w": own[3]}
    with warnings.catch_warnings(action="ignore"):
        formula = f"y ~ w + vc(z + x, u) + {terms}"
        results = GLMVaryingCoef.from_formula(formula, frame, family).fit(progress=False)
    curve, mean = results.curve("z"), results.average_effect("x")
    truth = shrink * np.sin(6 * curve.index)
    absorbed = terms.startswith("fe")
    found_sd = np.nan if absorbed or "vc" in terms else results.variance_components["re(g)"] ** 0.5
    return {
        "bias of x": mean["coef"] / shrink - 1,
        "bias of sd": found_sd / (shrink * sd) - 1,
        "p_constant": results.curve_table().loc["vc(x, u)", "p_constant"] < 0.05,
        "p of w": np.nan if absorbed else results.pvalues["w"] < 0.05,
        "covers x": mean["ci_lower"] < shrink < mean["ci_upper"],
        "covers curve": np.mean((curve["ci_lower"] < truth) & (truth < curve["ci_upper"])),
        "converged": results.converged,
    }


STUDIES = [
    *product(["binomial"], ["re(g)"], (2, 5, 20), (1, 2)),
    *product(["poisson"], ["re(g)"], (2, 20), (2,)),
    *product(["gaussian", "binomial", "poisson"], ["re(g, 1 + x)"], (5, 20), (2,)),
    *product(["binomial"], ["re(g, 1 + x)"], (5,), (4,)),
    *product(["gaussian", "binomial"], ["re(g, vc(1, u))"], (20,), (2,)),
    *product(["binomial"], ["re(g/h)"], (8,), (2,)),
    *product(["binomial"], ["fe(g)"], (2, 5), (1,)),
]


def calibration(repeats, studies=STUDIES):
    rows = {}
    for study in studies:
        runs = Parallel(n_jobs=-1)(delayed(one_study)(*study, seed) for seed in range(repeats))
        rows["{}, {}, groups of {}, sd {}".format(*study)] = 100 * pd.DataFrame(runs).mean()
    return pd.DataFrame(rows).T


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["speed", "calibration"])
    parser.add_argument("--repeats", type=int, default=200)
    parser.add_argument("--pyfixest", default=sys.executable)
    arguments = parser.parse_args()
    if "speed" in arguments.parts:
        print(markdown(speed(arguments.pyfixest)), flush=True)
    if "calibration" in arguments.parts:
        print(markdown(calibration(arguments.repeats), 1))


if __name__ == "__main__":
    main()
