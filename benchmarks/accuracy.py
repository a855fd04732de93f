"""Squared error and intervals of the curves, beside mgcv::gam(method="REML") with its defaults.

python -m benchmarks.accuracy [--development] [--repeats 10]

Each model has one shaped curve and one constant. mgcv's intervals are its unconditional ones.
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats

from benchmarks import simulation as sim
from benchmarks.calibration import shaped
from benchmarks.r import run_r
from benchmarks.tables import markdown
from varcoef import GLMVaryingCoef

SIZES = (200, 1000, 5000)
SPREADS = {"uniform": stats.uniform, "skewed": stats.beta(1.2, 3)}
MGCV = """
fit <- function(d) {
  g <- gam(y ~ s(u, by = z1) + s(u, by = z2), family, d, method = "REML")
  new <- data.frame(u = quantile(d$u, (1:50 - 0.5) / 50), z1 = 1, z2 = 1)
  p <- predict(g, new, type = "terms", se.fit = TRUE, unconditional = TRUE)
  c(p$fit, p$se.fit)
}
"""


def cells(shapes, repeats, sizes=SIZES):
    """Yield each setting, its data sets, and its shaped curve."""
    settings = product(shapes, sim.FAMILIES, sizes, ("weak", "clear"), SPREADS)
    for seed, (name, family, n, signal, spread) in enumerate(settings):
        rng = np.random.default_rng([seed, len(shapes)])
        curve, frames = shaped(shapes[name], family, n, signal == "weak"), []
        for _ in range(repeats):
            u, z = SPREADS[spread].ppf(rng.random(n)), rng.normal(size=(2, n))
            y = sim.respond(rng, family, 0.2 + curve(u) * z[0] + sim.CONSTANT * z[1])
            frames.append(pd.DataFrame({"y": y, "z1": z[0], "z2": z[1], "u": u}))
        yield (
            {"shape": name, "family": family, "n": n, "signal": signal, "u": spread},
            frames,
            curve,
        )


def judge(frame, curve, coef, lower, upper):
    """Return, for the shaped curve and the constant one, the means of four measures."""
    truth = np.array([curve(frame["u"].quantile(sim.GRID).to_numpy()), sim.CONSTANT + 0 * sim.GRID])
    missed = np.maximum(lower - truth, 0) + np.maximum(truth - upper, 0)
    # The interval score of Gneiting and Raftery (2007): the width, and 2 / alpha times any miss.
    measures = (coef - truth) ** 2, upper - lower, upper - lower + 40 * missed, missed == 0
    return np.mean(measures, axis=2)


def ours(frames, family, curve, **options):
    found = []
    for frame in frames:
        results = GLMVaryingCoef.from_formula("y ~ vc(z1 + z2, u)", frame, family).fit(**options)
        tables = [results.curve(name, frame["u"].quantile(sim.GRID)) for name in ("z1", "z2")]
        columns = ([table[c] for table in tables] for c in ("coef", "ci_lower", "ci_upper"))
        found.append(judge(frame, curve, *map(np.array, columns)))
    return np.mean(found, axis=0)


def theirs(frames, family, curve):
    fits = run_r(MGCV, frames, family=family).reshape(-1, 2, 2, len(sim.GRID))
    pairs = zip(frames, fits, strict=True)
    return np.mean([judge(f, curve, b, b - 1.96 * se, b + 1.96 * se) for f, (b, se) in pairs], 0)


def compare(setting, own, rival):
    for i, kind in enumerate(["varying", "constant"]):
        flat = setting["shape"] in ("flat", "constant")
        ratios = np.log(own[:3, i] / rival[:3, i])
        yield (
            setting
            | {"curve": "constant" if flat else kind}
            | dict(zip(["squared error", "width", "interval score"], ratios, strict=True))
            | {"coverage": 100 * own[3, i], "mgcv's coverage": 100 * rival[3, i]}
        )


def tabulate(rows):
    """Geometric means of the ratios to mgcv; the rows after the first two are of varying curves."""
    runs = pd.DataFrame(rows)
    varying, measures = runs[runs["curve"] == "varying"], runs.columns[-5:]
    parts = [runs.groupby("curve")[measures].mean()]
    parts += [varying.groupby(key, sort=False)[measures].mean() for key in runs.columns[:5]]
    table = pd.concat(parts)
    table[measures[:3]] = np.exp(table[measures[:3]])
    return table


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--repeats", type=int, default=10)
    arguments = parser.parse_args()
    shapes = sim.DEVELOPMENT if arguments.development else sim.HELD_OUT

    def run(setting, frames, curve):
        both = (fit(frames, setting["family"], curve) for fit in (ours, theirs))
        return list(compare(setting, *both))

    found = Parallel(n_jobs=-1)(delayed(run)(*cell) for cell in cells(shapes, arguments.repeats))
    print(markdown(tabulate([row for rows in found for row in rows])))


if __name__ == "__main__":
    main()
