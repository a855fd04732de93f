"""
A hazard ratio that fades
=========================

137 veterans with advanced lung cancer were randomised to two chemotherapies (Kalbfleisch and
Prentice, 1980). Their Karnofsky score, from 0 to 100, rated how well they were at entry. For how
long does it foretell their risk?
"""

import numpy as np

from varcoef import GLMVaryingCoef, compare
from varcoef.datasets import load_table

veterans = load_table("veteran").assign(score=lambda table: table["karno"] / 10)

# %%
# The ordinary Cox model equals R's ``coxph``. It says that ten more points cut the hazard by over
# a quarter, for all time.

formula = "Surv(time, status) ~ score + C(trt) + celltype"
constant = GLMVaryingCoef.from_formula(formula, veterans).fit()
print(np.exp(constant.params))

# %%
# Now let the score's hazard ratio be a curve in time. ``p_constant`` rejects proportional
# hazards: the score matters greatly in the first month, and hardly at all after a hundred days.

formula = "Surv(time, status) ~ vc(score, time) + C(trt) + celltype"
varying = GLMVaryingCoef.from_formula(formula, veterans).fit()
print(varying.summary(ratio=True))
print(varying.curve("score", at=[10, 30, 100, 200], ratio=True))
print(compare(constant, varying, names=["constant", "varying"])["delta"])

labels = {"time": "days", "score": "ten Karnofsky points"}
varying.plot(ratio=True, labels=labels)

# %%
# The survival curves of a frail and a fit patient follow that changing ratio.

patients = {"score": [4, 8], "trt": 1, "celltype": "large"}
varying.plot_survival(patients, labels={"time": "days"})
