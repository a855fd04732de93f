"""Simulated tables: that of Han and Wilson, section 4, and a trial for the examples."""

import numpy as np
import pandas as pd
from scipy.special import expit

from varcoef._engine.hermite import normal_nodes
from varcoef.glm.checks import check_whole


def make_dynamic_stacking(case: int, n: int = 2000, seed: int | None = 0) -> pd.DataFrame:
    """Simulate two classifiers, the first of which has a weight that depends on ``u``.

    ``logit P(y = 1) = -3 + beta(u) * z1 + 3 * z2 + w``, where ``z1``, ``z2`` and ``u`` are
    uniform on [0, 1] and the unobserved ``w`` is standard normal.

    Parameters
    ----------
    case : {1, 2, 3}
        ``beta(u)`` is ``3``, ``3 * u`` or ``3 * sin(6 * u)``.
    n : int, default 2000
        Number of rows.
    seed : int or None, default 0
        Seed of the random numbers.

    Returns
    -------
    pandas.DataFrame
        Columns ``y`` (0 or 1), ``z1``, ``z2`` and ``u``.

    Notes
    -----
    A model that does not see ``w`` estimates coefficients about 0.85 times those above.

    References
    ----------
    Han and Wilson (2016). Dynamic stacked generalization for node classification on networks.
    arXiv:1610.04804.

    Examples
    --------
    >>> from varcoef.datasets import make_dynamic_stacking
    >>> make_dynamic_stacking(3, n=5).columns.tolist()
    ['y', 'z1', 'z2', 'u']
    """
    check_whole("n", n, 1)
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.uniform(size=(n, 3)), columns=["z1", "z2", "u"])
    eta = _linear_predictor(case, data) + rng.normal(size=n)
    data.insert(0, "y", rng.binomial(1, expit(eta)))
    return data


def dynamic_stacking_probability(case: int, data: pd.DataFrame) -> pd.Series:
    """Give the true ``P(y = 1 | z1, z2, u)`` of the simulation, which no model can beat.

    Parameters
    ----------
    case : {1, 2, 3}
        As in :func:`make_dynamic_stacking`.
    data : pandas.DataFrame
        With columns ``z1``, ``z2`` and ``u``.

    Returns
    -------
    pandas.Series
        On the index of ``data``, with the unobserved noise integrated out.

    Examples
    --------
    >>> import pandas as pd
    >>> from varcoef.datasets import dynamic_stacking_probability
    >>> middle = pd.DataFrame({"z1": [0.5], "z2": [0.5], "u": [0.1]})
    >>> dynamic_stacking_probability(1, middle).round(6).tolist()
    [0.5]
    """
    noise, weight = normal_nodes(30)
    eta = _linear_predictor(case, data)[:, None] + noise
    return pd.Series(expit(eta) @ weight, index=data.index, name="probability")


def _linear_predictor(case: int, data: pd.DataFrame) -> np.ndarray:
    if case not in (1, 2, 3):
        raise ValueError(f"case must be 1 (constant), 2 (linear) or 3 (sine), not {case!r}.")
    u = data["u"].to_numpy()
    shape = {1: 1.0, 2: u, 3: np.sin(6 * u)}[case]
    return -3 + 3 * shape * data["z1"].to_numpy() + 3 * data["z2"].to_numpy()


def make_trial(n: int = 2000, seed: int | None = 0) -> pd.DataFrame:
    """Simulate a randomised trial whose treatment helps the young, and only at first.

    Parameters
    ----------
    n : int, default 2000
        Number of patients.
    seed : int or None, default 0
        Seed of the random numbers.

    Returns
    -------
    pandas.DataFrame
        ``arm`` (control or treated), ``age``, the ``dose`` of a second drug, ``site`` and
        ``clinic``; and four outcomes: ``recovered`` (0 or 1), a ``score`` whose noise grows with
        age, a count of ``visits``, and ``months`` until death or censoring, with ``died``.

    Examples
    --------
    >>> from varcoef.datasets import make_trial
    >>> make_trial().shape
    (2000, 10)
    """
    check_whole("n", n, 1)
    rng = np.random.default_rng(seed)
    age, dose = rng.uniform(20, 80, n).round(), rng.gamma(9, 0.25, n).round(1)
    treated, site, clinic = rng.integers(0, [[2], [3], [40]], (3, n))
    benefit = 1.6 * expit((50 - age) / 6) * treated
    eta = 0.2 - ((age - 35) / 35) ** 2 + benefit + 0.5 * (dose - 2.25) + 0.3 * (site - 1)
    noise = rng.normal(0, 2, 40)[clinic] + rng.normal(0, age / 10)
    # For 8 months the treatment cuts the hazard to a third.
    rate, early = np.exp((age - 50) / 25) / 20, np.where(treated, 1 / 3, 1)
    needed = rng.exponential(size=n) / rate
    death = np.where(needed < 8 * early, needed / early, needed + 8 * (1 - early))
    end = rng.uniform(12, 36, n)
    columns = {
        "arm": np.array(["control", "treated"])[treated],
        "age": age,
        "dose": dose,
        "site": np.array([*"ABC"])[site],
        "clinic": clinic,
        "recovered": rng.binomial(1, expit(eta)),
        "score": (60 + 5 * eta + noise).round(1),
        "visits": rng.poisson(np.exp(1 - eta / 3)) * (rng.random(n) > 0.15 + 0.1 * site),
        "months": np.ceil(100 * np.minimum(death, end)) / 100,
        "died": 1 * (death < end),
    }
    return pd.DataFrame(columns)
