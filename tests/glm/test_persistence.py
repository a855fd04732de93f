import hashlib
import json
import random
import re
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import varcoef
from tests.fitting import fit
from tests.reference import saved_models
from varcoef.glm.saving import container, schema

REFERENCE = Path(__file__).parents[1] / "reference"
RICH = "y ~ C(g, Sum) + bs(v, df=4) + standardize(np.exp(x / 2)) + vc(z, np.exp(9 * u)) + re(h)"


@pytest.fixture
def saved(data, tmp_path):
    fit("y ~ np.log(v) + g + vc(z, u, k=5)", data).save(tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, change):
    """Alter the JSON and sign the file again, as someone crafting one would."""
    header, _, text, arrays = path.read_bytes().split(b"\n", 3)
    record = json.loads(text)
    change(record)
    body = json.dumps(record).encode() + b"\n" + arrays
    target = path.with_name("crafted")
    target.write_bytes(b"\n".join([header, hashlib.sha256(body).hexdigest().encode(), body]))
    return target


@pytest.mark.parametrize(
    ("formula", "family", "options"),
    [
        (RICH, "gaussian", {"groups": "h"}),
        ("count ~ vc(z:g, u, period=1) + re(w) + re(h)", "negative_binomial", {"exposure": "w"}),
        ("label ~ vc(z, u, v, k=4) + shrink(x)", "multinomial", {"method": "gcv"}),
        ("binary ~ vc(z, date) + I(x > x.mean())", "binomial", {"lam": 1e4}),
    ],
)
def test_round_trip(data, tmp_path, formula, family, options):
    data["date"] = pd.Timestamp("2020", tz="Europe/Paris") + pd.to_timedelta(data["u"] * 99, "D")
    results = fit(formula, data, family, **options)
    results.save(tmp_path / "model")
    loaded, name = varcoef.load(tmp_path / "model"), results.curve_names[0]
    assert loaded.predict(data).equals(results.predict(data))
    assert (
        loaded.get_prediction(data)
        .summary_frame()
        .equals(results.get_prediction(data).summary_frame())
    )
    assert loaded.curve(name).equals(results.curve(name))
    assert loaded.lam.equals(results.lam)
    assert (str(loaded.summary()), loaded.check()) == (str(results.summary()), results.check())
    assert len(loaded.plot().axes) == len(results.plot().axes)
    assert data["x"].iloc[3].tobytes() not in (tmp_path / "model").read_bytes()


STORED = {
    folder.name: json.loads((folder / "outputs.json").read_text())
    for folder in sorted(REFERENCE.glob("format_*"))
}


def says_all(text, stored):
    """Whether every line's words are still there, in order. A summary may gain and move parts."""
    # The error of a mean that is held at zero was shown as zero, and now as a dash.
    lines = stored.replace("0.0000        0.0000", "0.0000 -").splitlines()

    def in_order(line):
        words = iter(text.split())
        return all(word in words for word in line.split() if word.strip("=-"))

    return all(map(in_order, lines))


def test_every_format_has_its_files():
    assert list(STORED) == [f"format_{v}" for v in range(1, schema.VERSION + 1)]


@pytest.mark.parametrize(("folder", "name"), [(f, name) for f in STORED for name in STORED[f]])
def test_a_stored_file_reports_what_it_did_when_it_was_written(folder, name, tmp_path):
    results = varcoef.load(REFERENCE / folder / f"{name}.varcoef", functions=saved_models.FUNCTIONS)
    results.save(tmp_path / "again")
    for loaded in results, varcoef.load(tmp_path / "again", functions=saved_models.FUNCTIONS):
        found = saved_models.outputs(name, loaded)
        for key, expected in STORED[folder][name].items():
            if isinstance(expected, str):
                assert says_all(found[key], expected), key
                continue
            assert found[key]["labels"] == expected["labels"]
            # A band's critical value is simulated in single precision.
            tolerance = 1e-5 if "band_lower" in expected["labels"] else 1e-8
            assert_allclose(
                found[key]["numbers"], expected["numbers"], tolerance, 1e-10, err_msg=key
            )


def test_own_functions_must_be_passed(data, tmp_path):
    def center(values):  # named like one of patsy's, which must not take its place
        return values**2

    results = fit("y ~ center(x)", data)
    results.save(tmp_path / "model")
    with pytest.raises(ValueError, match="functions="):
        varcoef.load(tmp_path / "model")
    loaded = varcoef.load(tmp_path / "model", functions={"center": center})
    assert loaded.predict(data).equals(results.predict(data))


def test_a_failed_save_leaves_the_old_file(data, saved, monkeypatch):
    before = saved.read_bytes()
    with pytest.raises(ValueError, match="Compute it as a column"):
        fit("y ~ I(x.pipe(np.sinc))", data).save(saved)

    def full_disk(_):
        raise OSError("full")

    monkeypatch.setattr(container.os, "fsync", full_disk)
    with pytest.raises(OSError, match="full"):
        fit("y ~ x", data).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_cut_or_altered_files_are_refused(saved):
    whole, rng = saved.read_bytes(), random.Random(0)
    for at in [*range(80), *rng.sample(range(len(whole)), 100)]:
        for damaged in whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]:
            saved.write_bytes(damaged)
            with pytest.raises(ValueError, match=saved.name):
                varcoef.load(saved)


def test_newer_and_oversized_files_are_refused(saved):
    with saved.open("r+b") as file:
        file.truncate(container.MAX_BYTES + 1)  # sparse, so it takes no space
    with pytest.raises(ValueError, match="the limit is"):
        varcoef.load(saved)
    saved.write_bytes(b"varcoef 99\n")
    with pytest.raises(ValueError, match="upgrade varcoef"):
        varcoef.load(saved)


@pytest.mark.parametrize(
    "program",
    [
        "x0.to_csv('written')",
        "open(x0)",
        "__import__(x0)",
        "x0 + 9**9**9",
        "[x0 for x0 in x0]",
        "f0(x0)(x0)",
        "(lambda: x0)()",
    ],
)
def test_a_file_runs_no_code(saved, program):
    def change(record):
        record["variables"][0]["program"] = program

    with pytest.raises(ValueError, match="not a valid saved model"):
        varcoef.load(rewrite(saved, change))


@pytest.mark.parametrize("name", ["np.save", "np.load", "eval", "os.remove"])
def test_a_file_names_no_function_but_a_ufunc(saved, name):
    def change(record):
        record["variables"][0]["functions"] = {"f0": name}

    with pytest.raises(ValueError, match="loading does not provide"):
        varcoef.load(rewrite(saved, change))


@pytest.mark.parametrize("version", range(1, schema.VERSION + 1))
def test_crafted_files_load_or_raise_value_error(version, tmp_path):
    saved = tmp_path / "model"
    saved.write_bytes((REFERENCE / f"format_{version}" / "two_factors.varcoef").read_bytes())
    rng, refused = random.Random(0), 0
    junk = [None, -1, 10**15, 1e308, "x", [], {}, [10**9, 10**9], True, {"array": {}}]

    def change(node):
        key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if isinstance(node[key], dict | list) and node[key] and rng.random() < 0.9:
            change(node[key])
        else:
            node[key] = rng.choice(junk)

    for _ in range(500):
        try:
            assert varcoef.load(rewrite(saved, change)).curve_names
        except ValueError:
            refused += 1
    assert 200 < refused < 500  # the others alter only a number or a name


@pytest.mark.parametrize("name", saved_models.MODELS)
def test_a_file_holds_no_private_attribute(name):
    text = (REFERENCE / f"format_{schema.VERSION}" / f"{name}.varcoef").read_bytes().split(b"\n")[2]
    assert not re.search(rb'"_\w*":', text)


def test_terms_named_like_the_fields_of_an_array(data, tmp_path):
    frame = data.assign(dtype=data["x"], shape=data["z"], start=data["u"])
    model = varcoef.GLMVaryingCoef.from_formula("y ~ shrink(dtype + shape + start)", frame)
    (results := model.fit_regularized()).save(tmp_path / "model")
    assert varcoef.load(tmp_path / "model").structure.equals(results.structure)
