"""Level, power and coverage by seeded simulation, beside mgcv's where R is installed.

python -m benchmarks.calibration [independent] [rival] [clusters] [--repeats 16]

Each data set has a shaped curve, a constant one and a zero one. The shaped curve is in turn
clear, or so weak that tests find it about half the time.
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special, stats

from benchmarks import simulation as sim
from benchmarks.r import has_r, run_r
from benchmarks.tables import markdown
from varcoef import GLMVaryingCoef

WEAK_CHI_SQUARE = 10
RATES = ["p_zero", "p_constant", "pointwise", "simultaneous", "contrast", "derivative"]
# mgcv centres a curve, and so can test its constancy, only if it is written as ti().
MGCV = """
fit <- function(d) {
  g <- gam(y ~ s(u, by = z1) + s(u, by = z2) + s(u, by = z3), family, d, method = "REML")
  h <- gam(y ~ z1 + z2 + ti(u, by = z1, k = 10) + ti(u, by = z2, k = 10) + s(u, by = z3),
           family, d, method = "REML")
  at <- data.frame(u = (1:50 - 0.5) / 50, z1 = 1, z2 = 1, z3 = 1)
  p <- predict(g, at, type = "terms", se.fit = TRUE)
  c(summary(g)$s.pv[c(3, 1)], summary(h)$s.pv[c(2, 1)], p$fit[, 1], p$se.fit[, 1])
}
"""


def shaped(shape, family, n, weak):
    """Return the curve; a weak one has a mean near zero too, so that p_zero has work to do."""
    if not weak:
        return sim.standardized(shape, sim.AMPLITUDE[family])
    amplitude = np.sqrt(WEAK_CHI_SQUARE / (n * sim.INFORMATION[family]))
    return lambda x: sim.standardized(shape, amplitude)(x) - sim.CONSTANT + amplitude / 2


def assess(frame, curve, family, skewed=False, groups=None, **options):
    model = GLMVaryingCoef.from_formula("y ~ vc(z1 + z2 + z3, u)", frame, family, groups=groups)
    results = model.fit(progress=False, **options)
    at = np.exp(special.ndtri(sim.GRID)) if skewed else sim.GRID
    band, table, truth = results.curve("z1", at), results.curve_table().to_numpy(), curve(sim.GRID)
    change, slope = results.contrast("z1", at[10], at[30]), results.derivative("z1", at)
    true_slope = (curve(sim.GRID + 1e-6) - curve(sim.GRID - 1e-6)) / 2e-6
    if skewed:  # the curve is a function of u's quantile
        true_slope *= stats.lognorm(1).pdf(at)
    return {
        "contrast": change["ci_lower"] <= truth[10] - truth[30] <= change["ci_upper"],
        "derivative": np.mean(
            (slope["ci_lower"] <= true_slope) & (true_slope <= slope["ci_upper"])
        ),
        "null zero": table[2, 2],
        "null constant": table[1, 3],
        "shaped zero": table[0, 2],
        "shaped constant": table[0, 3],
        "pointwise": np.mean((band["ci_lower"] <= truth) & (truth <= band["ci_upper"])),
        "simultaneous": np.all((band["band_lower"] <= truth) & (truth <= band["band_upper"])),
    }


def rates(runs, *margins):
    """Percentages by each margin, and for the shape that is covered worst."""
    runs = runs.assign(p_zero=runs["null zero"] < 0.05, p_constant=runs["null constant"] < 0.05)
    groups = [("all", runs)]
    for margin in margins:
        groups += [
            (f"{margin} = {value}", part) for value, part in runs.groupby(margin, sort=False)
        ]
    worst = runs.groupby("shape")["pointwise"].mean().idxmin()
    groups.append((f"worst shape: {worst}", runs[runs["shape"] == worst]))
    rows = {name: {"data sets": len(part), **100 * part[RATES].mean()} for name, part in groups}
    return pd.DataFrame(rows).T.astype({"data sets": int}).astype(object)


def _gather(run, settings):
    results = Parallel(n_jobs=-1)(delayed(run)(seed, *each) for seed, each in enumerate(settings))
    return pd.DataFrame([row for rows in results for row in rows])


def independent(shapes, repeats, sizes=(200, 2000, 20_000)):
    def run(seed, name, family, n, skewed, weak, _):
        curve = shaped(shapes[name], family, n, weak)
        frame = sim.draw(np.random.default_rng([1, seed]), curve, family, n, skewed)
        method = ("reml", "gcv", "reml", "cv")[seed % 4]
        setting = {"shape": name, "family": family, "n": n, "u": ("uniform", "skewed")[skewed]}
        setting |= {"method": method, "signal": ("clear", "weak")[weak]}
        return [setting | assess(frame, curve, family, skewed, method=method)]

    both = (False, True)
    return _gather(run, product(shapes, sim.FAMILIES, sizes, both, both, range(repeats)))


def clusters(shapes, repeats, counts=(30, 100, 300)):
    def run(seed, name, family, n_groups, within, _):
        curve = shaped(shapes[name], family, 8 * n_groups, False)
        frame = sim.draw_clusters(np.random.default_rng([2, seed]), curve, family, n_groups, within)
        setting = {"shape": name, "family": family, "clusters": n_groups}
        setting["u"] = "varying within" if within else "constant within"
        return [setting | assess(frame, curve, family, groups="g")]

    return _gather(run, product(shapes, sim.FAMILIES, counts, (True, False), range(repeats)))


def rival(shapes, repeats):
    """Fit weak curves with both packages, and hold each test to a true size of 5%."""

    def run(seed, name, family, n):
        rng, curve = np.random.default_rng([3, seed]), shaped(shapes[name], family, n, True)
        frames = [sim.draw(rng, curve, family, n) for _ in range(repeats)]
        rows = [{"package": "varcoef"} | assess(frame, curve, family) for frame in frames]
        for values in run_r(MGCV, frames, family=family):
            tests = ["null zero", "shaped zero", "null constant", "shaped constant"]
            covered = np.abs(values[4:54] - curve(sim.GRID)) <= 1.96 * values[54:]
            found = dict(zip(tests, values[:4], strict=True)) | {"pointwise": covered.mean()}
            rows.append({"package": "mgcv"} | found)
        return [{"shape": name} | row for row in rows]

    return _gather(run, product(shapes, sim.FAMILIES, (200, 600)))


def power_table(runs):
    table = {}
    for package, part in runs.groupby("package", sort=False):
        varying, column = part[~part["shape"].isin(["flat", "constant"])], {}
        for test in ("zero", "constant"):
            found = varying[f"shaped {test}"] < part[f"null {test}"].quantile(0.05)
            column[f"p_{test}: size"] = (part[f"null {test}"] < 0.05).mean()
            column[f"p_{test}: power"] = found.mean()
            column[f"p_{test}: power, worst shape"] = found.groupby(varying["shape"]).mean().min()
        column["pointwise coverage"] = part["pointwise"].mean()
        column["pointwise coverage, worst shape"] = part.groupby("shape")["pointwise"].mean().min()
        table[package] = column
    return 100 * pd.DataFrame(table)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["independent", "rival", "clusters"])
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--repeats", type=int, default=16)
    arguments = parser.parse_args()
    shapes = sim.DEVELOPMENT if arguments.development else sim.HELD_OUT
    if "independent" in arguments.parts:
        runs = independent(shapes, arguments.repeats)
        print(markdown(rates(runs, "family", "n", "u", "method", "signal"), 1))
    if "rival" in arguments.parts and has_r():
        print(markdown(power_table(rival(shapes, arguments.repeats)), 1))
    if "clusters" in arguments.parts:
        print(markdown(rates(clusters(shapes, arguments.repeats), "family", "clusters", "u"), 1))


if __name__ == "__main__":
    main()
