"""Models that cover every transform, term, family and option, and what a saved one must report.

    python -m tests.reference.saved_models

writes them in the current format. The files of a released format are never written again.
"""

import json
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import patsy
from statsmodels.genmod import families

import varcoef
from varcoef import GLMVaryingCoef

FOLDER = Path(__file__).parent


def cube(x):
    return x**3


class _FromLeast:
    def memorize_chunk(self, x):
        self.least = min(float(np.min(x)), getattr(self, "least", np.inf))

    def memorize_finish(self):
        pass

    def transform(self, x):
        return x - self.least


FUNCTIONS = {"cube": cube, "np.clip": np.clip, "from_least": patsy.stateful_transform(_FromLeast)}


def columns(rows=slice(None), stretch=1.0):
    """Return the data; ``stretch`` takes the modifiers beyond their fitted range."""
    data = pd.DataFrame(json.loads((FOLDER / "mgcv.json").read_text())["data"])
    n, u = np.arange(len(data)), (data["u"] - 0.5) * stretch + 0.5
    day = pd.Timestamp("2021-01-01") + pd.to_timedelta((u * 400 * 24).round(), "h")
    data = data.assign(
        u=u,
        h=data["h"].astype(int),
        w=1 + n % 3,
        site=np.array([*"ABCDE"])[n * 7 % 5],
        flag=data["z2"] > 0,
        high=data["z1"] > 0.5,
        dose=(data["v"] * 4).round().astype(int),
        grade=pd.Categorical.from_codes(n % 3, ["low", "mid", "high"], ordered=True),
        day=day,
        local=day.dt.tz_localize("UTC").dt.tz_convert("Europe/Paris"),
        wait=pd.to_timedelta((data["v"] * 240).round(), "h"),
        outcome=np.where(data["binomial"] == 1, "yes", "no"),
        label=np.array(["x", "y", "z"])[data["multinomial"]],
        share=data["poisson"] / (data["poisson"] + 2),
        certain=np.where(data["g"] == "a", 1, data["binomial"]),
        twice=2 * data["z2"],
        drifting=data["gaussian"] + data["z2"][data["u"].sort_values().index].ewm(9).mean() * 9,
        **{"odd name": data["z2"] ** 2},
    )[rows]
    return {**data, "scores": data[["z1", "z2", "v"]].to_numpy()}


def new_rows():
    """Return rows with a new level of each grouping factor, and modifiers beyond their range."""
    new = columns(slice(0, 6), stretch=1.2)
    new["h"], new["site"] = new["h"].where(new["w"] < 3, 99), new["site"].replace("C", "new")
    return new


def _fit(formula, family=None, fitting=None, regularized=False, **roles):
    names = {**FUNCTIONS, "KNOTS": [0.3, 0.6], "SUMMER": pd.Timestamp("2021-07-01")}
    model = GLMVaryingCoef.from_formula(formula, columns(), family, eval_env=names, **roles)
    return (model.fit_regularized if regularized else model.fit)(**fitting or {})


def _from_arrays():
    data = pd.DataFrame({name: columns()[name] for name in ("gaussian", "z1", "z2", "u", "v")})
    y, exog, u, fixed = data["gaussian"], data[["z1", "z2"]], data["u"], data["v"]
    return GLMVaryingCoef(y, exog, u, exog_fixed=fixed, k=5).fit()


CURVE = "vc(z1, u, k=5)"
HAC = {"cov_type": "HAC", "cov_kwds": {"maxlags": 3}}
links = families.links
MODELS = {
    # Transforms and columns
    "moments": lambda: _fit(
        "gaussian ~ center(v) + standardize(z2, ddof=1) + scale(u, center=False)"
        " + center(bs(z1, df=3)) + standardize(np.exp(v), rescale=False)"
    ),
    "b_splines": lambda: _fit(
        "gaussian ~ 0 + bs(u, knots=KNOTS, degree=2, include_intercept=True) + bs(dose, df=4)"
        " + z1:bs(v, df=3, degree=1, lower_bound=-1, upper_bound=2)"
    ),
    "cubic_splines": lambda: _fit(
        "gaussian ~ cr(u, df=3, constraints='center') + z1:cc(v, df=4) + z2:cr(u, knots=KNOTS)"
    ),
    "tensor": lambda: _fit(
        "surface ~ te(cr(u, df=3), cc(v, df=3), constraints='center')"
        " + z1:te(cr(u, df=3), bs(v, df=3))"
    ),
    "contrasts": lambda: _fit(
        "gaussian ~ C(g, Helmert) * z1 + C(w, Poly) + C(dose, Treatment(2)) + flag + grade"
        " + C(binomial, Diff, levels=[1, 0])"
    ),
    "expressions": lambda: _fit(
        "gaussian ~ I(z1 - z1.mean()) + np.log1p(v) + Q('odd name') + I(z2 > 1) + I(g == 'a')"
        " + I(flag + high) + I(w / 2 + dose**2) + I(grade > 'low') + wait + np.sqrt(wait)"
    ),
    "own_functions": lambda: _fit("gaussian ~ cube(z1) + np.clip(z2, -1, 1) + from_least(v)"),
    "needs_all_rows": lambda: _fit("gaussian ~ np.clip(z2, -1, 1) + vc(z1, u, k=5) + I(v[::-1])"),
    "methods": lambda: _fit(
        "gaussian ~ abs(z1) + np.where(z2 > 0, z2, 0) + v.clip(0.2, 0.8) + local.dt.hour"
        " + wait.dt.days + g.map({'a': 1, 'b': 5, 'c': 2}) + site.str.lower().isin(['a', 'd'])"
    ),
    "far_origin": lambda: _fit("gaussian ~ I(1.7e9 + 3600 * u) * z1"),
    "empty_cell": lambda: _fit("gaussian ~ g * I(flag & (g != 'a'))"),
    # Terms
    "nested": lambda: _fit(f"mixed ~ {CURVE} + re(g/dose)"),
    "default": lambda: _fit("gaussian ~ vc(1 + z1, u)"),
    "levels": lambda: _fit("levels ~ z2 + vc(g, u, k=5) + vc(z1:flag, v, k=4)"),
    "baseline_and_levels": lambda: _fit("levels ~ vc(1 + g, u, k=4)"),
    "two_modifiers": lambda: _fit("gaussian ~ z1 + vc(z1, v, k=4) + vc(1 + z2 + z1, u, k=6)"),
    "axes": lambda: _fit(
        "gaussian ~ vc(z1, np.exp(u), k=5, axis='log') + vc(z2, v, k=5, axis='rank') + vc(1, dose)"
    ),
    "knots_and_cycle": lambda: _fit("gaussian ~ vc(z1, u, knots=KNOTS) + vc(z2, v, period=1, k=5)"),
    "shapes": lambda: _fit(
        "gaussian ~ vc(z1, u, k=5, shape='decreasing') + vc(z2, u, k=5, shape='positive')"
    ),
    "surface": lambda: _fit("surface ~ z2 + vc(z1, u, v, k=4)"),
    "dates": lambda: _fit("gaussian ~ vc(z1, day, k=6) + vc(z2, wait, k=4) + I(day > SUMMER)"),
    "zoned_dates": lambda: _fit("gaussian ~ vc(z1, local, k=6) + vc(1, local, period=1, k=4)"),
    "shrunk": lambda: _fit("gaussian ~ shrink(z1 + z2 + g, to=0.2) + vc(z1, u, k=5)"),
    "random_slopes": lambda: _fit(f"mixed ~ {CURVE} + re(h) + re(h, z2)"),
    "independent": lambda: _fit(f"mixed ~ {CURVE} + re(h, 1 + z2, correlated=False)"),
    "level_curves": lambda: _fit("mixed ~ vc(1, u, k=5) + re(site, z2 + vc(1, u, k=5))"),
    "absorbed": lambda: _fit(f"mixed ~ {CURVE} + z2 + fe(g) + fe(dose)", groups="h"),
    "laplace": lambda: _fit(f"poisson ~ {CURVE} + re(h) + re(site, 1 + z2)", "poisson"),
    "levels_in_time": lambda: _fit("mixed ~ v + re(site, 1 + v)", time="u"),
    "two_factors": lambda: _fit(f"mixed ~ {CURVE} + re(C(site), 1 + z2) + re(h)"),
    "overlap": lambda: _fit("gaussian ~ z2 + twice + I(u * z1) + vc(z1, u, k=5, axis='linear')"),
    "arrays": _from_arrays,
    # Families
    "binomial": lambda: _fit(f"outcome ~ {CURVE} + re(site)", "binomial"),
    "trials": lambda: _fit(f"poisson + w ~ {CURVE}", "binomial"),
    "quasibinomial": lambda: _fit(f"share ~ {CURVE}", "quasibinomial", var_weights="w"),
    "separation": lambda: _fit("certain ~ g + z1", "binomial"),
    "poisson": lambda: _fit(f"negative_binomial ~ {CURVE}", "poisson", exposure="w", offset="v"),
    "quasipoisson": lambda: _fit(f"poisson ~ {CURVE}", "quasipoisson", freq_weights="w"),
    "negative_binomial": lambda: _fit(f"negative_binomial ~ {CURVE}", "negative_binomial"),
    "tweedie": lambda: _fit(f"tweedie ~ {CURVE}", "tweedie"),
    "gamma": lambda: _fit(f"gamma ~ {CURVE}", "gamma"),
    "inverse_gaussian": lambda: _fit("gamma ~ g", "inverse_gaussian"),
    "multinomial": lambda: _fit(f"label ~ {CURVE} + vc(scores, v, k=4) + re(site)", "multinomial"),
    "ordinal": lambda: _fit(f"grade ~ {CURVE} + z2 + re(site)", "ordinal"),
    "scale": lambda: _fit(f"gaussian ~ {CURVE}", scale_formula="~ vc(1, v, k=4) + g"),
    "student_t": lambda: _fit(f"gamma ~ {CURVE}", "student_t"),
    "beta": lambda: _fit(f"I(gamma / (1 + gamma)) ~ {CURVE}", "beta"),
    "zero_poisson": lambda: _fit(
        f"negative_binomial ~ {CURVE}", "zero_inflated_poisson", zero_formula="~ z2"
    ),
    "zero_negative_binomial": lambda: _fit(
        "I(negative_binomial * binomial) ~ z1", "zero_inflated_negative_binomial", exposure="w"
    ),
    "quantile": lambda: _fit(f"gaussian ~ {CURVE}", varcoef.Quantile(0.8)),
    "quantiles": lambda: _fit(f"gamma ~ {CURVE}", varcoef.Quantile([0.2, 0.7])),
    "spread": lambda: _fit("I(z1 * np.exp(2 * u + z2)) ~ vc(z2, u, k=4)"),
    "cox": lambda: _fit(f"Surv(w, binomial) ~ vc(flag, w) + {CURVE} + v + strata(g)"),
    "probit": lambda: _fit(f"binomial ~ {CURVE}", families.Binomial(links.Probit())),
    "cloglog": lambda: _fit("binomial ~ z1", families.Binomial(links.CLogLog()), exposure="w"),
    "square_root": lambda: _fit("poisson ~ g", families.Poisson(links.Sqrt())),
    "given_alpha": lambda: _fit("negative_binomial ~ z1", families.NegativeBinomial(alpha=0.4)),
    "given_power": lambda: _fit("tweedie ~ z1", families.Tweedie(var_power=1.3)),
    # Options
    "offset_array": lambda: _fit("poisson ~ z1", "poisson", offset=np.linspace(0, 1, 600)),
    "gcv": lambda: _fit(f"gaussian ~ {CURVE}", fitting={"method": "gcv", "cov_type": "HC3"}),
    "shared": lambda: _fit(
        "gaussian ~ vc(z1 + z2, u, k=5)", None, {"method": "cv", "shared": True}
    ),
    "given_lam": lambda: _fit(
        "gaussian ~ vc(z1 + z2, u, k=5)", None, {"lam": {"z2": np.inf}} | HAC
    ),
    "jackknife": lambda: _fit(f"mixed ~ {CURVE}", groups="h"),
    "cluster": lambda: _fit(f"binomial ~ {CURVE}", "binomial", {"cov_type": "cluster"}, groups="h"),
    "two_ways": lambda: _fit(f"mixed ~ {CURVE}", groups=["h", "dose"]),
    "few_clusters": lambda: _fit(f"mixed ~ I(h == 3) + {CURVE}", groups="h"),
    "survey": lambda: _fit(
        f"gaussian ~ {CURVE}", sampling_weights="w", sampling_strata="g", groups="site"
    ),
    "time_found": lambda: _fit("drifting ~ vc(1 + z1, day, k=5)"),
    "time_in_series": lambda: _fit(f"poisson ~ {CURVE}", "poisson", time="dose", groups="h"),
    "unconverged": lambda: _fit(f"poisson ~ {CURVE}", "poisson", {"maxiter": 1}),
    "selected": lambda: _fit("gaussian ~ vc(z1 + z2, u, k=5) + shrink(v + w)", regularized=True),
}
SCALARS = "aic bic converged criterion deviance df_model df_resid family_parameter llf n_iter nobs"
SCALARS += " null_deviance pearson_chi2 scale"
SERIES = "params bse pvalues edf lam p_equal variance_components"


def _plain(value):
    if isinstance(value, pd.Series | pd.DataFrame):
        labels = [str(label) for axis in value.axes for label in axis]
        return {"labels": labels, "numbers": np.asarray(value, float).ravel().tolist()}
    return value if isinstance(value, str) else {"labels": [], "numbers": [float(value or 0)]}


def outputs(name, results):
    """Return all that the results report, as plain data."""
    found = {key: getattr(results, key) for key in [*SCALARS.split(), *SERIES.split()]}
    found |= {"cov_type": results.cov_type, "autocorrelation": results.autocorrelation}
    found |= {"curve_table": results.curve_table(), "summary": str(results.summary())}
    found |= {"check": repr(results.check()), "covariance": results.cov_params().iloc[:4, -4:]}
    found |= {f"effects of {g}": table[:3] for g, table in results.random_effects.items()}
    for member in "random_effects_se", "random_correlations", "fixed_effects":
        found |= {f"{member} of {g}": own[:3] for g, own in getattr(results, member).items()}
    for curve in results.curve_names:
        found[curve] = results.curve(curve).iloc[[0, 40, -1]]
    new, given = new_rows(), {"offset": np.arange(6) / 9} if name == "offset_array" else {}
    if name != "needs_all_rows":
        found["intervals"] = results.get_prediction(new, **given).summary_frame()
        found["tangent"] = results.predict(new, which="linear", extrapolate="linear", **given)
        found["coefficients"] = results.coefficients(new)
    if results.family == "cox":
        found["survival"] = results.survival(new, [1, 2.5], ci=True)
    if name == "selected":
        found["structure"] = str(results.structure.to_dict())
    return {key: _plain(value) for key, value in found.items()}


def main():
    expected = {}
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        for name, fit in MODELS.items():
            path = Path(scratch, name)
            fit().save(path)
            expected[name] = outputs(name, varcoef.load(path, functions=FUNCTIONS))
            content = path.read_bytes()
            folder = FOLDER / f"format_{int(content.split()[1])}"
            folder.mkdir(exist_ok=True)
            (folder / f"{name}.varcoef").write_bytes(content)
    lines = (f"{json.dumps(name)}: {json.dumps(found)}" for name, found in expected.items())
    (folder / "outputs.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
