"""
Quick start
===========

442 patients with diabetes were each examined once, and the progress of their disease was measured
a year later (Efron and others, 2004). Do the sexes differ, and at what ages? The table ships with
scikit-learn, which does not say which sex is which.
"""

from sklearn.datasets import load_diabetes

from varcoef import GLMVaryingCoef

names = {"target": "progression", "s3": "hdl", "s5": "triglycerides"}
data = load_diabetes(as_frame=True, scaled=False).frame.rename(columns=names)
data["sex"] = data["sex"].map({1: "A", 2: "B"})

# %%
# ``vc(1 + sex, age)`` gives a smooth curve in age for sex A, and another for B's difference from
# it. The other terms are ordinary ones.

formula = "progression ~ vc(1 + sex, age) + bmi + bp + hdl + triglycerides"
results = GLMVaryingCoef.from_formula(formula, data).fit()
print(results.summary())

# %%
# At equal body mass, blood pressure and lipids, the disease advances 23 points less in sex B on
# average, and ``p_constant`` says that the gap depends on age. It lies in the young:

print(results.significant_ranges("sex"))

# %%
# Each panel shows a curve with its bands, the best constant, and where the data lie.

results.plot().savefig("quickstart.png", dpi=110)
print("The plot is in quickstart.png.")
