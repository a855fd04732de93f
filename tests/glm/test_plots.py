"""Plots are tested through the data that they draw."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.fitting import fit
from varcoef import GLMVaryingCoef


def test_a_panel_per_curve(data):
    results = fit("y ~ vc(z + x, u)", data)
    figure = results.plot()
    assert [ax.get_title() for ax in figure.axes] == ["Effect of z", "Effect of x"]
    ax = figure.axes[0]
    estimate, constant = ax.lines[:2]
    table = results.curve("z", estimate.get_xdata())
    assert_allclose(estimate.get_ydata(), table["coef"])
    assert_allclose(constant.get_ydata(), results.params["z"])
    for collection, column in zip(ax.collections, ["band_upper", "ci_upper"], strict=False):
        assert collection.get_paths()[0].vertices[:, 1].max() == pytest.approx(table[column].max())
    assert (ax.get_xlabel(), ax.get_ylabel(), len(ax.collections)) == ("u", "coefficient", 3)


def test_levels_share_a_panel(data):
    results, (_, ax) = fit("y ~ vc(z:g, u)", data), plt.subplots()
    assert results.plot_curve("vc(z:g, u)", ax) is ax
    assert [text.get_text() for text in ax.get_legend().texts] == ["g = a", "g = b", "g = c"]


def test_a_surface_is_masked_where_there_are_no_data(data):
    ax = fit("y ~ vc(z, u, v)", data[data["u"] + data["v"] < 1.1]).plot().axes[0]
    masked = ax.collections[0].get_array().mask
    assert masked[-1, -1]
    assert not masked[10, 10]


@pytest.mark.parametrize("options", [{}, {"method": "gcv"}, {"method": "cv", "shared": True}])
def test_the_criterion_is_least_near_the_fit(data, options):
    results = fit("y ~ x + vc(z, u)", data, **options)
    line, dot = results.plot_smoothing().axes[0].lines
    assert dot.get_xdata() == results.lam.item()
    assert abs(np.log(line.get_xdata()[line.get_ydata().argmin()] / results.lam.item())) < 1


def test_diagnostics_show_a_missed_trend(data):
    figure = fit("y ~ x + vc(z, u)", data.assign(y=data["y"] + 3 * data["u"])).plot_diagnostics()
    assert np.corrcoef(figure.axes[-1].lines[0].get_xydata().T)[0, 1] > 0.9


def test_the_path_marks_what_was_kept(data):
    figure = GLMVaryingCoef.from_formula("y ~ vc(z + x + v, u)", data).fit_regularized().plot_path()
    labels = [text.get_text() for text in figure.legends[0].texts]
    assert labels == ["x, mean", "Effect of z (u), varying part"]


@pytest.mark.parametrize(("response", "family"), [("count", "poisson"), ("label", "multinomial")])
def test_names_stay_text(data, response, family):
    name = r"$\oops{$"  # not valid mathematics, so drawing would raise
    frame = data.rename(columns={"u": name}).replace({"g": {"a": "_" + name}})
    frame["date"] = pd.Timestamp("2020") + pd.to_timedelta(frame["v"] * 99, "D")
    results = fit(f"{response} ~ vc(z:g, Q({name!r})) + vc(x, date)", frame, family)
    for figure in results.plot(ratio=True), results.plot_smoothing(), results.plot_diagnostics():
        figure.savefig(io.BytesIO(), dpi=20)
    assert len(results.plot().axes[0].get_legend().texts) == 3


def test_labels_replace_names_and_bands_are_chosen(data):
    results = fit("binary ~ vc(1 + C(w) + z, u)", data, "binomial")
    labels = {"vc(z, u)": "Dose", "u": "Age (years)", "w": "Diet"}
    _, levels, dose = results.plot(labels=labels, bands="pointwise", ratio=True).axes
    assert (dose.get_title(), dose.get_xlabel(), dose.get_ylabel()) == (
        "Dose",
        "Age (years)",
        "odds ratio",
    )
    assert [text.get_text() for text in levels.get_legend().texts] == [
        "Diet: 2 vs 1",
        "Diet: 3 vs 1",
    ]
    shaded = [len(results.plot("z", bands=bands).axes[0].collections) for bands in (False, "both")]
    assert shaded == [1, 3]  # the first is the density


def test_the_intercept_is_drawn_at_usual_values_which_it_names(data):
    data = data.assign(ozone=data["z"] + 40, wind=data["x"] + 10)
    results = fit("y ~ vc(1 + ozone, u) + wind + g", data)
    ax = results.plot().axes[0]
    assert ax.get_title() == "Baseline\nat ozone = 40, g = a, wind = 10"
    x, y = ax.lines[0].get_data()
    usual = {"u": x, "g": "a", **data[["ozone", "wind"]].mean()}
    assert_allclose(y, results.predict(usual))


def test_partial_residuals_show_what_a_stiff_curve_misses(data):
    dots = fit("y ~ x + vc(z, u)", data, lam=np.inf).plot(residuals=True).axes[0].lines[2]
    assert np.abs(dots.get_ydata() - np.sin(6 * dots.get_xdata())).mean() < 0.15


def test_effects_are_drawn_as_they_are_tabulated(data):
    results = fit("binary ~ vc(z:g, u) + x", data, "binomial")
    pairs = [
        (results.plot_effect("z", "u"), results.marginal_effect("z", "u")),
        (results.plot_mean("x", "g"), results.marginal_mean("x", by="g").loc["a"]),
        (results.plot_mean("g"), results.marginal_mean("g")),
    ]
    for figure, table in pairs:
        assert_allclose(figure.axes[0].lines[0].get_ydata(), table["coef"])
    x, y = results.plot_difference("z:g[b]", "z:g[a]").axes[0].lines[0].get_data()
    assert_allclose(y, results.difference("z:g[b]", "z:g[a]", x)["coef"])


def test_diagnostics_show_time_and_random_effects(data):
    noise = pd.Series(data["x"]).ewm(alpha=0.3).mean()
    results = fit("y ~ z + re(h)", data.assign(y=3 * noise + data["h"] % 5, t=data.index), time="t")
    panels = {ax.get_title(): ax for ax in results.plot_diagnostics().axes}
    before, after = (line.get_ydata()[0] for line in panels["Autocorrelation"].lines[:2])
    assert abs(after) < 0.1 < 0.5 < before
    assert len(panels["Effects of h"].lines[0].get_ydata()) == 40


def test_contrasts_have_entries_of_their_own_and_the_key_fits(data):
    figure = fit("y ~ vc(1 + C(g, Sum), u)", data).plot(residuals=True)
    entries = [text.get_text() for text in figure.axes[1].get_legend().get_texts()]
    assert entries == ["g: contrast 1", "g: contrast 2"]
    figure.draw_without_rendering()
    assert figure.legends[0].get_window_extent().width < figure.bbox.width


def test_levels_too_many_to_tell_apart_are_counted_and_not_listed(data):
    legend = fit("y ~ vc(z:C(h), u, k=4)", data).plot().axes[0].get_legend()
    assert legend.get_title().get_text().startswith("40 levels")
    assert not legend.get_texts()
