"""Cox regression against R's survival, and against the exact partial likelihood."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import varcoef
from tests.fitting import copied_rows, fit, summary_text
from tests.reference.outcomes import FITS, SIMULATED, table
from varcoef._engine.survival import baseline
from varcoef.datasets import make_trial

MODELS = {
    "veteran": ("veteran", "Surv(time, status) ~ celltype + karno + age + trt", [0, 49], {}),
    "strata": ("veteran", "Surv(time, status) ~ karno + age + strata(celltype)", [0, 49], {}),
    "pbc": (
        "pbc",
        "Surv(time, status == 2) ~ age + edema + np.log(bili) + np.log(protime)",
        [0, 1],
        {},
    ),
    "heart": ("heart", "Surv(start, stop, event) ~ age + year + surgery + transplant", [0, 1], {}),
    "late": (None, "Surv(start, stop, event) ~ x + z + strata(g)", [0, 1], {}),
    "offset": (None, "Surv(stop, event) ~ x", [0, 1], {"offset": "z"}),
}


@pytest.mark.parametrize("name", MODELS)
def test_it_equals_coxph_and_survfit(name, request):
    source, formula, shown, roles = MODELS[name]
    data, theirs = table(source, request), FITS[name]
    ours = fit(formula, data, "cox", **roles)
    curves = ours.survival(data.iloc[shown], theirs["times"], ci=True)
    found = {
        "coef": ours.params,
        "se": ours.bse,
        "martingale": ours.resid_martingale[:20],
        "schoenfeld": (ours.resid_schoenfeld**3).sum(),
        "survival": curves["survival"],
        "lower": curves["ci_lower"],
        "upper": curves["ci_upper"],
    }
    found |= {key: getattr(ours, key) for key in ("llf", "llnull", "bic", "concordance")}
    for key, value in found.items():
        assert_allclose(value, theirs[key], rtol=1e-6, atol=1e-9, err_msg=key)
    hazard = ours.cumulative_hazard(data.iloc[shown], theirs["times"])
    assert_allclose(np.exp(-hazard), theirs["survival"], rtol=1e-6, atol=1e-9)


def test_its_sandwiches_equal_coxph():
    formula, uncorrected = "Surv(start, stop, event) ~ x + z", {"use_correction": False}
    options = {"groups": "h", "cov_type": "cluster", "cov_kwds": uncorrected}
    clustered = fit(formula + " + strata(g)", SIMULATED, **options)
    weighted = fit(formula, SIMULATED, var_weights="w")
    for ours, theirs in (clustered, FITS["clustered"]), (weighted, FITS["weighted"]):
        assert_allclose([ours.params, ours.bse], [theirs["coef"], theirs["se"]], rtol=1e-6)


def cohort(n=500, seed=0, effect=lambda t: 1.2 * np.exp(-2 * t), digits=8):
    """The effect of z changes with time, that of x with u, and that of c not at all."""
    rng, grid = np.random.default_rng(seed), np.linspace(0, 3, 1501)
    data = pd.DataFrame(dict(zip("zxc", rng.normal(size=(3, n)), strict=True)), np.arange(n)[::-1])
    data = data.assign(u=rng.random(n), g=rng.integers(0, 3, n), w=rng.integers(1, 4, n))
    steady = (data["x"] * np.sin(4 * data["u"]) + data["c"] / 2 + data["g"] / 2).to_numpy()
    hazard = np.exp(np.outer(data["z"], effect(grid)) + steady[:, None]).cumsum(axis=1) * grid[1]
    time = np.array([np.interp(rng.exponential(), own, grid, right=9) for own in hazard])
    end = rng.uniform(0.2, 3, n)
    stop = (np.minimum(time, end) + 0.01).round(digits)
    start = (stop * rng.random(n) * (rng.random(n) < 0.4) - 0.01).round(digits)
    return data.assign(start=start, stop=stop, event=time < end, h=rng.integers(0, 50, n))


def exact(results, data, strata):
    """Return the score residuals, information and hazards of every risk set, formed one by one."""
    analysis = results._analysis
    design, coef, encoder = (
        analysis.estimate.layout.design,
        analysis.estimate.coef,
        analysis.estimate.layout.encoder,
    )
    from varcoef._engine.design.kernels import design_rows

    scores, information, expected = np.zeros((len(data), len(coef))), 0, np.zeros(len(data))
    for (stratum, time), _ in data[data["event"]].groupby([strata, "stop"]):
        risk = (data["start"] < time) & (data["stop"] >= time) & (data[strata] == stratum)
        own = data[risk]
        values = encoder.evaluate(own.assign(stop=time), encoder.expressions, {}, "constant")
        X = design_rows(
            design, encoder.rows(values.columns, len(own), "constant"), np.ones(len(own))
        ).T
        dead = (own["event"] & (own["stop"] == time)).to_numpy()
        for fraction in np.arange(dead.sum()) / dead.sum():
            share = np.exp(X @ coef) * (1 - fraction * dead)
            share /= share.sum()
            centered = X - share @ X
            scores[risk] += (dead / dead.sum() - share)[:, None] * centered
            information = information + (centered.T * share) @ centered
            expected[risk] += share
    return scores, information, expected


@pytest.mark.parametrize(
    ("terms", "strata", "options"),
    [
        ("vc(z, stop) + vc(x, u, k=6) + c", "one", {}),
        ("vc(z + c, stop) + x", "g", {"digits": 2}),
        ("vc(z, stop, k=5) + vc(c, stop, k=8) + vc(x, u, k=5)", "h", {"digits": 2}),
        (
            "vc(z, stop, k=6, axis='linear')",
            "one",
            {"effect": lambda t: 3 * np.exp(-4 * t) + np.sin(6 * t)},
        ),
    ],
)
def test_curves_are_those_of_the_exact_partial_likelihood(terms, strata, options):
    data = cohort(250, **options).assign(one=0)
    formula = f"Surv(start, stop, event) ~ {terms} + strata({strata})"
    results = fit(formula, data, groups="h", cov_type="cluster", cov_kwds={"use_correction": False})
    solution = results._analysis.fit.solution
    scores, information, expected = exact(results, data, strata)
    free, penalty = ~solution.task.penalties.pinned, solution.minimum.penalty
    inverse = np.linalg.inv(information + penalty)
    gradient = (scores.sum(axis=0) - penalty @ solution.coef) * free
    # No contrast of the coefficients is further from the exact maximum, in standard errors.
    assert np.sqrt(gradient @ inverse @ gradient) < 0.01
    assert_allclose(solution.minimum.inverse.diagonal(), inverse.diagonal(), rtol=0.01)
    assert_allclose(data["event"] - results.resid_martingale, expected, rtol=0.01, atol=1e-3)
    sums = pd.DataFrame(scores * free).groupby(data["h"].to_numpy()).sum()
    meat = (sums - sums.mean()).T @ (sums - sums.mean())
    found = results._analysis.uncertainty.meat
    # Part of a cell is interpolated less well than the whole, most of all in rough functions.
    variances = [(inverse @ each @ inverse).diagonal() for each in (found, np.array(meat))]
    assert_allclose(*variances, rtol=0.03, atol=1e-4 * variances[1].max())


def test_survival_follows_a_changing_effect():
    data = cohort(300, digits=2)
    results = fit("Surv(stop, event) ~ vc(z, stop) + vc(x, u, k=5) + strata(g)", data)
    own = results.cumulative_hazard(data, data["stop"]).to_numpy().diagonal()
    censored = ~data["event"].to_numpy()  # a tied event meets only part of its own step
    assert_allclose(own[censored], -results.resid_martingale[censored], rtol=1e-4, atol=1e-9)
    late = results.survival(data[:2].drop(columns=["stop", "event"]), [-1, 99])
    assert_allclose(late, [[1, 1], [np.nan, np.nan]])


def test_joining_steps_keeps_the_curves(monkeypatch):
    data, formula = cohort(2000), "Surv(stop, event) ~ vc(z, stop) + c"
    whole = fit(formula, data).survival(data[:3], [0.3, 1.0], ci=True)
    monkeypatch.setattr(baseline, "MOST_STEPS", 500)
    joined = fit(formula, data).survival(data[:3], [0.3, 1.0], ci=True)
    assert 0 < np.abs(joined - whole).max(axis=None) < 0.005


def test_concordance_counts_pairs_at_the_time_of_the_event():
    data = cohort(200, effect=lambda t: 2 - 6 * np.minimum(t, 0.7))
    results, agreeing = fit("Surv(stop, event) ~ vc(z, stop) + c", data), []
    for index, time in data["stop"][data["event"]].items():
        hazard = results.predict(data.assign(stop=time))
        agreeing += list(hazard[data["stop"] > time] < hazard[index])
    assert results.concordance == pytest.approx(np.mean(agreeing), abs=0.002)


def test_what_changes_no_risk_set_changes_no_result():
    data, formula = cohort(300, digits=2), "Surv(start, stop, event) ~ vc(z, stop) + x"
    middle = (data["start"] + data["stop"]) / 2
    halves = pd.concat([data.assign(stop=middle, event=False), data.assign(start=middle)])
    repeated = copied_rows(data)
    pairs = [
        (fit(formula, data, lam=0.1), fit(formula, halves.sample(frac=1, random_state=0), lam=0.1)),
        (fit(formula, data), fit(formula, data.assign(z=data["z"] + 1e4, x=data["x"] - 1e6))),
        (fit(formula, data, freq_weights="w"), fit(formula, repeated)),
    ]
    for one, other in pairs:
        assert_allclose(one.curve("z"), other.curve("z"), atol=1e-3)
    assert_allclose(*(r.survival(data[:2], [0.5], ci=True) for r in pairs[2]), atol=1e-4)


def test_a_factor_over_follow_up_has_contrasts():
    data = cohort().assign(arm=lambda d: np.where(d["z"] > 0, "drug", "control"))
    results = fit("Surv(stop, event) ~ vc(arm, stop) + c", data.assign(drug=data["z"] > 0))
    dummy = fit("Surv(stop, event) ~ vc(d, stop) + c", data.assign(d=1.0 * (data["z"] > 0)))
    assert results.curve_names == ["vc(arm[T.drug], stop)"]
    assert_allclose(results.curve("arm", ratio=True), dummy.curve("d", ratio=True))
    assert results.plot(ratio=True).axes[0].get_ylabel().startswith("hazard ratio")
    assert "hazard ratio" in str(results.summary())


def test_a_column_that_strata_hold_is_said_to_be_dropped():
    results = fit("Surv(stop, event) ~ x + g + strata(g)", data := cohort(200))
    assert results.params["g"] == 0
    assert "never varies" in summary_text(results)
    assert np.isfinite(results.predict(data.drop(columns="stop"))).all()


def test_a_level_without_events_is_a_separation():
    data = cohort(200)
    data["spared"] = ~data["event"] & (data["u"] < 0.5)
    with pytest.warns(varcoef.SeparationWarning, match="spared"):
        results = fit("Surv(stop, event) ~ x + spared", data)
    assert -12 < results.params["spared[T.True]"] < -2


def test_without_terms_it_is_the_nelson_aalen_estimate():
    data = pd.DataFrame({"time": [1, 2, 3, 4.0], "event": [1, 0, 1, 1]})
    results = fit("Surv(time, event) ~ 1", data)
    assert_allclose(results.cumulative_hazard(data[:1])[0], np.cumsum([1 / 4, 1 / 2, 1]))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("Surv(stop, event + 1) ~ x", {}, r"0 or 1.*Surv\(stop, event \+ 1 == 2\)"),
        ("Surv(stop, g) ~ x", {}, r"Surv\(stop, g == 2\)"),
        ("Surv(stop, C(g)) ~ x", {}, "has the labels"),
        ("Surv(stop, start, event) ~ x", {}, "after its start"),
        ("Surv(-stop, event) ~ x", {}, "zero or more"),
        ("Surv(stop, 0 * g) ~ x", {}, "No row has an event"),
        ("Surv(stop) ~ x", {}, r"must be Surv\(time, event\)"),
        ("Surv(stop, event) ~ x:stop", {}, r"write vc\(z, stop\)"),
        ("Surv(stop, event) ~ vc(x, np.log(stop))", {}, "axis='log'"),
        ("Surv(stop, event) ~ vc(1 + x, stop)", {}, "baseline hazard"),
        ("Surv(stop, event) ~ vc(x, stop, u)", {}, "two curves"),
        ("Surv(stop, event) ~ vc(x, stop) + vc(z, stop, axis='log')", {}, "same axis"),
        ("Surv(stop, event) ~ x + re(h)", {}, r"strata\(h\)"),
        ("Surv(stop, event) ~ x + cluster(h)", {}, "groups='h'"),
        ("Surv(stop, event) ~ x", {"family": "poisson"}, "go together"),
        ("stop ~ x", {"family": "cox"}, "go together"),
        ("stop ~ x + strata(g)", {}, "baseline hazard"),
        ("Surv(stop, event) ~ x", {"time": "u"}, "cox family"),
        ("Surv(stop, event) ~ x", {"exposure": "w"}, "offset="),
    ],
)
def test_refusals_name_the_remedy(formula, options, message):
    with pytest.raises(ValueError, match=message):
        fit(formula, cohort(60), **options)


def test_dask_is_refused():
    with pytest.raises(ValueError, match="compute"):
        fit("Surv(stop, event) ~ x", dd.from_pandas(cohort(60), 2))


@pytest.mark.parametrize("terms", ["vc(z, years)", "z + left"])
def test_the_time_in_other_units_is_refused(terms):
    data = cohort().assign(years=lambda d: (d["stop"] * 7).round(1), left=lambda d: -d["stop"])
    with pytest.raises(varcoef.FormulaError, match="reads the time at which each row ends"):
        fit(f"Surv(stop, event) ~ {terms}", data)


def test_fits_in_different_strata_are_not_compared():
    data = cohort().assign(half=np.arange(500) % 2)
    fits = [fit(f"Surv(stop, event) ~ z{more}", data) for more in ("", " + strata(half)")]
    with pytest.raises(ValueError, match="different strata"):
        varcoef.compare(*fits)


def test_durations_are_read_as_days():
    data = cohort().assign(stop=lambda d: pd.to_timedelta(100 * d["stop"], "D"))
    results, at = fit("Surv(stop, event) ~ vc(z, stop)", data), pd.to_timedelta([5, 20], "D")
    assert_allclose(results.curve("z", at=at), results.curve("z", at=[5, 20]))
    assert_allclose(results.survival(data[:2], at), results.survival(data[:2], [5, 20]))


@pytest.mark.parametrize("named", [True, False])
def test_survival_curves_are_labelled_with_the_offset_that_was_given(named):
    trial = make_trial(300).assign(o=np.linspace(0, 1, 300))
    results = fit("Surv(months, died) ~ dose", trial, None, offset="o" if named else trial["o"])
    figure = results.plot_survival({"dose": [2, 2], "o": [5, 6]}, offset=[0, 1])
    assert figure.axes[0].get_legend_handles_labels()[1] == ["offset = 0", "offset = 1"]
