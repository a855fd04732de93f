"""The summary in each of its forms, and the tables for programs."""

import io
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.fitting import fit, summary_text


@pytest.fixture
def results(data):
    frame = data.rename(columns={"x": 'β_1, "50%" & é'})
    formula = """binary ~ vc(1 + g + z, u) + Q('β_1, "50%" & é') + re(w)"""
    return fit(formula, frame, "binomial", groups="h", var_weights=frame["w"].to_numpy())


def test_ratios_are_exponentials_with_the_same_tests(results):
    ends = ["coef", "ci_lower", "ci_upper"]
    calls = [results.to_frame, lambda **k: results.contrast("z", 0.2, 0.8, **k)]
    for call in [*calls, lambda **k: results.average_effect("z", **k)]:
        linear, ratio = call(), call(ratio=True)
        assert_allclose(ratio[ends], np.exp(linear[ends]))
        assert_allclose(ratio["pvalue"], linear["pvalue"])
    assert_allclose(results.conf_int(ratio=True), np.exp(results.conf_int()))
    row = results.to_frame(ratio=True).loc["vc(z, u)", ends]
    line = next(s for s in str(results.summary(ratio=True)).splitlines() if s.startswith("vc(z"))
    assert all(f"{value:.4f}" in line for value in row)


def test_the_summary_names_the_design_and_puts_curves_first(results):
    text = summary_text(results)
    assert "Groups: h" in text
    assert "Variance Weights: an array" in text
    assert text.index("p_constant") < text.index("P>|t|")
    assert all(" ".join(note.split()) in text for note in results.notes)


def test_the_csv_parses(results):
    table = pd.read_csv(io.StringIO(results.summary().as_csv()), header=None, index_col=0)
    name = results.params.index[0]
    assert float(table.loc[name, 1]) == pytest.approx(results.params[name], abs=1e-4)


def test_the_latex_is_one_table_whose_rows_all_fill_it(results):
    text = results.summary().as_latex()
    assert text.count(r"\begin{tabular}") == 1
    width = len(text.partition(r"\begin{tabular}{")[2].partition("}")[0])
    for line in (line for line in text.splitlines() if line.endswith(r"\\")):
        spans = [int(part[1]) - 1 for part in line.split(r"\multicolumn")[1:]]
        assert line.count(" & ") + 1 + sum(spans) == width


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(results, tmp_path):
    body = results.summary(ratio=True).as_latex()
    page = f"\\documentclass{{article}}\\begin{{document}}\n{body}\n\\end{{document}}"
    (tmp_path / "table.tex").write_text(page, encoding="utf-8")
    subprocess.run(["pdflatex", "-halt-on-error", "table.tex"], cwd=tmp_path, check=True)
