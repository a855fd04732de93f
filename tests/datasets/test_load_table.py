import gzip
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from varcoef.datasets import load_table, table_names
from varcoef.datasets.table_formats import ADULT_COLUMNS
from varcoef.datasets.table_sources import TABLES

RDATASETS = [name for name, s in TABLES.items() if s.remote and "/Rdatasets/" in s.remote.url]
LOOK_MISSING = ["None", "NA", "null", "nan", "NaN", "N/A", "<NA>"]


@pytest.mark.parametrize(
    ("name", "shape", "missing", "nominal"),
    [
        ("ionosphere", (351, 35), 0, 1),
        ("breast-cancer", (286, 10), 9, 10),
        ("hypothyroid", (3772, 30), 6064, 23),
        ("credit-g", (1000, 21), 0, 14),
        ("adult", (32561, 15), 4262, 9),
        ("chicago", (5114, 7), 4665, 0),
        ("cars93", (93, 27), 13, 9),
        ("chickweight", (578, 4), 0, 1),
        ("nhanes", (20293, 23), 70334, 8),
    ],
)
def test_tables_have_their_published_size(real_data, name, shape, missing, nominal):
    table = load_table(name)
    assert table.shape == shape
    assert table.isna().sum().sum() == missing
    assert table.select_dtypes(exclude="number").shape[1] == nominal


def test_every_stored_table_has_a_name(real_data):
    stored = [*real_data.glob("uci/*.gz"), *real_data.glob("tables/*.gz")]
    assert table_names() == sorted(path.name.removesuffix(".csv.gz") for path in stored)


@pytest.mark.parametrize(
    "name", ["iris", "ionosphere", "breast-cancer", "hypothyroid", "waveform-5000"]
)
def test_download_gives_the_stored_table_and_happens_once(real_data, publisher, name):
    expected = load_table(name)
    publisher.serve_gzipped(real_data / "upstream" / "uci")
    publisher.use_empty_folder()
    assert_frame_equal(load_table(name), expected)
    assert_frame_equal(load_table(name), expected)
    assert len(publisher.requests) == 1
    assert [path.name for path in (publisher.folder / "uci").iterdir()] == [f"{name}.csv.gz"]


@pytest.mark.parametrize(
    ("name", "file", "head", "stop", "tail"),
    [
        ("adult", "adult.data", "", "", "\n"),
        ("adult-test", "adult.test", "|1x3 Cross validator\n", ".", "\n"),
    ],
)
def test_adult_rebuilt_in_its_publishers_format_has_the_pinned_sum(
    real_data, publisher, name, file, head, stop, tail
):
    expected = load_table(name)
    rows = expected.fillna("?").astype(str).to_numpy()
    text = head + "".join(", ".join(row) + stop + "\n" for row in rows) + tail
    publisher.files[file] = text.encode()
    publisher.use_empty_folder()
    assert_frame_equal(load_table(name), expected)


def file_name(table):
    return TABLES[table].remote.url.rpartition("/")[2]


@pytest.mark.parametrize("name", RDATASETS)
def test_rdatasets_file_rebuilt_from_the_stored_table_has_the_pinned_sum(
    real_data, publisher, name
):
    expected = load_table(name)
    lines = gzip.decompress((real_data / "tables" / f"{name}.csv.gz").read_bytes()).decode()
    text = "".join(f"{i or 'rownames'},{line}\n" for i, line in enumerate(lines.splitlines()))
    publisher.files[file_name(name)] = text.encode()
    if name == "rotterdam":  # numbering its rows does not give the published file
        publisher.serve_substitute(file_name(name), text.encode())
    publisher.use_empty_folder()
    assert_frame_equal(load_table(name), expected, check_exact=True)


def test_cars_without_air_bags_are_not_missing(real_data):
    assert (load_table("cars93")["AirBags"] == "None").sum() == 34


@pytest.mark.parametrize(
    ("name", "head", "row", "missing"),
    [
        ("cars93", "rownames,level,x\n", "1,{},1\n", ""),
        ("california", "level,x\n", "{},1\n", ""),
        ("iris", "@attribute level string\n@attribute x real\n@data\n", "{},1\n", "?"),
        ("adult", "", "{}" + ", 1" * (len(ADULT_COLUMNS) - 1) + "\n", "?"),
    ],
    ids=["rdatasets", "csv", "arff", "adult"],
)
@pytest.mark.parametrize("levels", [LOOK_MISSING, ["1", "nan"]])
def test_only_the_formats_own_mark_is_missing(publisher, name, head, row, missing, levels):
    text = head + "".join(row.format(level) for level in [*levels, missing])
    publisher.serve_substitute(file_name(name), text.encode())
    publisher.use_empty_folder()
    assert load_table(name).iloc[:, 0].fillna("absent").tolist() == [*levels, "absent"]


def serve_r_data(publisher, name, table):
    rdata = pytest.importorskip("rdata")
    writers = rdata.conversion.to_r.DEFAULT_CLASS_MAP

    def factor(values, converter):
        """rdata would write a missing level as the code 0, where R writes NA."""
        written = writers[pd.Categorical](values, converter)
        written.value = np.ma.masked_equal(written.value.astype(np.int32), 0)
        return written

    path = publisher.folder.with_name("file.rda")
    rdata.write_rda(path, {name: table}, constructor_dict={**writers, pd.Categorical: factor})
    publisher.serve_substitute(file_name(name), path.read_bytes())


@pytest.mark.parametrize("dtype", ["category", object])
def test_only_rs_own_mark_is_missing(publisher, dtype):
    table = pd.DataFrame({"level": pd.Series([*LOOK_MISSING, None], dtype=dtype), "x": 1.5})
    serve_r_data(publisher, "meuse", table)
    publisher.use_empty_folder()
    assert load_table("meuse")["level"].fillna("absent").tolist() == [*LOOK_MISSING, "absent"]


@pytest.mark.parametrize("name", ["nhanes", "dbbmi"])
def test_r_data_file_gives_the_stored_columns(real_data, publisher, name):
    expected = load_table(name).head(200)
    table = expected.astype(dict.fromkeys(expected.select_dtypes(exclude="number"), "category"))
    if name == "nhanes":
        table = table.iloc[:, ::-1].assign(Pulse=70.0)
    serve_r_data(publisher, name, table)
    publisher.use_empty_folder()
    assert_frame_equal(load_table(name), expected)


def test_rdatasets_row_names_are_dropped(publisher):
    publisher.serve_substitute("mcycle.csv", b"rownames,times,accel\n1,2.4,0\n2,2.6,\n")
    publisher.use_empty_folder()
    expected = pd.DataFrame({"times": [2.4, 2.6], "accel": [0, np.nan]})
    assert_frame_equal(load_table("mcycle"), expected)


def test_r_data_file_is_converted(publisher, tmp_path):
    rdata = pytest.importorskip("rdata")
    cars = pd.DataFrame({"clm": [0.5, np.nan], "area": pd.Categorical(["C", "A"]), "X_OBSTAT_": 1})
    rdata.write_rda(tmp_path / "cars.rda", {"dataCar": cars})
    publisher.serve_substitute("dataCar.rda", (tmp_path / "cars.rda").read_bytes())
    publisher.use_empty_folder()
    expected = pd.DataFrame({"clm": [0.5, np.nan], "area": ["C", "A"]})
    assert_frame_equal(load_table("datacar"), expected)


def test_r_data_file_without_its_reader_names_the_extra(publisher, monkeypatch):
    monkeypatch.setitem(sys.modules, "rdata", None)
    publisher.serve_substitute("chicago.rda", b"")
    publisher.use_empty_folder()
    with pytest.raises(ImportError, match=r"varcoef\[rdata\]"):
        load_table("chicago")


@pytest.mark.parametrize(
    ("files", "error", "message"),
    [({"iris.arff": b"changed"}, ValueError, "SHA-256"), ({}, OSError, "could not be downloaded")],
)
def test_failed_download_leaves_nothing_behind(publisher, files, error, message):
    publisher.files.update(files)
    publisher.use_empty_folder()
    with pytest.raises(error, match=message):
        load_table("iris")
    assert not list((publisher.folder / "uci").iterdir())


def test_table_without_a_download_says_where_to_save_it(publisher):
    publisher.use_empty_folder()
    with pytest.raises(FileNotFoundError, match=r"bike_hour\.csv\.gz"):
        load_table("bike_hour")


def test_unknown_names_are_refused():
    with pytest.raises(ValueError, match="Did you mean 'breast-cancer'"):
        load_table("breast_cancer")
    with pytest.raises(ValueError, match="no table called"):
        load_table("../uci/iris")
    with pytest.raises(TypeError, match="must be a string"):
        load_table(["iris"])


def test_import_does_not_load_networkx_or_pooch():
    code = "import sys, varcoef.datasets; print({'networkx', 'pooch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
