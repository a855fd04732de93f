"""Fitting time beside mgcv, gamrs and pyGAM, in one run and on one thread each.

python -m benchmarks.speed [headline] [terms] [scale] [--peers PYTHON] [--chart FILE]

mgcv needs Rscript on the PATH. gamrs has no wheel for our Python and pyGAM pins NumPy, so both run
in the interpreter given.
"""

import argparse
import os
import subprocess
import tempfile
import time

import numpy as np
import pandas as pd
from scipy.special import expit
from threadpoolctl import threadpool_limits

from benchmarks import simulation as sim
from benchmarks.r import has_r, run_r
from benchmarks.tables import markdown
from benchmarks.timing import peak_bytes, seconds
from varcoef import GLMVaryingCoef

SIZES = [(1000, 2), (20_000, 2), (100_000, 2), (100_000, 10), (1_000_000, 2), (1_000_000, 10)]
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"], "1")
BAM = """
fit <- function(d) {
  for (name in intersect(c("g", "h"), names(d))) d[[name]] <- factor(d[[name]])
  knots <- list(hour = c(0, 24))
  run <- function(d) bam(formula, binomial, d, discrete = TRUE, nthreads = 1, knots = knots)
  run(head(d, 3000))
  seconds <- c()
  while (length(seconds) < 9 && sum(seconds) < 4)
    seconds <- c(seconds, system.time(model <- run(d))[["elapsed"]])
  c(min(seconds), mean((model$linear.predictors - d$eta)^2))
}
"""
GAMRS = """
import sys, timeit, gamrs, numpy as np, pandas as pd
rows = np.load(sys.argv[1])
X, y = pd.DataFrame(rows[:, :-1]).add_prefix("x"), rows[:, -1].copy()
terms = [gamrs.CrTerm("x0", k=20, by=name) for name in X.columns[1:]]
fit = lambda: gamrs.Gam(terms=terms, family="binomial", method="fREML").fit(X, y)
print(min(timeit.repeat(fit, number=1, repeat=25 if len(y) < 50_000 else 3)))
"""
PYGAM = """
import sys, time, numpy as np, pygam
rows = np.load(sys.argv[1])
terms = pygam.terms.TermList(*(pygam.s(0, by=j, n_splines=20) for j in range(1, rows.shape[1] - 1)))
start = time.perf_counter()
pygam.LogisticGAM(terms).gridsearch(rows[:, :-1], rows[:, -1], progress=False)
print(time.perf_counter() - start)
"""


def logistic_rows(n, n_curves, seed=0):
    rng = np.random.default_rng(seed)
    u, z = rng.random(n), rng.normal(size=(n_curves, n))
    curves = np.sin(3 * np.sqrt(np.arange(1, n_curves + 1))[:, None] * u) / np.sqrt(n_curves)
    columns = {f"z{j}": column for j, column in enumerate(z, 1)}
    frame = pd.DataFrame({"u": u, **columns, "y": rng.binomial(1, expit((curves * z).sum(axis=0)))})
    return frame, "y ~ " + " + ".join(f"vc({name}, u, k=20)" for name in columns)


def fitter(formula, frame, family="binomial", groups=None, **options):
    def call():
        model = GLMVaryingCoef.from_formula(formula, frame, family, groups=groups)
        return model.fit(progress=False, **options)

    return call


def bam(terms, frame):
    """Return bam's time and the squared error of its linear predictor."""
    if not has_r():
        return np.nan, np.nan
    return run_r(BAM, [frame.assign(eta=frame.get("eta", 0.0))], formula=f"y ~ {terms}")[0]


def _peer(script, frame, python, most_values):
    if python is None or frame.size > most_values:
        return np.nan
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/rows.npy", frame.to_numpy(float))
        printed = subprocess.check_output([python, "-c", script, f"{folder}/rows.npy"])
    return float(printed.split()[-1])


def headline(peers, chart):
    times, ratios = {}, {}
    for n, n_curves in SIZES:
        (frame, formula), label = logistic_rows(n, n_curves), f"{n:,} × {n_curves}"
        default = fitter(formula, frame)
        row = {"default": seconds(default)}
        row["curvature"] = seconds(fitter(formula, frame, penalty="curvature"))
        smooths = (f"s(u, by = {name}, k = 20, bs = 'cr')" for name in frame.columns[1:-1])
        row["bam"] = bam(" + ".join(smooths), frame)[0]
        row["gamrs"] = _peer(GAMRS, frame, peers, 5e6)
        times[label] = row | {"pyGAM": _peer(PYGAM, frame, peers, 5e5)}
        results = default()
        ratios[label] = {
            "bam / default": row["bam"] / row["default"],
            "bam / curvature": row["bam"] / row["curvature"],
            "GCV / REML": seconds(fitter(formula, frame, method="gcv")) / row["default"],
            "CV / REML": seconds(fitter(formula, frame, method="cv")) / row["default"],
            "predict / fit": seconds(lambda: results.predict(frame)) / row["default"],  # noqa: B023
            "memory / columns": peak_bytes(default) / frame.to_numpy(float).nbytes,
        }
    times = pd.DataFrame(times).T.rename_axis("rows × curves")
    print("Milliseconds:\n", markdown(1000 * times, 1), sep="\n")
    print(markdown(pd.DataFrame(ratios).T.rename_axis("rows × curves"), 1))
    if chart:
        _draw(times, chart)


def _draw(times, path):
    from varcoef import plotting

    figure, (ax,) = plotting.panels(1, figsize=(7.5, 3.6))
    names = {"default": "varcoef", "curvature": 'varcoef, penalty="curvature"', "bam": "mgcv bam"}
    for (name, column), color, marker in zip(times.items(), plotting.COLORS, "oo^sD", strict=False):
        face = "none" if name == "curvature" else color
        ax.plot(column, column.index, marker, color=color, mfc=face, label=names.get(name, name))
    ax.set_xscale("log")
    ax.invert_yaxis()
    ax.grid(axis="y", color="0.9")
    ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    plotting.label(ax, "seconds for a logistic fit, one thread", "rows × curves")
    figure.savefig(path, dpi=110)


def terms(n=100_000):
    rng = np.random.default_rng(1)
    d = pd.DataFrame(rng.random((n, 3)), columns=["u", "v", "w"])
    d[["z1", "z2", "z3"]] = rng.normal(size=(n, 3))
    d["g"], d["h"], d["hour"] = rng.integers(0, 6, n), rng.integers(0, 300, n), 24 * d["u"]
    wave, s = np.sin(2 * np.pi * d["u"]) * d["z1"], "k = 20, bs = 'cr'"
    cases = {
        "six-level factor": (
            np.sin(5 * d["u"] + d["g"]),
            "vc(C(g), u, k=20)",
            f"g + s(u, by = g, {s})",
        ),
        "cycle": (wave, "vc(z1, hour, period=24, k=20)", "s(hour, by = z1, k = 21, bs = 'cc')"),
        "surface": (wave * np.cos(4 * d["v"]), "vc(z1, u, v, k=8)", "te(u, v, by = z1, k = 8)"),
        "three modifiers": (
            wave + d["v"] ** 2 * d["z2"] + np.cos(7 * d["w"]) * d["z3"],
            "vc(z1, u, k=20) + vc(z2, v, k=20) + vc(z3, w, k=20)",
            f"s(u, by = z1, {s}) + s(v, by = z2, {s}) + s(w, by = z3, {s})",
        ),
        "300-level random effect": (
            wave + rng.normal(0, 0.5, 300)[d["h"]],
            "vc(z1, u, k=20) + re(h)",
            f"s(u, by = z1, {s}) + s(h, bs = 're')",
        ),
    }
    rows = {}
    for name, (eta, ours, theirs) in cases.items():
        frame = d.assign(eta=eta, y=rng.binomial(1, expit(eta)))
        call = fitter(f"y ~ {ours}", frame)
        own, (rival, error) = seconds(call), bam(theirs, frame)
        own_error = np.mean((call().predict(which="linear") - eta) ** 2)
        rows[name] = {"ms": 1000 * own, "bam, ms": 1000 * rival, "bam / ours": rival / own}
        rows[name]["squared error / bam's"] = own_error / error
    print(markdown(pd.DataFrame(rows).T))


def scale():
    frame, formula = logistic_rows(1_000_000, 2)
    plain, found = seconds(fitter(formula, frame)), {}
    for count in 50, 1000, 100_000:
        clustered = frame.assign(g=np.random.default_rng(0).integers(0, count, len(frame)))
        call = fitter(formula, clustered, groups="g")
        found[f"1e6 rows, {count:,} clusters, with errors / plain fit"] = (
            seconds(lambda: call().bse) / plain  # noqa: B023
        )
    levels = frame[:100_000].assign(g=np.arange(100_000) % 10_000)
    found["seconds for 10,000 levels in 1e5 rows"] = seconds(fitter(f"{formula} + re(g)", levels))
    for family in "gaussian", "binomial":
        classed, start = [], time.perf_counter()
        for seed in range(10):
            rows, text, truth = sim.draw_candidates(np.random.default_rng(seed), family)
            model = GLMVaryingCoef.from_formula(text, rows, family)
            classed.append(np.where(model.fit_regularized(progress=False).structure == truth, 1, 0))
        found[f"50 candidates, {family}: seconds"] = (time.perf_counter() - start) / 10
        found[f"50 candidates, {family}: % classed rightly"] = 100 * np.mean(classed)
        found[f"50 candidates, {family}: % of true ones"] = (
            100 * np.mean(classed, axis=0)[:6].mean()
        )
    large = fitter(formula, logistic_rows(10_000_000, 2)[0])
    one = seconds(large, 4)
    with threadpool_limits(2):
        found["1e7 rows: one thread / two"] = one / seconds(large, 4)
    found["1e7 rows / 1e6 rows"] = one / plain
    print(markdown(pd.Series(found).to_frame("measured")))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["headline", "terms", "scale"])
    parser.add_argument("--peers")
    parser.add_argument("--chart")
    arguments = parser.parse_args()
    os.environ.update(ONE_THREAD)
    parts = {"headline": lambda: headline(arguments.peers, arguments.chart)}
    parts |= {"terms": terms, "scale": scale}
    with threadpool_limits(1):
        for part in arguments.parts:
            parts[part]()


if __name__ == "__main__":
    main()
