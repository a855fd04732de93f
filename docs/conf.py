"""Sphinx settings. Build with: sphinx-build -W docs docs/_build"""

import os
import sys
from pathlib import Path

import varcoef

sys.path.append(str(Path(__file__).parent / "_ext"))

project, release, copyright = "varcoef", varcoef.__version__, "2027, the varcoef developers"
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx_gallery.gen_gallery",
    "shown_output",
]
html_theme = "furo"
html_static_path, html_css_files = ["_static"], ["output.css"]
templates_path = ["_templates"]
exclude_patterns = ["_build", "_templates", "sg_execution_times.rst"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
autodoc_typehints = "none"
napoleon_use_ivar = True
toc_object_entries = False

os.environ.setdefault("VARCOEF_QUICK", "1")  # set it to 0 for the papers' full repetitions
sphinx_gallery_conf = {
    "examples_dirs": str(Path(__file__).parent.parent / "vignettes"),
    "gallery_dirs": "vignettes",
    "filename_pattern": r"\.py$",
    "within_subsection_order": "FileNameSortKey",
    "capture_repr": (),
    "download_all_examples": False,
    "write_computation_times": False,
}


def skip_member(app, what, name, member, skip, options):
    """Keep the methods and properties that the package defines for its users."""
    function = getattr(member, "fget", None) or getattr(member, "func", member)
    module = getattr(function, "__module__", None) or ""
    ours = callable(function) and module.startswith("varcoef.")
    return name.startswith("_") or not ours or module.startswith("varcoef._engine.families.")


def setup(app):
    app.connect("autodoc-skip-member", skip_member)
