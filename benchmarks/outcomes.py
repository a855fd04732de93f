"""Hazards, quantiles, spread and other outcomes: level, coverage, error and speed beside R.

python -m benchmarks.outcomes level      # tests and bands of the defaults
python -m benchmarks.outcomes error      # beside bam on split rows, qgam and gaulss
python -m benchmarks.outcomes speed      # beside those, and mgcv's ocat, betar and ziplss
"""

import argparse
import subprocess
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special, stats
from threadpoolctl import threadpool_limits

from benchmarks.timing import seconds
from varcoef import GLMVaryingCoef, Quantile

GRID = np.linspace(0.02, 0.98, 49)
HAZARD_RATIOS = {
    "constant": lambda t: 0.5 + 0 * t,
    "linear": lambda t: 0.8 - 0.6 * t,
    "decay": lambda t: 1.2 * np.exp(-3 * t),
    "sine": lambda t: 0.5 * np.sin(4 * t),
    "bump": lambda t: 0.8 * np.exp(-(((t - 0.5) / 0.2) ** 2)),
}
NOISES = {
    "normal": lambda u: stats.norm(),
    "gamma": lambda u: stats.gamma(2, -1.4, 0.7),
    "t3": lambda u: stats.t(3),
    "skewing": lambda u: stats.skewnorm(8 * u - 4),
}
OTHERS = ["ordinal", "beta", "zero_inflated_poisson", "zero_inflated_negative_binomial"]
R_SCRIPT = """
suppressMessages({library(mgcv); library(survival); library(qgam)})
a <- commandArgs(TRUE); at <- read.csv(a[3])
for (file in a[-(1:3)]) {
  d <- as.data.frame(data.table::fread(file)); z <- grep("^z", names(d), value = TRUE)
  by <- function(u) paste(sprintf("s(%s, by = %s, bs = 'cr')", u, z), collapse = " + ")
  f <- as.formula(paste("y ~", by("u")))
  seconds <- system.time(fit <- suppressWarnings(switch(a[1],
    cox = {
      cuts <- quantile(d$time[d$event == 1], 1:29 / 30)
      s <- survSplit(Surv(time, event) ~ ., d, cut = cuts, episode = "piece")
      ends <- c(0, cuts, max(d$time[d$event == 1])); s$u <- (ends[s$piece] + ends[s$piece + 1]) / 2
      bam(as.formula(paste("event ~ s(u, bs = 'cr') +", by("u"))), poisson, s,
          offset = log(time - tstart), discrete = TRUE)
    },
    quantile = {
      capture.output(q <- qgam(list(update(f, . ~ . + s(u)), ~ s(u)), d, as.numeric(a[2]))); q
    },
    scale = gam(list(f, ~ s(u)), gaulss(), d),
    ordinal = bam(update(f, I(y + 1) ~ .), ocat(R = 4), d, discrete = TRUE),
    beta = bam(f, betar(), d, discrete = TRUE),
    zero_inflated_poisson = gam(list(f, ~x), ziplss(), d)
  )))[["elapsed"]]
  new <- data.frame(u = at[[basename(file)]], x = 0); new[z] <- 0
  eta <- function(new) as.matrix(predict(fit, new, discrete = FALSE))[, 1]
  cat(seconds, sapply(z, function(j) eta(replace(new, j, 1)) - eta(new)), "\\n")
}
"""


def cohort(rng, n, curves, correlation=0.0, skewed=False):
    """Return rows with about 70% events, the formula, and the points and true curves there."""
    z, grid = rng.normal(size=(len(curves), n)), np.linspace(0, 2, 201)
    z[1:] = correlation * z[0] + np.sqrt(1 - correlation**2) * z[1:]
    left, ending = rng.exponential(size=n), np.full(n, np.inf)
    for start in grid[:-1]:
        alive = np.flatnonzero(left > 0)
        rate = 1.5 * np.exp(np.array([f(start + grid[1] / 2) for f in curves]) @ z[:, alive])
        ending[alive] = start + left[alive] / rate
        left[alive] -= rate * grid[1]
    end = rng.uniform(0.2, 2, n)
    event = (left <= 0) & (ending < end)
    times = np.where(event, ending, end)
    at, clock = np.quantile(times[event], GRID), (lambda t: np.expm1(2 * t)) if skewed else np.array
    data = pd.DataFrame({f"z{j}": own for j, own in enumerate(z)})
    formula = f"Surv(time, event) ~ vc({' + '.join(data)}, time)"
    data = data.assign(time=clock(times), event=1 * event)
    return data, {"formula": formula}, clock(at), [f(at) for f in curves]


def regression(rng, n, kind, noise="normal", level=0.5, ratio=9):
    """The coefficient of z0 varies, and that of z1 does not."""
    u, (z0, z1, x) = rng.random(n), rng.normal(size=(3, n))
    eta, model = 0.8 * np.sin(2 * np.pi * u) * z0 + 0.5 * z1, {"formula": "y ~ vc(z0 + z1, u)"}
    mean, chance, sd = np.exp(0.5 + eta), special.expit(eta), ratio ** (np.sin(np.pi * u) - 0.5)
    if kind in ("quantile", "scale", "student_t"):
        y = eta + sd * NOISES[noise](u).rvs(n, random_state=rng)
    elif kind == "ordinal":
        y = np.digitize(eta + rng.logistic(size=n), [-1, 0.2, 1.5])
    elif kind == "beta":
        y = rng.beta(10 * chance, 10 * (1 - chance)).clip(1e-9, 1 - 1e-9)
    else:
        y = rng.poisson(mean if "poisson" in kind else rng.gamma(3, mean / 3))
        y, model["zero_formula"] = y * (rng.random(n) > special.expit(x - 1)), "~ x"
    if kind in ("scale", "student_t"):
        model["scale_formula"] = "~ vc(1, u)"
    if kind == "quantile":
        model["formula"] = "y ~ vc(z0 + z1 + 1, u)"
    model["family"] = {"quantile": Quantile(level), "scale": "gaussian"}.get(kind, kind)
    data = pd.DataFrame({"y": y, "u": u, "z0": z0, "z1": z1, "x": x})
    return data, model, GRID, [0.8 * np.sin(2 * np.pi * GRID), 0.5 + 0 * GRID]


def conditions():
    """Return by name the peer's kind, its argument, and a function from a generator and a size."""
    found = {}

    def add(name, kind, make, *arguments, level=0.5, **options):
        options |= {"level": level} if kind == "quantile" else {}
        found[name] = kind, level, lambda rng, n: make(rng, n, *arguments, **options)

    constant = HAZARD_RATIOS["constant"]
    for name, curve in HAZARD_RATIOS.items():
        add(f"cox {name}", "cox", cohort, [curve, constant])
    add("cox correlated", "cox", cohort, [HAZARD_RATIOS["decay"], constant], 0.8)
    add("cox skewed", "cox", cohort, [HAZARD_RATIOS["sine"], constant], skewed=True)
    levels = [("normal", 0.5), ("normal", 0.9), ("gamma", 0.1), ("t3", 0.95), ("skewing", 0.9)]
    for noise, level in [*levels, ("gamma", 0.95), ("t3", 0.25)]:
        add(f"quantile {noise} {level}", "quantile", regression, "quantile", noise, level=level)
    for noise, ratio in ("normal", 1), ("normal", 9), ("normal", 25), ("t3", 9), ("gamma", 5):
        add(f"scale {noise} {ratio}", "scale", regression, "scale", noise, ratio=ratio)
    for noise in "t3", "normal":
        add(f"student_t {noise}", "student_t", regression, "student_t", noise)
    for kind in OTHERS:
        add(kind, kind, regression, kind)
    return found


def fit(data, model):
    return GLMVaryingCoef.from_formula(data=data, **model).fit()


def in_r(kind, level, cases):
    """Return the peer's seconds and curves for each case."""
    with tempfile.TemporaryDirectory() as scratch:
        script, points = Path(scratch, "peer.R"), Path(scratch, "at.csv")
        script.write_text(R_SCRIPT)
        files = [Path(scratch, f"d{i}") for i in range(len(cases))]
        pd.DataFrame({f.name: case[2] for f, case in zip(files, cases, strict=True)}).to_csv(points)
        for file, case in zip(files, cases, strict=True):
            case[0].to_csv(file, index=False)
        output = subprocess.check_output(["Rscript", script, kind, str(level), points, *files])
    found = np.loadtxt(output.decode().splitlines(), ndmin=2)
    return found[:, 0], found[:, 1:].reshape(len(cases), -1, len(GRID))


def measure_level(cases, *_):
    rows = []
    for data, model, at, truth in cases:
        results, row = fit(data, model), {}
        for name, true in zip(("z0", "z1"), truth, strict=True):
            curve = results.curve(name, at)
            row[f"cover {name}"] = np.mean((curve["ci_lower"] < true) & (true < curve["ci_upper"]))
            inside = (curve["band_lower"] < true) & (true < curve["band_upper"])
            row[f"band {name}"] = inside.all()
            row[f"reject {name}"] = (
                results.curve_table()["p_constant"].filter(like=name).item() < 0.05
            )
        rows.append(row | {"converged": results.converged})
    return 100 * pd.DataFrame(rows).mean()


def measure_error(cases, kind, level):
    ours = []
    for data, model, at, _ in cases:
        results = fit(data, model)
        ours.append([results.curve(name, at)["coef"] for name in ("z0", "z1")])
    truth, theirs = np.array([case[3] for case in cases]), in_r(kind, level, cases)[1]
    ours, theirs = (1000 * np.mean((found - truth) ** 2) for found in (np.array(ours), theirs))
    return pd.Series({"ours": ours, "peer": theirs, "ratio": ours / theirs})


def measure_speed(seed, only):
    rng, every = np.random.default_rng(seed), conditions()
    sizes = [("cox decay", 10**5), ("quantile normal 0.9", 1000), ("quantile normal 0.9", 10**4)]
    sizes += [("scale normal 9", 10**4), *((kind, 10**5) for kind in OTHERS[:3])]
    for name, n in (size for size in sizes if only in size[0]):
        kind, level, make = every[name]
        case = make(rng, n)
        ours = seconds(partial(fit, *case[:2]), 1)
        theirs = in_r(kind, level, [case] * (1 + (n <= 10**4)))[0].min()
        print(f"{name:24} {n:>9,} rows {ours:7.3f} s, peer {theirs:6.2f} s: {theirs / ours:.0f}x")
    if only in "cox":
        curves = [lambda t, f=f: f(t) / 2 for f in HAZARD_RATIOS.values()] * 2
        ours = seconds(partial(fit, *cohort(rng, 10**6, curves)[:2]), 1)
        print(f"cox, 10 curves, 1,000,000 rows {ours:.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["level", "error", "speed"])
    parser.add_argument("--only", default="")
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--repeats", type=int)
    parser.add_argument("--seed", type=int, default=1, help="tune on 0 alone")
    given = parser.parse_args()
    if given.what == "speed":
        return measure_speed(given.seed, given.only)
    measure, repeats = (measure_level, 200) if given.what == "level" else (measure_error, 20)
    table = {}
    for number, (name, (kind, level, make)) in enumerate(conditions().items()):
        if given.only in name and (given.what == "level" or kind in ("cox", "quantile", "scale")):
            rng = np.random.default_rng([given.seed, number])
            cases = [make(rng, given.rows) for _ in range(given.repeats or repeats)]
            table[name] = measure(cases, kind, level)
    table = pd.DataFrame(table).T
    print(table.round(2).to_string(), "\nmean", table.mean().round(2).to_dict())
    return None


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        main()
