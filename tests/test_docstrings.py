"""Every public object has a full docstring, and a place in the reference's index."""

import dataclasses
import doctest
import inspect
import pkgutil
import re
from functools import cached_property
from pathlib import Path

import pytest

import varcoef

INDEX = (Path(__file__).parent.parent / "docs" / "reference.rst").read_text(encoding="utf-8")
MODULES = ["varcoef", "varcoef.datasets", "varcoef.network", "varcoef.stacking"]
# Users get these from a call, and never construct them.
RETURNED = [
    "varcoef.GLMVaryingCoefResults",
    "varcoef.glm.prediction.PredictionResults",
    "varcoef.glm.record.Finding",
    "varcoef.glm.record.diagnostics.Diagnostics",
    "varcoef.glm.report.varying_coef_summary.VaryingCoefSummary",
    "varcoef.network.result.Accuracy",
]
FROM_THE_LITERATURE = [
    "varcoef.GLMVaryingCoef",
    "varcoef.GLMVaryingCoef.fit",
    "varcoef.GLMVaryingCoef.fit_regularized",
    "varcoef.GLMVaryingCoefResults.curve",
    "varcoef.GLMVaryingCoefResults.marginal_effect",
    "varcoef.GLMVaryingCoefResults.plot_diagnostics",
    "varcoef.GLMVaryingCoefResults.survival",
    "varcoef.Quantile",
    "varcoef.compare",
    "varcoef.datasets.make_dynamic_stacking",
    "varcoef.network.accuracy_profile",
    "varcoef.network.classify_nodes",
    "varcoef.network.closeness_centrality",
    "varcoef.network.gibbs_sampling",
    "varcoef.network.iterative_classification",
    "varcoef.network.level0_features",
    "varcoef.network.relaxation_labeling",
    "varcoef.network.wvrn",
    "varcoef.stacking.DynamicStackingClassifier",
    "varcoef.stacking.DynamicStackingRegressor",
    "varcoef.stacking.OneVsAllCombiner",
    "varcoef.stacking.SequentialBoostedFeatures",
    "varcoef.stacking.SequentialStackingClassifier",
    "varcoef.stacking.VaryingCoefClassifier",
    "varcoef.stacking.VaryingCoefRegressor",
    "varcoef.stacking.out_of_fold_features",
]


def members(cls):
    """Yield the name and function of each public method or property that the package defines."""
    for name in dir(cls):
        member = inspect.getattr_static(cls, name)
        is_property = isinstance(member, property | cached_property)
        function = getattr(member, "fget", None) or getattr(member, "func", None)
        function = function if is_property else getattr(cls, name, None)
        module = getattr(function, "__module__", None) or ""
        # A family's methods are for the fitting loop: users only pass the object.
        ours = module.startswith("varcoef.") and not module.startswith("varcoef._engine.families.")
        if ours and inspect.isroutine(function) and not name.startswith("_"):
            yield name, function, is_property


EXPORTED = [
    f"{module}.{name}" for module in MODULES for name in pkgutil.resolve_name(module).__all__
]
OBJECTS = {n: pkgutil.resolve_name(n) for n in EXPORTED + RETURNED if n != "varcoef.__version__"}
METHODS, PROPERTIES = {}, {}
for path, cls in OBJECTS.items():
    for name, function, is_property in members(cls) if inspect.isclass(cls) else ():
        (PROPERTIES if is_property else METHODS)[f"{path}.{name}"] = function
CALLABLES = OBJECTS | METHODS


def sections(obj):
    """Split an object's own docstring by heading. The summary is under ""."""
    parts = re.split(r"^(\w[\w ]*)\n-{3,}$", inspect.cleandoc(obj.__doc__ or ""), flags=re.M)
    return {key: text.strip() for key, text in zip(["", *parts[1::2]], parts[::2], strict=True)}


def listed(section):
    """Return the names that head a section's entries, such as ``a, b : int``."""
    heads = [line.split(" :")[0] for line in section.splitlines() if line[:1].strip()]
    return {name.strip(" *") for head in heads for name in head.split(",")}


def faults(obj, constructed=True):
    """List what a docstring lacks, and what it has that the signature does not."""
    doc, found = sections(obj), []
    if not doc[""]:
        found.append("no summary")
    if not doctest.DocTestParser().get_examples(doc.get("Examples", "")):
        found.append("no example")
    is_class = inspect.isclass(obj)
    if is_class and issubclass(obj, Exception):
        return found
    if is_class and "Parameters" not in doc:
        if dataclasses.is_dataclass(obj) or hasattr(obj, "_fields"):  # a record
            fields = {name for name in inspect.signature(obj).parameters if name[0] != "_"}
            return found + [f"no {n}" for n in sorted(fields - listed(doc.get("Attributes", "")))]
        if not constructed:
            return found
    signature = inspect.signature(obj)
    names, documented = set(signature.parameters) - {"self"}, listed(doc.get("Parameters", ""))
    found += [f"no {name}" for name in sorted(names - documented)]
    found += [f"stale {name}" for name in sorted(documented - names)]
    if (
        not is_class
        and signature.return_annotation not in (None, "None")
        and not doc.get("Returns")
    ):
        found.append("no Returns")
    return found


def indexed(text):
    """Return the full names in the autosummary tables: all, and those that get a page."""
    names, pages, module = set(), set(), ""
    for directive, body in re.findall(r"^\.\. (\w+)::(.*\n(?:(?:   .*)?\n)*)", text, re.M):
        if directive == "currentmodule":
            module = body.strip()
        elif directive == "autosummary":
            found = {f"{module}.{name}" for name in re.findall(r"^   ~?([\w.]+)$", body, re.M)}
            names |= found
            pages |= found if ":toctree:" in body else set()
    return names, pages


@pytest.mark.parametrize("name", CALLABLES)
def test_docstring_is_complete(name):
    assert not faults(CALLABLES[name], constructed=name not in RETURNED)


def test_properties_have_a_summary():
    assert not [name for name, function in PROPERTIES.items() if not sections(function)[""]]


def test_methods_from_the_literature_cite_it():
    assert not [n for n in FROM_THE_LITERATURE if not sections(CALLABLES[n]).get("References")]


@pytest.mark.parametrize("name", [n for n, f in METHODS.items() if f.__qualname__[0] == "_"])
def test_an_inherited_example_suits_each_class(name, names_after_example):
    names = names_after_example(OBJECTS[name.rpartition(".")[0]])
    test = doctest.DocTestParser().get_doctest(METHODS[name].__doc__, names, name, None, 0)
    assert not doctest.DocTestRunner(verbose=False).run(test).failed


def test_every_public_object_has_a_page():
    assert indexed(INDEX)[1] == set(OBJECTS)


def test_every_method_of_the_model_and_its_results_is_under_a_task():
    names, pages = indexed(INDEX)
    assert names - pages == {name for name in METHODS if name.startswith("varcoef.GLMVaryingCoef")}


def test_the_search_finds_every_kind_of_member():
    assert {
        "varcoef.GLMVaryingCoef.from_formula",  # a class method
        "varcoef.GLMVaryingCoefResults.predict",  # decorated
        "varcoef.stacking.LinearCombiner.weights",  # inherited
        "varcoef.stacking.TableEncoder.transform",  # wrapped by scikit-learn
    } <= METHODS.keys()
    assert {
        "varcoef.GLMVaryingCoefResults.params",
        "varcoef.network.NodeClassification.accuracy",  # cached
    } <= PROPERTIES.keys()


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("Read results that ``save`` wrote.", "", ["no summary"]),
        ("functions :", "function :", ["no functions", "stale function"]),
        ("Parameters", "Notes", ["no functions", "no path"]),
        ("Returns", "Notes", ["no Returns"]),
        (">>>", "", ["no example"]),
    ],
)
def test_a_damaged_docstring_is_found(old, new, expected, monkeypatch):
    monkeypatch.setattr(varcoef.load, "__doc__", varcoef.load.__doc__.replace(old, new))
    assert faults(varcoef.load) == expected


def test_an_undocumented_field_is_found(monkeypatch):
    record = varcoef.Convergence
    monkeypatch.setattr(record, "__doc__", record.__doc__.replace("n_iter :", "steps :"))
    assert faults(record) == ["no n_iter"]


def test_a_name_missing_from_the_index_is_found():
    assert set(OBJECTS) - indexed(INDEX.replace("   wvrn\n", ""))[1] == {"varcoef.network.wvrn"}
