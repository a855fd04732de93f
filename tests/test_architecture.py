"""The shape of the code: imports run one way, and each thing stands where its name says."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import varcoef
from varcoef._engine.families import FAMILIES

ROOT = Path(varcoef.__file__).parent
LAYERS = ["_engine", "glm", "stacking", "network"]
TREES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts): ast.parse(path.read_bytes())
    for path in ROOT.rglob("*.py")
}
MODEL_CODE = [name for name in TREES if name.startswith(("varcoef._engine.", "varcoef.glm."))]


def imports(module):
    """Yield what a module imports, inside functions and for type checks too."""
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                own = f"{node.module}.{alias.name}"
                candidates = (own, f"{own}.__init__", f"{node.module}.__init__")
                yield next((name for name in candidates if name in TREES), node.module)


def imports_of_layer(layer):
    return {name for m in TREES if m.startswith(f"varcoef.{layer}.") for name in imports(m)}


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_no_layer_imports_one_above_it(layer):
    above = tuple(f"varcoef.{name}" for name in LAYERS[LAYERS.index(layer) + 1 :])
    assert not [name for name in imports_of_layer(layer) if name.startswith(above)]


@pytest.mark.parametrize("depth", [3, None], ids=["folders", "modules"])
def test_there_is_no_import_cycle(depth):
    def unit(module):
        return ".".join(module.split(".")[:depth])

    graph = {}
    for module in TREES:
        found = {unit(name) for name in imports(module) if name in TREES}
        graph.setdefault(unit(module), set()).update(found - {unit(module)})
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph)


def test_the_engine_stands_on_numpy_and_scipy_alone():
    own = ("varcoef._engine", "varcoef.exceptions")
    names = {name for name in imports_of_layer("_engine") if not name.startswith(own)}
    assert {name.split(".")[0] for name in names} - sys.stdlib_module_names == {"numpy", "scipy"}


def test_upgrades_of_saved_files_import_nothing_of_ours():
    assert not [name for name in imports("varcoef.glm.saving.upgrades") if "varcoef" in name]


def test_each_type_is_in_the_file_of_its_name():
    public = {"GLMVaryingCoef": "model", "GLMVaryingCoefResults": "results"}
    for module in MODEL_CODE:
        for node in TREES[module].body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                file = public.get(node.name, re.sub(r"\B([A-Z])", r"_\1", node.name).lower())
                assert module.endswith(f".{file}"), node.name


def test_only_the_families_folder_knows_one_family_from_another():
    folder = "varcoef._engine.families."
    general = "__init__", "family", "likelihood", "derivatives", "link"
    shared = {f"{folder}{name}" for name in general}
    # Old files name the families that had a parameter.
    for module in set(MODEL_CODE) - {"varcoef.glm.saving.upgrades"}:
        if not module.startswith(folder):
            texts = {n.value for n in ast.walk(TREES[module]) if isinstance(n, ast.Constant)}
            assert not texts & FAMILIES.keys(), module
            assert {name for name in imports(module) if name.startswith(folder)} <= shared, module


def test_a_fit_loads_no_slow_library():
    script = (
        "import sys, varcoef\n"
        "data = varcoef.datasets.make_dynamic_stacking(3)\n"
        "varcoef.GLMVaryingCoef.from_formula('y ~ vc(z1, u)', data, 'binomial').fit().curve('z1')\n"
        "print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & {"sklearn", "networkx", "matplotlib", "statsmodels", "dask", "scipy.stats"}
