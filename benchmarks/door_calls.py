"""Each public call of the models, and the nearest call of another library."""

import importlib.util
import io
import pickle
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import patsy
import polars as pl
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer
from statsmodels.discrete.conditional_models import ConditionalLogit
from statsmodels.genmod.bayes_mixed_glm import BinomialBayesMixedGLM
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.miscmodels.tmodel import TLinearModel
from statsmodels.othermod.betareg import BetaModel

import varcoef
from benchmarks import simulation as sim
from varcoef.stacking import VaryingCoefClassifier

F, LINKS = sm.families, sm.families.links
NEWTON = {"disp": 0, "method": "newton"}
UNTIL_CONVERGED = {"disp": 0, "method": "bfgs", "maxiter": 500}


class Door(NamedTuple):
    name: str
    ours: Callable
    theirs: Callable
    peer: str = "statsmodels"
    has_levels: bool = False


class Table:
    """Rows with a response of each kind, and the formulas of both sides."""

    def __init__(self, n, n_curves, n_levels):
        rng, self.names = np.random.default_rng(n), [f"z{j}" for j in range(1, n_curves + 1)]
        d = pd.DataFrame(rng.normal(size=(n, n_curves)), columns=self.names)
        d["u"], d["g"] = rng.beta(2, 3, n), rng.choice(["north", "south", "east", "west"], n)
        d["id"], d["year"] = rng.integers(n_levels, size=n), rng.integers(20, size=n)
        d["t"], d["w"] = np.arange(n), rng.uniform(1, 3, n)
        eta = 0.3 * (np.cos(7 * d["u"]) * d["z1"] + d["u"] * d["z2"]).clip(-2, 2)
        for family in sim.FAMILIES:
            d[family] = sim.respond(rng, family, eta)
        d["positive"] = rng.gamma(5, np.exp(eta / 2) / 5)
        d["overdispersed"] = rng.poisson(d["positive"] * 3)
        d["cost"] = rng.gamma(d["poisson"], 1.0)
        d["classes"] = np.digitize(d["gaussian"], [-0.5, 0.5])
        d["share"] = rng.beta(4 * np.exp(eta), 4)
        d["inflated"] = rng.poisson(3 * np.exp(eta)) * (rng.random(n) < 0.7)
        d["heavy"] = eta + rng.standard_t(4, n)
        d["nested"] = d["gaussian"] + rng.normal(size=n_levels)[d["id"]]
        d["serial"] = d["gaussian"] + np.convolve(rng.normal(size=n), 0.8 ** np.arange(30))[:n]
        d["stop"], d["event"] = rng.exponential(np.exp(-eta)), rng.random(n) < 0.7
        start, slope = rng.normal(size=(2, n_levels))[:, d["id"]]
        d["answer"] = sim.respond(rng, "binomial", eta + start + slope * d["z1"] / 2)
        self.d, self.plain = d, " + ".join(self.names)
        self.curves = f"vc({self.plain}, u)"
        # The nearest that the peers come: the same curves, but smaller and with no penalty.
        self.splines = f"({self.plain}):bs(u, df=8, include_intercept=True)"

    def fit(self, y, family=None, terms="", **options):
        formula = f"{y} ~ {self.curves}{terms}"
        model = varcoef.GLMVaryingCoef.from_formula(formula, self.d, family, **options)
        return model.fit(progress=False)

    def peer(self, y, model=smf.glm, fit=None, **options):
        return model(f"{y} ~ {self.splines}", self.d, **options).fit(**fit or {})


def families(t):
    for name, (y, ours, theirs) in {
        "gaussian": ("gaussian", "gaussian", F.Gaussian()),
        "binomial": ("binomial", "binomial", F.Binomial()),
        "probit": ("binomial", *[F.Binomial(LINKS.Probit())] * 2),
        "poisson": ("poisson", "poisson", F.Poisson()),
        "gamma": ("positive", "gamma", F.Gamma(LINKS.Log())),
        "inverse Gaussian": ("positive", *[F.InverseGaussian(LINKS.Log())] * 2),
    }.items():
        yield Door(f"fit, {name}", partial(t.fit, y, ours), partial(t.peer, y, family=theirs))
    tweedie = partial(t.peer, "cost", family=F.Tweedie(var_power=1.5))
    yield Door(
        "fit, tweedie", partial(t.fit, "cost", "tweedie"), tweedie, "statsmodels, power given"
    )
    for family, y, model, options in [
        ("negative_binomial", "overdispersed", smf.negativebinomial, NEWTON),
        ("multinomial", "classes", smf.mnlogit, NEWTON),
        ("ordinal", "classes", partial(OrderedModel.from_formula, distr="logit"), UNTIL_CONVERGED),
        ("beta", "share", BetaModel.from_formula, UNTIL_CONVERGED),
        ("zero_inflated_poisson", "inflated", sm.ZeroInflatedPoisson.from_formula, UNTIL_CONVERGED),
        ("student_t", "heavy", TLinearModel.from_formula, UNTIL_CONVERGED),
    ]:
        yield Door(f"fit, {family}", partial(t.fit, y, family), partial(t.peer, y, model, options))
    ours = partial(t.fit, "heavy", varcoef.Quantile(0.9))
    yield Door("fit, quantile", ours, partial(t.peer, "heavy", smf.quantreg, {"q": 0.9}))
    ours = partial(t.fit, "gaussian", scale_formula="~ vc(1, u)")
    yield Door("fit, `scale_formula`", ours, partial(_reweighted, t), "statsmodels, three fits")
    if importlib.util.find_spec("lifelines"):
        from lifelines import CoxPHFitter

        def cox():
            X = patsy.dmatrix(f"0 + {t.splines}", t.d, return_type="dataframe")
            return CoxPHFitter().fit(X.join(t.d[["stop", "event"]]), "stop", "event"), X[:20]

        ours = partial(t.fit, "Surv(stop, event)", "cox")
        yield Door("fit, cox", ours, cox, "lifelines")
        theirs = lambda: (found := cox())[0].predict_survival_function(found[1])  # noqa: E731
        yield Door("fit and `survival`", lambda: ours().survival(t.d[:20]), theirs, "lifelines")


def _reweighted(t):
    squares = t.d.assign(e=t.peer("gaussian").resid_response ** 2)
    variance = smf.glm("e ~ bs(u, df=8)", squares, family=F.Gamma(LINKS.Log())).fit().mu
    return t.peer("gaussian", var_weights=1 / variance)


def designs(t):
    def errors(y, terms="", **options):
        return lambda: t.fit(y, None, terms, **options).bse

    def sandwich(y, cov_type, model=smf.ols, **keywords):
        return lambda: t.peer(y, model, {"cov_type": cov_type, "cov_kwds": keywords}).bse

    d, two_way = t.d, t.d[["id", "year"]].to_numpy()
    yield Door("errors, default", errors("gaussian"), sandwich("gaussian", "HC3"))
    clustered = sandwich("nested", "cluster", groups=d["id"])
    yield Door("errors, `groups`", errors("nested", groups="id"), clustered, has_levels=True)
    ours, theirs = (
        errors("nested", groups=["id", "year"]),
        sandwich("nested", "cluster", groups=two_way),
    )
    yield Door("errors, two ways", ours, theirs, has_levels=True)
    ours = errors("nested", groups="id", sampling_weights="w", sampling_strata="g")
    theirs = sandwich("nested", "cluster", partial(smf.wls, weights=d["w"]), groups=d["id"])
    yield Door("errors, a survey", ours, theirs, "statsmodels, no strata", True)
    glsar = lambda: smf.glsar(f"serial ~ {t.splines}", d, rho=2).iterative_fit(5).bse  # noqa: E731
    yield Door("errors, `time`", errors("serial", time="t"), glsar)
    for name, slopes in {"re(id)": "1", "re(id, 1 + z1)": "1 + z1"}.items():
        mixed = partial(t.peer, "nested", smf.mixedlm, groups="id", re_formula=slopes)
        yield Door(f"errors, `{name}`", errors("nested", f" + {name}"), mixed, has_levels=True)
    dummies = lambda: smf.ols(f"nested ~ C(id) + {t.splines}", d).fit(cov_type="HC3").bse  # noqa: E731
    yield Door("errors, `C(id)`", errors("nested", " + C(id)"), dummies, has_levels=True)
    if importlib.util.find_spec("pyfixest"):
        from pyfixest import feols

        theirs = partial(feols, f"nested ~ {t.splines} | id + year", d, "hetero")
        ours = errors("nested", " + fe(id) + fe(year)")
        yield Door("errors, `fe(id) + fe(year)`", ours, theirs, "pyfixest", True)


def binary_panels(t):
    def errors(terms):
        return lambda: t.fit("answer", "binomial", terms).bse

    def conditional():
        X = patsy.dmatrix(f"0 + {t.splines}", t.d)
        return ConditionalLogit(t.d["answer"], X, groups=t.d["id"]).fit(disp=0).bse

    def variational():
        effects = {"start": "0 + C(id)", "slope": "0 + C(id):z1"}
        return BinomialBayesMixedGLM.from_formula(f"answer ~ {t.splines}", effects, t.d).fit_vb()

    yield Door("errors, binary, `fe(id)`", errors(" + fe(id)"), conditional, has_levels=True)
    ours, peer = errors(" + re(id, 1 + z1)"), "statsmodels, variational"
    yield Door("errors, binary, `re(id, 1 + z1)`", ours, variational, peer, True)


def interfaces(t):
    d, plain = t.d, f"binomial ~ {t.plain} + g"
    glm = lambda: smf.glm(plain, d, family=F.Binomial()).fit()  # noqa: E731
    for name, frame in {
        "text": d,
        "nullable": d.convert_dtypes(),
        "polars": pl.from_pandas(d),
    }.items():
        model = partial(varcoef.GLMVaryingCoef.from_formula, plain, frame, "binomial")
        yield Door(f"plain GLM, {name} columns", lambda model=model: model().fit(), glm)
    X, y = d[[*t.names, "u"]], d["binomial"]
    splines = make_column_transformer((SplineTransformer(18), list(X)))
    theirs = partial(make_pipeline(splines, LogisticRegression()).fit, X, y)
    arrays = lambda: varcoef.GLMVaryingCoef(y, X[t.names], X["u"], family="binomial").fit()  # noqa: E731
    yield Door("fit, from arrays", arrays, theirs, "scikit-learn")
    ours = partial(VaryingCoefClassifier(t.curves).fit, X, y)
    yield Door("fit, `VaryingCoefClassifier`", ours, theirs, "scikit-learn")


def _drawn(make):
    def call():
        make().savefig(io.BytesIO(), format="png")
        plt.close("all")

    return call


def _bare_panels(count):
    n_rows, n_columns = -(-count // 4), min(count, 4)
    size = 4.2 * n_columns, 3.5 * n_rows
    figure, axes = plt.subplots(
        n_rows, n_columns, figsize=size, layout="constrained", squeeze=False
    )
    for ax in axes.flat:
        ax.fill_between(np.arange(150), 0, 1)
    return figure


def reports(t, folder):
    d, ours = t.d, partial(t.fit, "binomial", "binomial")
    theirs = partial(t.peer, "binomial", family=F.Binomial())
    results, peer = ours(), theirs()
    summary = lambda: str(theirs().summary())  # noqa: E731
    yield Door("fit and `summary`", lambda: str(ours().summary()), summary)
    yield Door("fit and `to_frame`", lambda: ours().to_frame(), summary)
    yield Door("fit and `check`", lambda: ours().check(), summary)
    yield Door("fit and `curve`", lambda: ours().curve("z1"), lambda: theirs().conf_int())
    for label, rows in {"one row": d[:1], "all rows": d}.items():
        yield Door(f"`predict`, {label}", *(partial(r.predict, rows) for r in (results, peer)))
    both = (lambda r=r: r.get_prediction(d).summary_frame() for r in (results, peer))
    yield Door("`get_prediction`", *both)
    yield Door(
        "`wald_test`", *(partial(r.wald_test, np.eye(2, len(r.params))) for r in (results, peer))
    )
    yield Door("`wald_test_terms`", results.wald_test_terms, peer.wald_test_terms)
    matrix = partial(patsy.dmatrix, patsy.dmatrix(t.splines, d).design_info)
    yield Door("`design_matrix`", partial(results.design_matrix, d), partial(matrix, d), "patsy")
    draws = partial(np.random.default_rng(0).multivariate_normal, peer.params, size=1000)
    ours_drawn = partial(results.sample_curves, "z1", 1000)
    yield Door("`sample_curves`", ours_drawn, lambda: draws(peer.cov_params()), "NumPy")
    places = np.linspace(d["u"].min(), d["u"].max(), 100)
    means = lambda: [peer.predict(d.assign(u=u)).mean() for u in places]  # noqa: E731
    for name, call in {
        "effect": partial(results.marginal_effect, "z1"),
        "mean": results.marginal_mean,
    }.items():
        yield Door(f"`marginal_{name}`", partial(call, over="u"), means, "statsmodels, no errors")
    bare = _drawn(partial(_bare_panels, len(t.names)))
    yield Door("`plot`, saved", _drawn(results.plot), bare, "Matplotlib, bare panels")
    save = lambda: (results.save(f"{folder}/model"), varcoef.load(f"{folder}/model"))  # noqa: E731
    yield Door("`save` and `load`", save, lambda: pickle.loads(pickle.dumps(peer)), "pickle")


def every_door(table, folder):
    yield from families(table)
    yield from designs(table)
    yield from binary_panels(table)
    yield from interfaces(table)
    yield from reports(table, folder)
