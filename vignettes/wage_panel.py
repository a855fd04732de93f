"""
A panel with fixed effects
==========================

545 young men reported their wages in each year from 1980 to 1987 (Vella and Verbeek, 1998). What
does joining a union add to a man's wage, and does that change as he gains experience?
"""

from varcoef import GLMVaryingCoef
from varcoef.datasets import load_table

wages = load_table("wagepan")

# %%
# ``fe(nr)`` compares each man with himself, and ``fe(year)`` takes out what a year did to all.
# ``groups`` clusters the errors by man. These are the numbers of fixest's ``feols``.

formula = "lwage ~ union + married + expersq + fe(nr) + fe(year)"
constant = GLMVaryingCoef.from_formula(formula, wages, groups="nr").fit()
print(constant.summary())
print(constant.fixed_effects["year"])

# %%
# Now let the two premiums vary with experience. A man's experience is the year less a constant of
# his own, so the fixed effects hold its trend, and only its square is a term.

formula = "lwage ~ vc(union + married, exper) + expersq + fe(nr) + fe(year)"
varying = GLMVaryingCoef.from_formula(formula, wages, groups="nr").fit()
print(varying.curve_table())
varying.plot()

# %%
# Fixed or random?
# ----------------
# Random effects also compare one man with another, which is sound only if what sets men apart has
# nothing to do with who joins a union. Adding each man's mean tests that: its coefficient is the
# gap between the two comparisons, and that of ``union`` is again close to the fixed-effects one.

wages["ever"] = wages.groupby("nr")["union"].transform("mean")
formula = "lwage ~ union + ever + married + exper + expersq + educ + C(year) + re(nr)"
mixed = GLMVaryingCoef.from_formula(formula, wages, groups="nr").fit()
print(mixed.t_test("union, ever"))
