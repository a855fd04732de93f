"""Held-out deviance on real tables, as a ratio to mgcv's on the same folds.

python -m benchmarks.held_out

It reads the folder ``suite`` in VARCOEF_DATA, whose index holds mgcv's deviances.
"""

import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from statsmodels.genmod import families

from benchmarks.tables import markdown
from varcoef import GLMVaryingCoef
from varcoef.datasets.cache import data_folder


def held_out_deviance(table, formula, family, **options):
    unit = getattr(families, family.capitalize())()
    response, total = formula.split("~")[0].strip(), 0.0
    for fold in range(5):
        train, test = table[table["fold"] != fold], table[table["fold"] == fold]
        with warnings.catch_warnings(action="ignore"):
            results = GLMVaryingCoef.from_formula(formula, train, family).fit(**options)
        total += unit.deviance(test[response].to_numpy(float), results.predict(test).to_numpy())
    return total


def ratios(**options):
    folder = data_folder() / "suite"
    index = pd.read_csv(folder / "index.csv", index_col="id")

    def run(model):
        table = pd.read_csv(folder / f"{model['table']}.csv.gz")
        return held_out_deviance(table, model["formula"], model["family"], **options)

    found = Parallel(n_jobs=-1)(delayed(run)(model) for _, model in index.iterrows())
    return found / index["mgcv_deviance"]


def main():
    found = ratios()
    found["geometric mean"] = np.exp(np.log(found).mean())
    print(markdown(found.to_frame("held-out deviance / mgcv's"), 3))


if __name__ == "__main__":
    main()
