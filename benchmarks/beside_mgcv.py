"""How often a constant coefficient is said to vary, by varcoef's default and by mgcv.

python -m benchmarks.beside_mgcv [--repeats 400]

mgcv's test of constancy is that of z + ti(u, by = z), with REML, and weights as prior weights.
"""

import argparse

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks import robustness
from benchmarks.r import run_r
from benchmarks.tables import markdown

CONDITIONS = {name: draw for each in robustness.SETS.values() for name, draw in each.items()}
ROWS = {
    "the model is right": ["Gaussian, 400"],
    "rows and residuals are real, ten tables": [name for name in CONDITIONS if ", linear" in name],
    "the variance depends on z": ["variance in z, 400", "fan, 400"],
    "Poisson counts are overdispersed": ["overdispersed, 400"],
    "rows have sampling weights": ["weighted Gaussian, 400", "weighted binary, 1000"],
    "z correlates with u": ["leak, 1000"],
    "z acts nonlinearly and correlates with u": ["nonlinear, 400"],
    "errors are AR(0.5) in time": ["AR 0.5"],
}
MGCV = """
fit <- function(d) {
  by <- intersect(c("z1", "z2", "z"), names(d))
  k <- min(10, length(unique(d$u)))
  terms <- c(by, sprintf("s(u, k = %d)", k), sprintf("ti(u, by = %s, k = %d)", by, k))
  g <- gam(reformulate(terms, "y"), family, d, weights = w, method = "REML")
  tail(summary(g)$s.pv, 1)
}
"""


def rejected(name, repeats):
    """Return both packages' rates for the last multiplier, whose coefficient is constant."""
    cases = list(robustness.cases(name, CONDITIONS[name], 1, range(repeats)))
    first = cases[0]
    ours = [robustness.assess(case)[f"p_constant {len(first.constant) - 1}"] for case in cases]
    frames = [case.frame if first.roles else case.frame.assign(w=1.0) for case in cases]
    return np.mean(ours), 100 * np.mean(run_r(MGCV, frames, family=first.family) < 0.05)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=400)
    repeats = parser.parse_args().repeats
    names = [name for names in ROWS.values() for name in names]
    found = Parallel(n_jobs=-1)(delayed(rejected)(name, repeats) for name in names)
    rates = pd.DataFrame(found, names, ["varcoef", "mgcv"])
    table = pd.DataFrame({row: rates.loc[names].mean() for row, names in ROWS.items()}).T
    print(markdown(table.rename_axis("The coefficient is constant, and"), 0))


if __name__ == "__main__":
    main()
