"""Predictions where the data say nothing, or the family's range ends."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from tests.fitting import fit
from varcoef import VarcoefWarning


@pytest.mark.parametrize("order", ["abc", "cba"])
def test_a_cell_with_no_rows_has_no_prediction(data, order):
    data = data.assign(g=pd.Categorical(data["g"], [*order]), high=data["x"] > 0)
    empty = (data["g"] == "c") & data["high"]
    results = fit("y ~ g * high", data[~empty])
    with pytest.warns(VarcoefWarning, match="predicted as NaN"):
        predicted = results.predict(data)
    means = data.groupby(["g", "high"], observed=True)["y"].transform("mean")
    assert_allclose(predicted, means.mask(empty))


@pytest.mark.parametrize("formula", ["y ~ t * z", "y ~ t * g", "y ~ t * z * g + vc(x, u)"])
def test_a_time_stamp_in_a_product_fits_as_if_centred(data, formula):
    near = data.assign(t=3600 * data["v"], y=data["y"] + data["v"] * data["z"])
    far = near.assign(t=1.7e9 + near["t"])
    shifted, centred = fit(formula, far), fit(formula, near)
    products = [name for name in centred.params.index if name.startswith("t:")]
    assert_allclose(shifted.params[products], centred.params[products], rtol=1e-4)
    assert_allclose(shifted.bse[products], centred.bse[products], rtol=1e-4)
    assert_allclose(shifted.predict(far), centred.predict(near), atol=1e-5)


def test_a_log_binomial_probability_is_at_most_one(data):
    rng, family = np.random.default_rng(1), sm.families.Binomial(sm.families.links.Log())
    data["event"] = rng.random(len(data)) < 0.2 * np.exp(data["u"])
    results = fit("event ~ u", data, family)
    with pytest.warns(VarcoefWarning, match="nearest"):
        assert results.predict({"u": [4.0]}).item() == pytest.approx(1)
    with pytest.warns(VarcoefWarning, match="nearest"):
        table = results.get_prediction({"u": [1.5, 4.0]}).summary_frame()
    assert table.drop(columns="mean_se").to_numpy().max() <= 1


def test_an_interval_has_its_rows_own_weight(data):
    rng = np.random.default_rng(0)
    data["w"] = rng.uniform(200, 2000, len(data))
    data["y"] = data["x"] + 30 * rng.normal(size=len(data)) / np.sqrt(data["w"])
    results = fit("y ~ x", data, var_weights="w")
    theirs = sm.WLS(data["y"], sm.add_constant(data["x"]), data["w"]).fit()
    expected = theirs.get_prediction().conf_int(obs=True)
    given = results.get_prediction(data[["x"]], var_weights=data["w"])
    for prediction in results.get_prediction(), results.get_prediction(data), given:
        assert_allclose(prediction.conf_int(obs=True), expected, atol=0.01)  # t against normal
    with pytest.warns(VarcoefWarning, match="weight 1"):
        results.get_prediction(data[["x"]]).summary_frame()


def test_an_interval_through_the_pole_of_a_link_ends_at_infinity(data):
    results = fit("positive ~ eta", data[:40], sm.families.InverseGaussian())
    slope, intercept = results.params["eta"], results.params["Intercept"]
    row = results.get_prediction({"eta": [-0.98 * intercept / slope]}).summary_frame().iloc[0]
    assert 0 < row["mean_ci_lower"] < row["mean"]
    assert row["mean_ci_upper"] == np.inf


def test_a_warning_blames_the_users_line(data):
    data = data.assign(high=data["x"] > 0)
    results = fit("y ~ g * high", data[(data["g"] != "c") | ~data["high"]])
    for call in results.predict, lambda rows: results.get_prediction(rows).conf_int(obs=True):
        with pytest.warns(VarcoefWarning) as caught:
            call(data)
        assert {each.filename for each in caught} == {__file__}


def test_an_offset_may_name_a_column_of_an_arrow_table(data):
    results, new = fit("y ~ z", data, offset=data["x"].to_numpy()), data[["z", "v"]]
    assert_allclose(results.predict(pa.table(new), offset="v"), results.predict(new, offset="v"))


def test_fixed_effects_cannot_be_left_out_of_the_training_rows_either(data):
    with pytest.raises(ValueError, match="is not random"):
        fit("y ~ z + fe(g)", data).predict(random_effects=False)
