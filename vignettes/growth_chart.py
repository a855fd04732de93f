"""
A growth chart
==============

The Fourth Dutch Growth Study measured 7,294 boys (Fredriks and others, 2000). What body mass index
is usual at each age?
"""

import pandas as pd

from varcoef import GLMVaryingCoef, Quantile
from varcoef.datasets import load_table

boys = load_table("dbbmi")
labels = {"age": "age (years)", "bmi": "body mass index"}

# %%
# One call fits all the centiles, and assumes no distribution.

centiles = Quantile([0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97])
chart = GLMVaryingCoef.from_formula("bmi ~ vc(1, age)", boys, centiles).fit()
chart.plot_quantiles(labels=labels)

# %%
# At every age, about the right share of the boys lies below each.

below = chart.predict(boys).gt(boys["bmi"], axis=0)
print(below.groupby(pd.cut(boys["age"], [0, 1, 5, 10, 15, 22]), observed=True).mean().round(3))

# %%
# A model of the mean and the spread is simpler, and shows that the spread doubles during
# childhood.

spread = GLMVaryingCoef.from_formula("bmi ~ vc(1, age)", boys, scale_formula="~ vc(1, age)").fit()
print(spread.predict({"age": [2, 6, 12, 18]}, which="scale"))
spread.plot(labels=labels)

# %%
# But it takes the response to be normal, and the first panel shows that it is skewed. So its
# centiles would be wrong in the tails, where a chart is read.

spread.plot_diagnostics(labels=labels)
