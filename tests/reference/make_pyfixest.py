"""Write pyfixest.json: fits to wagepan, which test_fixed_effects.py repeats.

python tests/reference/make_pyfixest.py path/to/wagepan.csv.gz   (needs pyfixest)
"""

import json
import sys
from pathlib import Path

import pandas as pd

RIGHT = "union + married + expersq"
CASES = {
    "one": ("lwage", "nr", "iid"),
    "two": ("lwage", "nr + year", "iid"),
    "hetero": ("lwage", "nr + year", "hetero"),
    "nested": ("lwage", "nr + year", {"CRV1": "nr"}),
    "coarser": ("lwage", "nr + year", {"CRV1": "educ"}),
    "crossing": ("lwage", "year + educ", {"CRV1": "nr"}),
    "two_ways": ("lwage", "nr + year", {"CRV1": "nr + year"}),
    "interacted": ("lwage", "nr + year^black", {"CRV1": "nr"}),
    "weighted": ("lwage", "nr + year", {"CRV1": "nr"}),
    "poisson": ("hours", "nr + year", {"CRV1": "nr"}),
}


def main():
    import pyfixest

    data, found = pd.read_csv(sys.argv[1]), {}
    for name, (response, factors, vcov) in CASES.items():
        fit = pyfixest.fepois if name == "poisson" else pyfixest.feols
        weights = {"weights": "hours"} if name == "weighted" else {}
        table = fit(f"{response} ~ {RIGHT} | {factors}", data, vcov=vcov, **weights).tidy()
        found[name] = table[["Estimate", "Std. Error", "Pr(>|t|)"]].to_numpy().T.tolist()
    Path(__file__).with_name("pyfixest.json").write_text(json.dumps(found) + "\n")


if __name__ == "__main__":
    main()
