"""Level, power, coverage and error of the default fit where rows are not tidy.

python -m benchmarks.robustness [SET ...] [--only TEXT] [--repeats 400] [--seed 1] [--nonrobust]
"""

import argparse
import warnings
import zlib

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.conditions import dependent, independent, untuned
from benchmarks.tables import markdown
from varcoef import GLMVaryingCoef

SETS = {
    "tidy": independent.TIDY,
    "untidy": independent.UNTIDY,
    "real": independent.REAL,
    "series": dependent.SERIES,
    "uncorrelated": dependent.UNCORRELATED,
    "clusters": dependent.CLUSTERS,
    "families": untuned.FAMILIES,
    "terms": untuned.TERMS,
    "designs": untuned.DESIGNS,
    "shocks": untuned.SHOCKS,
}
TESTS = ["p_constant", "p_zero", "p_equal"]


def assess(case, **options):
    """Return rates in percent. A test that gives no p-value does not reject."""
    with warnings.catch_warnings(action="ignore"):
        model = GLMVaryingCoef.from_formula(case.formula, case.frame, case.family, **case.roles)
        results = model.fit(progress=False, **case.options | options)
        table = results.curve_table()

    def rejected(test, names):
        curves = (name if name in table.index else f"vc({name}, u)" for name in names)
        return [table.loc[curve, test] < 0.05 for curve in curves]

    found = {
        **{f"p_constant {i}": [p] for i, p in enumerate(rejected("p_constant", case.constant))},
        **{f"p_zero {i}": [p] for i, p in enumerate(rejected("p_zero", case.zero))},
        "p_equal": [results.p_equal[term] < 0.05 for term in case.equal],
        "power": rejected("p_constant", case.varying),
        "serial": [getattr(results, "autocorrelation", None) is not None],
    }
    curves = [results.curve(name, case.at).assign(truth=t) for name, t in case.truth.items()]
    if curves:
        c = pd.concat(curves)
        found["coverage"] = ~((c["truth"] < c["ci_lower"]) | (c["truth"] > c["ci_upper"]))
        found["error"] = 10 * (c["coef"] - c["truth"]) ** 2
    return {key: 100 * np.mean(values) for key, values in found.items() if len(values)}


def cases(name, draw, seed, repeats):
    """Yield data sets, each of which depends on its condition's name and its number alone."""
    for i in repeats:
        yield draw(np.random.default_rng([seed, zlib.crc32(name.encode()), i]))


def measure(conditions, repeats, seed=1, **options):
    """Tabulate conditions. Where several curves are null, a test's size is their largest."""

    def run(name, part):
        return [assess(case, **options) for case in cases(name, conditions[name], seed, part)]

    parts = np.array_split(np.arange(repeats), 2)
    jobs = [(name, part) for name in conditions for part in parts]
    found = Parallel(n_jobs=-1)(delayed(run)(*job) for job in jobs)
    rows = [
        {"condition": name} | row
        for (name, _), rows in zip(jobs, found, strict=True)
        for row in rows
    ]
    means = pd.DataFrame(rows).groupby("condition", sort=False).mean()
    sizes = {test: means.filter(like=test).max(axis=1) for test in TESTS}
    table = pd.DataFrame(sizes).join(means.filter(["coverage", "power", "error", "serial"]))
    return table.dropna(axis=1, how="all")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(SETS))
    parser.add_argument("--only", default="")
    parser.add_argument("--repeats", type=int, default=400)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--nonrobust", action="store_true")
    arguments = parser.parse_args()
    options = {"cov_type": "nonrobust"} if arguments.nonrobust else {}
    for name in arguments.sets:
        conditions = {key: draw for key, draw in SETS[name].items() if arguments.only in key}
        table = measure(conditions, arguments.repeats, arguments.seed, **options)
        table.loc["mean"] = table.mean()
        print(markdown(table.rename_axis(name), 1), flush=True)


if __name__ == "__main__":
    main()
