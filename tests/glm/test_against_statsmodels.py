"""A formula with no vc() is a plain GLM."""

import warnings

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.genmod.families import links

from tests.fitting import fit

F = sm.families
with warnings.catch_warnings(action="ignore"):
    FAMILIES = [
        ("y", F.Gaussian()),
        ("positive", F.Gaussian(links.Log())),
        *(("binary", F.Binomial(link())) for link in (links.Logit, links.Probit, links.CLogLog)),
        *(("binary", F.Binomial(link())) for link in (links.LogLog, links.Cauchy)),
        ("count", F.Poisson()),
        ("count", F.Poisson(links.Sqrt())),
        ("count", F.NegativeBinomial(alpha=0.3)),
        ("count", F.NegativeBinomial(links.NegativeBinomial(0.01), alpha=0.01)),
        ("count", F.Tweedie(var_power=1.4)),
        *(
            ("positive", F.Gamma(link()))
            for link in (links.InversePower, links.Log, links.Identity)
        ),
        ("positive", F.InverseGaussian()),
    ]


def oracle(formula, data, family=None, fitting=None, **options):
    with warnings.catch_warnings(action="ignore"):
        model = smf.glm(formula, data, family=family, **options)
        return model.fit(tol=1e-13, tol_criterion="params", **(fitting or {}))


def assert_same(ours, theirs):
    assert list(ours.params.index) == list(theirs.params.index)
    likelihood = "llf", "llnull", "aic", "deviance", "null_deviance"
    for name in ("params", "bse", "pvalues", "scale", *likelihood):
        assert_allclose(getattr(ours, name), getattr(theirs, name), 2e-6, 1e-8, err_msg=name)
    for name in ("fittedvalues", "resid_response", "resid_pearson", "resid_deviance"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-6, 1e-7, err_msg=name)
    assert_allclose(ours.conf_int(0.1), theirs.conf_int(0.1), 1e-6, 1e-8)
    assert_allclose([ours.nobs, ours.df_resid], [theirs.nobs, theirs.df_resid])
    assert_allclose([ours.bic, ours.pearson_chi2], [theirs.bic_llf, theirs.pearson_chi2], 1e-6)


@pytest.mark.filterwarnings("ignore::RuntimeWarning:statsmodels")
@pytest.mark.parametrize(("response", "family"), FAMILIES)
def test_families_and_links(data, response, family):
    formula = f"{response} ~ u + g"
    ours, theirs = fit(formula, data, family), oracle(formula, data, family)
    assert_same(ours, theirs)
    assert_allclose(ours.resid_working, theirs.resid_working, 1e-6, 1e-7)
    expected = theirs.get_prediction(data).summary_frame()
    assert_allclose(
        ours.get_prediction(data).summary_frame()[expected.columns[:2]], expected.iloc[:, :2], 1e-6
    )


@pytest.mark.parametrize(
    "terms",
    [
        "x * g + z",
        "0 + g + x:g",
        "C(g, Sum) * C(w) + np.log(u)",
        "C(g, Treatment('b')) + C(w, Poly)",
        "C(g, levels=['c', 'a', 'b']):z + z",
        "bs(u, df=5) + center(x) + standardize(z, ddof=1)",
        "cr(u, df=4, constraints='center'):x + I(z**2) + I(x > 0)",
        "te(cr(u, df=3), cc(v, df=3), constraints='center')",
        "(x + z + u)**2 - x:z",
        "1",
    ],
)
def test_patsy_terms(data, terms):
    ours, theirs = fit(f"y ~ {terms}", data), oracle(f"y ~ {terms}", data)
    assert_same(ours, theirs)
    assert_allclose(ours.predict(data[5:9]), theirs.fittedvalues[5:9])


@pytest.mark.parametrize("role", ["freq_weights", "var_weights", "offset"])
@pytest.mark.parametrize(
    ("response", "family"), [("y", F.Gaussian()), ("count", F.Poisson()), FAMILIES[-3]]
)
def test_weights_and_offsets(data, response, family, role):
    formula = f"{response} ~ x + g"
    ours = fit(formula, data, family, **{role: "w"})
    theirs = oracle(formula, data, family, **{role: data["w"]})
    assert_same(ours, theirs)


def test_exposure_is_read_from_new_data(data):
    ours = fit("count ~ x", data, "poisson", exposure="w")
    theirs = oracle("count ~ x", data, F.Poisson(), exposure=data["w"])
    assert_same(ours, theirs)
    assert_allclose(ours.predict(data), theirs.fittedvalues)


def test_successes_and_failures(data):
    formula = "count + w ~ x + g"
    assert_same(fit(formula, data, "binomial"), oracle(formula, data, F.Binomial()))


def test_proportions(data):
    data = data.assign(n=data["count"] + data["w"], share=lambda d: d["count"] / d["n"])
    assert_same(fit("share ~ x", data, "binomial"), oracle("share ~ x", data, F.Binomial()))
    # Weights that are trials count in the likelihood as they do in R, and as two columns do.
    ours, theirs = fit("share ~ x", data, "binomial", var_weights="n"), "count + w ~ x"
    theirs = oracle(theirs, data, F.Binomial())
    for name in ("params", "bse", "llf", "llnull", "aic", "deviance"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), 2e-6, err_msg=name)


@pytest.mark.parametrize(
    ("formula", "family"), [("count ~ x", F.Poisson()), ("binary ~ x", F.Binomial())]
)
def test_quasi_families(data, formula, family):
    ours = fit(formula, data, f"quasi{type(family).__name__.lower()}")
    assert_allclose(ours.bse, oracle(formula, data, family, {"scale": "X2"}).bse, 1e-7)
    assert np.isnan(ours.llf)


def test_negative_binomial_parameter(data):
    ours = fit("count ~ x", data, "negative_binomial")
    theirs = smf.negativebinomial("count ~ x", data).fit(method="newton", disp=0)
    assert_allclose([*ours.params, ours.family_parameter], theirs.params, rtol=1e-3)
    assert_allclose(ours.aic, theirs.aic)


def test_multinomial(data):
    ours = fit("label ~ x + z", data, "multinomial")
    theirs = sm.MNLogit(data["label"], sm.add_constant(data[["x", "z"]])).fit(disp=0)
    assert_allclose(ours.params, theirs.params.to_numpy().T.ravel(), 1e-7)
    assert_allclose(ours.bse, theirs.bse.to_numpy().T.ravel(), 1e-7)
    assert_allclose([ours.llf, -ours.null_deviance / 2], [theirs.llf, theirs.llnull], 1e-7)
    assert_allclose(ours.predict(data), theirs.predict(), 1e-7)


@pytest.mark.parametrize(
    "options",
    [
        {"cov_type": "HC0"},
        {"cov_type": "HAC", "cov_kwds": {"maxlags": 5}},
        {
            "cov_type": "HAC",
            "cov_kwds": {"maxlags": 2, "kernel": "uniform", "use_correction": True},
        },
    ],
)
@pytest.mark.parametrize(("response", "family"), [FAMILIES[i] for i in (0, 1, 2, 3, 7, 13)])
def test_robust_covariance(data, response, family, options):
    formula = f"{response} ~ x + g"
    theirs = oracle(formula, data, family, options)
    assert_allclose(fit(formula, data, family, **options).bse, theirs.bse, 1e-6)


@pytest.mark.parametrize("cov_type", ["HC1", "HC2", "HC3"])
def test_small_sample_corrections(data, cov_type):
    # statsmodels applies these in least squares only; its GLM gives HC0 for them all.
    theirs = smf.wls("y ~ x + g", data[:60], weights=data["w"][:60]).fit(cov_type=cov_type)
    assert_allclose(fit("y ~ x + g", data[:60], var_weights="w", cov_type=cov_type).bse, theirs.bse)


def test_cluster_sandwich(data):
    options = {"cov_type": "cluster", "cov_kwds": {"groups": data["h"]}}
    theirs = oracle("binary ~ x + g", data, F.Binomial(), options)
    ours = fit("binary ~ x + g", data, "binomial", groups="h", cov_type="cluster")
    assert_allclose(ours.bse, theirs.bse, 1e-7)


def test_jackknife_equals_refits(data):
    refits = np.array([oracle("y ~ x + g", data[data["h"] != h]).params for h in range(40)])
    expected = 39 * np.cov(refits.T, ddof=0)
    assert_allclose(fit("y ~ x + g", data, groups="h").cov_params(), expected, 1e-5)


def test_prediction_interval(data):
    theirs = smf.ols("y ~ x", data).fit(use_t=False).get_prediction(data).summary_frame(0.1)
    assert_allclose(fit("y ~ x", data).get_prediction(data).summary_frame(0.1), theirs, atol=1e-8)
