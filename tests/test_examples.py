"""Run every example in the docs, and every vignette."""

import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from tests.pages import examples

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SELF_CONTAINED = ("quickstart", "network_quick_start")


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VARCOEF_QUICK", "1")


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.stem)
def test_page(page):
    namespace = {"__name__": "__main__"}
    for example in examples(page):
        exec(compile(example, page.name, "exec"), namespace)


@pytest.mark.parametrize(
    "script",
    [
        pytest.param(
            path, id=path.stem, marks=() if path.stem in SELF_CONTAINED else pytest.mark.slow
        )
        for path in sorted((ROOT / "vignettes").glob("*.py"))
    ],
)
def test_vignette(script, request, capsys):
    if "load_table" in (text := script.read_text(encoding="utf-8")) or "load_network" in text:
        request.getfixturevalue("real_data")
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out or plt.get_fignums()
