"""
Exposure and Tweedie: insurance claims
======================================

One-year vehicle policies (de Jong and Heller, 2008), many in force for only part of the year.
Does the effect of the driver's age depend on the value of the car?
"""

from varcoef import GLMVaryingCoef
from varcoef.datasets import load_table

policies = load_table("datacar").query("veh_value > 0")
policies = policies.assign(age=policies["agecat"] - 3.5)  # six bands, centred
terms = "vc(1 + age, veh_value) + gender + area"

# %%
# Frequency
# ---------
# With ``exposure`` the curves describe claims per year. Values are skewed, so the summary
# notes that they are smoothed on the rank axis; the output stays in units of $10,000.

model = GLMVaryingCoef.from_formula(
    f"numclaims ~ {terms}", policies, "poisson", exposure="exposure"
)
frequency = model.fit()
print(frequency.summary())
frequency.plot(ratio=True)

# %%
# The errors allow for overdispersion. To predict the number of claims itself, use
# ``family="negative_binomial"``.
#
# Cost
# ----
# The cost per year is exactly zero for most policies and skewed for the rest: a Tweedie
# variable, whose power is estimated. A shorter policy gives a noisier rate, hence the weights.

policies["cost"] = policies["claimcst0"] / policies["exposure"]
model = GLMVaryingCoef.from_formula(f"cost ~ {terms}", policies, "tweedie", var_weights="exposure")
cost = model.fit()
print(cost.summary())

# %%
# The pure premium for a young and an old driver:

new = {"age": [-2.5, 2.5], "veh_value": 1.5, "gender": "F", "area": "C", "exposure": 1}
print(cost.get_prediction(new).summary_frame().iloc[:, :4].round(0))
