"""Combining forecasts with weights that vary in time, by rolling origin.

python -m benchmarks.forecasts
"""

import warnings

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import TimeSeriesSplit
from threadpoolctl import threadpool_limits

from varcoef.datasets import load_table
from varcoef.stacking import LinearCombiner, out_of_fold_features


def rolling(forecasts, y, n_origins):
    """Return the RMSE over the last half of the rows, each part forecast from all before it."""
    time, errors = pd.DataFrame({"t": np.arange(len(y))}), {"constant": [], "dynamic": []}
    for past, future in TimeSeriesSplit(n_origins, test_size=len(y) // 2 // n_origins).split(y):
        for name, found in errors.items():
            columns = ["t"] if name == "dynamic" else []
            before, after = (time.loc[rows, columns] for rows in (past, future))
            combiner = LinearCombiner().fit(forecasts.iloc[past], y[past], before)
            found.append(combiner.predict(forecasts.iloc[future], after) - y[future])
    return pd.Series({name: np.sqrt(np.mean(np.square(own))) for name, own in errors.items()})


def simulated(moves, correlation=0.9, n=600, repeats=30, seed=1):
    """The first forecast's weight stays at a half, or goes from 1 to 0."""
    rng, found = np.random.default_rng(seed), []
    for _ in range(repeats):
        a, b, noise = rng.normal(size=(3, n)) * [[2], [2], [np.sqrt(1 - correlation**2)]]
        share = np.linspace(1, 0, n) if moves else 0.5
        y = share * a + (1 - share) * b + lfilter([1], [1, -correlation], noise)
        found.append(rolling(pd.DataFrame({"a": a, "b": b}), y, 4))
    return pd.DataFrame(found).mean()


def real(X, y, n_origins):
    members = [("line", LinearRegression()), ("trees", ExtraTreesRegressor(30, min_samples_leaf=3))]
    rows = X.notna().all(axis=1) & y.notna()
    found = out_of_fold_features(members, X[rows], y[rows], cv=TimeSeriesSplit(10)).dropna()
    return rolling(found.reset_index(drop=True), y[found.index].to_numpy(), n_origins)


def main():
    table = {
        f"{'moving' if moves else 'steady'} weights, AR({rho})": simulated(moves, rho)
        for moves in (False, True)
        for rho in (0, 0.9, 0.98)
    }
    chicago, macro = load_table("chicago"), load_table("usmacrog")
    table["chicago, deaths"] = real(chicago[["tmpd", "o3median"]], chicago["death"], 10)
    lagged = macro[["inflation", "unemp", "tbill"]].shift()
    for name in lagged:
        table[f"usmacrog, {name}"] = real(lagged, macro[name], 20)
    table = pd.DataFrame(table).T
    print(table.assign(ratio=table["dynamic"] / table["constant"]).round(3).to_string())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        main()
