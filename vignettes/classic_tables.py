"""
Three classic tables
====================

Engine exhaust, heart disease and air pollution: a Gaussian, a binary and a count response.
"""

import pandas as pd

from varcoef import GLMVaryingCoef
from varcoef.datasets import load_table

# %%
# Ethanol
# -------
# Nitrogen oxides rise with compression ``C``, but only at low equivalence ratios ``E``
# (Brinkman, 1981).

results = GLMVaryingCoef.from_formula("NOx ~ vc(1 + C, E)", load_table("ethanol")).fit()
print(results.summary())
results.plot()
results.plot_smoothing()

# %%
# Heart disease
# -------------
# Which risk factors matter among Western Cape men, and does any matter more with age
# (Rousseauw et al., 1983)? The group lasso sorts the candidates.

formula = "chd ~ famhist + vc(1 + tobacco + ldl + typea + sbp + obesity + alcohol, age)"
model = GLMVaryingCoef.from_formula(formula, load_table("saheart"), "binomial")
print(model.fit().curve_table().round(3))
selected = model.fit_regularized()
print(selected.structure)
selected.plot_path()

# %%
# Chicago
# -------
# Daily deaths over fourteen years (Peng and Welty, 2004). Successive days are alike, but
# in waves that no stationary process would give, so the basis for time grows until it holds
# the seasons.

chicago = load_table("chicago")
chicago["date"] = pd.date_range("1987-01-01", periods=len(chicago))
formula = "death ~ vc(1, date) + vc(1 + pm10median, tmpd, k=10)"
results = GLMVaryingCoef.from_formula(formula, chicago, "quasipoisson").fit()
print(results.summary())
results.plot()
