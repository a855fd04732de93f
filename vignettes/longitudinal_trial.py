"""
A longitudinal trial
====================

294 patients with infected toenails took itraconazole or terbinafine, and were seen up to seven
times in 18 months (De Backer and others, 1998). Does one drug clear the infection sooner?
"""

from varcoef import GLMVaryingCoef, compare
from varcoef.datasets import load_table

nails = load_table("toenail")
nails["severe"] = nails["outcome"] == "moderate or severe"
nails["terbinafine"] = 1 * (nails["treatment"] == "terbinafine")

# %%
# The usual analysis has straight lines in time and a random intercept. Patients differ so much
# that the intercept must be integrated out by quadrature, which is the default. These are the
# numbers of ``glmer(nAGQ = 25)``.

formula = "severe ~ terbinafine * time + re(patientID)"
lines = GLMVaryingCoef.from_formula(formula, nails, "binomial").fit()
print(lines.summary())

# %%
# Curves let both the course of the infection and the drug's effect bend. ``compare`` uses the
# marginal likelihood, and charges for the smoothing.

formula = "severe ~ vc(1 + terbinafine, time) + re(patientID)"
curves = GLMVaryingCoef.from_formula(formula, nails, "binomial").fit()
print(compare(lines, curves, names=["lines", "curves"]))
print(curves.curve_table())
curves.plot()

# %%
# Those curves are one patient's log odds. The odds among all patients are another question, which
# ``groups=`` answers. Its effects are smaller, since they average over people who differ.

formula = "severe ~ vc(1 + terbinafine, time)"
population = GLMVaryingCoef.from_formula(formula, nails, "binomial", groups="patientID").fit()
for name, results in {"a patient": curves, "the population": population}.items():
    odds_ratio = results.curve("terbinafine", at=[12], ratio=True).iloc[0]
    print(
        "At 12 months, for {}: {coef:.2f} ({ci_lower:.2f} to {ci_upper:.2f})".format(
            name, **odds_ratio
        )
    )

# %%
# A curve for each subject
# ------------------------
# A measured outcome says enough about each subject to give them a curve of their own. Here are the
# reaction times of 18 people over ten days with little sleep (Belenky and others, 2003).

sleep = load_table("sleepstudy")
formula = "Reaction ~ vc(1, Days) + re(Subject, vc(1, Days))"
tired = GLMVaryingCoef.from_formula(formula, sleep).fit()
print(tired.summary())
tired.plot_level_curves("vc(1, Days)")
