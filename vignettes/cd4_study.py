"""
Repeated measures: the CD4 study
================================

The Multicenter AIDS Cohort Study followed the CD4 percentage of 283 men after HIV infection
(Kaslow et al., 1987). Do smoking, age and the level before infection matter, and does their
effect change with time? Each man has several rows, so the rows are not independent.
"""

import pandas as pd

import varcoef
from varcoef import GLMVaryingCoef
from varcoef.datasets import load_table

cd4 = load_table("macs_cd4")
men = cd4.groupby("ID")[["age", "preCD4"]].first()
cd4[["age", "preCD4"]] -= men.mean()  # the intercept is then an average non-smoker's course
formula = "CD4 ~ vc(1 + Smoke + age + preCD4, Time)"

# %%
# The analysis
# ------------
# ``groups`` makes the smoothing, the tests and the bands allow for each man's repeated rows.

results = GLMVaryingCoef.from_formula(formula, cd4, groups="ID").fit()
print(results.summary())
print(results.check())
results.plot()

# %%
# How fast does CD4 fall, how much is lost in four years, and when does the earlier level show?

print(results.derivative("1", at=[0.5, 2, 4]).round(2))
print(results.contrast("1", 4.5, 0.5).round(3))
print(results.average_effect("preCD4").round(3))
print(results.significant_ranges("preCD4"))
results.plot_diagnostics()

# %%
# What ignoring the clusters would claim
# --------------------------------------
# The same formula without ``groups`` counts 1,817 rows as 1,817 men.

naive = GLMVaryingCoef.from_formula(formula, cd4).fit()
tables = {}
for label, fit in {"by man": results, "ignoring men": naive}.items():
    table = fit.curve_table()[["p_zero", "p_constant"]]
    tables[label] = table.assign(se=[fit.average_effect(name)["se"] for name in table.index])
print(pd.concat(tables, axis=1).round(4).to_string())
tests = ["p_zero", "p_constant"]
spurious = ((tables["ignoring men"][tests] < 0.05) & (tables["by man"][tests] >= 0.05)).stack()
print("Significant only when the men are ignored:", spurious[spurious].index.tolist())

# %%
# A model of the dependence
# -------------------------
# Random effects describe how the men differ, and make the likelihood fit for comparing models.

own = " + re(ID) + re(ID, Time)"
formulas = {
    "all vary": formula + own,
    "only the mean": "CD4 ~ vc(1, Time) + Smoke + age + preCD4" + own,
}
fits = [GLMVaryingCoef.from_formula(text, cd4).fit() for text in formulas.values()]
print(fits[0].variance_components.round(2))
print(varcoef.compare(*fits, names=list(formulas)).round(1).to_string())
