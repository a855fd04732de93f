import numpy as np
import pandas as pd
import pytest
from scipy.special import expit


@pytest.fixture
def data():
    """One curve for z, a constant for x, and a response of each kind."""
    rng, n = np.random.default_rng(0), 800
    frame = pd.DataFrame({"u": rng.random(n), "v": rng.random(n), "g": rng.choice([*"abc"], n)})
    frame["z"], frame["x"] = rng.normal(size=(2, n))
    frame["h"], frame["w"] = rng.integers(0, 40, n), rng.integers(1, 4, n)
    frame["eta"] = eta = 0.2 + np.sin(6 * frame["u"]) * frame["z"] + 0.5 * frame["x"]
    return frame.assign(
        y=eta + rng.normal(size=n),
        binary=rng.binomial(1, expit(eta)),
        count=rng.poisson(np.exp(eta / 2)),
        positive=rng.gamma(8, np.exp(eta / 4) / 8),
        label=np.array([*"pqr"])[np.digitize(eta + rng.logistic(size=n), [-0.7, 0.7])],
    )
