"""Data with known curves. The tests draw on this too."""

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

# The default's priors were chosen on DEVELOPMENT alone; figures are reported on HELD_OUT.
DEVELOPMENT = {
    "constant": lambda x: 0 * x,
    "line": lambda x: x,
    "parabola": lambda x: (x - 0.5) ** 2,
    "slow sine": lambda x: np.sin(2 * np.pi * x),
    "fast sine": lambda x: np.sin(6 * np.pi * x),
    "narrow bump": lambda x: np.exp(-0.5 * ((x - 0.5) / 0.05) ** 2),
    "step": lambda x: expit((x - 0.4) / 0.02),
    "saturation": lambda x: 1 - np.exp(-6 * x),
}
HELD_OUT = {
    "flat": lambda x: 0 * x,
    "falling line": lambda x: -x,
    "cubic": lambda x: (x - 0.2) * (x - 0.6) * (x - 0.9),
    "exponential": lambda x: np.exp(3 * x),
    "hockey stick": lambda x: np.maximum(x - 0.63, 0),
    "wide bump": lambda x: np.exp(-0.5 * ((x - 0.35) / 0.15) ** 2),
    "two peaks": lambda x: x**10 * (1 - x) ** 6 * 1e5 * 0.2 + x**3 * (1 - x) ** 10 * 1e3,
    "damped wave": lambda x: np.exp(-3 * x) * np.cos(5 * np.pi * x),
    "chirp": lambda x: np.sin(11 * x**2),
    "soft switch": lambda x: np.tanh((x - 0.72) / 0.08),
}
FAMILIES = ("gaussian", "binomial", "poisson")
INFORMATION = {"gaussian": 1.0, "binomial": 0.2, "poisson": 2.2}  # roughly, per row
AMPLITUDE = {"gaussian": 0.5, "binomial": 0.7, "poisson": 0.25}  # standard deviation of a curve
GRID = (np.arange(50) + 0.5) / 50
CONSTANT = 0.3


def standardized(shape, amplitude):
    """Give a shape a mean of CONSTANT and a standard deviation of ``amplitude``."""
    values = shape(np.linspace(0, 1, 1001))
    return lambda x: CONSTANT + amplitude * (shape(x) - values.mean()) / (values.std() or 1)


def respond(rng, family, eta):
    if family == "gaussian":
        return eta + rng.normal(size=len(eta))
    return rng.binomial(1, expit(eta)) if family == "binomial" else rng.poisson(np.exp(eta + 0.5))


def draw(rng, curve, family, n, skewed=False):
    """Return rows in which z1's coefficient is ``curve``, z2's is constant and z3's is zero."""
    normal = rng.normal(size=n)
    x, z = ndtr(normal), rng.normal(size=(3, n))
    y = respond(rng, family, 0.2 + curve(x) * z[0] + CONSTANT * z[1])
    u = np.exp(normal) if skewed else x
    return pd.DataFrame({"y": y, "z1": z[0], "z2": z[1], "z3": z[2], "u": u})


def draw_clusters(rng, curve, family, n_groups, within, size=8):
    """Return subjects with their own intercepts and slopes; u varies ``within`` them, or not."""
    group = np.repeat(np.arange(n_groups), rng.integers(size // 2, 3 * size // 2 + 1, n_groups))
    u = rng.random(len(group)) if within else rng.random(n_groups)[group]
    z = rng.normal(size=(3, len(group)))
    # Under a log link, such effects change the population's curves by no more than a constant.
    own = rng.normal(0, 0.5 if family == "gaussian" else 0.15, (4, n_groups))[:, group]
    eta = 0.2 + own[3] + (np.add(own[:3], [curve(u), CONSTANT + 0 * u, 0 * u]) * z).sum(axis=0)
    columns = {"y": respond(rng, family, eta), "u": u, "g": group}
    return pd.DataFrame({**columns, "z1": z[0], "z2": z[1], "z3": z[2]})


def draw_candidates(rng, family, n=2000):
    """Return 50 candidates: three vary, three are constant, and the others have no effect."""
    u, z = rng.random(n), rng.normal(size=(50, n))
    effects = [np.sin(2 * np.pi * u), 2 * u, 2 * np.exp(-30 * (u - 0.5) ** 2), 0.8, -0.6, 0.5]
    y = respond(rng, family, sum(effect * z[j] for j, effect in enumerate(effects)))
    frame = pd.DataFrame({"y": y, "u": u, **{f"z{j}": column for j, column in enumerate(z)}})
    formula = f"y ~ vc({' + '.join(frame.columns[2:])}, u)"
    return frame, formula, ["varying"] * 3 + ["constant"] * 3 + ["zero"] * 44
